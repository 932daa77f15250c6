//! One group's lag in one partition.

use std::time::Duration;

use kelpie_wire::arrival::{Arrival, Neighbourhood, are_in_order};
use kelpie_wire::batch::Moment;
use kelpie_wire::{Offset, Timestamp};

use super::Bounds;
use crate::{Error, Finished, GroupKind, Progress};

/// One group's lag in one partition.
#[derive(Debug, Clone)]
pub struct PartitionLag {
    /// Its commit, or a share group's start offset. Absent if the group reads the topic and has none in this partition.
    pub committed: Option<Offset>,
    /// What a share group has done past that. Absent for any other group.
    pub progress: Option<Progress>,
    /// Absent if the leader did not give them or it is not known where the group stands, and then `next` says why.
    pub bounds: Option<Bounds>,
    /// The first record from the commit on, or else from the log start, that the group gets. A share group may
    /// have finished it, but has then yet to finish a later one.
    pub next: Result<Neighbourhood, Error>,
}

/// Something that the figures alone would hide.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    /// Retention has deleted this many offsets that the group never read, or for a share group, at least so many.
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
    /// A share group has finished at least so many offsets past its start offset, which its lag leaves out.
    FinishedPastStart(i64),
}

impl PartitionLag {
    /// The offsets from the commit to the end, as Kafka's tool counts them: markers too, and negative past the end.
    /// Those that a share group has finished are left out.
    pub fn records(&self) -> Option<i64> {
        let span = self.bounds?.end - self.committed?;
        self.progress.filter(|_| span >= 0).map_or(Some(span), |progress| progress.lag)
    }

    /// What waits for the group: its lag, or the whole log if it has no commit.
    ///
    /// A share group without a start offset begins at the end unless it is set otherwise, so only an empty log tells.
    pub fn waiting(&self) -> Option<i64> {
        self.records().or(self.backlog().filter(|&backlog| backlog == 0 || self.progress.is_none()))
    }

    /// How the group keeps its place.
    pub fn kind(&self) -> GroupKind {
        if self.progress.is_some() { GroupKind::Share } else { GroupKind::Consumer }
    }

    /// How many offsets the group has finished from its commit on. For a consumer group, that is none.
    pub fn finished(&self) -> Finished {
        self.progress.unwrap_or_default().finished
    }

    /// Whether this is a share group that has yet to be given a start offset here.
    pub fn lacks_start_offset(&self) -> bool {
        self.progress.is_some() && self.backlog().is_some()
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
        let since = self.arrival(now).time().filter(|_| !self.lacks_start_offset())?;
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
                _ if matches!(self.arrival(now), Arrival::Inferred(_)) => Some(Flag::OutOfOrder),
                _ => Some(self.finished().at_least).filter(|&finished| finished > 0).map(Flag::FinishedPastStart),
            }
        })
    }

    /// The flag of a commit that is outside the log.
    pub(crate) fn range_flag(&self) -> Option<Flag> {
        let committed = self.committed?;
        let bounds = self.bounds?;
        let lost = (bounds.earliest - committed).saturating_sub(self.finished().at_most);
        if lost > 0 {
            return Some(Flag::PassedByRetention(lost));
        }
        (committed > bounds.end).then_some(Flag::BeyondEnd)
    }

    /// Whether the group has had every stable record and no other. One that is further on reads uncommitted records.
    pub(crate) fn is_at_open_transaction(&self) -> bool {
        self.bounds.zip(self.next_record()).is_some_and(|(bounds, next)| {
            let resume_at = bounds.resume_at(self.committed);
            let finished = self.finished().at_least;
            let has_finished_all_stable =
                finished > 0 && self.committed.is_some_and(|at| at + finished == bounds.last_stable);
            (resume_at..=next.offset).contains(&bounds.last_stable)
                || (has_finished_all_stable && bounds.last_stable < bounds.end)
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
        PartitionLag { committed, progress: None, bounds: Some(BOUNDS), next: Ok(next) }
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

    /// A share group at a start offset, whose record is from the epoch.
    fn sharing(start: i64, lag: i64) -> PartitionLag {
        let finished = (30 - start - lag).max(0);
        let progress = Progress { lag: Some(lag), finished: Finished { at_least: finished, at_most: finished } };
        let next = [(start.max(10), 0)];
        PartitionLag { progress: Some(progress), ..partition_lag(Some(start), &next[..usize::from(lag > 0)]) }
    }

    #[test]
    fn a_share_group_is_behind_only_by_what_it_has_not_finished() {
        for (why, start, lag, records, seconds, flag) in [
            ("in order", 12, 18, 18, Some(60), None),
            ("one record holds the start offset", 12, 1, 1, Some(60), Some(Flag::FinishedPastStart(17))),
            ("the stored start offset trails", 12, 0, 0, Some(0), None),
            ("retention took only what was finished", 4, 0, 0, Some(0), None),
            ("retention took more than that", 4, 24, 24, Some(60), Some(Flag::PassedByRetention(4))),
            ("all that is stable is finished", 12, 10, 10, Some(60), Some(Flag::OpenTransaction)),
            ("past the end, where a broker says 0", 35, 0, -5, None, Some(Flag::BeyondEnd)),
        ] {
            let partition_lag = sharing(start, lag);
            assert_eq!(partition_lag.records(), Some(records), "{why}");
            assert_eq!(partition_lag.age(NOW), seconds.map(Duration::from_secs), "{why}");
            assert_eq!(partition_lag.flag(NOW), flag, "{why}");
        }
    }

    #[test]
    fn without_a_start_offset_nothing_is_known_to_wait() {
        let unstarted = PartitionLag { progress: Some(Progress::default()), ..partition_lag(None, &[(10, 0)]) };
        assert_eq!((unstarted.waiting(), unstarted.age(NOW), unstarted.is_caught_up()), (None, None, false));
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
