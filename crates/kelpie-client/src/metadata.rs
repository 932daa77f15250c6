//! The cluster's brokers and topics.

use std::collections::BTreeMap;

use kelpie_wire::{LeaderEpoch, NodeId, Str, Uuid};

use crate::{Address, ByName, TopicPartition};

/// The cluster as one of its brokers sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Metadata {
    /// The brokers that are up.
    pub brokers: BTreeMap<NodeId, Broker>,
    /// The rack of each of them that names one.
    pub racks: BTreeMap<NodeId, Str>,
    /// The cluster's id.
    pub cluster_id: Option<Str>,
    /// The topics that were asked about.
    pub topics: ByName<Topic>,
    pub(crate) controller: Option<NodeId>,
}

impl Metadata {
    /// Every partition of the topics that could be described.
    pub fn partitions(&self) -> impl Iterator<Item = (TopicPartition, &Partition)> {
        self.topics.iter().flat_map(|(name, topic)| {
            let partitions = topic.iter().flat_map(|topic| &topic.partitions);
            partitions.map(|(&number, partition)| (TopicPartition::of(name, number), partition))
        })
    }
}

/// A broker that is up.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Broker {
    /// Its `node.id`.
    pub id: NodeId,
    /// Where it tells clients to find it.
    pub address: Address,
}

/// A topic that exists.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    /// Zero where the cluster gives topics no ids.
    pub id: Uuid,
    /// Whether the cluster keeps it for itself.
    pub internal: bool,
    /// Its partitions, by their numbers.
    pub partitions: BTreeMap<i32, Partition>,
}

/// Where one partition lives.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    /// The replica that serves it, if any does.
    pub leader: Option<NodeId>,
    /// How often its leader has changed.
    pub leader_epoch: Option<LeaderEpoch>,
    /// Every broker that holds it, the preferred leader first.
    pub replicas: Vec<NodeId>,
    /// The in-sync replicas, which the high watermark waits for.
    pub isr: Vec<NodeId>,
}
