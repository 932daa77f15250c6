//! What is remembered of a look, to hold a later one against. It is small, since thousands of groups each keep a few.

use kelpie_client::{Group, TopicPartition};
use kelpie_wire::{Offset, Str};

use super::sample::Sample;
use crate::Finished;
use crate::lag::{Bounds, GroupLag, PartitionLag};

/// A group at an earlier look.
#[derive(Debug)]
pub(super) struct Baseline {
    is_rebalancing: bool,
    epoch: Option<i32>,
    members: Vec<Str>,
    /// In the order of the partitions.
    positions: Vec<(TopicPartition, Position)>,
}

/// Where it stood in one partition.
#[derive(Debug, Clone, Copy)]
pub(super) struct Position {
    pub(super) committed: Option<Offset>,
    pub(super) finished: Finished,
    pub(super) bounds: Option<Bounds>,
    pub(super) log_end: Option<Offset>,
    /// It had a record to read, and no open transaction was in the way.
    pub(super) could_read: bool,
}

impl Position {
    /// How many more offsets the group is known to be done with at a later look.
    pub(super) fn advance_to(&self, next: &PartitionLag) -> Option<i64> {
        // A share group's first start offset is given to it, and passes nothing.
        let origin =
            self.committed.or(self.bounds.filter(|_| next.progress.is_none()).map(|bounds| bounds.earliest))?;
        let moved = next.committed? - origin;
        Some(moved.saturating_add(next.finished().at_least).saturating_sub(self.finished.at_most).max(0))
    }

    /// Whether the group has neither committed nor finished anything by a later look.
    pub(super) fn is_kept_by(&self, next: &PartitionLag) -> bool {
        self.committed == next.committed && self.advance_to(next).is_none_or(|advance| advance == 0)
    }
}

impl Baseline {
    pub(super) fn of(Sample { lag: GroupLag { group, partitions }, layout }: &Sample) -> Self {
        let position = |(partition, partition_lag): (&TopicPartition, &PartitionLag)| {
            let PartitionLag { committed, bounds, .. } = *partition_lag;
            let log_end = layout.log_ends.get(partition).copied();
            let could_read = has_backlog(partition_lag) && !is_at_open_transaction(partition_lag);
            (partition.clone(), Position { committed, finished: partition_lag.finished(), bounds, log_end, could_read })
        };
        Self {
            is_rebalancing: is_rebalancing(group),
            epoch: group.epoch,
            members: group.members.iter().map(|member| member.id.clone()).collect(),
            positions: partitions.iter().map(position).collect(),
        }
    }

    pub(super) fn position(&self, partition: &TopicPartition) -> Option<Position> {
        let index = self.positions.binary_search_by(|(it, _)| it.cmp(partition)).ok()?;
        Some(self.positions[index].1)
    }

    pub(super) fn is_rebalancing(&self) -> bool {
        self.is_rebalancing
    }

    /// Whether a rebalance began after this look and before the next. A whole one can fit between the two.
    ///
    /// The members of a share group go on working while others come and go, so it has none that counts.
    pub(super) fn has_rebalanced_by(&self, next: &Group) -> bool {
        let has_same_members = self.members.iter().eq(next.members.iter().map(|member| &member.id));
        !self.is_rebalancing
            && !next.is_share_group()
            && (is_rebalancing(next) || self.epoch != next.epoch || !has_same_members)
    }

    /// Whether the group has gone back since, as it does if it is rewound, or if it or its topic is made again.
    pub(super) fn is_undone_by(&self, next: &GroupLag) -> bool {
        let has_gone_back = |(partition, before): &(TopicPartition, Position)| {
            let after = next.partitions.get(partition);
            let bounds = before.bounds.zip(after.and_then(|after| after.bounds));
            after.and_then(|after| after.committed) < before.committed
                || bounds.is_some_and(|(before, after)| after.end < before.end)
        };
        next.group.epoch < self.epoch || self.positions.iter().any(has_gone_back)
    }

    /// Whether the last member has left since.
    pub(super) fn is_deserted_by(&self, next: &Group) -> bool {
        !self.members.is_empty() && next.members.is_empty()
    }

    /// How far the group has moved forward since, all together.
    pub(super) fn advance_to(&self, next: &GroupLag) -> i64 {
        let step =
            |(partition, before): &(TopicPartition, Position)| before.advance_to(next.partitions.get(partition)?);
        self.positions.iter().filter_map(step).fold(0, i64::saturating_add)
    }
}

/// Whether the group has something to read. For a user who may not read, offsets stand in for records.
pub(super) fn has_backlog(partition_lag: &PartitionLag) -> bool {
    let unread = partition_lag.bounds.filter(|_| partition_lag.is_read_denied());
    partition_lag.next_record().is_some() || unread.is_some_and(|log| log.resume_at(partition_lag.committed) < log.end)
}

pub(super) fn is_at_open_transaction(partition_lag: &PartitionLag) -> bool {
    let unread = partition_lag.bounds.filter(|_| partition_lag.is_read_denied());
    partition_lag.is_at_open_transaction()
        || unread.is_some_and(|log| log.resume_at(partition_lag.committed) == log.last_stable)
}

pub(super) fn is_rebalancing(group: &Group) -> bool {
    matches!(&*group.state, "PreparingRebalance" | "CompletingRebalance" | "Assigning" | "Reconciling")
}
