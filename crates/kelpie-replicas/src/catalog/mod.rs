//! The cluster's metadata joined with this broker's partitions: what a request looks things up in.

mod describe;
mod log_ends;
mod readable;
mod topic;
mod watch;
mod writing;

use std::sync::Arc;

use imbl::shared_ptr::DefaultSharedPtr;
use kelpie_fetch::{Naming, Unavailable};
use kelpie_host::collections::RandomState;
use kelpie_host::fs;
use kelpie_log::{DataDir, PartitionName};
use kelpie_metadata::Image;
use kelpie_metadata::acl::{Operation, Resource};
use kelpie_security::Authorizer;
use kelpie_settings::{DynamicSettings, Settings};
use kelpie_wire::{LeaderEpoch, NodeId, Str, Uuid};

pub use self::topic::HostedTopic;
pub(crate) use self::topic::{Missing, Replica};
pub(crate) use self::watch::{CatalogCell, CatalogWatch, Changed};
pub use self::writing::{LocalReplica, ProducedBatch};
use crate::Partition;

/// A clone shares all of it, so the next catalog costs only what has changed.
type SharedMap<K, V> = imbl::GenericHashMap<K, V, RandomState, DefaultSharedPtr>;

/// One image, and the partitions that were opened for it. It never changes: the next image gets a new one.
#[derive(Debug, Clone)]
pub struct Catalog {
    /// The cluster's metadata.
    pub image: Arc<Image>,
    by_name: SharedMap<Str, Arc<HostedTopic>>,
    by_id: SharedMap<Uuid, Arc<HostedTopic>>,
    /// This broker's id.
    pub node: NodeId,
    /// The broker settings that hold with this image.
    pub(crate) in_force: DynamicSettings,
    /// `leader.replication.throttled.rate`
    pub(crate) leader_rate: Option<u64>,
    /// `follower.replication.throttled.rate`
    pub(crate) follower_rate: Option<u64>,
}

impl Catalog {
    pub(crate) fn empty(settings: &Settings) -> Self {
        let (node, in_force) = (settings.node_id, settings.at_start);
        let (by_name, by_id) = Default::default();
        Self { image: Arc::default(), by_name, by_id, node, in_force, leader_rate: None, follower_rate: None }
    }

    /// Adds a topic, or replaces it. For a catalog that has yet to be published.
    pub(crate) fn insert(&mut self, topic: HostedTopic) {
        let topic = Arc::new(topic);
        self.by_name.insert(topic.metadata.name.clone(), Arc::clone(&topic));
        self.by_id.insert(topic.metadata.id, topic);
    }

    /// Takes a topic out of a catalog that has yet to be published. It must come before the insertion of another topic with the same name.
    pub(crate) fn remove(&mut self, id: Uuid) {
        if let Some(topic) = self.by_id.remove(&id) {
            self.by_name.remove(&topic.metadata.name);
        }
    }

    /// Looks a topic up by its name.
    #[inline]
    pub fn topic(&self, name: &str) -> Result<&Arc<HostedTopic>, Unavailable> {
        self.by_name.get(name).ok_or(Unavailable::UnknownTopicOrPartition)
    }

    /// Looks a topic up by its id.
    #[inline]
    pub fn topic_by_id(&self, id: Uuid) -> Result<&Arc<HostedTopic>, Unavailable> {
        self.by_id.get(&id).ok_or(Unavailable::UnknownTopicId)
    }

    /// Looks a topic up as a request names it.
    #[inline]
    pub fn find(&self, naming: Naming, name: &str, id: Uuid) -> Result<&Arc<HostedTopic>, Unavailable> {
        if naming == Naming::ById { self.topic_by_id(id) } else { self.topic(name) }
    }

