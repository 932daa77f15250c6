//! The coordinator's error codes, as each API and version can express them.

use kelpie_wire::ErrorCode;

/// A request whose answer may carry the coordinator's refusal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    /// InitProducerId.
    InitProducerId,
    /// AddPartitionsToTxn.
    AddPartitionsToTxn,
    /// AddOffsetsToTxn.
    AddOffsetsToTxn,
    /// EndTxn.
    EndTxn,
    /// A Produce whose partition could not be added or verified.
    Produce,
    /// A TxnOffsetCommit whose partition could not be added or verified.
    TxnOffsetCommit,
}

impl Api {
    /// What a client of this version is told when the coordinator says `code`, or cannot be reached because of it.
    pub fn code(self, code: ErrorCode, version: i16) -> ErrorCode {
        use ErrorCode as Code;
        match (code, self, version) {
            // KIP-588's code came with these versions. A write is never told it: its producer may only have timed out.
            (Code::PRODUCER_FENCED, Self::InitProducerId, ..4)
            | (Code::PRODUCER_FENCED, Self::AddPartitionsToTxn | Self::AddOffsetsToTxn | Self::EndTxn, ..2)
            | (Code::PRODUCER_FENCED, Self::Produce | Self::TxnOffsetCommit, _) => Code::INVALID_PRODUCER_EPOCH,

            // KIP-890's code came with these.
            (Code::TRANSACTION_ABORTABLE, Self::Produce, ..11)
            | (Code::TRANSACTION_ABORTABLE, Self::TxnOffsetCommit, ..4) => Code::INVALID_TXN_STATE,

            // Producers do not expect a coordinator's troubles from a leader, but all of them retry this code.
            (Code::CONCURRENT_TRANSACTIONS, Self::Produce, ..12)
            | (
                Code::COORDINATOR_LOAD_IN_PROGRESS
                | Code::COORDINATOR_NOT_AVAILABLE
                | Code::NOT_COORDINATOR
                | Code::NETWORK_EXCEPTION,
                Self::Produce,
                _,
            ) => Code::NOT_ENOUGH_REPLICAS,

            // The oldest clients give up on an offset commit when they are told that the coordinator is loading.
            (Code::COORDINATOR_LOAD_IN_PROGRESS | Code::NETWORK_EXCEPTION, Self::TxnOffsetCommit, ..2)
            | (Code::UNKNOWN_TOPIC_OR_PARTITION | Code::REQUEST_TIMED_OUT, Self::TxnOffsetCommit, _) => {
                Code::COORDINATOR_NOT_AVAILABLE
            }
            (Code::NETWORK_EXCEPTION, Self::TxnOffsetCommit, _) => Code::COORDINATOR_LOAD_IN_PROGRESS,

            _ => code,
        }
    }
}

#[cfg(test)]
mod tests {
    use ErrorCode as Code;

    use super::*;

    #[test]
    fn a_code_reaches_a_client_from_the_version_that_knows_it() {
        for (api, code, since, before) in [
            (Api::InitProducerId, Code::PRODUCER_FENCED, 4, Code::INVALID_PRODUCER_EPOCH),
            (Api::AddPartitionsToTxn, Code::PRODUCER_FENCED, 2, Code::INVALID_PRODUCER_EPOCH),
            (Api::AddOffsetsToTxn, Code::PRODUCER_FENCED, 2, Code::INVALID_PRODUCER_EPOCH),
            (Api::EndTxn, Code::PRODUCER_FENCED, 2, Code::INVALID_PRODUCER_EPOCH),
            (Api::Produce, Code::TRANSACTION_ABORTABLE, 11, Code::INVALID_TXN_STATE),
            (Api::Produce, Code::CONCURRENT_TRANSACTIONS, 12, Code::NOT_ENOUGH_REPLICAS),
            (Api::TxnOffsetCommit, Code::TRANSACTION_ABORTABLE, 4, Code::INVALID_TXN_STATE),
            (Api::TxnOffsetCommit, Code::COORDINATOR_LOAD_IN_PROGRESS, 2, Code::COORDINATOR_NOT_AVAILABLE),
        ] {
            assert_eq!([api.code(code, since - 1), api.code(code, since)], [before, code], "{api:?}");
        }
    }

    #[test]
    fn a_write_is_never_told_what_only_a_coordinator_would_say() {
        assert_eq!(Api::Produce.code(Code::PRODUCER_FENCED, 13), Code::INVALID_PRODUCER_EPOCH);
        assert_eq!(Api::Produce.code(Code::NOT_COORDINATOR, 13), Code::NOT_ENOUGH_REPLICAS);
        assert_eq!(Api::TxnOffsetCommit.code(Code::PRODUCER_FENCED, 6), Code::INVALID_PRODUCER_EPOCH);
    }
}
