//! Why a read gets no further.

use kelpie_host::threads::ThreadPool;
use kelpie_log::Io;
use kelpie_tier::TierError;

/// Why this broker cannot serve a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unavailable {
    /// It has no such topic, or the topic has no such partition.
    UnknownTopicOrPartition,
    /// It has no topic with that id.
    UnknownTopicId,
    /// The client is not authorized for the topic, whether or not there is one.
    Forbidden,
    /// It is not authorized for the transactional id that it writes under.
    ForbiddenTransaction,
    /// It does not lead the partition, or not yet.
    NotLeader,
    /// Its replica cannot be used.
    Offline,
    /// The client believes in an older leader epoch than this broker's (KIP-320).
    StaleEpoch,
    /// The client has heard of a newer one.
    UnknownEpoch,
}

/// Why a partition cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadFailure {
    /// It is not to be had here.
    Unavailable(Unavailable),
    /// The offset is not in the log.
    OutOfRange,
    /// A new leader's high watermark may still be behind what the last one told clients (KIP-207).
    CatchingUp,
    /// The disk failed, or tiered storage did, or another replica has to take over. Clients try again.
    Unreadable,
    /// What is on it is not a batch.
    Damaged,
}

/// Why a read got no further.
#[derive(Debug)]
pub enum Stop {
    /// It needs the disk, and this thread may not wait.
    Cold,
    /// This is its answer.
    Failed(ReadFailure),
}

impl Stop {
    /// Separates a read that must be tried again in a thread pool from one that has its answer, good or bad.
    #[inline]
    pub fn unless_cold<T>(read: Result<T, Self>) -> Result<Result<T, ReadFailure>, Cold> {
        match read {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Failed(failure)) => Ok(Err(failure)),
            Err(Self::Cold) => Err(Cold),
        }
    }
}

impl From<Unavailable> for Stop {
    fn from(reason: Unavailable) -> Self {
        Self::Failed(ReadFailure::Unavailable(reason))
    }
}

impl From<TierError> for ReadFailure {
    fn from(error: TierError) -> Self {
        match error {
            TierError::Deleted => Self::OutOfRange,
            TierError::Damaged { .. } => Self::Damaged,
            TierError::Unavailable { .. }
            | TierError::Missing { .. }
            | TierError::Gap { .. }
            | TierError::WrongStore { .. }
            | TierError::Forked { .. }
            | TierError::NotTiered
            | TierError::LaterEpoch(_)
            | TierError::Superseded
            | TierError::Unlisted
            | TierError::Local(_) => Self::Unreadable,
        }
    }
}

/// Why a request cannot continue its session. The client starts again with a full fetch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SessionError {
    /// There is no such session, or it is another principal's.
    NotFound,
    /// A request was lost, or a later one has come.
    WrongEpoch,
    /// It names topics in one way, and the session in the other.
    WrongNaming,
}

/// A read that cannot go on without waiting.
#[derive(Debug)]
pub struct Cold;

/// Takes `work` as far as it goes on this thread, from memory and cached pages, and finishes it in the pool.
///
/// `step` must carry on from where it stopped.
pub async fn finish<W: Send + 'static>(pool: &ThreadPool, mut work: W, step: fn(&mut W, Io) -> Result<(), Cold>) -> W {
    if step(&mut work, Io::CachedOnly).is_ok() {
        return work;
    }
    Box::pin(pool.run(move || {
        step(&mut work, Io::Blocking).expect("a blocking read is never cold");
        work
    }))
    .await
}
