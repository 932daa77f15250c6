//! What the client last heard about the cluster: its brokers, and which of them has each role.

use std::collections::{BTreeMap, HashMap};

use kelpie_wire::{ErrorCode, LeaderEpoch, NodeId, Str, Uuid};

use crate::{Broker, ByName, Error, Metadata, Topic, TopicPartition};

/// What a partition's requests must say to be accepted by its leader.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Route {
    /// Sent along so that a deposed leader refuses the request rather than answering from a stale log.
    pub(crate) epoch: Option<LeaderEpoch>,
    /// Zero where the cluster gives topics no ids.
    pub(crate) topic_id: Uuid,
}

/// What is coordinated, by its number in FindCoordinator.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum CoordinatorType {
    Group = 0,
    Transaction = 1,
}

#[derive(Debug, Default)]
pub(crate) struct MetadataCache {
    brokers: BTreeMap<NodeId, Broker>,
    topics: ByName<Topic>,
    pub(crate) coordinators: HashMap<(CoordinatorType, Str), Broker>,
}

impl MetadataCache {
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
