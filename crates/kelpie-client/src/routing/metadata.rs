//! Asking for the cluster's brokers and topics. Every answer also refreshes the cache that requests are routed by.

use std::collections::BTreeSet;

use futures_util::future::BoxFuture;
use kelpie_wire::messages::metadata::{self as wire, MetadataRequest, MetadataResponse, TopicQuery};
use kelpie_wire::{ErrorCode, NodeId, Str};

use crate::{Address, Broker, Client, Error, Metadata, Partition, Topic, TopicPartition};

/// Before this version, asking about a topic may create it.
const WITHOUT_CREATION: i16 = 4;

impl Client {
    /// Describes the brokers and these topics, as the cluster has them now.
    pub async fn metadata(&self, topics: &BTreeSet<Str>) -> Result<Metadata, Error> {
        self.describe_topics(None, topics).await
    }

    /// The same, as one broker has them.
    pub async fn metadata_at(&self, broker: &Broker, topics: &BTreeSet<Str>) -> Result<Metadata, Error> {
        self.describe_topics(Some(broker), topics).await
    }

    async fn describe_topics(&self, asked: Option<&Broker>, topics: &BTreeSet<Str>) -> Result<Metadata, Error> {
        let query = |name: &Str| TopicQuery { name: Some(name.clone()), ..TopicQuery::default() };
        let queries = topics.iter().map(query).collect();
        let mut metadata = self.ask_metadata(asked, Some(queries)).await?;
        for name in topics {
            let missing = || Err(Error::topic(name, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));
            metadata.topics.entry(name.clone()).or_insert_with(missing);
        }
        Ok(metadata)
    }

    /// Describes the brokers and every topic that this user may see, internal ones included.
    pub async fn all_metadata(&self) -> Result<Metadata, Error> {
        self.ask_metadata(None, None).await
    }

    /// Lists the topics' partitions, as the cluster has them now.
    pub async fn partitions(&self, topics: &BTreeSet<Str>) -> Result<BTreeSet<TopicPartition>, Error> {
        let mut partitions = BTreeSet::new();
        for (name, topic) in self.metadata(topics).await?.topics {
            partitions.extend(topic?.partitions.into_keys().map(|number| TopicPartition::of(&name, number)));
        }
        Ok(partitions)
    }

    fn ask_metadata<'a>(
        &'a self,
        asked: Option<&'a Broker>,
        topics: Option<Vec<TopicQuery>>,
    ) -> BoxFuture<'a, Result<Metadata, Error>> {
        Box::pin(async move {
            let request = MetadataRequest { topics, allow_auto_topic_creation: false, ..MetadataRequest::default() };
            let MetadataResponse { brokers, topics, cluster_id, controller_id, .. } =
                self.ask_at(asked, &request, WITHOUT_CREATION..).await?;
            let metadata = Metadata {
                racks: brokers.iter().filter_map(|broker| Some((broker.node_id, broker.rack.clone()?))).collect(),
                cluster_id,
                brokers: brokers.into_iter().filter_map(broker).collect(),
                topics: topics.into_iter().filter_map(topic).collect(),
                controller: controller_id,
            };
            self.cache().update(&metadata);
            Ok(metadata)
        })
    }
}

fn broker(broker: wire::Broker) -> Option<(NodeId, Broker)> {
    Some((broker.node_id, Broker { id: broker.node_id, address: Address::advertised(&broker.host, broker.port)? }))
}

fn topic(topic: wire::Topic) -> Option<(Str, Result<Topic, Error>)> {
    let name = topic.name?;
    let partitions = topic.partitions.into_iter().map(partition).collect();
    let described = Topic { id: topic.topic_id, internal: topic.is_internal, partitions };
    let outcome = topic.error_code.into_result().map(|()| described).map_err(|code| Error::topic(&name, code));
    Some((name, outcome))
}

fn partition(partition: wire::Partition) -> (i32, Partition) {
    let described = Partition {
        leader: partition.leader_id,
        leader_epoch: partition.leader_epoch,
        replicas: partition.replica_nodes,
        isr: partition.isr_nodes,
    };
    (partition.partition_index, described)
}
