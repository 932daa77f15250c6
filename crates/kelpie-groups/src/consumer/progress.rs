//! Reconciliation: how one member gets from the partitions that it has to those of its target.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use kelpie_wire::ErrorCode;

use crate::assignor::{Partition, Partitions, by_topic};
use crate::records::{ConsumerGroupCurrentMemberAssignmentValue as ProgressValue, HeldPartitions};

/// The epoch of a static member that has left and means to come back.
pub(super) const AWAY: i32 = -2;

/// Partitions, each with the epoch in which the member got it.
type Held = BTreeMap<Partition, i32>;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Progress {
    pub(super) epoch: i32,
    /// The member may still use this one, if the answer that raised its epoch was lost.
    previous_epoch: i32,
    stage: Stage,
    assigned: Held,
    /// Those that it was told to give up, and may still be reading.
    revoking: Held,
}

/// With the numbers that the records use.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    /// It has all of the target of its epoch.
    #[default]
    Settled = 0,
    /// It must give up partitions before its epoch can rise.
    Revoking = 1,
    /// Some of its target still belongs to others.
    Awaiting = 2,
}

impl Progress {
    pub(super) fn settled(epoch: i32, partitions: &Partitions) -> Self {
        let assigned = partitions.iter().map(|&partition| (partition, epoch)).collect();
        Self { epoch, previous_epoch: epoch, assigned, ..Self::default() }
    }

    pub(super) fn has_reached(&self, target_epoch: i32) -> bool {
        self.stage == Stage::Settled && self.epoch == target_epoch
    }

    pub(super) fn is_revoking(&self) -> bool {
        !self.revoking.is_empty()
    }

    pub(super) fn assigned(&self) -> impl Iterator<Item = Partition> {
        self.assigned.keys().copied()
    }

    /// All that nobody else may be given.
    pub(super) fn owned(&self) -> impl Iterator<Item = Partition> {
        self.assigned.keys().chain(self.revoking.keys()).copied()
    }

    /// Whether a heartbeat in `epoch`, which reports these partitions, can come from the member as we know it.
    pub(super) fn accepts(&self, epoch: i32, reported: Option<&Partitions>) -> bool {
        let has_no_more =
            |reported: &Partitions| reported.iter().all(|partition| self.assigned.contains_key(partition));
        epoch == self.epoch || epoch < self.epoch && epoch == self.previous_epoch && reported.is_some_and(has_no_more)
    }

    /// The next step towards `target`, if one can be taken. `reported` is what the member says that it has, if it
    /// says, and `owned` is what the whole group has.
    pub(super) fn advance(
        &self,
        (target_epoch, target): (i32, &Partitions),
        reported: Option<&Partitions>,
        owned: &Partitions,
    ) -> Option<Self> {
        let still_has = |held: &Held| {
            !held.is_empty() && reported.is_none_or(|reported| held.keys().any(|held| reported.contains(held)))
        };
        if self.has_reached(target_epoch) || still_has(&self.revoking) {
            return None;
        }
        let (mut assigned, revoking): (Held, Held) = self.assigned.iter().partition(|(held, _)| target.contains(held));
        let previous_epoch = self.epoch;
        if still_has(&revoking) {
            return Some(Self { epoch: self.epoch, previous_epoch, stage: Stage::Revoking, assigned, revoking });
        }
        let free = target.iter().filter(|wanted| !owned.contains(wanted) || self.revoking.contains_key(wanted));
        assigned.extend(free.map(|&partition| (partition, target_epoch)));
        let stage = if assigned.len() == target.len() { Stage::Settled } else { Stage::Awaiting };
        Some(Self { epoch: target_epoch, previous_epoch, stage, assigned, revoking: Held::new() })
            .filter(|next| next != self)
    }

    /// Whether it awaits partitions and all of them are free by now.
    pub(super) fn can_settle(&self, target: &Partitions, owned: &Partitions) -> bool {
        self.stage == Stage::Awaiting
            && target.iter().all(|wanted| self.assigned.contains_key(wanted) || !owned.contains(wanted))
    }

    /// A static member has stopped. Its partitions wait for its successor, whose epochs start again.
    pub(super) fn away(&self) -> Self {
        let assigned = self.assigned().map(|partition| (partition, 0)).collect();
        Self { epoch: AWAY, assigned, revoking: Held::new(), ..*self }
    }

    /// What the successor of a static member starts from.
    pub(super) fn inherited(&self) -> Self {
        Self { epoch: 0, previous_epoch: 0, ..self.clone() }
    }

    /// What a commit in `epoch` may cover. `stale` is the error for the rest.
    pub(super) fn commit_scope(&self, epoch: i32, stale: ErrorCode) -> Result<CommitScope<'_>, ErrorCode> {
        match epoch.cmp(&self.epoch) {
            Ordering::Less => Ok(CommitScope(Some((self, epoch, stale)))),
            Ordering::Equal => Ok(CommitScope::ANY),
            Ordering::Greater => Err(stale),
        }
    }
}

/// The partitions that a commit may cover.
///
/// A commit can cross with the heartbeat that raises its member's epoch. It still counts for the partitions that the
/// member has held ever since the epoch that it names (KIP-1251).
#[derive(Debug)]
pub(crate) struct CommitScope<'a>(Option<(&'a Progress, i32, ErrorCode)>);

impl CommitScope<'_> {
    pub(crate) const ANY: Self = Self(None);

    pub(crate) fn check(&self, partition: Partition) -> Result<(), ErrorCode> {
        let Some((progress, epoch, stale)) = self.0 else { return Ok(()) };
        let since = progress.assigned.get(&partition).or_else(|| progress.revoking.get(&partition));
        if since.is_some_and(|&since| since <= epoch) { Ok(()) } else { Err(stale) }
    }
}

impl From<&Progress> for ProgressValue {
    fn from(progress: &Progress) -> Self {
        let list = |held: &Held| {
            let mut epochs = held.values().copied();
            let with_epochs = |(topic_id, partitions): (_, Vec<_>)| {
                let assignment_epochs = Some(epochs.by_ref().take(partitions.len()).collect());
                HeldPartitions { topic_id, partitions, assignment_epochs }
            };
            by_topic(held.keys().copied()).map(with_epochs).collect()
        };
        Self {
            member_epoch: progress.epoch,
            previous_member_epoch: progress.previous_epoch,
            state: progress.stage as i8,
            assigned_partitions: list(&progress.assigned),
            partitions_pending_revocation: list(&progress.revoking),
        }
    }
}

impl From<ProgressValue> for Progress {
    fn from(value: ProgressValue) -> Self {
        let gather = |topics: &[HeldPartitions]| {
            let with_epochs = topics.iter().flat_map(|topic| {
                // Records from before KIP-1251 have no epochs of their own.
                let epochs = topic.assignment_epochs.iter().flatten().copied();
                let epochs = epochs.chain(std::iter::repeat(value.member_epoch.max(0)));
                Partition::each(topic.topic_id, &topic.partitions).zip(epochs)
            });
            with_epochs.collect()
        };
        Self {
            epoch: value.member_epoch,
            previous_epoch: value.previous_member_epoch,
            stage: match value.state {
                0 => Stage::Settled,
                1 => Stage::Revoking,
                // For a stage that we do not know too, since the next heartbeat then works it out again.
                _ => Stage::Awaiting,
            },
            assigned: gather(&value.assigned_partitions),
            revoking: gather(&value.partitions_pending_revocation),
        }
    }
}
