//! Who leads a partition and who stays in sync. Every change to a partition ends here, whatever began it.
//!
//! The rules are those of KIP-966. A leader holds the high watermark still while there are eligible leader replicas, so
//! each of those has every acknowledged record, unless it has lost what it had not synced.

use std::cell::LazyCell;
use std::sync::Arc;

use kelpie_metadata::records::{PartitionChangeRecord, Record};
use kelpie_metadata::{Image, Partition, Topic};
use kelpie_settings::{Settings, TopicSettings};
use kelpie_wire::NodeId;

use super::Context;

/// What a broker may have lost since it was last in the cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Loss {
    Nothing,
    /// It crashed.
    Unsynced,
    /// It lacks one of its disks, or is gone for good.
    Everything,
}

/// Who may be made leader.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Election {
    /// The leader stays while it can serve.
    IfNeeded,
    /// The first replica takes over, if it is in sync.
    Preferred,
    /// With nobody better, any live replica, even if the topic does not allow that. For logs that cannot be compared.
    Unclean,
    /// With nobody better, this one, whose log is the best of those that are up.
    UncleanOf(NodeId),
    /// With nobody better, this one, whose log is the best there is. See [`super::recovery`].
    Recovered(NodeId),
}

/// Works out the next state of one topic's partitions.
pub(super) struct Reviser<'a> {
    image: &'a Image,
    topic: &'a Topic,
    settings: LazyCell<TopicSettings, Box<dyn FnOnce() -> TopicSettings + 'a>>,
}

impl<'a> Reviser<'a> {
    pub(super) fn new(image: &'a Image, settings: &'a Settings, topic: &'a Topic) -> Self {
        Self { image, topic, settings: LazyCell::new(Box::new(|| settings.of_topic(image, &topic.configs))) }
    }

    pub(super) fn allows_unclean_election(&self) -> bool {
        self.settings.unclean_election
    }

    /// Whether the topic is tiered, and the cluster can record that one of its logs may be behind the store.
    pub(super) fn has_store(&self) -> bool {
        self.image.has_kelpie_version(1) && self.settings.tiering.is_some()
    }

    /// Takes `next`, which is `before` with some edit, to a state that obeys the rules. `lossy` cannot be trusted.
    pub(super) fn settle(
        &self,
        before: &Partition,
        mut next: Partition,
        election: Election,
        lossy: Option<NodeId>,
    ) -> Partition {
        let can_serve = |id: &NodeId| self.can_serve(before, *id);
        next.isr.retain(|id| can_serve(id) && Some(*id) != lossy);
        self.complete_move(&mut next);
        let is_complete = |id: &NodeId| Some(*id) != lossy && (before.isr.contains(id) || before.elr.contains(id));
        let mut complete: Vec<_> = next.replicas.iter().copied().filter(is_complete).collect();

        let staying = next.leader.filter(|_| election != Election::Preferred || !next.isr.contains(&next.replicas[0]));
        next.leader = staying.iter().chain(&next.replicas).copied().find(|id| next.isr.contains(id));
        next.leader = next.leader.or_else(|| complete.iter().copied().find(can_serve));
        if next.leader.is_none() {
            next.leader = self.last_resort(before, &next, election, complete.is_empty());
            if next.leader.is_none()
                && let Some(leader) = self.unclean_leader(before, &next, election)
            {
                next.leader = Some(leader);
                next.may_lag_store |= self.has_store();
                next.last_known_elr.clear();
            }
            if next.leader.is_some() {
                complete.clear();
            }
        }

        if next.isr.is_empty() {
            next.isr.extend(next.leader);
            self.complete_move(&mut next);
        }
        complete.retain(|id| next.replicas.contains(id) && !next.isr.contains(id));
        let is_enough = complete.is_empty() || self.can_commit(&next);
        next.elr = if is_enough { Vec::new() } else { complete };
        match (next.leader, before.leader) {
            (Some(_), _) if self.can_commit(&next) || !self.image.can_compare_logs(&next) => {
                next.last_known_elr.clear();
            }
            // Nothing has been committed without them, so they still show how far the log went should the leader be lost.
            (Some(_), _) => {
                let is_outside = |id: &NodeId| !next.isr.contains(id) && !next.elr.contains(id);
                next.last_known_elr.retain(|id| next.replicas.contains(id) && is_outside(id));
            }
            (None, Some(last)) => next.last_known_elr.insert(0, last),
            (None, None) => {}
        }
        next
    }

