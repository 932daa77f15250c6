//! Where a range of time ends in a log.
//!
//! Timestamps come in any order, so as a rule only the end of the log does. Two things end a range sooner: timestamps
//! that the broker gave, and the user's word on how late a record can be.

use std::time::Duration;

use kelpie_wire::arrival::are_in_order;
use kelpie_wire::batch::{Header, TimestampType};
use kelpie_wire::{LeaderEpoch, Timestamp};

/// So many records in a row, in so many batches, show what time it is in a log. Fewer may all have one wrong clock.
const RUN_RECORDS: i64 = 64;
const RUN_BATCHES: u32 = 4;
/// How far one leader's clock may be behind that of the leader before it.
const LEADER_SKEW_MS: i64 = 5 * 60_000;

/// The user's word that no record is more than so much older than those that arrived around it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lateness {
    /// How much.
    pub limit: Duration,
    /// The present. A timestamp after it is plainly wrong, and says nothing of the log.
    pub now: Timestamp,
}

impl Lateness {
    /// The time in a log after which no record from before `until` can arrive.
    pub fn horizon(self, until: Timestamp) -> Timestamp {
        Timestamp(until.0.saturating_add(self.limit.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

/// What the batches so far say of those to come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outlook {
    /// They may well be in the range.
    Within,
    /// Only late ones can be.
    Trailing,
    /// None is.
    Past,
}

/// Watches one partition's batches for the end of a range.
#[derive(Debug, Clone)]
pub(crate) struct Cutoff {
    until: Timestamp,
    lateness: Option<Lateness>,
    /// The epoch of the log's last batch, if the broker stamped that and it is past the range.
    appended_in: Option<LeaderEpoch>,
    run_records: i64,
    run_batches: u32,
}

impl Cutoff {
    /// Watches for the end of the times before `until`, in a log that ends with this batch.
    pub(crate) fn new(until: Timestamp, lateness: Option<Lateness>, last_batch: Option<&Header>) -> Self {
        // A topic that has been changed to CreateTime since may have any timestamp after the broker's.
        let last_batch = last_batch.filter(|last| is_appended_at_or_after(last, until));
        Self { until, lateness, appended_in: last_batch.map(|last| last.leader_epoch), run_records: 0, run_batches: 0 }
    }

    /// Whether anything but the end of the log can end the range.
    pub(crate) fn may_end_early(&self) -> bool {
        self.lateness.is_some() || self.appended_in.is_some()
    }

    /// Takes the next batch.
    pub(crate) fn observe(&mut self, header: &Header) -> Outlook {
        if let Some(epoch) = self.appended_in {
            let skew_ms = if header.leader_epoch == epoch { 0 } else { LEADER_SKEW_MS };
            if is_appended_at_or_after(header, Timestamp(self.until.0.saturating_add(skew_ms))) {
                return Outlook::Past;
            }
        }
        let time = match header.attributes.timestamp_type() {
            TimestampType::CreateTime => header.base_timestamp.min(header.max_timestamp),
            TimestampType::LogAppendTime => header.max_timestamp,
        };
        if header.attributes.is_control() || self.lateness.is_some_and(|lateness| !are_in_order(time, lateness.now)) {
            return Outlook::Within;
        } else if time < self.lateness.map_or(self.until, |lateness| lateness.horizon(self.until)) {
            self.run_records = 0;
            self.run_batches = 0;
            return Outlook::Within;
        }
        self.run_records += i64::from(header.record_count);
        self.run_batches = self.run_batches.saturating_add(1);
        match self.lateness {
            _ if self.run_records < RUN_RECORDS || self.run_batches < RUN_BATCHES => Outlook::Within,
            Some(_) => Outlook::Past,
            None => Outlook::Trailing,
        }
    }
}

fn is_appended_at_or_after(header: &Header, time: Timestamp) -> bool {
    header.attributes.timestamp_type() == TimestampType::LogAppendTime && header.max_timestamp >= time
}

#[cfg(test)]
mod tests {
    use kelpie_wire::batch::{Attributes, BatchBuilder, ProducerStamp};

    use super::*;

    const UNTIL: Timestamp = Timestamp(10_000);
    const LATENESS: Lateness = Lateness { limit: Duration::from_secs(5), now: Timestamp(100_000) };
    const LOG_APPEND_TIME: Attributes = Attributes(1 << 3);

    fn header(attributes: Attributes, epoch: i32, time: i64) -> Header {
        let mut builder = BatchBuilder::new(attributes, ProducerStamp::NONE);
        (0..20).for_each(|_| builder.push(Timestamp(time), None, None));
        Header { leader_epoch: LeaderEpoch(epoch), ..builder.finish().header }
    }

    fn after(lateness: Option<Lateness>, times: &[i64]) -> Outlook {
        let mut cutoff = Cutoff::new(UNTIL, lateness, None);
        times.iter().map(|&time| cutoff.observe(&header(Attributes::default(), 0, time))).last().unwrap()
    }

    #[test]
    fn only_a_run_of_later_records_ends_a_range_and_only_on_the_users_word() {
        assert_eq!(after(None, &[20_000; 4]), Outlook::Trailing);
        assert_eq!(after(Some(LATENESS), &[20_000; 4]), Outlook::Past);
        assert_eq!(after(Some(LATENESS), &[14_999; 9]), Outlook::Within, "a record may still be late");
        assert_eq!(after(Some(LATENESS), &[20_000, 20_000, 20_000, 5, 20_000]), Outlook::Within, "a broken run");
        assert_eq!(after(Some(LATENESS), &[200_000; 9]), Outlook::Within, "the future");
    }

    #[test]
    fn the_brokers_timestamps_end_a_range_while_the_log_has_no_others() {
        let (appended, created) = (|epoch, time| header(LOG_APPEND_TIME, epoch, time), Attributes::default());
        for (why, last, next, expected) in [
            ("one leader", appended(1, 900_000), appended(1, 10_000), Outlook::Past),
            ("in the range", appended(1, 900_000), appended(1, 9_999), Outlook::Within),
            ("the next leader's clock may trail", appended(2, 900_000), appended(1, 10_000), Outlook::Within),
            ("but not so far", appended(2, 900_000), appended(1, 800_000), Outlook::Past),
            ("changed to CreateTime", header(created, 1, 900_000), appended(1, 800_000), Outlook::Within),
            ("changed from it", appended(1, 900_000), header(created, 1, 800_000), Outlook::Within),
            ("the clock was put back", appended(1, 5), appended(1, 800_000), Outlook::Within),
        ] {
            assert_eq!(Cutoff::new(UNTIL, None, Some(&last)).observe(&next), expected, "{why}");
        }
    }
}
