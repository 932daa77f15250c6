//! Where the broker's errors meet Kafka's codes. Clients decide by the code whether to retry, so no match here has a
//! catch-all.

use kelpie_fetch::{ReadFailure, SessionError, Unavailable};
use kelpie_log::{AppendError, StorageError};
use kelpie_replicas::WriteError;
use kelpie_wire::ErrorCode;
use kelpie_wire::batch::{BadRecord, BatchError, Refusal};

pub(crate) fn unavailable(reason: Unavailable) -> ErrorCode {
    match reason {
        Unavailable::UnknownTopicOrPartition => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        Unavailable::UnknownTopicId => ErrorCode::UNKNOWN_TOPIC_ID,
        Unavailable::Forbidden => ErrorCode::TOPIC_AUTHORIZATION_FAILED,
        Unavailable::ForbiddenTransaction => ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
        Unavailable::NotLeader => ErrorCode::NOT_LEADER_OR_FOLLOWER,
        Unavailable::Offline => ErrorCode::KAFKA_STORAGE_ERROR,
        Unavailable::StaleEpoch => ErrorCode::FENCED_LEADER_EPOCH,
        Unavailable::UnknownEpoch => ErrorCode::UNKNOWN_LEADER_EPOCH,
    }
}

pub(crate) fn read(failure: ReadFailure) -> ErrorCode {
    match failure {
        ReadFailure::Unavailable(reason) => unavailable(reason),
        ReadFailure::OutOfRange => ErrorCode::OFFSET_OUT_OF_RANGE,
        ReadFailure::CatchingUp => ErrorCode::OFFSET_NOT_AVAILABLE,
        ReadFailure::Unreadable => ErrorCode::KAFKA_STORAGE_ERROR,
        ReadFailure::Damaged => ErrorCode::CORRUPT_MESSAGE,
    }
}

pub(crate) fn session(error: SessionError) -> ErrorCode {
    match error {
        SessionError::NotFound => ErrorCode::FETCH_SESSION_ID_NOT_FOUND,
        SessionError::WrongEpoch => ErrorCode::INVALID_FETCH_SESSION_EPOCH,
        SessionError::WrongNaming => ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR,
    }
}

pub(crate) fn write(error: &WriteError) -> ErrorCode {
    match error {
        WriteError::Unavailable(reason) => unavailable(*reason),
        WriteError::Refused(refusal) => refused(refusal),
        WriteError::Log(AppendError::LargerThanSegment { .. }) => ErrorCode::RECORD_LIST_TOO_LARGE,
        WriteError::Log(AppendError::OutOfSequence { .. }) => ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER,
        WriteError::Log(AppendError::StaleProducerEpoch { .. }) => ErrorCode::INVALID_PRODUCER_EPOCH,
        WriteError::Log(AppendError::StaleCoordinatorEpoch { .. }) => ErrorCode::TRANSACTION_COORDINATOR_FENCED,
        WriteError::Log(AppendError::StaleLeaderEpoch { .. } | AppendError::Overlap { .. }) => {
            ErrorCode::NOT_LEADER_OR_FOLLOWER
        }
        WriteError::Log(AppendError::Unverified { .. } | AppendError::OutsideTransaction { .. }) => {
            ErrorCode::INVALID_TXN_STATE
        }
        WriteError::Log(AppendError::Storage(StorageError::Closed)) => ErrorCode::NOT_LEADER_OR_FOLLOWER,
        WriteError::Log(AppendError::Storage(_)) => ErrorCode::KAFKA_STORAGE_ERROR,
        WriteError::InternalTopic => ErrorCode::INVALID_TOPIC_EXCEPTION,
        WriteError::NotEnoughReplicas => ErrorCode::NOT_ENOUGH_REPLICAS,
        WriteError::TimedOut => ErrorCode::REQUEST_TIMED_OUT,
        WriteError::InvalidAcks => ErrorCode::INVALID_REQUIRED_ACKS,
        WriteError::NotInTransaction(code) => *code,
        WriteError::Compacted => ErrorCode::POLICY_VIOLATION,
        WriteError::OutOfRange => ErrorCode::OFFSET_OUT_OF_RANGE,
    }
}

/// A coordinator's client expects no code about storage, and gets over that by finding the coordinator again.
pub(crate) fn coordinators_write(error: AppendError) -> ErrorCode {
    if matches!(error, AppendError::Storage(_)) { ErrorCode::NOT_COORDINATOR } else { write(&error.into()) }
}

fn refused(refusal: &Refusal) -> ErrorCode {
    let is_about_time = |(_, fault): &(i32, BadRecord)| matches!(fault, BadRecord::Timestamp { .. });
    match refusal {
        Refusal::Unreadable(BatchError::Format(0 | 1)) => ErrorCode::INVALID_RECORD,
        Refusal::Unreadable(BatchError::Checksum | BatchError::Length(_) | BatchError::Format(_)) => {
            ErrorCode::CORRUPT_MESSAGE
        }
        Refusal::Unreadable(
            BatchError::Truncated
            | BatchError::UnknownCodec(_)
            | BatchError::Decompression(_)
            | BatchError::Expansion { .. }
            | BatchError::Malformed(_),
        ) => ErrorCode::INVALID_RECORD,
        Refusal::TooLarge { .. } => ErrorCode::MESSAGE_TOO_LARGE,
        Refusal::ZstdTooEarly => ErrorCode::UNSUPPORTED_COMPRESSION_TYPE,
        Refusal::AppendTimeClaimed => ErrorCode::INVALID_TIMESTAMP,
        Refusal::Records(faults) if faults.iter().any(is_about_time) => ErrorCode::INVALID_TIMESTAMP,
        Refusal::Records(_) | Refusal::Invalid(_) => ErrorCode::INVALID_RECORD,
    }
}

/// KIP-112's code is new to clients that are older than `since`. They get one that they already know to retry.
pub(crate) fn storage_error_since(since: i16, version: i16, code: ErrorCode) -> ErrorCode {
    if code == ErrorCode::KAFKA_STORAGE_ERROR && version < since { ErrorCode::NOT_LEADER_OR_FOLLOWER } else { code }
}
