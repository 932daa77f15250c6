//! One group's lag in one partition.

use std::time::Duration;

use kelpie_wire::arrival::{Arrival, Neighbourhood, are_in_order};
use kelpie_wire::batch::Moment;
use kelpie_wire::{Offset, Timestamp};

use super::Bounds;
use crate::Error;

/// One group's lag in one partition.
#[derive(Debug, Clone)]
pub struct PartitionLag {
    /// Absent if the group reads the topic and has no commit in this partition.
    pub committed: Option<Offset>,
    /// Absent if the leader did not give them, and then `next` says why.
    pub bounds: Option<Bounds>,
    /// The first record from the commit on, or else from the log start, that is neither a marker nor aborted.
    pub next: Result<Neighbourhood, Error>,
}

/// Something that the figures alone would hide.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    /// Retention has deleted this many offsets that the group never read.
    PassedByRetention(i64),
    /// The commit is past the end of the log.
    BeyondEnd,
    /// This user may describe the topic and not read it, so the next record is not known.
    ReadDenied,
    /// The group has no commit, and this many offsets are there to read.
    NoCommit(i64),
    /// The next record is in an open transaction, where a `read_committed` consumer stops.
    OpenTransaction,
    /// The next record has no timestamp.
    NoTimestamp,
    /// The next record's timestamp is in the future.
    FutureTimestamp,
    /// The next record's timestamp is out of order with its neighbours'.
    OutOfOrder,
}

impl PartitionLag {
    /// The offsets from the commit to the end, as Kafka's tool counts them: markers too, and negative past the end.
    pub fn records(&self) -> Option<i64> {
        Some(self.bounds?.end - self.committed?)
    }

    /// The offsets that the log holds, if the group has no commit in it.
    pub fn backlog(&self) -> Option<i64> {
        self.bounds.filter(|_| self.committed.is_none()).map(|bounds| bounds.end - bounds.earliest)
    }

    /// The next record, if there is one and it could be read.
    pub fn next_record(&self) -> Option<Moment> {
        self.next.as_ref().ok()?.record()
    }

    /// Whether the group is known to have nothing left to read.
    pub fn is_caught_up(&self) -> bool {
        self.next.as_ref().is_ok_and(|next| next.record().is_none()) && self.range_flag() != Some(Flag::BeyondEnd)
    }

    /// Why it could not be measured. The lack of the right to read is no failure, and only leaves the age unknown.
    pub fn failure(&self) -> Option<&Error> {
        self.next.as_ref().err().filter(|_| !self.is_read_denied())
    }

    /// Whether this user may describe the topic and not read it.
    pub fn is_read_denied(&self) -> bool {
        self.bounds.is_some() && self.next.as_ref().is_err_and(Error::is_read_denied)
    }

    /// When the next record reached the log.
    pub fn arrival(&self, now: Timestamp) -> Arrival {
        self.next.as_ref().map_or(Arrival::Unknown, |next| next.arrival(now))
    }

    /// How long the next record has waited, and zero if the commit is past the last. What is not known is `None`.
    pub fn age(&self, now: Timestamp) -> Option<Duration> {
        if self.is_caught_up() {
            return self.committed.map(|_| Duration::ZERO);
        }
        let since = self.arrival(now).time()?;
        Some(Duration::from_millis(now.0.saturating_sub(since.0).try_into().unwrap_or(0)))
    }

    /// The gravest flag that applies.
    pub fn flag(&self, now: Timestamp) -> Option<Flag> {
        let denial = self.is_read_denied().then_some(Flag::ReadDenied);
        self.range_flag().or(self.backlog().map(Flag::NoCommit)).or(denial).or_else(|| {
            match self.next_record()?.timestamp {
                time if time <= Timestamp::NONE => Some(Flag::NoTimestamp),
                time if !are_in_order(time, now) => Some(Flag::FutureTimestamp),
                _ if self.is_at_open_transaction() => Some(Flag::OpenTransaction),
                _ => matches!(self.arrival(now), Arrival::Inferred(_)).then_some(Flag::OutOfOrder),
            }
        })
    }

