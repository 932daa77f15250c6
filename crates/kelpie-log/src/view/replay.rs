//! How far a replay has been read ahead, and which blocks it has brought into the page cache.

use std::collections::btree_map::{BTreeMap, OccupiedEntry};
use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Span;
use crate::segment::Segment;

/// The kernel caches a file in aligned pieces of up to this size, and drops only those that lie wholly in a range.
pub(super) const BLOCK_BYTES: u64 = 2 << 20;

/// An aligned part of a segment.
#[derive(Debug)]
pub(super) struct Block {
    /// Where it begins in the log.
    pub(super) position: u64,
    pub(super) segment: Weak<Segment>,
    /// Where it is in the file.
    pub(super) range: Range<u64>,
}

impl Block {
    pub(super) fn end(&self) -> u64 {
        self.position + (self.range.end - self.range.start)
    }

    pub(super) fn evict(self) {
        if let Some(Ok(file)) = self.segment.upgrade().map(|segment| segment.file()) {
            file.evict(self.range);
        }
    }
}

/// The progress of one replay. Positions are the log's.
#[derive(Debug, Default)]
pub(super) struct Replay(pub(super) Mutex<Progress>);

#[derive(Debug, Default)]
pub(super) struct Progress {
    pub(super) ahead: u64,
    /// Whether the reader's own load has just waited for the disk.
    pub(super) has_waited: bool,
    /// Where the last segment begins in which it found something cold.
    pub(super) cold_origin: Option<u64>,
    /// How much its steps have found cached since then.
    pub(super) warm_bytes: u64,
    pub(super) step_pending: bool,
    /// The blocks that the reader has yet to pass, by where they begin.
    paged_in: BTreeMap<u64, Block>,
}

impl Progress {
    /// Notes that a range of a segment's file had to come from the disk.
    pub(super) fn note_cold(&mut self, span: &Span, range: Range<u64>) {
        (self.cold_origin, self.warm_bytes) = (self.cold_origin.max(Some(span.origin)), 0);
        for start in (range.start - range.start % BLOCK_BYTES..range.end).step_by(BLOCK_BYTES as usize) {
            let (position, range) = (span.origin + start, start..span.size.min(start + BLOCK_BYTES));
            self.paged_in.insert(position, Block { position, segment: Arc::downgrade(&span.segment), range });
        }
    }

    pub(super) fn has_block_before(&self, position: u64) -> bool {
        self.paged_in.first_key_value().is_some_and(|(_, block)| block.end() <= position)
    }

    /// Gives up the next block that the reader is done with, now that it has all before `behind`.
    pub(super) fn pass(&mut self, behind: u64) -> Option<Block> {
        self.paged_in.first_entry().filter(|first| first.get().end() <= behind).map(OccupiedEntry::remove)
    }
}
