//! What the client last heard about the cluster: its brokers, and which of them has each role.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use kelpie_wire::{ErrorCode, LeaderEpoch, NodeId, Str, Uuid};

use crate::routing::coordinators::Role;
use crate::{Broker, ByName, Error, Metadata, Topic};

/// One partition of one topic. It is written `topic:partition`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicPartition {
    /// The topic's name.
    pub topic: Str,
    /// The partition's number, from 0.
    pub partition: i32,
}

impl TopicPartition {
    pub(crate) fn of(topic: &Str, partition: i32) -> Self {
        Self { topic: topic.clone(), partition }
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.topic, self.partition)
    }
}

/// What a partition's requests must say to be accepted by its leader.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Route {
    /// Sent along so that a deposed leader refuses the request rather than answering from a stale log.
    pub(crate) epoch: Option<LeaderEpoch>,
    /// Zero where the cluster gives topics no ids.
    pub(crate) topic_id: Uuid,
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    brokers: BTreeMap<NodeId, Broker>,
    topics: ByName<Topic>,
    pub(crate) coordinators: HashMap<(Role, Str), Broker>,
}

impl Layout {
    /// Takes in an answer, which lists every broker but only the topics that were asked about.
    pub(crate) fn update(&mut self, metadata: &Metadata) {
        self.brokers.clone_from(&metadata.brokers);
        self.topics.extend(metadata.topics.clone());
    }

    pub(crate) fn brokers(&self) -> Vec<Broker> {
        self.brokers.values().cloned().collect()
    }

    pub(crate) fn knows(&self, topic: &str) -> bool {
        self.topics.get(topic).is_some_and(Result::is_ok)
    }

    pub(crate) fn route(&self, wanted: &TopicPartition) -> Result<(&Broker, Route), Error> {
        let topic = self.topics.get(&wanted.topic).ok_or(Error::Unanswered)?.as_ref().map_err(Error::clone)?;
        let partition =
            topic.partitions.get(&wanted.partition).ok_or(Error::Partition(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION))?;
        let leader = partition.leader.and_then(|leader| self.brokers.get(&leader));
        let route = Route { epoch: partition.leader_epoch, topic_id: topic.id };
        Ok((leader.ok_or(Error::Partition(ErrorCode::LEADER_NOT_AVAILABLE))?, route))
    }
}
