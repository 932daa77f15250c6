//! A group over a few seconds: what moved, and what stood still.

use std::collections::BTreeSet;
use std::sync::Arc;

use kelpie_client::TopicPartition;

use super::baseline::{Baseline, Position, has_backlog, is_at_open_transaction, is_rebalancing};
use super::sample::Sample;
use crate::lag::{Bounds, GroupLag, PartitionLag};

/// The first look and the latest.
#[derive(Debug)]
pub(super) struct Observation {
    pub(super) first: Arc<Baseline>,
    pub(super) last: Sample,
    /// How many rebalances were under way at some time between the two.
    pub(super) rebalances: u32,
}

impl Observation {
    pub(super) fn new(sample: Sample) -> Self {
        Self { rebalances: is_rebalancing(&sample.lag.group).into(), first: Baseline::of(&sample).into(), last: sample }
    }

    pub(super) fn push(&mut self, sample: Sample) {
        self.rebalances += u32::from(Baseline::of(&self.last).has_rebalanced_by(&sample.lag.group));
        self.last = sample;
    }

    /// Whether watching for longer could clear a suspicion. Even a group without members may be committed to.
    pub(super) fn is_in_doubt(&self) -> bool {
        let is_suspect = |partition| {
            self.is_held_by_transaction(partition) || self.is_held_by_replica(partition) || self.is_neglected(partition)
        };
        self.is_unsettled() || self.last.lag.partitions.keys().any(is_suspect)
    }

    /// The members are rebalancing, or have been given nothing to read.
    pub(super) fn is_unsettled(&self) -> bool {
        is_rebalancing(&self.last.lag.group) || self.has_no_work()
    }

    /// The group has members and has settled, and none of them has anything to read.
    pub(super) fn has_no_work(&self) -> bool {
        let GroupLag { group, partitions } = &self.last.lag;
        group.state == "NotReady" || (partitions.is_empty() && !group.members.is_empty() && !is_rebalancing(group))
    }

    pub(super) fn partitions_where(&self, holds: fn(&Self, &TopicPartition) -> bool) -> BTreeSet<TopicPartition> {
        self.last.lag.partitions.keys().filter(|partition| holds(self, partition)).cloned().collect()
    }

    /// Records were there to be read all along, and the commit has not moved.
    ///
    /// A share group's start offset may also stand while it finishes later records. That counts only if it had finished
    /// some at the first look, since Apache Kafka stores a start offset one acknowledgement late.
    pub(super) fn is_neglected(&self, partition: &TopicPartition) -> bool {
        self.positions(partition).is_some_and(|(first, last)| {
            let is_passed_over = first.committed == last.committed && first.finished.at_least > 0;
            first.could_read && has_work(last) && (first.is_kept_by(last) || is_passed_over)
        })
    }

    /// One transaction was open all along, and the group has reached it or is not moving.
    pub(super) fn is_held_by_transaction(&self, partition: &TopicPartition) -> bool {
        let Some(((first, last), (before, after))) = self.positions(partition).zip(self.bounds(partition)) else {
            return false;
        };
        let is_stuck = before.last_stable < before.end && before.last_stable == after.last_stable;
        let stands_before = first.is_kept_by(last) && last.committed <= Some(after.last_stable);
        is_stuck && (stands_before || is_at_open_transaction(last))
    }

    /// The leader had records beyond the high watermark all along, and the watermark has not moved.
    pub(super) fn is_held_by_replica(&self, partition: &TopicPartition) -> bool {
        let ends = self.bounds(partition).zip(self.first.position(partition).and_then(|first| first.log_end));
        ends.is_some_and(|((before, after), log_end)| before.end < log_end && before.end == after.end)
    }

    /// Whether a share group has finished records past its start offset.
    pub(super) fn has_finished_past_start(&self, partition: &TopicPartition) -> bool {
        self.positions(partition).is_some_and(|(first, last)| first.finished.at_least.max(last.finished().at_least) > 0)
    }

    pub(super) fn advanced(&self) -> i64 {
        self.first.advance_to(&self.last.lag)
    }

    fn positions(&self, partition: &TopicPartition) -> Option<(Position, &PartitionLag)> {
        self.first.position(partition).zip(self.last.lag.partitions.get(partition))
    }

    fn bounds(&self, partition: &TopicPartition) -> Option<(Bounds, Bounds)> {
        self.positions(partition).and_then(|(first, last)| first.bounds.zip(last.bounds))
    }
}

/// A share group can finish its last record, or its last stable one, without a change to its stored start offset.
fn has_work(partition_lag: &PartitionLag) -> bool {
    partition_lag.progress.is_none() || (has_backlog(partition_lag) && !is_at_open_transaction(partition_lag))
}
