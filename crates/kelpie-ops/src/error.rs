//! Why a command, or one partition's part in it, failed.

use kelpie_client::TopicPartition;
use kelpie_wire::batch::BatchError;
use kelpie_wire::{ErrorCode, Offset, Str};

/// Why a command, or one partition's part in it, failed.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The cluster gave no answer.
    #[error(transparent)]
    Client(#[from] kelpie_client::Error),
    /// A target names a partition that its topic lacks.
    #[error("there is no partition {wanted}; they are numbered from 0, and that topic has {count}")]
    NoSuchPartition {
        /// The target.
        wanted: TopicPartition,
        /// How many partitions the topic has.
        count: usize,
    },
    /// The broker sent records that cannot be decoded.
    #[error("the partition's records cannot be read: {0}")]
    Records(BatchError),
    /// Fetches from this offset stay empty.
    #[error("its leader keeps giving nothing at offset {0}, though the log goes on; is tiered storage slow or down?")]
    Stalled(Offset),
    /// A share group has a start offset, and the broker does not say how much it has finished past that.
    #[error("the broker tells the group's start offset and not its lag, as Kafka does before 4.2")]
    UnknownLag,
    /// The topic has another id than it had.
    #[error("topic {0} was deleted and made again, so it is another topic now")]
    Replaced(Str),
}

impl Error {
    /// Whether the ACLs forbid this user to read the partition. One who got this far may describe it.
    pub fn is_read_denied(&self) -> bool {
        matches!(self, Self::Client(error) if error.code() == Some(ErrorCode::TOPIC_AUTHORIZATION_FAILED))
    }
}

impl From<BatchError> for Error {
    fn from(error: BatchError) -> Self {
        Self::Records(error)
    }
}