    /// Whether the high watermark may move, after which a replica outside the ISR no longer shows how far the log went.
    fn can_commit(&self, partition: &Partition) -> bool {
        partition.isr.len() >= partition.min_isr(self.settings.min_insync_replicas)
    }

    /// Who leads if no replica that is known to be whole can. `is_none_whole` says that there is none to wait for.
    fn last_resort(
        &self,
        before: &Partition,
        next: &Partition,
        election: Election,
        is_none_whole: bool,
    ) -> Option<NodeId> {
        let first_able = |ids: &[NodeId]| self.first_able(before, next, ids);
        // An older release does not say where its logs end, and then the last leader is the best guess.
        let must_guess = !self.image.can_compare_logs(next);
        match election {
            Election::Recovered(leader) => first_able(&[leader]).inspect(|leader| {
                tracing::info!(topic = %self.topic.name, %leader, "electing the replica with the best log");
            }),
            _ if is_none_whole && next.replicas.len() == 1 => first_able(&next.replicas),
            _ if is_none_whole && must_guess => next.last_known_elr.get(..1).and_then(first_able),
            _ => None,
        }
    }

    /// Who leads failing that, at the risk of acknowledged records.
    fn unclean_leader(&self, before: &Partition, next: &Partition, election: Election) -> Option<NodeId> {
        let must_guess = !self.image.can_compare_logs(next);
        let leader = match election {
            Election::UncleanOf(leader) => self.first_able(before, next, &[leader]),
            _ if must_guess && (election == Election::Unclean || self.allows_unclean_election()) => {
                self.first_able(before, next, &next.replicas)
            }
            _ => None,
        };
        leader.inspect(|leader| {
            tracing::warn!(topic = %self.topic.name, %leader, "electing a replica that may lack acknowledged records");
        })
    }

    fn first_able(&self, before: &Partition, next: &Partition, ids: &[NodeId]) -> Option<NodeId> {
        ids.iter().copied().find(|id| next.replicas.contains(id) && self.can_serve(before, *id))
    }

    /// The record that takes a partition from `before` to `next`, which is needed even if they are alike.
    pub(super) fn change(&self, index: i32, before: &Partition, next: Partition) -> Record {
        // A new epoch tells a removed replica's fetches from those of its next life as a replica.
        let loses_replica = before.replicas.iter().any(|id| !next.replicas.contains(id));
        self.record(index, before, loses_replica, next)
    }

    /// As [`Self::change`], in a new leader epoch even if the leader stays, which makes it forget what followers have.
    pub(super) fn change_epoch(&self, index: i32, before: &Partition, next: Partition) -> Record {
        self.record(index, before, true, next)
    }

    fn record(&self, index: i32, before: &Partition, begins_epoch: bool, next: Partition) -> Record {
        let directory = |&id: &NodeId| before.directory_of(id).unwrap_or(Partition::UNASSIGNED_DIRECTORY);
        let if_changed = |old: &Vec<NodeId>, new: Vec<NodeId>| (*old != new).then_some(new);
        Record::from(PartitionChangeRecord {
            partition_id: index,
            topic_id: self.topic.id,
            leader: if next.leader != before.leader || begins_epoch {
                next.leader
            } else {
                PartitionChangeRecord::SAME_LEADER
            },
            directories: (next.replicas != before.replicas).then(|| next.replicas.iter().map(directory).collect()),
            replicas: if_changed(&before.replicas, next.replicas),
            isr: if_changed(&before.isr, next.isr),
            removing_replicas: if_changed(&before.removing, next.removing),
            adding_replicas: if_changed(&before.adding, next.adding),
            eligible_leader_replicas: if_changed(&before.elr, next.elr),
            last_known_elr: if_changed(&before.last_known_elr, next.last_known_elr),
            may_lag_store: (next.may_lag_store && !before.may_lag_store).into(),
            ..Default::default()
        })
    }

