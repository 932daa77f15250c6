//! One look at a group.

use std::collections::BTreeSet;
use std::sync::Arc;

use kelpie_client::{Bound, Broker, Client, Metadata, Partition, TopicPartition};
use kelpie_wire::{Offset, Str};

use crate::Error;
use crate::lag::{self, GroupLag};
use crate::survey::Each;

/// One look at a group and its partitions.
#[derive(Debug, Clone)]
pub(super) struct Sample {
    pub(super) lag: GroupLag,
    /// Groups that are looked at together share it.
    pub(super) layout: Arc<Layout>,
}

/// Where some partitions live, and how much their leaders have.
#[derive(Debug, Clone, Default)]
pub(super) struct Layout {
    pub(super) brokers: Vec<Broker>,
    pub(super) partitions: Each<Partition>,
    /// The leaders' log ends, where they gave them.
    pub(super) log_ends: Each<Offset>,
}

impl Sample {
    pub(super) async fn take(client: &Client, group: &Str) -> Result<Self, Error> {
        let lag = lag::measure_one(client, group).await?;
        Ok(Self { layout: Layout::fetch(client, vec![&lag]).await?.into(), lag })
    }
}

impl Layout {
    /// Asks once about each partition of these groups, however many of them read it.
    pub(super) async fn fetch(client: &Client, groups: Vec<&GroupLag>) -> Result<Self, Error> {
        let mut topics = BTreeSet::new();
        let mut answering = BTreeSet::new();
        for (partition, partition_lag) in groups.into_iter().flat_map(|lag| &lag.partitions) {
            topics.insert(partition.topic.clone());
            answering.extend(partition_lag.bounds.map(|_| partition.clone()));
        }
        let metadata = client.metadata(&topics).await?;
        let log_ends = client.bound(answering, Bound::LogEnd).await.into_iter();
        Ok(Self::of(metadata, log_ends.filter_map(|(partition, end)| Some((partition, end.ok()?))).collect()))
    }

    fn of(metadata: Metadata, log_ends: Each<Offset>) -> Self {
        let mut partitions = Each::new();
        for (topic, described) in metadata.topics {
            for (partition, placement) in described.into_iter().flat_map(|described| described.partitions) {
                partitions.insert(TopicPartition { topic: topic.clone(), partition }, placement);
            }
        }
        Self { brokers: metadata.brokers.into_values().collect(), partitions, log_ends }
    }
}
