//! One partition's part in a plan.

use std::ops::Range;

use kelpie_client::Commit;
use kelpie_wire::{Offset, Str};

use super::{Count, Uncounted};
use crate::lag::Bounds;

/// One partition's part in a plan.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    /// The present commit, or a share group's start offset.
    pub from: Option<Commit>,
    /// The new one. Only an undo or a file takes a commit away.
    pub to: Option<Commit>,
    /// The offsets that the log holds.
    pub extent: Range<Offset>,
    /// The records between the two.
    pub count: Count,
    /// At most so many offsets are past both, and were finished by a share group, which forgets that.
    pub forgotten: i64,
    /// What is special about the destination.
    pub caveat: Option<Caveat>,
}

/// Why a partition has no move.
#[derive(Debug, Clone, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum Obstacle {
    #[error(transparent)]
    Cluster(#[from] crate::Error),
    #[error("offset {offset} is outside the log, which starts at {} and ends at {}", log.earliest, log.end)]
    OutsideLog { offset: Offset, log: Bounds },
}

/// What is special about a destination.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caveat {
    /// The time is before the oldest record, and older ones have been deleted.
    BeforeRetention,
    /// No record is so late, so the destination is the last stable offset.
    NothingAfter,
    /// An open transaction keeps the last stable offset short of what was asked for.
    OpenTransaction,
    /// The broker saw no match, and reading the log found one.
    MissedByBroker,
    /// Much of what is read again is older than the time. [`Count::disorder`] says how much.
    OutOfOrder,
    /// The log has fewer records on that side of the commit than were asked for.
    FewerRecords,
    /// There is no commit, or retention has passed it, so the records are counted from the log start.
    FromLogStart,
    /// There is no commit to shift.
    NoCommit,
    /// This user may not read the log, so the destination goes by what the broker says, or by offsets.
    ReadDenied,
    /// Retention has passed the saved offset.
    Deleted,
    /// The saved offset is past the end of the log.
    BeyondEnd,
}

/// What a move means for the group, in records. Unless [`Move::count`] is exact, it is at most so many.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It stays where it is.
    Stays,
    /// It reads so many again.
    Rereads(i64),
    /// It never reads so many that the log still holds. A group without a commit has read none.
    Skips(i64),
    /// Its commit rises, over nothing but gaps, markers and aborted records.
    SkipsNothing,
    /// It gets its first commit, before the first record.
    Starts,
    /// It loses its commit, so that `auto.offset.reset` decides.
    Forgets,
}

impl Move {
    /// A move whose records have yet to be counted.
    pub(super) fn new(from: Option<Commit>, to: Option<Commit>, log: Bounds, caveat: Option<Caveat>) -> Self {
        let mut step = Self { from, to, extent: log.earliest..log.end, count: Count::default(), forgotten: 0, caveat };
        step.count = Count::unread(&step.span());
        step
    }

    /// A move to an offset that the log is known to have reached.
    pub(super) fn to(from: Option<Commit>, offset: Offset, log: Bounds, caveat: Option<Caveat>) -> Self {
        // A consumer's metadata describes the offset that it came with, and no other.
        let kept = from.clone().filter(|commit| commit.offset == offset);
        let to = kept.unwrap_or(Commit { offset, metadata: Str::default() });
        Self::new(from, Some(to), Bounds { end: log.end.max(offset), ..log }, caveat)
    }

    /// The two commits' offsets.
    pub fn offsets(&self) -> (Option<Offset>, Option<Offset>) {
        (self.from.as_ref().map(|commit| commit.offset), self.to.as_ref().map(|commit| commit.offset))
    }

    /// What the move means for the group.
    pub fn effect(&self) -> Effect {
        match (self.offsets(), self.count.records) {
            ((from, to), _) if from == to && self.forgotten == 0 => Effect::Stays,
            ((_, None), _) => Effect::Forgets,
            ((from, to), records) if to <= from => Effect::Rereads(records.saturating_add(self.forgotten)),
            ((None, _), 0) => Effect::Starts,
            (_, 0) => Effect::SkipsNothing,
            (_, records) => Effect::Skips(records),
        }
    }

