//! Who reads a log, and how far they see.

use kelpie_log::{Boundary, View};
use kelpie_wire::{IsolationLevel, NodeId, Offset};

/// What a follower gives as a partition's byte limit to say that its disk is full. To Kafka it is only a limit.
pub const NO_ROOM: i32 = 0;

/// Who is reading, which decides where the log seems to end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    /// It sees what is committed.
    Consumer(IsolationLevel),
    /// A follower, in one life of its broker if it says which (KIP-903).
    Replica(NodeId, Option<i64>),
}

impl Reader {
    #[inline]
    pub(crate) fn bound(self, view: &View) -> Boundary {
        match self {
            Self::Consumer(IsolationLevel::ReadCommitted) => view.last_stable(),
            Self::Consumer(IsolationLevel::ReadUncommitted) => view.high_watermark(),
            Self::Replica(..) => view.end(),
        }
    }

    /// Where the offsets end that it sees, and that only tiered storage has.
    pub(crate) fn tiered_end(self, view: &View) -> Offset {
        view.local_start().min(self.bound(view).offset())
    }

    #[inline]
    pub(crate) fn is_follower(self) -> bool {
        matches!(self, Self::Replica(..))
    }
}

/// The offsets that every fetch reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bounds {
    /// The log start offset.
    pub start: Offset,
    /// The last stable offset.
    pub last_stable: Offset,
    /// The high watermark.
    pub high_watermark: Offset,
}

impl Bounds {
    #[inline]
    pub(crate) fn of(view: &View) -> Self {
        Self {
            start: view.start(),
            last_stable: view.last_stable().offset(),
            high_watermark: view.high_watermark().offset(),
        }
    }
}

/// What a follower's fetch says of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FollowerPosition {
    /// Which run of its broker it is.
    pub broker_epoch: i64,
    /// Its log start offset.
    pub start: Offset,
    /// Its log end offset.
    pub end: Offset,
    /// Whether its disk is full. It would hold up every write then, and must not be elected.
    pub is_full: bool,
}
