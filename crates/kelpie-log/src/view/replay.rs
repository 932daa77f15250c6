//! How far a replay has been read ahead, and which pages are yet to be dropped behind it.
//!
//! In each segment, what is dropped reaches from the first place that the replay found cold to the last, since the
//! kernel's read-ahead and the reader's own reads have brought in what lies between.

use std::collections::VecDeque;
use std::ops::Range;

use parking_lot::Mutex;

/// Each step drops so much again. The kernel keeps a piece of up to 2 MiB that lies across the end of a range, and pages
/// that are still in a socket.
const OVERLAP_BYTES: u64 = 4 << 20;

/// The progress of one replay. Positions are the log's.
#[derive(Debug, Default)]
pub(super) struct Replay(pub(super) Mutex<Progress>);

#[derive(Debug, Default)]
pub(super) struct Progress {
    pub(super) ahead: u64,
    /// What is yet to be dropped, a range for each segment.
    paged_in: VecDeque<Range<u64>>,
    pub(super) warm_steps: u32,
    pub(super) step_pending: bool,
}

impl Progress {
    /// Adds a range of the segment that begins at `origin`.
    pub(super) fn note(&mut self, origin: u64, range: Range<u64>) {
        match self.paged_in.back_mut() {
            Some(last) if last.start >= origin => last.end = range.end,
            _ => self.paged_in.push_back(range),
        }
    }

    /// Gives what to drop, now that the reader has all before `behind`.
    pub(super) fn pass(&mut self, behind: u64) -> Vec<Range<u64>> {
        let passed = self.paged_in.iter().map(|range| range.start..range.end.min(behind)).filter(|it| !it.is_empty());
        let (passed, done) = (passed.collect(), behind.saturating_sub(OVERLAP_BYTES));
        while self.paged_in.len() > 1 && self.paged_in.pop_front_if(|range| range.end <= done).is_some() {}
        if let Some(first) = self.paged_in.front_mut() {
            first.start = done.clamp(first.start, first.end.max(first.start));
        }
        passed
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
