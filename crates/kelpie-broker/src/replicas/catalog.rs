//! The cluster's metadata joined with this broker's partitions: what a request looks things up in.

use std::sync::Arc;

use kelpie_host::collections::HashMap;
use kelpie_host::fs;
use kelpie_log::{DataDir, PartitionName, View};
use kelpie_metadata::acl::{Operation, Resource};
use kelpie_metadata::{Image, Topic};
use kelpie_security::Authorizer;
use kelpie_wire::{LeaderEpoch, NodeId, Str, Uuid};

use super::missing::Missing;
use super::{Partition, TopicRules};

/// One image, and the partitions that were opened for it. It never changes: the next image gets a new one.
#[derive(Debug)]
pub(crate) struct Catalog {
    pub(crate) image: Arc<Image>,
    by_name: HashMap<Str, Arc<HostedTopic>>,
    by_id: HashMap<Uuid, Arc<HostedTopic>>,
    pub(crate) node: NodeId,
    /// `leader.replication.throttled.rate`
    pub(crate) leader_rate: Option<u64>,
    /// `follower.replication.throttled.rate`
    pub(crate) follower_rate: Option<u64>,
}

/// A topic, and what this broker has of it.
#[derive(Debug)]
pub(crate) struct HostedTopic {
    pub(crate) metadata: Arc<Topic>,
    pub(crate) rules: TopicRules,
    /// By partition index.
    pub(super) replicas: Vec<Replica>,
}

#[derive(Debug, Clone)]
pub(super) enum Replica {
    /// The partition is on other brokers.
    Elsewhere,
    Open(Arc<Partition>),
    /// Its log could not be opened or made, for a reason that may pass, such as a full disk.
    Failed,
    /// Its log needs an operator, or a leader to copy it from.
    Damaged,
    /// Its folder or some of its segments have gone. It needs those, an operator, or a leader to copy it from.
    Missing(Arc<Missing>),
    /// Its log is in an old message format. The other replicas' are too, so there is nowhere to copy it from.
    Obsolete,
    /// Its log is in a directory that had failed before the start.
    Lost,
    /// A part of it is in Kafka's tiered storage.
    Refused,
}

/// How a request names its topics. Ids came with KIP-516.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Naming {
    ByName,
    ById,
}

/// Why this broker cannot serve a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unavailable {
    UnknownTopicOrPartition,
    UnknownTopicId,
    /// The client lacks the right to the topic, whether or not there is one.
    Forbidden,
    /// It lacks the right to the transactional id that it writes under.
    ForbiddenTransaction,
    NotLeader,
    Offline,
    /// The client believes in an older leader epoch than this broker's (KIP-320).
    StaleEpoch,
    /// The client has heard of a newer one.
    UnknownEpoch,
}

/// A partition that this broker leads or, for a read that any replica may answer, follows.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Led<'a> {
    pub(crate) image: &'a Image,
    pub(crate) topic: &'a HostedTopic,
    pub(crate) partition: &'a Arc<Partition>,
    pub(crate) state: &'a kelpie_metadata::Partition,
}

impl Catalog {
    pub(super) fn empty(node: NodeId) -> Self {
        Self::new(node, Arc::default(), Vec::new(), [None; 2])
    }

    pub(super) fn new(
        node: NodeId,
        image: Arc<Image>,
        topics: Vec<Arc<HostedTopic>>,
        [leader_rate, follower_rate]: [Option<u64>; 2],
    ) -> Self {
        let by_name = topics.iter().map(|topic| (topic.metadata.name.clone(), Arc::clone(topic))).collect();
        let by_id = topics.into_iter().map(|topic| (topic.metadata.id, topic)).collect();
        Self { image, by_name, by_id, node, leader_rate, follower_rate }
    }

    pub(crate) fn topic(&self, name: &str) -> Result<&Arc<HostedTopic>, Unavailable> {
        self.by_name.get(name).ok_or(Unavailable::UnknownTopicOrPartition)
    }

    pub(crate) fn topic_by_id(&self, id: Uuid) -> Result<&Arc<HostedTopic>, Unavailable> {
        self.by_id.get(&id).ok_or(Unavailable::UnknownTopicId)
    }

    pub(crate) fn find(&self, naming: Naming, name: &str, id: Uuid) -> Result<&Arc<HostedTopic>, Unavailable> {
        if naming == Naming::ById { self.topic_by_id(id) } else { self.topic(name) }
    }

    /// As [`Self::find`], for a client that needs a right to the topic.
    #[inline]
    pub(crate) fn find_for(
        &self,
        (authorizer, operation): (&Authorizer, Operation),
        naming: Naming,
        name: &str,
        id: Uuid,
    ) -> Result<&Arc<HostedTopic>, Unavailable> {
        let found = self.find(naming, name, id);
        if authorizer.is_bound() {
            let name = if naming == Naming::ById { &found?.metadata.name } else { name };
            authorizer.require(&self.image, operation, Resource::Topic(name)).map_err(|_| Unavailable::Forbidden)?;
        }
        found
    }

    /// As [`Self::topic`], likewise.
    #[inline]
    pub(crate) fn topic_for(
        &self,
        need: (&Authorizer, Operation),
        name: &str,
    ) -> Result<&Arc<HostedTopic>, Unavailable> {
        self.find_for(need, Naming::ByName, name, Uuid::ZERO)
    }

    /// Every topic, in no order.
    pub(crate) fn topics(&self) -> impl ExactSizeIterator<Item = &Arc<HostedTopic>> {
        self.by_id.values()
    }

