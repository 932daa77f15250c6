//! A log at one moment, as its readers see it.

mod batches;
mod lookup;
mod read;
mod replay;
mod tail;
mod transactions;

use std::sync::Arc;

use kelpie_wire::batch::Producer;
use kelpie_wire::{Offset, Timestamp};
pub use lookup::Found;
pub use read::{COPY_LIMIT_BYTES, Cursor, Limit, Loaded, Place};
pub use replay::ReadAhead;
pub(crate) use tail::Tail;

use crate::Epochs;
use crate::segment::Segment;

/// A point between two batches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Boundary {
    pub(crate) offset: Offset,
    /// Counts bytes through all the segments, from wherever the log began when it was opened.
    pub(crate) position: u64,
}

impl Boundary {
    /// The first offset after it.
    pub fn offset(self) -> Offset {
        self.offset
    }
}

/// A segment, and how much of it a view has.
#[derive(Debug, Clone)]
pub(crate) struct Span {
    pub(crate) segment: Arc<Segment>,
    /// The position in the log of the segment's first byte.
    pub(crate) origin: u64,
    pub(crate) size: u64,
    pub(crate) max_timestamp: Timestamp,
    /// The largest timestamp in this segment and all before it. It never falls, so it can be searched.
    pub(crate) running_max_timestamp: Timestamp,
}

impl Span {
    /// The span of a segment that comes after `previous`.
    pub(crate) fn after(previous: Option<&Self>, segment: Arc<Segment>, size: u64, max_timestamp: Timestamp) -> Self {
        let (origin, earlier) = previous.map_or((0, Timestamp::NONE), |span| (span.end(), span.running_max_timestamp));
        Self { segment, origin, size, max_timestamp, running_max_timestamp: earlier.max(max_timestamp) }
    }

    pub(crate) fn end(&self) -> u64 {
        self.origin + self.size
    }

    /// How many of its bytes lie before `bound`.
    fn size_below(&self, bound: Boundary) -> u64 {
        bound.position.clamp(self.origin, self.end()) - self.origin
    }
}

/// A log at one moment. It owns its segments, so it stays readable whatever happens to the log.
#[derive(Debug, Clone)]
pub struct View {
    /// Names the numbering of positions. It differs for each opening of each log, which voids remembered positions.
    pub(crate) generation: u64,
    pub(crate) start: Offset,
    pub(crate) last_stable: Boundary,
    pub(crate) high_watermark: Boundary,
    pub(crate) end: Boundary,
    pub(crate) closed: Arc<[Span]>,
    pub(crate) active: Span,
    pub(crate) epochs: Arc<Epochs>,
    pub(crate) tail: Arc<Tail>,
    /// The producers that have a transaction open, in the order of their ids.
    pub(crate) transacting: Arc<Vec<Producer>>,
}

impl View {
    /// The first offset that has not been deleted.
    pub fn start(&self) -> Offset {
        self.start
    }

    /// The end of what a `read_committed` consumer may see. Every transaction that begins before it is decided.
    pub fn last_stable(&self) -> Boundary {
        self.last_stable
    }

    /// The end of what a consumer may see.
    pub fn high_watermark(&self) -> Boundary {
        self.high_watermark
    }

    /// The end of what has been appended.
    pub fn end(&self) -> Boundary {
        self.end
    }

    /// Where each leader epoch begins.
    pub fn epochs(&self) -> &Epochs {
        &self.epochs
    }

    /// The size of all the segments.
    pub fn size(&self) -> u64 {
        self.end.position - self.span(0).origin
    }

    /// The segments are numbered from the oldest, and the active one is last.
    pub(crate) fn span(&self, number: usize) -> &Span {
        self.closed.get(number).unwrap_or(&self.active)
    }

    pub(crate) fn spans_from(&self, number: usize) -> impl Iterator<Item = &Span> {
        self.closed[number.min(self.closed.len())..].iter().chain([&self.active])
    }

    /// The number of the segment that holds `offset`, or would.
    pub(crate) fn span_of_offset(&self, offset: Offset) -> usize {
        if offset >= self.active.segment.base {
            return self.closed.len();
        }
        self.closed.partition_point(|span| span.segment.base <= offset).saturating_sub(1)
    }

    /// The number of the segment that holds the byte at `position`, or would.
    fn span_of_position(&self, position: u64) -> usize {
        if position >= self.active.origin {
            return self.closed.len();
        }
        self.closed.partition_point(|span| span.end() <= position)
    }

    pub(crate) fn assert_ordered(&self) {
        assert!(self.start <= self.last_stable.offset, "{self:?}");
        assert!(self.last_stable <= self.high_watermark, "{self:?}");
        assert!(self.high_watermark <= self.end, "{self:?}");
        assert!(self.end.position == self.active.end(), "{self:?}");
    }
}
