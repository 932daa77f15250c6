//! Where times lie across a chart, and which of them get a label.

use kelpie_ops::timeline::Bucket;
use kelpie_wire::Timestamp;

use crate::web::zone::Zone;

const MAX_TICKS: usize = 8;
const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
const DAY: i64 = 24 * 60 * MINUTE;

/// The times at which buckets begin and end.
#[derive(Debug)]
pub(super) struct Axis<'a> {
    pub(super) edges: Vec<Timestamp>,
    zone: &'a Zone,
}

impl<'a> Axis<'a> {
    pub(super) fn of(buckets: &[Bucket], zone: &'a Zone) -> Option<Self> {
        let starts = buckets.iter().map(|bucket| bucket.times.start);
        Some(Self { edges: starts.chain([buckets.last()?.times.end]).collect(), zone })
    }

    /// A time's distance from the left, in percent. One outside the chart is at its edge.
    pub(super) fn x(&self, time: Timestamp) -> f64 {
        let (start, end) = (self.edges[0], self.edges[self.edges.len() - 1]);
        (time.clamp(start, end).0 - start.0) as f64 * 100.0 / (end.0 - start.0).max(1) as f64
    }

    pub(super) fn bucket_ms(&self) -> i64 {
        self.edges[1].0 - self.edges[0].0
    }

    /// A time in full, as finely as the buckets tell it.
    pub(super) fn label(&self, time: Timestamp) -> String {
        self.zone.format(time, if self.bucket_ms() < SECOND { "%F %T%.3f" } else { "%F %T" })
    }

    /// Evenly spaced edges, at round times where there are such.
    pub(super) fn ticks(&self) -> Vec<(f64, String)> {
        let buckets = self.edges.len() - 1;
        let fitting = buckets.div_ceil(MAX_TICKS)..=buckets;
        let length_ms = |stride: usize| self.bucket_ms().saturating_mul(stride as i64);
        let stride = fitting.min_by_key(|&stride| (!is_round(length_ms(stride)), stride)).unwrap_or(1);
        let step_ms = length_ms(stride);
        let is_multiple = |time: &Timestamp, ms: i64| time.0.saturating_add(self.zone.offset_ms(*time)) % ms == 0;
        let first = self.edges.iter().take(stride).position(|edge| is_multiple(edge, step_ms.min(DAY))).unwrap_or(0);
        let tick = |time: &Timestamp| {
            let format = match step_ms {
                _ if step_ms >= 60 * DAY => "%F",
                _ if step_ms >= DAY || is_multiple(time, DAY) => "%b %-d",
                _ if is_multiple(time, MINUTE) && step_ms >= MINUTE => "%R",
                SECOND.. => "%T",
                _ => "%T%.3f",
            };
            (self.x(*time), self.zone.format(*time, format))
        };
        // A label at the very end would be cut off.
        self.edges.iter().skip(first).step_by(stride).map(tick).filter(|(x, _)| (3.0..97.0).contains(x)).collect()
    }
}

/// Whether people count time in steps of this length: it divides a second, a minute, an hour or a day, or is days.
fn is_round(ms: i64) -> bool {
    [SECOND, MINUTE, 60 * MINUTE, DAY].into_iter().find(|&unit| ms <= unit).map_or(ms % DAY, |unit| unit % ms) == 0
}

#[cfg(test)]
mod tests {
    use jiff::tz::{self, TimeZone};

    use super::*;

    fn ticks(start: i64, bucket_ms: i64, buckets: i64, zone: TimeZone) -> Vec<String> {
        let edges = (0..=buckets).map(|index| Timestamp(start.saturating_add(index * bucket_ms))).collect();
        Axis { edges, zone: &Zone(zone) }.ticks().into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_in_the_readers_zone() {
        let india = TimeZone::fixed(tz::Offset::from_seconds(19_800).unwrap());
        assert_eq!(
            ticks(7 * MINUTE, MINUTE, 60, TimeZone::UTC),
            ["00:10", "00:20", "00:30", "00:40", "00:50", "01:00"]
        );
        assert_eq!(ticks(0, 30 * MINUTE, 48, india), ["09:00", "12:00", "15:00", "18:00", "21:00", "Jan 2", "03:00"]);
    }

    #[test]
    fn any_times_have_an_axis() {
        assert!(ticks(i64::MAX - 1, 1, 1, TimeZone::UTC).is_empty());
        assert!(ticks(0, i64::MAX / 100, 100, TimeZone::UTC).len() <= MAX_TICKS);
    }
}
