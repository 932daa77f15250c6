//! A group over a few seconds: what moved, and what stood still.

use std::collections::BTreeSet;

use kelpie_client::{Bound, Broker, Client, Group, Metadata, Partition, TopicPartition};
use kelpie_wire::{Offset, Str};

use crate::Error;
use crate::lag::{self, Bounds, GroupLag, PartitionLag};
use crate::survey::Each;

/// One look at a group and its partitions.
#[derive(Debug, Clone)]
pub(super) struct Sample {
    pub(super) lag: GroupLag,
    /// The leaders' log ends, where they gave them.
    pub(super) log_ends: Each<Offset>,
    pub(super) layout: Layout,
}

/// Where the partitions live.
#[derive(Debug, Clone, Default)]
pub(super) struct Layout {
    pub(super) brokers: Vec<Broker>,
    pub(super) partitions: Each<Partition>,
}

impl Sample {
    pub(super) async fn take(client: &Client, group: &Str) -> Result<Self, Error> {
        let lag = lag::measure_one(client, group).await?;
        let topics = lag.partitions.keys().map(|partition| partition.topic.clone()).collect();
        let layout = Layout::of(client.metadata(&topics).await?);
        let answering = lag.partitions.iter().filter(|(_, partition_lag)| partition_lag.bounds.is_some());
        let answering: Vec<_> = answering.map(|(partition, _)| partition.clone()).collect();
        let log_ends = client.bound(answering, Bound::LogEnd).await.into_iter();
        let log_ends = log_ends.filter_map(|(partition, end)| Some((partition, end.ok()?))).collect();
        Ok(Self { lag, log_ends, layout })
    }
}

impl Layout {
    fn of(metadata: Metadata) -> Self {
        let mut partitions = Each::new();
        for (topic, described) in metadata.topics {
            for (partition, placement) in described.into_iter().flat_map(|described| described.partitions) {
                partitions.insert(TopicPartition { topic: topic.clone(), partition }, placement);
            }
        }
        Self { brokers: metadata.brokers.into_values().collect(), partitions }
    }
}

/// The first look and the latest.
#[derive(Debug)]
pub(super) struct Observation {
    first: Sample,
    pub(super) last: Sample,
    /// How many rebalances were under way at some time between the two.
    pub(super) rebalances: u32,
}

impl Observation {
    pub(super) fn new(sample: Sample) -> Self {
        Self { rebalances: is_rebalancing(&sample.lag.group).into(), first: sample.clone(), last: sample }
    }

    pub(super) fn push(&mut self, sample: Sample) {
        let before = &self.last.lag.group;
        let after = &sample.lag.group;
        let ids = |group: &Group| group.members.iter().map(|member| member.id.clone()).collect::<Vec<_>>();
        // A whole rebalance can fit between two looks.
        let has_changed = is_rebalancing(after) || before.epoch != after.epoch || ids(before) != ids(after);
        self.rebalances += u32::from(!is_rebalancing(before) && has_changed);
        self.last = sample;
    }

    /// Whether watching for longer could clear a suspicion. Even a group without members may be committed to.
    pub(super) fn is_in_doubt(&self) -> bool {
        let group = &self.last.lag.group;
        let is_suspect = |partition| {
            self.is_held_by_transaction(partition) || self.is_held_by_replica(partition) || self.is_neglected(partition)
        };
        is_rebalancing(group) || self.has_no_work() || self.last.lag.partitions.keys().any(is_suspect)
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
    pub(super) fn is_neglected(&self, partition: &TopicPartition) -> bool {
        self.partition_lags(partition).is_some_and(|(first, last)| {
            first.committed == last.committed && has_backlog(first) && !is_at_open_transaction(first)
        })
    }

    /// One transaction was open all along, and the group has reached it or is not moving.
    pub(super) fn is_held_by_transaction(&self, partition: &TopicPartition) -> bool {
        let Some(((first, last), (before, after))) = self.partition_lags(partition).zip(self.bounds(partition)) else {
            return false;
        };
        let is_stuck = before.last_stable < before.end && before.last_stable == after.last_stable;
        let stands_before = first.committed == last.committed && last.committed <= Some(after.last_stable);
        is_stuck && (stands_before || is_at_open_transaction(last))
    }

    /// The leader had records beyond the high watermark all along, and the watermark has not moved.
    pub(super) fn is_held_by_replica(&self, partition: &TopicPartition) -> bool {
        let ends = self.bounds(partition).zip(self.first.log_ends.get(partition));
        ends.is_some_and(|((before, after), &log_end)| before.end < log_end && before.end == after.end)
    }

    pub(super) fn advanced(&self) -> i64 {
        let step = |(first, last): (&PartitionLag, &PartitionLag)| {
            Some((last.committed? - first.committed.or(Some(first.bounds?.earliest))?).max(0))
        };
        let steps = self.last.lag.partitions.keys().filter_map(|partition| step(self.partition_lags(partition)?));
        steps.fold(0, i64::saturating_add)
    }

    fn partition_lags(&self, partition: &TopicPartition) -> Option<(&PartitionLag, &PartitionLag)> {
        self.first.lag.partitions.get(partition).zip(self.last.lag.partitions.get(partition))
    }

    fn bounds(&self, partition: &TopicPartition) -> Option<(Bounds, Bounds)> {
        self.partition_lags(partition).and_then(|(first, last)| first.bounds.zip(last.bounds))
    }
}

/// Whether the group has something to read. For a user who may not read, offsets stand in for records.
pub(super) fn has_backlog(partition_lag: &PartitionLag) -> bool {
    let unread = partition_lag.bounds.filter(|_| partition_lag.is_read_denied());
    partition_lag.next_record().is_some() || unread.is_some_and(|log| log.resume_at(partition_lag.committed) < log.end)
}

fn is_at_open_transaction(partition_lag: &PartitionLag) -> bool {
    let unread = partition_lag.bounds.filter(|_| partition_lag.is_read_denied());
    partition_lag.is_at_open_transaction()
        || unread.is_some_and(|log| log.resume_at(partition_lag.committed) == log.last_stable)
}

pub(super) fn is_rebalancing(group: &Group) -> bool {
    matches!(&*group.state, "PreparingRebalance" | "CompletingRebalance" | "Assigning" | "Reconciling")
}
