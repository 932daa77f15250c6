//! What can go wrong with a log.

#![expect(missing_docs, reason = "the messages say what each variant means")]

use std::io;
use std::path::{Path, PathBuf};

use kelpie_wire::{LeaderEpoch, Offset, ProducerId};
use rustix::io::Errno;

use crate::file_names;

/// A failure of the disk, or of what is on it.
#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("cannot {action} {path:?}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("the disk that holds {directory:?} is full")]
    Full { directory: PathBuf },
    #[error("{directory:?} is offline, because what was written to it may not have reached the disk")]
    Offline { directory: PathBuf },
    #[error("{path:?} is damaged at byte {position}: {cause}")]
    Damaged { path: PathBuf, position: u64, cause: String },
    #[error("{path:?} has lost {what}")]
    Missing { path: PathBuf, what: String },
    #[error("{path:?} is in message format {format}, and only format 2 is supported")]
    OldFormat { path: PathBuf, format: i8 },
    #[error("the log is in no data directory that works, and one has failed")]
    Unreachable,
    #[error("the log has been closed, deleted or truncated")]
    Closed,
}

/// Why a read gave nothing.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The same read with [`Io::Blocking`](crate::Io::Blocking) will get further.
    #[error("the read would have to wait")]
    Cold,
    #[error(transparent)]
    Storage(Box<StorageError>),
}

/// Why a batch was not appended.
#[derive(Debug, thiserror::Error)]
pub enum AppendError {
    #[error("the batch is larger than segment.bytes, {limit_bytes}")]
    LargerThanSegment { limit_bytes: u64 },
    #[error("producer {producer} sent sequence number {sent} where {expected} was due")]
    OutOfSequence { producer: ProducerId, sent: i32, expected: i32 },
    #[error("producer {producer} sent epoch {sent}, and is at epoch {current}")]
    StaleProducerEpoch { producer: ProducerId, sent: i16, current: i16 },
    #[error("the marker is from coordinator epoch {sent}, and the producer has had one from epoch {current}")]
    StaleCoordinatorEpoch { sent: LeaderEpoch, current: LeaderEpoch },
    #[error("the batch is from leader epoch {sent}, and epoch {current} has begun")]
    StaleLeaderEpoch { sent: LeaderEpoch, current: LeaderEpoch },
    #[error("the leader's batch begins at offset {base}, and the log ends at {end}")]
    Overlap { base: Offset, end: Offset },
    #[error("the batch is not part of a transaction that producer {producer} has open")]
    Unverified { producer: ProducerId },
    #[error("producer {producer} has a transaction open, and sent a batch that is not transactional")]
    OutsideTransaction { producer: ProducerId },
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl From<StorageError> for ReadError {
    fn from(error: StorageError) -> Self {
        Self::Storage(Box::new(error))
    }
}

impl StorageError {
    /// Whether it says that stored bytes are bad, gone or cannot be read back, rather than that something was lacking.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Damaged { .. } | Self::Missing { .. } => true,
            Self::Io { action: "read", cause, .. } => {
                cause.kind() == io::ErrorKind::UnexpectedEof
                    || matches!(Errno::from_io_error(cause), Some(Errno::IO | Errno::BADMSG))
            }
            _ => false,
        }
    }

    /// The base offset of the segment that such an error is about.
    pub fn damaged_segment(&self) -> Option<Offset> {
        let (Self::Damaged { path, .. } | Self::Io { path, .. }) = self else { return None };
        let (base, kind) = file_names::parse_name(path.file_name()?.to_str()?)?;
        (self.is_damage() && kind == file_names::LOG).then_some(base)
    }
}

impl ReadError {
    /// The error of a read that was allowed to block.
    pub fn into_storage(self) -> StorageError {
        match self {
            Self::Storage(error) => *error,
            Self::Cold => unreachable!("a blocking read is never cold"),
        }
    }
}

/// Says what was being done, and to which file, when a system call failed.
pub(crate) trait Doing<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, StorageError>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, StorageError> {
        self.map_err(|cause| StorageError::Io { action, path: path.to_owned(), cause })
    }
}
