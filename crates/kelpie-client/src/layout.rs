//! What the client last heard about the cluster: its brokers, and who leads each partition.

use std::collections::HashMap;
use std::fmt;

use kelpie_wire::messages::metadata::{self, MetadataResponse};
use kelpie_wire::{ErrorCode, LeaderEpoch, NodeId, Str, Uuid};

use crate::{Address, Error};

/// One partition of one topic. It is written `topic:partition`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicPartition {
    /// The topic's name.
    pub topic: Str,
    /// The partition's number, from 0.
    pub partition: i32,
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.topic, self.partition)
    }
}

/// Where a partition's requests go, and what they must say to be accepted there.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Route<'a> {
    pub(crate) leader: NodeId,
    pub(crate) address: &'a Address,
    /// Sent along so that a deposed leader refuses the request rather than answering from a stale log.
    pub(crate) epoch: Option<LeaderEpoch>,
    /// Zero where the cluster gives topics no ids.
    pub(crate) topic_id: Uuid,
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    brokers: HashMap<NodeId, Address>,
    /// Each topic's partitions are in the order of their numbers.
    topics: HashMap<Str, metadata::Topic>,
}

impl Layout {
    /// Takes in a response, which lists every broker but only the topics that were asked about.
    pub(crate) fn update(&mut self, response: MetadataResponse) {
        let address = |broker: metadata::Broker| {
            Some((broker.node_id, Address { host: broker.host.to_string(), port: broker.port.try_into().ok()? }))
        };
        self.brokers = response.brokers.into_iter().filter_map(address).collect();
        for mut topic in response.topics {
            topic.partitions.sort_by_key(|partition| partition.partition_index);
            self.topics.insert(topic.name.clone().unwrap_or_default(), topic);
        }
    }

    pub(crate) fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.brokers.values()
    }

    pub(crate) fn partitions(&self, topic: &Str) -> Result<impl Iterator<Item = TopicPartition>, Error> {
        let partitions = self.topic(topic)?.partitions.iter();
        Ok(partitions.map(|partition| TopicPartition { topic: topic.clone(), partition: partition.partition_index }))
    }

    pub(crate) fn route(&self, wanted: &TopicPartition) -> Result<Route<'_>, Error> {
        let metadata::Topic { topic_id, partitions, .. } = self.topic(&wanted.topic)?;
        let partition = partitions
            .binary_search_by_key(&wanted.partition, |partition| partition.partition_index)
            .map(|index| &partitions[index])
            .map_err(|_| Error::Partition(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION))?;
        let (&leader, address) = partition
            .leader_id
            .and_then(|leader| self.brokers.get_key_value(&leader))
            .ok_or(Error::Partition(ErrorCode::LEADER_NOT_AVAILABLE))?;
        Ok(Route { leader, address, epoch: partition.leader_epoch, topic_id: *topic_id })
    }

    fn topic(&self, name: &Str) -> Result<&metadata::Topic, Error> {
        let refused = |code| Error::Topic { topic: name.to_string(), code };
        let topic = self.topics.get(name).ok_or_else(|| refused(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION))?;
        topic.error_code.into_result().map(|()| topic).map_err(refused)
    }
}
