//! Reconciliation: how one member gets from the partitions that it has to those of its target.

use crate::assignor::{Partition, Partitions, by_topic};
use crate::progress::{Stage, still_has};
use crate::records::{ConsumerGroupCurrentMemberAssignmentValue as ProgressValue, HeldPartitions};

type Held = crate::progress::Held<Partition>;

pub(super) type Progress = crate::progress::Progress<Partition>;

impl Progress {
    pub(super) fn settled(epoch: i32, partitions: &Partitions) -> Self {
        let assigned = partitions.iter().map(|&partition| (partition, epoch)).collect();
        Self { epoch, previous_epoch: epoch, assigned, ..Self::default() }
    }

    /// The next step towards `target`, if one can be taken. `reported` is what the member says that it has, if it
    /// says, and `owned` is what the whole group has.
    pub(super) fn advance(
        &self,
        (target_epoch, target): (i32, &Partitions),
        reported: Option<&Partitions>,
        owned: &Partitions,
    ) -> Option<Self> {
        if self.has_reached(target_epoch) || still_has(&self.revoking, reported) {
            return None;
        }
        let (mut assigned, revoking): (Held, Held) = self.assigned.iter().partition(|(held, _)| target.contains(held));
        let previous_epoch = self.epoch;
        if still_has(&revoking, reported) {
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
            stage: Stage::of_number(value.state),
            assigned: gather(&value.assigned_partitions),
            revoking: gather(&value.partitions_pending_revocation),
        }
    }
}
