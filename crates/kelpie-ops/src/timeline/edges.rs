//! Dividing a span into buckets of a round length.

use std::iter;
use std::ops::Range;

use jiff::tz::TimeZone;
use kelpie_wire::Timestamp;

use super::{Frame, TimeSlot};
use crate::When;

const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// The times at which the buckets begin and end, of which there are at least two.
#[derive(Debug)]
pub(super) struct Edges(Vec<Timestamp>);

impl Edges {
    /// Divides a span. A time that the user gave is kept exactly.
    pub(super) fn divide(span: Range<Timestamp>, frame: &Frame) -> Self {
        let from = span.start.0.max(0);
        let until = span.end.0;
        let start_for = |step| if let When::Time(_) = frame.from { from } else { round_down(from, step, &frame.zone) };
        let fits = |&step: &i64| until - start_for(step) <= step.saturating_mul(frame.max_buckets.into());
        let step = steps().find(fits).unwrap_or(i64::MAX);
        let starts =
            iter::successors(Some(start_for(step)), |edge| edge.checked_add(step).filter(|&next| next < until));
        let mut edges: Vec<_> = starts.collect();
        // The last bucket is as long as the others, unless the user cut it short.
        let whole = edges.last().map_or(until, |last| last.saturating_add(step));
        edges.push(if let When::Time(_) = frame.until { until } else { whole });
        Self(edges.into_iter().map(Timestamp).collect())
    }

    pub(super) fn times(&self) -> &[Timestamp] {
        &self.0
    }

    pub(super) fn buckets(&self) -> impl Iterator<Item = Range<Timestamp>> {
        self.0.windows(2).map(|pair| pair[0]..pair[1])
    }

    pub(super) fn slot_of(&self, time: Timestamp) -> TimeSlot {
        self.slot_after(self.0.partition_point(|&edge| edge <= time))
    }

    /// The place that lies past so many edges.
    pub(super) fn slot_after(&self, edges: usize) -> TimeSlot {
        match edges {
            0 => TimeSlot::Earlier,
            passed if passed == self.0.len() => TimeSlot::Later,
            passed => TimeSlot::Bucket(passed - 1),
        }
    }
}

/// The lengths that people count time in, shortest first.
fn steps() -> impl Iterator<Item = i64> {
    let multiples = |unit: i64, counts: &'static [i64]| counts.iter().map(move |count| count * unit);
    multiples(1, &[1, 2, 5, 10, 20, 50, 100, 200, 500])
        .chain(multiples(SECOND, &[1, 2, 5, 10, 15, 30]))
        .chain(multiples(MINUTE, &[1, 2, 5, 10, 15, 30]))
        .chain(multiples(HOUR, &[1, 2, 3, 6, 12]))
        .chain(multiples(DAY, &[1, 2]))
        .chain(iter::successors(Some(7 * DAY), |step| step.checked_mul(2)))
}

/// The last time at which the zone's clocks showed a whole number of steps, or of days if a step is longer.
fn round_down(time: i64, step: i64, zone: &TimeZone) -> i64 {
    let offset = jiff::Timestamp::from_millisecond(time).map_or(0, |time| zone.to_offset(time).seconds());
    (time - time.saturating_add(i64::from(offset) * SECOND).rem_euclid(step.min(DAY))).max(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edges(span: Range<i64>, is_given: bool, max_buckets: u16, zone: TimeZone) -> Vec<i64> {
        let span = Timestamp(span.start)..Timestamp(span.end);
        let (from, until) =
            if is_given { (When::Time(span.start), When::Time(span.end)) } else { (When::Earliest, When::Latest) };
        let frame = Frame { from, until, max_buckets, zone, now: Timestamp(0), count_bytes: 0 };
        Edges::divide(span, &frame).0.into_iter().map(|edge| edge.0).collect()
    }

    #[test]
    fn edges_are_round_unless_the_user_chose_them() {
        let span = 7 * MINUTE..21 * MINUTE;
        assert_eq!(edges(span.clone(), false, 4, TimeZone::UTC), [5, 10, 15, 20, 25].map(|edge| edge * MINUTE));
        assert_eq!(edges(span, true, 4, TimeZone::UTC), [7, 12, 17, 21].map(|edge| edge * MINUTE));
    }

    #[test]
    fn days_begin_at_the_zones_midnight() {
        let zone = TimeZone::fixed(jiff::tz::offset(2));
        assert_eq!(edges(10 * DAY..11 * DAY, false, 2, zone), [10, 11, 12].map(|day| day * DAY - 2 * HOUR));
    }

    #[test]
    fn any_span_fits() {
        for span in [0..1, 0..i64::MAX, i64::MAX - 1..i64::MAX] {
            for max_buckets in [1, 20] {
                let edges = edges(span.clone(), false, max_buckets, TimeZone::UTC);
                assert!((2..=usize::from(max_buckets) + 1).contains(&edges.len()) && edges.is_sorted(), "{edges:?}");
            }
        }
    }
}