    /// How many records the group gets again. A share group may get some after a move forward, too.
    pub fn rereads(&self) -> i64 {
        match self.effect() {
            Effect::Rereads(records) => records,
            _ => self.forgotten,
        }
    }

    /// Takes into account that a share group has finished at most so many offsets from its start offset on.
    pub(super) fn forget(&mut self, finished: i64) {
        // Without a start offset, `share.auto.offset.reset` decides what is delivered, and no count would be true.
        let (Some(from), Some(to)) = self.offsets() else { return };
        // Those before the new start offset stay finished, and those that retention has taken are gone.
        let first = from.max(to).max(self.extent.start);
        self.forgotten = finished.min(self.extent.end - first).max(0);
        let may_skip_finished = finished > 0 && to > from && self.count.records > 0;
        if self.forgotten > 0 || may_skip_finished {
            self.count.uncounted.get_or_insert(Uncounted::Acknowledged);
        }
    }

    /// Whether this user was seen to lack the right to read the partition, which committing in it takes too.
    pub fn is_read_denied(&self) -> bool {
        self.caveat == Some(Caveat::ReadDenied) || self.count.uncounted == Some(Uncounted::ReadDenied)
    }

    /// The offsets between the two commits that the log holds.
    pub(super) fn span(&self) -> Range<Offset> {
        let held = |offset: Offset| offset.min(self.extent.end).max(self.extent.start);
        let (from, to) = self.offsets();
        let from = from.map_or(self.extent.start, held);
        let to = to.map_or(from, held);
        from.min(to)..from.max(to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(from: Option<i64>, to: Option<i64>) -> Move {
        let commit = |offset| Commit { offset: Offset(offset), metadata: Str::default() };
        let log = Bounds { earliest: Offset(10), last_stable: Offset(40), end: Offset(40) };
        Move::new(from.map(commit), to.map(commit), log, None)
    }

    #[test]
    fn an_effect_counts_only_what_the_log_holds() {
        for (from, to, expected) in [
            (Some(30), Some(20), Effect::Rereads(10)),
            (Some(30), Some(2), Effect::Rereads(20)),
            (Some(99), Some(20), Effect::Rereads(20)),
            (Some(20), Some(30), Effect::Skips(10)),
            (Some(2), Some(10), Effect::SkipsNothing),
            (Some(20), Some(20), Effect::Stays),
            (None, Some(10), Effect::Starts),
            (None, Some(15), Effect::Skips(5)),
            (Some(20), None, Effect::Forgets),
        ] {
            assert_eq!(step(from, to).effect(), expected, "{from:?} to {to:?}");
        }
    }

    #[test]
    fn a_share_group_gets_again_what_it_had_finished_past_the_new_offset() {
        for (why, to, finished, effect, rereads, is_exact) in [
            ("back, with nothing finished", 20, 0, Effect::Rereads(10), 10, true),
            ("back", 20, 7, Effect::Rereads(17), 17, false),
            ("to the same offset", 30, 7, Effect::Rereads(7), 7, false),
            ("nowhere", 30, 0, Effect::Stays, 0, true),
            ("past one record", 31, 7, Effect::Skips(1), 7, false),
            ("nearly to the end", 38, 7, Effect::Skips(8), 2, false),
            ("to the end", 40, 7, Effect::Skips(10), 0, false),
            ("without a lag to go by", 20, i64::MAX, Effect::Rereads(20), 20, false),
        ] {
            let mut step = step(Some(30), Some(to));
            step.count.uncounted = None;
            step.forget(finished);
            assert_eq!((step.effect(), step.rereads(), step.count.is_exact()), (effect, rereads, is_exact), "{why}");
        }
    }

    #[test]
    fn a_move_over_gaps_skips_nothing() {
        let over_gaps = |from| Move { count: Count::default(), ..step(from, Some(30)) }.effect();
        assert_eq!((over_gaps(Some(20)), over_gaps(None)), (Effect::SkipsNothing, Effect::Starts));
    }
}