    /// As [`Self::find`], for a client that must be authorized for an operation on the topic.
    #[inline]
    pub fn find_for(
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

    /// As [`Self::topic`], for a client that must be authorized.
    #[inline]
    pub fn topic_for(&self, need: (&Authorizer, Operation), name: &str) -> Result<&Arc<HostedTopic>, Unavailable> {
        self.find_for(need, Naming::ByName, name, Uuid::ZERO)
    }

    /// Every topic, in no order.
    pub fn topics(&self) -> impl ExactSizeIterator<Item = &Arc<HostedTopic>> {
        self.by_id.values()
    }

    /// Every partition that is open here.
    pub fn partitions(&self) -> impl Iterator<Item = (&HostedTopic, &Arc<Partition>)> {
        self.topics().flat_map(|topic| topic.partitions().map(move |partition| (&**topic, partition)))
    }

    /// Every partition in the cluster, with its topic and its index.
    pub fn states(&self) -> impl Iterator<Item = (&Arc<HostedTopic>, i32, &kelpie_metadata::Partition)> {
        self.topics().flat_map(states_of)
    }

    /// As [`Self::topics`], for those that have changed and are still there.
    pub(crate) fn topics_among<'a>(&'a self, changed: &Changed) -> Vec<&'a Arc<HostedTopic>> {
        match changed {
            Changed::Everything => self.topics().collect(),
            Changed::Topics(ids) => ids.iter().filter_map(|id| self.by_id.get(id)).collect(),
        }
    }

    /// As [`Self::states`], for the topics that have changed and are still there.
    pub(crate) fn states_among<'a>(
        &'a self,
        changed: &Changed,
    ) -> impl Iterator<Item = (&'a Arc<HostedTopic>, i32, &'a kelpie_metadata::Partition)> + use<'a> {
        self.topics_among(changed).into_iter().flat_map(states_of)
    }

    /// Whether no other broker is registered.
    pub fn is_only_broker(&self) -> bool {
        self.image.brokers().nth(1).is_none()
    }

    /// How many of the replicas that are open have been found damaged.
    pub fn damaged_partitions(&self) -> usize {
        self.partitions().filter(|(_, partition)| partition.is_damaged()).count()
    }

    /// How many replicas this broker has that it cannot use.
    pub fn offline_partitions(&self) -> usize {
        self.topics().map(|topic| (0..topic.replicas.len()).filter(|&index| topic.is_offline(index)).count()).sum()
    }

    /// Whether the directory has the folder of a partition that could not be opened.
    pub(crate) fn has_unopened_in(&self, directory: &DataDir) -> bool {
        self.states().any(|(topic, index, _)| {
            matches!(
                topic.replicas[index as usize],
                Replica::Changing | Replica::Failed | Replica::Damaged | Replica::Missing(_) | Replica::Obsolete
            ) && fs::exists(directory.folder(&PartitionName { topic: (*topic.metadata.name).into(), index }))
        })
    }

    /// Finds a partition for a request that only its leader may answer. The client says which epoch it believes in.
    #[inline]
    pub fn led<'a>(
        &'a self,
        topic: Result<&'a Arc<HostedTopic>, Unavailable>,
        index: i32,
        believed_epoch: Option<LeaderEpoch>,
    ) -> Result<LocalReplica<'a>, Unavailable> {
        let held = self.held(topic, index, believed_epoch)?;
        if held.state.leader == Some(self.node) { Ok(held) } else { Err(Unavailable::NotLeader) }
    }

    /// As [`Self::led`], for a read that a follower may answer too.
    #[inline]
    pub fn held<'a>(
        &'a self,
        topic: Result<&'a Arc<HostedTopic>, Unavailable>,
        index: i32,
        believed_epoch: Option<LeaderEpoch>,
    ) -> Result<LocalReplica<'a>, Unavailable> {
        let held @ LocalReplica { topic, partition, state, .. } = self.hosted(topic, index)?;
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
    ) -> Result<LocalReplica<'a>, Unavailable> {
        let topic = &**topic?;
        let state = topic.state(index).ok_or(Unavailable::UnknownTopicOrPartition)?;
        let partition = match &topic.replicas[index as usize] {
            Replica::Elsewhere | Replica::Changing => return Err(Unavailable::NotLeader),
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
        Ok(LocalReplica { image: &self.image, topic, partition, state })
    }
}

/// Each partition of a topic, with the topic and its index.
pub(crate) fn states_of(
    topic: &Arc<HostedTopic>,
) -> impl Iterator<Item = (&Arc<HostedTopic>, i32, &kelpie_metadata::Partition)> {
    topic.metadata.partitions.iter().zip(0..).map(move |(state, index)| (topic, index, state))
}
