//! How far one member is on the way to its target. Its units are partitions or tasks, and each protocol has its own
//! rules for the next step.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use kelpie_wire::ErrorCode;

use crate::owned::Text;

/// The epoch in a member's first heartbeat, and in the first after it was fenced.
pub(crate) const JOINING: i32 = 0;
/// The epoch in its last.
pub(crate) const LEAVING: i32 = -1;
/// The epoch of a static member that has left and means to come back.
pub(crate) const AWAY: i32 = -2;

/// Units, each with the epoch in which the member got it.
pub(crate) type Held<Unit> = BTreeMap<Unit, i32>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Progress<Unit> {
    pub(crate) epoch: i32,
    /// The member may still use this one, if the answer that raised its epoch was lost.
    pub(crate) previous_epoch: i32,
    pub(crate) stage: Stage,
    pub(crate) assigned: Held<Unit>,
    /// Those that it was told to give up, and may still be working on.
    pub(crate) revoking: Held<Unit>,
}

/// With the numbers that a consumer group's records use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It has all of the target of its epoch.
    Settled = 0,
    /// It must give up units before its epoch can rise.
    Revoking = 1,
    /// Some of its target still belongs to others.
    Awaiting = 2,
}

impl Stage {
    pub(crate) fn of_number(number: i8) -> Self {
        match number {
            0 => Self::Settled,
            1 => Self::Revoking,
            // For a stage that we do not know too, since the next heartbeat then works it out again.
            _ => Self::Awaiting,
        }
    }
}

/// What a member may be late for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    /// It must be heard from.
    Session(Text),
    /// It must give up units or, if it is a classic member, send its next JoinGroup or SyncGroup.
    Rebalance(Text),
}

impl Timer {
    /// The member to remove now that the time is up, and why.
    pub(crate) fn expired(self) -> (Text, &'static str) {
        match self {
            Self::Session(id) => (id, "its session timed out"),
            Self::Rebalance(id) => (id, "it took too long to rebalance"),
        }
    }
}

impl<Unit> Default for Progress<Unit> {
    fn default() -> Self {
        Self { epoch: 0, previous_epoch: 0, stage: Stage::Settled, assigned: Held::new(), revoking: Held::new() }
    }
}

/// Whether a member may have any of `held`. `reported` is what it says that it has, if it says.
pub(crate) fn still_has<Unit: Ord>(held: &Held<Unit>, reported: Option<&BTreeSet<Unit>>) -> bool {
    !held.is_empty() && reported.is_none_or(|reported| held.keys().any(|held| reported.contains(held)))
}

impl<Unit: Ord + Clone> Progress<Unit> {
    pub(crate) fn has_reached(&self, target_epoch: i32) -> bool {
        self.stage == Stage::Settled && self.epoch == target_epoch
    }

    pub(crate) fn is_revoking(&self) -> bool {
        !self.revoking.is_empty()
    }

    pub(crate) fn assigned(&self) -> impl Iterator<Item = Unit> {
        self.assigned.keys().cloned()
    }

    /// All that nobody else may be given.
    pub(crate) fn owned(&self) -> impl Iterator<Item = Unit> {
        self.assigned.keys().chain(self.revoking.keys()).cloned()
    }

    /// The epoch since which it has had a unit, if it has it.
    pub(crate) fn owned_since(&self, unit: &Unit) -> Option<i32> {
        self.assigned.get(unit).or_else(|| self.revoking.get(unit)).copied()
    }

    /// Whether a heartbeat in `epoch`, which reports these units, can come from the member as we know it.
    pub(crate) fn accepts(&self, epoch: i32, reported: Option<&BTreeSet<Unit>>) -> bool {
        let has_no_more = |reported: &BTreeSet<Unit>| reported.iter().all(|unit| self.assigned.contains_key(unit));
        epoch == self.epoch || epoch < self.epoch && epoch == self.previous_epoch && reported.is_some_and(has_no_more)
    }

    /// A static member has stopped. Its units wait for its successor, whose epochs start again.
    pub(crate) fn away(&self) -> Self {
        let assigned = self.assigned().map(|unit| (unit, 0)).collect();
        Self { epoch: AWAY, assigned, revoking: Held::new(), ..*self }
    }

    /// What the successor of a static member starts from.
    pub(crate) fn inherited(&self) -> Self {
        Self { epoch: 0, previous_epoch: 0, ..self.clone() }
    }

    /// What a commit in `epoch` may cover. `stale` is the error for the rest.
    pub(crate) fn commit_scope(&self, epoch: i32, stale: ErrorCode) -> Result<CommitScope<'_, Unit>, ErrorCode> {
        match epoch.cmp(&self.epoch) {
            Ordering::Less => Ok(CommitScope(Some((self, epoch, stale)))),
            Ordering::Equal => Ok(CommitScope::ANY),
            Ordering::Greater => Err(stale),
        }
    }
}

/// The units that a commit may cover.
///
/// A commit can cross with the heartbeat that raises its member's epoch. It still counts for the units that the member
/// has held ever since the epoch that it names (KIP-1251).
#[derive(Debug)]
pub(crate) struct CommitScope<'a, Unit>(Option<(&'a Progress<Unit>, i32, ErrorCode)>);

impl<Unit: Ord + Clone> CommitScope<'_, Unit> {
    pub(crate) const ANY: Self = Self(None);

    /// `unit` finds the one that a committed partition belongs to, if there is any.
    pub(crate) fn check(&self, unit: impl FnOnce() -> Option<Unit>) -> Result<(), ErrorCode> {
        let Some((progress, epoch, stale)) = self.0 else { return Ok(()) };
        let since = unit().and_then(|unit| progress.owned_since(&unit));
        if since.is_some_and(|since| since <= epoch) { Ok(()) } else { Err(stale) }
    }
}
