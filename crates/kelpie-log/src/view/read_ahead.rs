//! Reading ahead of a reader that replays history, which keeps its next fetch from waiting for the disk.
//!
//! Each step also hands the blocks that the reader has passed to the [`ReplayCache`].

use std::ops::Range;
use std::sync::Arc;

use super::replay::Replay;
use super::{Cursor, ReadPosition, ReplayCache, Span, View};
use crate::segment::Segment;

/// The window is this many of the reader's fetches, so that one with many partitions takes little of each.
const WINDOW_FETCHES: u64 = 8;
const MIN_WINDOW_BYTES: u64 = 128 << 10;
/// A step reads no more than so many fetches, so that the disk's work is spread as evenly as the reader's.
const STEP_FETCHES: u64 = 2;
/// Small fetches share a step of this size, or of half their window.
const SHARED_STEP_BYTES: u64 = 512 << 10;
/// After so many windows that were cached already, the reader has left cold history.
const MAX_WARM_WINDOWS: u64 = 2;

/// One step of a replay: [`Self::page_in`], and then [`Self::finish`]. Both block. Nobody needs to wait for it.
#[derive(Debug)]
pub struct ReadAhead {
    view: View,
    replay: Arc<Replay>,
    /// The reader has received everything before this.
    behind: u64,
    next: Range<u64>,
}

impl View {
    /// Whether a load of so many bytes would find them in the page cache. Blocks to open the file.
    pub fn is_cached(&self, place: ReadPosition, bytes: usize) -> bool {
        let span = self.span(self.span_of_position(place.position));
        let start = place.position - span.origin;
        let end = span.size.min(start + place.available_bytes().min(bytes.max(1) as u64));
        span.segment.file().is_ok_and(|file| file.is_cached(start..end))
    }

    /// The step that is due, if the reader is replaying and has just loaded so many bytes from `place`.
    pub fn read_ahead(
        &self,
        place: ReadPosition,
        loaded: usize,
        cursor: &mut Cursor,
        max_bytes: u64,
    ) -> Option<ReadAhead> {
        let (replay, fetch_bytes) = (cursor.replay.take()?, loaded as u64);
        let (behind, reader) = (place.position, place.position + fetch_bytes);
        let mut progress = replay.0.lock();
        if std::mem::take(&mut progress.has_waited) {
            self.parts(behind..reader).for_each(|(span, range)| progress.note_cold(span, range));
        }
        let window = (WINDOW_FETCHES * fetch_bytes).max(MIN_WINDOW_BYTES).min(max_bytes);
        if progress.warm_bytes > MAX_WARM_WINDOWS * window || place.available_bytes() == fetch_bytes {
            // The replay is over, and a last step hands over all that it still has.
            let (behind, next, has_blocks) = (u64::MAX, reader..reader, progress.has_block_before(u64::MAX));
            drop(progress);
            return has_blocks.then(|| ReadAhead { view: self.clone(), replay, behind, next });
        }

        let (start, least) = (progress.ahead.max(reader), SHARED_STEP_BYTES.min(window / 2));
        let limit = (reader + window).min(start + (STEP_FETCHES * fetch_bytes).max(least));
        let next = start..limit.min(self.end.position).max(start);
        let has_work = if next.is_empty() { progress.has_block_before(behind) } else { limit - start >= least };
        let is_due = has_work && !progress.step_pending;
        if is_due {
            (progress.ahead, progress.step_pending) = (next.end, true);
        }
        drop(progress);
        cursor.replay = Some(Arc::clone(&replay));
        is_due.then(|| ReadAhead { view: self.clone(), replay, behind, next })
    }

    /// Each segment that has part of `range`, with that part's place in its file.
    fn parts(&self, range: Range<u64>) -> impl Iterator<Item = (&Span, Range<u64>)> {
        let Range { start, end } = range;
        let spans = self.spans_from(self.span_of_position(start)).take_while(move |span| span.origin < end);
        let within = move |span: &Span| start.max(span.origin) - span.origin..end.min(span.end()) - span.origin;
        spans.map(move |span| (span, within(span))).filter(|(_, part)| !part.is_empty())
    }
}

impl ReadAhead {
    /// How much it reads.
    pub fn bytes(&self) -> u64 {
        self.next.end - self.next.start
    }

    /// Blocks until its range is cached. A failure is left for the reader's own load to report.
    pub fn page_in(&self) {
        for (span, range) in self.view.parts(self.next.clone()) {
            let Ok(file) = span.segment.file() else { continue };
            let is_cold = if file.is_cached(range.clone()) {
                // In a segment that this replay has found cold, the kernel's own read-ahead may have come first.
                let was_cold = self.replay.0.lock().cold_origin == Some(span.origin);
                was_cold && Segment::is_cold_after(&file, range.end, span.size)
            } else {
                span.segment.page_in(&file, range.clone()).is_ok()
            };
            let mut progress = self.replay.0.lock();
            if is_cold { progress.note_cold(span, range) } else { progress.warm_bytes += range.end - range.start }
        }
    }

    /// Hands over the blocks that the reader has passed, and lets the next step begin.
    pub fn finish(self, cache: &ReplayCache) {
        let passed = || self.replay.0.lock().pass(self.behind);
        std::iter::from_fn(passed).for_each(|block| cache.keep(&self.view, block));
    }
}

/// Lets the next step begin, also if this one was never run.
impl Drop for ReadAhead {
    fn drop(&mut self) {
        self.replay.0.lock().step_pending = false;
    }
}
