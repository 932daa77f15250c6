//! Reading ahead of a reader that replays history, and dropping the pages behind it.
//!
//! The first keeps its next fetch from waiting for the disk. The second keeps a long replay from pushing what live
//! readers need out of the page cache.

use std::ops::Range;
use std::sync::Arc;

use kelpie_host::fs::File;

use super::replay::Replay;
use super::{Cursor, ReadPosition, Span, View};

/// The window is this many of the reader's fetches, so that one with many partitions takes little of each.
const WINDOW_FETCHES: u64 = 8;
const MIN_WINDOW_BYTES: u64 = 128 << 10;
/// After so many steps that found their pages cached, the reader has left cold history.
const MAX_WARM_STEPS: u32 = 4;

/// One step of a replay. Run it on a thread that may block. Nobody needs to wait for it.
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
        let replay = cursor.replay.take()?;
        let mut progress = replay.0.lock();
        if progress.warm_steps >= MAX_WARM_STEPS || place.available_bytes() == loaded as u64 {
            return None;
        }
        let (reader, window) =
            (place.position + loaded as u64, (WINDOW_FETCHES * loaded as u64).max(MIN_WINDOW_BYTES).min(max_bytes));
        let next = progress.ahead.max(reader)..self.end.position.min(reader + window);
        let is_due = !progress.step_pending && !next.is_empty() && next.start - reader <= window / 2;
        if is_due {
            (progress.ahead, progress.step_pending) = (next.end, true);
        }
        drop(progress);
        cursor.replay = Some(Arc::clone(&replay));
        is_due.then(|| ReadAhead { view: self.clone(), replay, behind: place.position, next })
    }
}

impl ReadAhead {
    /// Blocks until the next window is cached. The reader's own load checks it, and reports a failure.
    pub fn run(self) {
        let mut paged_in = Vec::new();
        self.each_file(self.next.clone(), |file, &Span { ref segment, origin, .. }, range| {
            if !file.is_cached(range.clone()) && segment.page_in(file, range.clone()).is_ok() {
                paged_in.push((origin, origin + range.start..origin + range.end));
            }
        });
        let mut progress = self.replay.0.lock();
        progress.warm_steps = if paged_in.is_empty() { progress.warm_steps + 1 } else { 0 };
        paged_in.into_iter().for_each(|(origin, range)| progress.note(origin, range));
        let passed = progress.pass(self.behind);
        drop(progress);
        passed.into_iter().for_each(|range| self.each_file(range, |file, _, range| file.evict(range)));
    }

    /// Visits each file that has part of `range`, with its segment and the part's position in the file.
    fn each_file(&self, range: Range<u64>, mut visit: impl FnMut(&File, &Span, Range<u64>)) {
        let spans = self.view.spans_from(self.view.span_of_position(range.start));
        for span in spans.take_while(|span| span.origin < range.end) {
            let within = range.start.max(span.origin) - span.origin..range.end.min(span.end()) - span.origin;
            if let (false, Ok(file)) = (within.is_empty(), span.segment.file()) {
                visit(&file, span, within);
            }
        }
    }
}

/// Lets the next step begin, also if this one was never run.
impl Drop for ReadAhead {
    fn drop(&mut self) {
        self.replay.0.lock().step_pending = false;
    }
}
