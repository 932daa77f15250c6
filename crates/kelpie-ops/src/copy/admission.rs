//! Whether a topic would take records from elsewhere, and keep them.

use std::time::Duration;

use kelpie_wire::Timestamp;

use crate::produce::Limits;

/// Why a topic would lose or refuse a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant has how far the record is from now, and the limit")]
pub enum Unwelcome {
    /// It is older than `retention.ms`.
    Expired { age: Duration, limit: Duration },
    /// It is older than `message.timestamp.before.max.ms`.
    TooOld { age: Duration, limit: Duration },
    /// It is further ahead than `message.timestamp.after.max.ms`.
    TooNew { lead: Duration, limit: Duration },
    /// It has no key, and the topic is compacted.
    NoKey,
}

/// Judges records by a topic's limits.
#[derive(Debug, Clone, Copy)]
pub struct Admission {
    /// The limits that count.
    pub limits: Limits,
    /// Ages are as of this moment, so that a copy which passed its check does not fail for having taken its time.
    pub started: Timestamp,
}

impl Admission {
    /// Fails if the topic would refuse a record at `now`, or delete it at its next check.
    pub fn judge(&self, time: Timestamp, has_key: bool, now: Timestamp) -> Result<(), Unwelcome> {
        let Limits { is_compacted, retention, before_max, after_max, .. } = self.limits;
        let between = |start: Timestamp, end: Timestamp| Duration::from_millis((end.0 - start.0).max(0) as u64);
        if is_compacted && !has_key {
            return Err(Unwelcome::NoKey);
        } else if time < Timestamp(0) {
            // A broker goes by its own clock for a record without a time.
            return Ok(());
        }
        let age = between(time, self.started);
        let lead = between(now, time);
        match (before_max, after_max, retention) {
            (Some(limit), _, _) if age > limit => Err(Unwelcome::TooOld { age, limit }),
            (_, Some(limit), _) if lead > limit => Err(Unwelcome::TooNew { lead, limit }),
            (_, _, Some(limit)) if age > limit => Err(Unwelcome::Expired { age, limit }),
            _ => Ok(()),
        }
    }

    /// The time before which records are too old, if any are.
    pub fn earliest(&self) -> Option<Timestamp> {
        let limit = self.limits.retention.into_iter().chain(self.limits.before_max).min()?;
        Some(Timestamp(self.started.0.saturating_sub(millis(limit)))).filter(|time| time.0 > 0)
    }

    /// The time after which records were too new at the start, if any were.
    pub(super) fn latest(&self) -> Option<Timestamp> {
        self.started.0.checked_add(millis(self.limits.after_max?)).map(Timestamp)
    }
}

fn millis(length: Duration) -> i64 {
    length.as_millis().try_into().unwrap_or(i64::MAX)
}

/// A partition would get more than its `retention.bytes`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Overflow {
    /// About how much it would get.
    pub bytes: u64,
    /// How much it keeps.
    pub limit: u64,
}

/// How much is on its way to each partition of a topic.
#[derive(Debug, Clone)]
pub struct Volume(Vec<u64>);

impl Volume {
    /// Nothing yet, for a topic with so many partitions.
    pub fn new(partitions: usize) -> Self {
        Self(vec![0; partitions.max(1)])
    }

    /// Counts bytes that come from this partition of another topic.
    pub fn add(&mut self, origin: i32, bytes: u64) {
        let index = origin as usize % self.0.len();
        self.0[index] += bytes;
    }

    /// Fails if a partition gets more than the limit. Records that are placed by key are taken to spread evenly.
    pub fn judge(&self, limits: &Limits, keeps_partitions: bool) -> Result<(), Overflow> {
        let bytes = match keeps_partitions {
            true => self.0.iter().copied().max().unwrap_or(0),
            false => self.0.iter().sum::<u64>() / self.0.len() as u64,
        };
        limits.retention_bytes.filter(|&limit| bytes > limit).map_or(Ok(()), |limit| Err(Overflow { bytes, limit }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_held_to_each_limit() {
        let seconds = Duration::from_secs;
        let limits = Limits {
            retention: Some(seconds(10)),
            before_max: Some(seconds(20)),
            after_max: Some(seconds(5)),
            ..Limits::ASSUMED
        };
        let (started, now) = (Timestamp(100_000), Timestamp(200_000));
        for (time, expected) in [
            (90_000, Ok(())),
            (89_000, Err(Unwelcome::Expired { age: seconds(11), limit: seconds(10) })),
            (0, Err(Unwelcome::TooOld { age: seconds(100), limit: seconds(20) })),
            (-1, Ok(())),
            (205_000, Ok(())),
            (206_000, Err(Unwelcome::TooNew { lead: seconds(6), limit: seconds(5) })),
        ] {
            assert_eq!(Admission { limits, started }.judge(Timestamp(time), false, now), expected, "{time}");
            let restamped = Admission { limits: limits.for_new_timestamps(), started };
            assert_eq!(restamped.judge(Timestamp(time), false, now), Ok(()), "{time}");
        }
        let compacted = Admission { limits: Limits { is_compacted: true, ..limits }, started };
        assert_eq!(compacted.judge(now, false, now), Err(Unwelcome::NoKey));
    }

    #[test]
    fn the_fullest_partition_is_held_to_retention_bytes() {
        let (limits, mut volume) = (Limits { retention_bytes: Some(100), ..Limits::ASSUMED }, Volume::new(2));
        [0, 2].into_iter().for_each(|origin| volume.add(origin, 60));
        assert_eq!(volume.judge(&limits, true), Err(Overflow { bytes: 120, limit: 100 }));
        assert_eq!(volume.judge(&limits, false), Ok(()));
    }
}
