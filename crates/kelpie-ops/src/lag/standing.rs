//! Where one group stands in one partition.

use std::sync::Arc;
use std::time::Duration;

use kelpie_wire::batch::Moment;
use kelpie_wire::{Offset, Timestamp};

use super::Bounds;
use crate::Error;

/// Clocks that are kept in step still differ by this much, which is not worth a flag.
const CLOCK_SKEW_MS: i64 = 1000;

/// Where one group stands in one partition.
#[derive(Debug, Clone)]
pub struct Standing {
    /// Absent if a member reads the partition and has yet to commit.
    pub committed: Option<Offset>,
    /// Absent if the leader did not give them, and then `next` says why.
    pub bounds: Option<Bounds>,
    /// The first record from the commit on, or else from the log start, that is neither a marker nor aborted.
    pub next: Result<Option<Moment>, Arc<Error>>,
}

/// Something that the figures alone would hide.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    /// Retention has deleted this many offsets that the group never read.
    PassedByRetention(i64),
    /// The commit is past the end of the log.
    BeyondEnd,
    /// The next record is in an open transaction, where a `read_committed` consumer stops.
    OpenTransaction,
    /// The next record has no timestamp.
    NoTimestamp,
    /// The next record's timestamp is in the future.
    FutureTimestamp,
}

impl Standing {
    /// The offsets from the commit to the end, as Kafka's tool counts them: markers too, and negative past the end.
    pub fn records(&self) -> Option<i64> {
        Some(self.bounds?.end - self.committed?)
    }

    /// The next record, if there is one and it could be read.
    pub fn next_record(&self) -> Option<Moment> {
        *self.next.as_ref().ok()?
    }

    /// How old the next record is, and zero if there is none. What is not known is `None`.
    pub fn age(&self, now: Timestamp) -> Option<Duration> {
        self.committed?;
        match self.next.as_ref().ok()? {
            None if self.range_flag() == Some(Flag::BeyondEnd) => None,
            None => Some(Duration::ZERO),
            Some(next) if next.timestamp <= Timestamp::NONE => None,
            Some(next) => Some(Duration::from_millis(now.0.saturating_sub(next.timestamp.0).try_into().unwrap_or(0))),
        }
    }

    /// The gravest flag that applies.
    pub fn flag(&self, now: Timestamp) -> Option<Flag> {
        self.committed?;
        self.range_flag().or_else(|| match self.next_record()?.timestamp {
            time if time <= Timestamp::NONE => Some(Flag::NoTimestamp),
            time if time.0.saturating_sub(now.0) > CLOCK_SKEW_MS => Some(Flag::FutureTimestamp),
            _ => self.is_at_open_transaction().then_some(Flag::OpenTransaction),
        })
    }

    /// The flag of a commit that is outside the log.
    pub(crate) fn range_flag(&self) -> Option<Flag> {
        let (committed, bounds) = (self.committed?, self.bounds?);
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
    use super::*;

    const NOW: Timestamp = Timestamp(60_000);
    const BOUNDS: Bounds = Bounds { earliest: Offset(10), last_stable: Offset(20), end: Offset(30) };

    #[test]
    fn lag_is_counted_aged_and_flagged() {
        for (why, committed, next, records, seconds, flag) in [
            ("behind", 12, Some((12, 15_000)), 18, Some(45), None),
            ("only markers are left", 29, None, 1, Some(0), None),
            ("deleted", 4, Some((10, 0)), 26, Some(60), Some(Flag::PassedByRetention(6))),
            ("past the end", 35, None, -5, None, Some(Flag::BeyondEnd)),
            ("held, after a marker", 19, Some((20, 50_000)), 11, Some(10), Some(Flag::OpenTransaction)),
            ("reading uncommitted", 21, Some((21, 50_000)), 9, Some(10), None),
            ("no timestamp", 12, Some((12, -1)), 18, None, Some(Flag::NoTimestamp)),
            ("in the future", 12, Some((12, i64::MAX)), 18, Some(0), Some(Flag::FutureTimestamp)),
        ] {
            let next = Ok(next.map(|(offset, time)| Moment { offset: Offset(offset), timestamp: Timestamp(time) }));
            let standing = Standing { committed: Some(Offset(committed)), bounds: Some(BOUNDS), next };
            assert_eq!(standing.records(), Some(records), "{why}");
            assert_eq!(standing.age(NOW), seconds.map(Duration::from_secs), "{why}");
            assert_eq!(standing.flag(NOW), flag, "{why}");
        }
    }

    #[test]
    fn what_is_unknown_is_never_zero() {
        let failure = Err(Arc::new(kelpie_client::Error::Unanswered.into()));
        let unread = Standing { committed: Some(Offset(12)), bounds: Some(BOUNDS), next: failure };
        assert_eq!((unread.records(), unread.age(NOW)), (Some(18), None));
        let uncommitted = Standing { committed: None, bounds: Some(BOUNDS), next: Ok(None) };
        assert_eq!((uncommitted.records(), uncommitted.age(NOW)), (None, None));
    }
}