    /// As [`Self::change`], unless nothing changes.
    pub(super) fn change_if_any(&self, index: i32, before: &Partition, next: Partition) -> Option<Record> {
        (next != *before).then(|| self.change(index, before, next))
    }

    /// Drops the old replicas once the new ones are in sync, and enough are left in sync to take writes.
    fn complete_move(&self, next: &mut Partition) {
        let stays = |id: &NodeId| !next.removing.contains(id);
        if !next.is_moving() || next.adding.iter().any(|id| stays(id) && !next.isr.contains(id)) {
            return;
        }
        let (replicas, isr): (Vec<_>, Vec<_>) =
            (next.replicas.iter().copied().filter(stays).collect(), next.isr.iter().copied().filter(stays).collect());
        if isr.len() >= self.settings.min_insync_replicas.min(replicas.len()) {
            *next = Partition { replicas, isr, adding: Vec::new(), removing: Vec::new(), ..next.clone() };
        }
    }

    fn can_serve(&self, partition: &Partition, id: NodeId) -> bool {
        let directory = partition.directory_of(id);
        self.image.live_broker(id).is_some_and(|broker| {
            directory.is_none_or(|dir| dir == Partition::UNASSIGNED_DIRECTORY || broker.log_dirs.contains(&dir))
        })
    }
}

/// A record that changes a broker, and then what follows from it for the partitions that the broker has replicas of.
pub(super) fn with_consequences(context: &Context<'_>, record: Record, id: NodeId, loss: Loss) -> Vec<Record> {
    let mut image = context.image.clone();
    image.apply(record.clone()).expect("the record was made from this image");
    let mut records = vec![record];
    for topic in image.topics() {
        let reviser = Reviser::new(&image, context.settings, topic);
        for (before, index) in topic.partitions.iter().zip(0..).filter(|(it, _)| it.replicas.contains(&id)) {
            let mut next =
                reviser.settle(before, before.clone(), Election::IfNeeded, (loss > Loss::Nothing).then_some(id));
            if loss == Loss::Everything {
                next.last_known_elr.retain(|&known| known != id);
            } else if loss == Loss::Unsynced
                && (before.isr.contains(&id) || before.elr.contains(&id))
                && !next.last_known_elr.contains(&id)
                && !reviser.can_commit(&next)
                && image.can_compare_logs(before)
            {
                next.last_known_elr.push(id);
            }
            records.extend(reviser.change_if_any(index, before, next));
        }
    }
    records
}

/// The changes that the partitions of these topics are due, as after a change of settings.
pub(super) fn settle_topics<'a>(
    context: &Context<'_>,
    topics: impl Iterator<Item = &'a Arc<Topic>>,
    election: Election,
) -> Vec<Record> {
    let mut records = Vec::new();
    for topic in topics {
        let reviser = Reviser::new(context.image, context.settings, topic);
        for (before, index) in topic.partitions.iter().zip(0..) {
            let is_displaced = election == Election::Preferred && before.leader != before.replicas.first().copied();
            let is_short = !before.elr.is_empty() || !before.last_known_elr.is_empty();
            if is_displaced || before.leader.is_none() || is_short || before.is_moving() {
                records.extend(reviser.change_if_any(
                    index,
                    before,
                    reviser.settle(before, before.clone(), election, None),
                ));
            }
        }
    }
    records
}
