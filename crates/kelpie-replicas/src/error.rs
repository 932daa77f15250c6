//! Why a write fails.

use kelpie_fetch::Unavailable;
use kelpie_log::{AppendError, StorageError};
use kelpie_wire::ErrorCode;
use kelpie_wire::batch::Refusal;

/// Why a change to a partition was not made.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum WriteError {
    #[error("this broker cannot serve the partition")]
    Unavailable(Unavailable),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Log(#[from] AppendError),
    #[error("the topic is internal, and only the broker may change it")]
    InternalTopic,
    #[error("fewer replicas are in sync than min.insync.replicas")]
    NotEnoughReplicas,
    #[error("the other replicas did not catch up in time")]
    TimedOut,
    #[error("acks must be 0, 1 or -1")]
    InvalidAcks,
    #[error("the batch is transactional, and no coordinator vouches for its transaction")]
    NotInTransaction(ErrorCode),
    #[error("the topic is compacted, and its cleanup.policy lacks delete")]
    Compacted,
    #[error("the offset is not in the log")]
    OutOfRange,
}

impl From<Unavailable> for WriteError {
    fn from(reason: Unavailable) -> Self {
        Self::Unavailable(reason)
    }
}

impl From<StorageError> for WriteError {
    fn from(error: StorageError) -> Self {
        Self::Log(error.into())
    }
}