    /// Every partition that is open here.
    pub(crate) fn partitions(&self) -> impl Iterator<Item = (&HostedTopic, &Arc<Partition>)> {
        self.topics().flat_map(|topic| topic.partitions().map(move |partition| (&**topic, partition)))
    }

    /// Every partition in the cluster, with its topic and its index.
    pub(crate) fn states(&self) -> impl Iterator<Item = (&Arc<HostedTopic>, i32, &kelpie_metadata::Partition)> {
        self.topics().flat_map(|topic| {
            topic.metadata.partitions.iter().zip(0..).map(move |(state, index)| (topic, index, state))
        })
    }

    /// How many replicas this broker has that it cannot use.
    pub(crate) fn offline_partitions(&self) -> usize {
        self.topics().map(|topic| (0..topic.replicas.len()).filter(|&index| topic.is_offline(index)).count()).sum()
    }

    /// Whether the directory has the folder of a partition that could not be opened.
    pub(super) fn has_unopened_in(&self, directory: &DataDir) -> bool {
        self.states().any(|(topic, index, _)| {
            matches!(
                topic.replicas[index as usize],
                Replica::Failed | Replica::Damaged | Replica::Missing(_) | Replica::Obsolete
            ) && fs::exists(directory.folder(&PartitionName { topic: (*topic.metadata.name).into(), index }))
        })
    }

    /// Finds a partition for a request that only its leader may answer. The client says which epoch it believes in.
    #[inline]
    pub(crate) fn led<'a>(
        &'a self,
        topic: Result<&'a Arc<HostedTopic>, Unavailable>,
        index: i32,
        believed_epoch: Option<LeaderEpoch>,
    ) -> Result<Led<'a>, Unavailable> {
        let held = self.held(topic, index, believed_epoch)?;
        if held.state.leader == Some(self.node) { Ok(held) } else { Err(Unavailable::NotLeader) }
    }

    /// As [`Self::led`], for a read that a follower may answer too.
    #[inline]
    pub(crate) fn held<'a>(
        &'a self,
        topic: Result<&'a Arc<HostedTopic>, Unavailable>,
        index: i32,
        believed_epoch: Option<LeaderEpoch>,
    ) -> Result<Led<'a>, Unavailable> {
        let held @ Led { topic, partition, state, .. } = self.hosted(topic, index)?;
        match believed_epoch {
            Some(believed) if believed < state.leader_epoch => Err(Unavailable::StaleEpoch),
            Some(believed) if believed > state.leader_epoch => Err(Unavailable::UnknownEpoch),
            _ if topic.rules.tiering.is_some() && state.leader == Some(self.node) && partition.awaits_store() => {
                Err(Unavailable::NotLeader)
            }
            _ => Ok(held),
        }
    }

    /// Finds a partition that is open here, whether or not it may be served.
    #[inline]
    pub(crate) fn hosted<'a>(
        &'a self,
        topic: Result<&'a Arc<HostedTopic>, Unavailable>,
        index: i32,
    ) -> Result<Led<'a>, Unavailable> {
        let topic = &**topic?;
        let state = topic.state(index).ok_or(Unavailable::UnknownTopicOrPartition)?;
        let partition = match &topic.replicas[index as usize] {
            Replica::Elsewhere => return Err(Unavailable::NotLeader),
            Replica::Open(partition) if !partition.log().directory().is_offline() => partition,
            Replica::Open(_)
            | Replica::Failed
            | Replica::Damaged
            | Replica::Missing(_)
            | Replica::Obsolete
            | Replica::Lost
            | Replica::Refused => {
                return Err(Unavailable::Offline);
            }
        };
        Ok(Led { image: &self.image, topic, partition, state })
    }
}

impl HostedTopic {
    /// Who holds and leads a partition.
    #[inline]
    pub(crate) fn state(&self, index: i32) -> Option<&kelpie_metadata::Partition> {
        self.metadata.partition(index)
    }

    /// The partition, if it is open here, whoever leads it.
    pub(crate) fn partition(&self, index: i32) -> Option<&Arc<Partition>> {
        self.replicas.get(usize::try_from(index).ok()?)?.partition()
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = &Arc<Partition>> {
        self.replicas.iter().filter_map(Replica::partition)
    }

    /// The leader to tell clients of. As in Kafka there is none if it is this broker, and its directory has failed.
    pub(crate) fn usable_leader(&self, index: usize, node: NodeId) -> Option<NodeId> {
        self.metadata.partitions[index]
            .leader
            .filter(|&id| id != node || !matches!(self.replicas[index], Replica::Lost))
    }

    /// Whether this broker has a replica of the partition that it cannot use.
    pub(crate) fn is_offline(&self, index: usize) -> bool {
        match &self.replicas[index] {
            Replica::Elsewhere => false,
            Replica::Open(partition) => partition.log().directory().is_offline(),
            Replica::Failed
            | Replica::Damaged
            | Replica::Missing(_)
            | Replica::Obsolete
            | Replica::Lost
            | Replica::Refused => true,
        }
    }
}

impl Replica {
    pub(super) fn partition(&self) -> Option<&Arc<Partition>> {
        if let Self::Open(partition) = self { Some(partition) } else { None }
    }
}

impl Led<'_> {
    /// The partition's latest view, for a brief look.
    #[inline]
    pub(crate) fn view(&self) -> Result<impl std::ops::Deref<Target = Arc<View>> + use<'_>, Unavailable> {
        let view = self.partition.log().peek();
        // A deleted log looks empty, and "out of range" would make a consumer reset its offset.
        if self.partition.is_deleted() { Err(Unavailable::NotLeader) } else { Ok(view) }
    }
}
