//! Where a reader is in a log.

use std::sync::Arc;

use kelpie_wire::Offset;

use super::Boundary;
use super::replay::Replay;

/// Where a reader is in a log, which spares a sequential one the index. A stale cursor is ignored.
#[derive(Debug, Clone, Default)]
pub struct Cursor {
    pub(super) at: Option<(u64, Boundary)>,
    pub(super) replay: Option<Arc<Replay>>,
    /// If its last load was from the tail, the number there of the batch after.
    pub(super) next_in_tail: Option<usize>,
    /// Whether a search has put it where it stands, which may then be inside a batch.
    pub(super) is_sought: bool,
}

/// Where loaded batches came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// The broker's own memory, since they were appended recently.
    Memory,
    /// The page cache.
    Cache,
    /// The disk: the reader waited for it, or it was read ahead for the reader.
    Disk,
    /// Tiered storage, which no load from a view reaches.
    Tier,
}

impl Cursor {
    /// The offset that it stands at. After a load that gave batches, that is where they end.
    pub fn offset(&self) -> Offset {
        self.at.map_or(Offset(0), |(_, at)| at.offset)
    }

    /// Notes that the reader's last read had to wait for the disk, so that its next ones probably would.
    pub fn begin_replay(&mut self) {
        self.replay.get_or_insert_default().0.lock().has_waited = true;
    }

    /// Where its last load got its batches.
    pub fn source(&self) -> Source {
        match (self.next_in_tail, &self.replay) {
            (Some(_), _) => Source::Memory,
            (None, None) => Source::Cache,
            (None, Some(_)) => Source::Disk,
        }
    }
}

/// Where a read begins, and how far it may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ReadPosition {
    pub(super) position: u64,
    pub(super) bound: Boundary,
}

impl ReadPosition {
    /// The bytes that there are to read, in all segments.
    pub fn available_bytes(self) -> u64 {
        self.bound.position - self.position
    }
}
