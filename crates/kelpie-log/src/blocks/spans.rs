//! The times of a block's records, as a few spans.
//!
//! One least and one greatest time would not do. A single late record would stretch them over all the hours between, and
//! in a log with a few such records in each block, every block would match every recent minute.

use std::ops::Range;

use kelpie_wire::{Message, Timestamp};

const MAX_SPANS: usize = 32;
/// Times that are no further apart than this share a span.
const MIN_GAP_MS: u64 = 1000;
/// How many spans may gather before they are joined.
const MAX_UNJOINED: usize = 4096;

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TimeSpan {
    least: Timestamp,
    greatest: Timestamp,
}

impl TimeSpan {
    pub(super) fn overlaps(self, times: &Range<Timestamp>) -> bool {
        self.least < times.end && self.greatest >= times.start
    }

    /// How far apart they are, which is 0 if they overlap.
    #[inline]
    fn gap(self, other: Self) -> u64 {
        let (start, end) = (self.greatest.min(other.greatest), self.least.max(other.least));
        if start < end { end.0.abs_diff(start.0) } else { 0 }
    }

    /// Takes in the other, if the gap between them is at most this.
    #[inline]
    fn absorb(&mut self, other: Self, max_gap_ms: u64) -> bool {
        let is_near = self.gap(other) <= max_gap_ms;
        if is_near {
            *self = Self { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) };
        }
        is_near
    }
}

#[derive(Debug, Default)]
pub(super) struct Spans {
    /// Most times fall into this one, and most batches need no other.
    latest: Option<TimeSpan>,
    earlier: Vec<TimeSpan>,
}

impl Spans {
    #[inline]
    pub(super) fn add(&mut self, time: Timestamp) {
        self.add_span(TimeSpan { least: time, greatest: time });
    }

    pub(super) fn absorb(&mut self, other: Self) {
        other.earlier.into_iter().chain(other.latest).for_each(|span| self.add_span(span));
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.earlier.capacity() * size_of::<TimeSpan>()
    }

    pub(super) fn finish(mut self) -> Vec<TimeSpan> {
        self.earlier.extend(self.latest);
        join(&mut self.earlier);
        self.earlier.shrink_to_fit();
        self.earlier
    }

    #[inline]
    fn add_span(&mut self, span: TimeSpan) {
        if !self.latest.as_mut().is_some_and(|latest| latest.absorb(span, MIN_GAP_MS)) {
            self.begin(span);
        }
    }

    #[cold]
    fn begin(&mut self, span: TimeSpan) {
        self.earlier.extend(self.latest.replace(span));
        if self.earlier.len() == MAX_UNJOINED {
            join(&mut self.earlier);
        }
    }
}

/// Closes the narrowest gaps, until few enough are left.
fn join(spans: &mut Vec<TimeSpan>) {
    spans.sort_unstable();
    spans.dedup_by(|next, kept| kept.absorb(*next, MIN_GAP_MS));
    if let Some(excess) = spans.len().checked_sub(MAX_SPANS + 1) {
        let mut gaps: Vec<_> = spans.array_windows().map(|[one, next]| one.gap(*next)).collect();
        let widest_to_close = *gaps.select_nth_unstable(excess).1;
        spans.dedup_by(|next, kept| kept.absorb(*next, widest_to_close));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_spans_cover_every_time() {
        for seed in 0..100 {
            let (mut random, mut spans) = (fastrand::Rng::with_seed(seed), Spans::default());
            let times = Vec::from_iter((0..random.usize(..9000)).map(|_| random.i64(..i64::MAX) >> random.u8(..64)));
            times.iter().for_each(|&time| spans.add(Timestamp(time)));
            let spans = spans.finish();
            let is_covered =
                |&time: &i64| spans.iter().any(|span| span.overlaps(&(Timestamp(time)..Timestamp(time + 1))));
            assert!(spans.len() <= MAX_SPANS && times.iter().all(is_covered), "seed {seed}");
        }
    }

    #[test]
    fn a_late_record_does_not_claim_the_time_between() {
        let mut spans = Spans::default();
        [900_000, 900_500, 5, 900_900].into_iter().for_each(|time| spans.add(Timestamp(time)));
        assert_eq!(
            Vec::from_iter(spans.finish().iter().map(|it| (it.least.0, it.greatest.0))),
            [(5, 5), (900_000, 900_900)]
        );
    }
}
