//! A log at one moment, as its readers see it.

mod batches;
mod blocks;
mod cursor;
mod damage;
mod history;
mod load;
mod lookup;
mod read;
mod read_ahead;
mod replay;
mod replay_cache;
mod scrub;
mod sealed;
mod seek;
mod tail;
mod transactions;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use blocks::{Backlog, IndexingStep};
pub use cursor::{Cursor, ReadPosition, Source};
pub(crate) use history::History;
use kelpie_host::fs;
use kelpie_wire::batch::Producer;
use kelpie_wire::{Offset, Timestamp};
pub use load::Loaded;
pub use lookup::Found;
pub use read::Limit;
pub use read_ahead::ReadAhead;
pub use replay_cache::ReplayCache;
pub use scrub::Scrub;
pub use sealed::Sealed;
pub(crate) use tail::Tail;

use crate::Epochs;
use crate::segment::{Segment, SegmentEnd};

/// The position at which a log begins when it is opened. Compaction moves the segments before the ones that it
/// rewrites, and not those after, so there must be room on both sides.
const FIRST_POSITION: u64 = 1 << 62;

/// A point between two batches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Boundary {
    pub(crate) offset: Offset,
    /// Counts bytes through all the segments, from an arbitrary beginning.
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
        let (origin, earlier) =
            previous.map_or((FIRST_POSITION, Timestamp::NONE), |span| (span.end(), span.running_max_timestamp));
        Self { segment, origin, size, max_timestamp, running_max_timestamp: earlier.max(max_timestamp) }
    }

    pub(crate) fn end(&self) -> u64 {
        self.origin + self.size
    }

    /// The time of its newest record, or of its file if no record has one.
    pub(crate) fn last_written(&self) -> Option<SystemTime> {
        system_time(self.max_timestamp).or_else(|| self.modified())
    }

    fn modified(&self) -> Option<SystemTime> {
        fs::metadata(self.segment.path()).ok()?.modified().ok()
    }

    /// How long ago its file was last written, whatever its records say.
    pub(crate) fn file_age(&self, now: Timestamp) -> Duration {
        let age = || system_time(now)?.duration_since(self.modified()?).ok();
        age().unwrap_or_default()
    }

    /// How long ago it was last written.
    pub(crate) fn age(&self, now: Timestamp) -> Duration {
        let age = || system_time(now)?.duration_since(self.last_written()?).ok();
        age().unwrap_or_default()
    }

    /// How many of its bytes lie before `bound`.
    fn size_below(&self, bound: Boundary) -> u64 {
        bound.position.clamp(self.origin, self.end()) - self.origin
    }
}

fn system_time(time: Timestamp) -> Option<SystemTime> {
    UNIX_EPOCH.checked_add(Duration::from_millis(time.0.try_into().ok()?))
}

/// A log at one moment. It owns its segments, so it stays readable unless the log is truncated.
#[derive(Debug, Clone)]
pub struct View {
    /// Names the numbering of positions. Each opening, compaction and truncation takes a new one, which voids cursors.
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

    /// The first such offset that is on this disk. Those before it are in tiered storage alone.
    #[inline]
    pub fn local_start(&self) -> Offset {
        self.start.max(self.span(0).segment.base)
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

    /// Where one of its segments ends, which must not be empty.
    pub(crate) fn segment_end(&self, span: &Span) -> SegmentEnd {
        SegmentEnd { size: span.size, offset: Some(self.end_of_span(self.span_of_position(span.origin)).offset) }
    }

    pub(crate) fn new_generation() -> u64 {
        static GENERATIONS: AtomicU64 = AtomicU64::new(0);

        GENERATIONS.fetch_add(1, Ordering::Relaxed)
    }

    /// Puts one segment in the place of some closed ones. The positions after it stay as they are.
    pub(crate) fn replace(&mut self, numbers: Range<usize>, span: Span) {
        self.set_closed([&self.closed[..numbers.start], &[span], &self.closed[numbers.end..]].concat());
        (self.generation, self.tail) = (Self::new_generation(), Arc::default());
    }

    /// Lines the segments up before the active one.
    pub(crate) fn set_closed(&mut self, mut closed: Vec<Span>) {
        let (mut origin, mut running_max) = (self.active.origin, Timestamp::NONE);
        for span in closed.iter_mut().rev() {
            origin -= span.size;
            span.origin = origin;
        }
        for span in closed.iter_mut().chain([&mut self.active]) {
            running_max = running_max.max(span.max_timestamp);
            span.running_max_timestamp = running_max;
        }
        self.closed = closed.into();
    }

    pub(crate) fn assert_ordered(&self) {
        assert!(self.start <= self.last_stable.offset, "{self:?}");
        assert!(self.last_stable <= self.high_watermark, "{self:?}");
        assert!(self.high_watermark <= self.end, "{self:?}");
        assert!(self.end.position == self.active.end(), "{self:?}");
    }
}
