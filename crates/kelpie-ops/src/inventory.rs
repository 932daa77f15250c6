//! Every replica in a cluster, for the commands that must not overlook one.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use kelpie_client::{Client, Error, Metadata, Reassignment, TopicPartition};
use kelpie_wire::{ErrorCode, NodeId, Str};

const METADATA_LOG: &str = "__cluster_metadata";

#[derive(Debug)]
pub(crate) struct Inventory {
    /// Every topic in it could be described.
    pub(crate) metadata: Metadata,
    /// The brokers that are registered and down, with their racks. `None` before Kafka 4.0.
    pub(crate) fenced: Option<BTreeMap<NodeId, Option<Str>>>,
    pub(crate) under_way: BTreeMap<TopicPartition, Reassignment>,
    /// The size of each partition's largest replica.
    pub(crate) bytes: BTreeMap<TopicPartition, i64>,
    /// The brokers that the cluster lists, and that did not describe their disks.
    pub(crate) silent: BTreeMap<NodeId, Error>,
}

impl Inventory {
    /// Fails if a broker has a topic that this user may not describe, since Metadata leaves those out without a word.
    pub(crate) async fn take(client: &Client) -> Result<Self, Error> {
        // A move that begins or ends meanwhile is in one of the two lists, so its extra replicas never count as kept.
        let mut under_way = client.reassignments().await?;
        let metadata = client.all_metadata().await?;
        under_way.extend(client.reassignments().await?);
        if let Some(error) = metadata.topics.values().find_map(|topic| topic.as_ref().err()) {
            return Err(error.clone());
        }
        let fenced = match client.fenced_brokers().await {
            Err(error) if error.is_unsupported() => None,
            fenced => Some(fenced?.into_iter().map(|(broker, rack)| (broker.id, rack)).collect()),
        };
        let (mut bytes, mut silent) = (BTreeMap::new(), BTreeMap::new());
        let disks = join_all(metadata.brokers.values().map(|broker| client.replica_bytes(broker))).await;
        for (&broker, disk) in metadata.brokers.keys().zip(disks) {
            for (partition, size) in disk.map_err(|error| silent.insert(broker, error)).unwrap_or_default() {
                let largest = bytes.entry(partition).or_insert(0);
                *largest = size.max(*largest);
            }
        }
        let is_unlisted = |topic: &&Str| !metadata.topics.contains_key(*topic) && **topic != METADATA_LOG;
        let unlisted: BTreeSet<_> = bytes.keys().map(|it| &it.topic).filter(is_unlisted).cloned().collect();
        let mut refusals = client.metadata(&unlisted).await?.topics.into_values().filter_map(Result::err);
        match refusals.find(|error| error.code() == Some(ErrorCode::TOPIC_AUTHORIZATION_FAILED)) {
            Some(hidden) => Err(hidden),
            None => Ok(Self { metadata, fenced, under_way, bytes, silent }),
        }
    }

    /// The partitions that have a replica on a broker.
    pub(crate) fn held_by(&self, broker: NodeId) -> impl Iterator<Item = TopicPartition> {
        self.metadata.partitions().filter(move |(_, it)| it.replicas.contains(&broker)).map(|(name, _)| name)
    }

    /// Whether the cluster has this broker. `None` if it is too old to say.
    pub(crate) fn knows(&self, broker: NodeId) -> Option<bool> {
        if self.metadata.brokers.contains_key(&broker) || self.held_by(broker).next().is_some() {
            return Some(true);
        }
        self.fenced.as_ref().map(|fenced| fenced.contains_key(&broker))
    }

    pub(crate) fn rack(&self, broker: NodeId) -> Option<Str> {
        self.metadata.racks.get(&broker).or_else(|| self.fenced.as_ref()?.get(&broker)?.as_ref()).cloned()
    }
}
