//! Reading ahead of a reader that replays history, and dropping the pages behind it.
//!
//! The first keeps its next fetch from waiting for the disk. The second keeps a long replay from pushing what live
//! readers need out of the page cache. In each segment, what is dropped reaches from the first place that the replay found
//! cold to the last, since the kernel's read-ahead and the reader's own reads have brought in what lies between.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use kelpie_host::fs::File;
use parking_lot::Mutex;

use super::{Cursor, ReadPosition, Span, View};

/// The window is this many of the reader's fetches, so that one with many partitions takes little of each.
const WINDOW_FETCHES: u64 = 8;
const MIN_WINDOW_BYTES: u64 = 128 << 10;
/// After so many steps that found their pages cached, the reader has left cold history.
const MAX_WARM_STEPS: u32 = 4;
/// Each step drops so much again. The kernel keeps a piece of up to 2 MiB that lies across the end of a range, and pages
/// that are still in a socket.
const OVERLAP_BYTES: u64 = 4 << 20;

/// The progress of one replay. Positions are the log's.
#[derive(Debug, Default)]
pub(super) struct Replay(Mutex<Progress>);

#[derive(Debug, Default)]
struct Progress {
    ahead: u64,
    /// What is yet to be dropped, a range for each segment.
    paged_in: VecDeque<Range<u64>>,
    warm_steps: u32,
    step_pending: bool,
}

/// One step of a replay. Run it on a thread that may block. Nobody needs to wait for it.
#[derive(Debug)]
pub struct ReadAhead {
    view: View,
    replay: Arc<Replay>,
    /// The reader has received everything before this.
    behind: u64,
    next: Range<u64>,
}

impl Progress {
    /// Adds a range of the segment that begins at `origin`.
    fn note(&mut self, origin: u64, range: Range<u64>) {
        match self.paged_in.back_mut() {
            Some(last) if last.start >= origin => last.end = range.end,
            _ => self.paged_in.push_back(range),
        }
    }

    /// Gives what to drop, now that the reader has all before `behind`.
    fn pass(&mut self, behind: u64) -> Vec<Range<u64>> {
        let passed = self.paged_in.iter().map(|range| range.start..range.end.min(behind)).filter(|it| !it.is_empty());
        let (passed, done) = (passed.collect(), behind.saturating_sub(OVERLAP_BYTES));
        while self.paged_in.len() > 1 && self.paged_in.pop_front_if(|range| range.end <= done).is_some() {}
        if let Some(first) = self.paged_in.front_mut() {
            first.start = done.clamp(first.start, first.end.max(first.start));
        }
        passed
    }
}

impl Cursor {
    /// Notes that the reader's last read had to wait for the disk, so that its next ones probably would.
    pub fn begin_replay(&mut self) {
        self.replay.get_or_insert_default();
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_within_a_segment_are_dropped_and_each_border_twice() {
        let (mut progress, mib) = (Progress::default(), |range: Range<u64>| range.start << 20..range.end << 20);
        for (origin, range) in [(0, 0..4), (0, 12..16), (40 << 20, 40..44)] {
            progress.note(origin, mib(range));
        }
        assert_eq!(progress.pass(14 << 20), [mib(0..14)]);
        assert_eq!(progress.pass(42 << 20), [mib(10..16), mib(40..42)]);
        assert_eq!(progress.pass(44 << 20), [mib(40..44)]);
    }
}