    /// The flag of a commit that is outside the log.
    pub(crate) fn range_flag(&self) -> Option<Flag> {
        let committed = self.committed?;
        let bounds = self.bounds?;
        if committed < bounds.earliest {
            return Some(Flag::PassedByRetention(bounds.earliest - committed));
        }
        (committed > bounds.end).then_some(Flag::BeyondEnd)
    }

    /// Whether the group has had every stable record and no other. One that is further on reads uncommitted records.
    pub(crate) fn is_at_open_transaction(&self) -> bool {
        self.bounds.zip(self.next_record()).is_some_and(|(bounds, next)| {
            (bounds.resume_at(self.committed)..=next.offset).contains(&bounds.last_stable)
        })
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::ErrorCode;

    use super::*;

    const NOW: Timestamp = Timestamp(60_000);
    const BOUNDS: Bounds = Bounds { earliest: Offset(10), last_stable: Offset(20), end: Offset(30) };

    fn partition_lag(committed: Option<i64>, records: &[(i64, i64)]) -> PartitionLag {
        let (committed, mut next) = (committed.map(Offset), Neighbourhood::default());
        for &(offset, time) in records {
            let record = Moment { offset: Offset(offset), timestamp: Timestamp(time) };
            let _ = next.push(BOUNDS.resume_at(committed), record);
        }
        PartitionLag { committed, bounds: Some(BOUNDS), next: Ok(next) }
    }

    #[test]
    fn lag_is_counted_aged_and_flagged() {
        for (why, committed, around, records, seconds, flag) in [
            ("behind", 12, &[(12, 15_000)][..], 18, Some(45), None),
            ("only markers are left", 29, &[(28, 0)], 1, Some(0), None),
            ("deleted", 4, &[(10, 0)], 26, Some(60), Some(Flag::PassedByRetention(6))),
            ("past the end", 35, &[], -5, None, Some(Flag::BeyondEnd)),
            ("held, after a marker", 19, &[(20, 50_000)], 11, Some(10), Some(Flag::OpenTransaction)),
            ("reading uncommitted", 21, &[(21, 50_000)], 9, Some(10), None),
            ("no timestamp", 12, &[(12, -1)], 18, None, Some(Flag::NoTimestamp)),
            ("in the future", 12, &[(11, 0), (12, i64::MAX)], 18, Some(60), Some(Flag::FutureTimestamp)),
            ("in the future, alone", 12, &[(12, i64::MAX)], 18, None, Some(Flag::FutureTimestamp)),
            ("one old record", 12, &[(11, 58_000), (12, 0), (13, 59_000)], 18, Some(2), Some(Flag::OutOfOrder)),
        ] {
            let partition_lag = partition_lag(Some(committed), around);
            assert_eq!(partition_lag.records(), Some(records), "{why}");
            assert_eq!(partition_lag.age(NOW), seconds.map(Duration::from_secs), "{why}");
            assert_eq!(partition_lag.flag(NOW), flag, "{why}");
        }
    }

    #[test]
    fn without_a_commit_the_whole_log_is_waiting() {
        let partition_lag = partition_lag(None, &[(10, 0)]);
        assert_eq!((partition_lag.records(), partition_lag.flag(NOW)), (None, Some(Flag::NoCommit(20))));
        assert_eq!(partition_lag.age(NOW), Some(Duration::from_secs(60)));
    }

    #[test]
    fn what_is_unknown_is_never_zero() {
        let failing =
            |error: kelpie_client::Error| PartitionLag { next: Err(error.into()), ..partition_lag(Some(12), &[]) };
        let unread = failing(kelpie_client::Error::Unanswered);
        assert_eq!((unread.records(), unread.age(NOW), unread.failure().is_some()), (Some(18), None, true));
        let denied = failing(kelpie_client::Error::Partition(ErrorCode::TOPIC_AUTHORIZATION_FAILED));
        assert_eq!((denied.records(), denied.age(NOW), denied.failure().is_some()), (Some(18), None, false));
        assert_eq!(denied.flag(NOW), Some(Flag::ReadDenied));
    }
}
