//! Reading ahead of a reader that replays history, and dropping the pages behind it.
//!
//! The first keeps its next fetch from waiting for the disk. The second keeps a long replay from pushing what live
//! readers need out of the page cache. Only what the replay itself found cold is dropped: a step's
//! part of one segment, if any page of that was missing.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Cursor, Place, View};
use crate::os;

/// The window is this many of the reader's fetches, so that one with many partitions takes little of each.
const WINDOW_FETCHES: u64 = 8;
const MIN_WINDOW_BYTES: u64 = 128 << 10;
/// After so many steps that found their pages cached, the reader has left cold history.
const MAX_WARM_STEPS: u32 = 4;

/// The progress of one replay. Positions are the log's.
#[derive(Debug, Default)]
pub(super) struct Replay(Mutex<Progress>);

#[derive(Debug, Default)]
struct Progress {
    ahead: u64,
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

impl Cursor {
    /// Notes that the reader's last read had to wait for the disk, so that its next ones probably would.
    pub fn begin_replay(&mut self) {
        self.replay.get_or_insert_default();
    }
}

impl View {
    /// The step that is due, if the reader is replaying and has just loaded so many bytes from `place`.
    pub fn read_ahead(&self, place: Place, loaded: usize, cursor: &mut Cursor, max_bytes: u64) -> Option<ReadAhead> {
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
    /// Blocks until the next window is cached. A failure is left for the reader's own read to report.
    pub fn run(self) {
        let mut paged_in = Vec::new();
        self.each_file(self.next.clone(), |file, origin, range| {
            if !os::is_cached(file, range.clone()) && os::page_in(file, range.clone()).is_ok() {
                paged_in.push(origin + range.start..origin + range.end);
            }
        });
        let mut progress = self.replay.0.lock();
        let passed = progress.paged_in.partition_point(|range| range.end <= self.behind);
        let passed: Vec<_> = progress.paged_in.drain(..passed).collect();
        progress.warm_steps = if paged_in.is_empty() { progress.warm_steps + 1 } else { 0 };
        progress.paged_in.extend(paged_in);
        drop(progress);
        passed.into_iter().for_each(|range| self.each_file(range, |file, _, range| os::evict(file, range)));
    }

    /// Visits each file that has part of `range`, with the file's position in the log and the part's in the file.
    fn each_file(&self, range: Range<u64>, mut visit: impl FnMut(&std::fs::File, u64, Range<u64>)) {
        let spans = self.view.spans_from(self.view.span_of_position(range.start));
        for span in spans.take_while(|span| span.origin < range.end) {
            let within = range.start.max(span.origin) - span.origin..range.end.min(span.end()) - span.origin;
            if let (false, Ok(file)) = (within.is_empty(), span.segment.file()) {
                visit(&file, span.origin, within);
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
