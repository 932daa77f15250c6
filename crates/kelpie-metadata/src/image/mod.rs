//! The state of the cluster that the metadata records add up to.

mod apply;
mod deleted_topics;
mod delta;
mod features;
mod log_end;
mod offset_bound;
mod restate;

use std::fmt;
use std::sync::Arc;

use kelpie_settings::{ClusterView, Configs};
use kelpie_wire::{LeaderEpoch, NodeId, Offset, ProducerId, Str, Uuid};

pub use self::apply::ApplyError;
use self::deleted_topics::DeletedTopics;
pub use self::deleted_topics::REMEMBERED_DELETIONS;
pub use self::delta::MetadataDelta;
pub use self::log_end::LogEnd;
use crate::acl::Acls;
use crate::quota::Quotas;
use crate::records::{BrokerEndpoint, BrokerFeature, FormerReplica, LastRecovery, UserScramCredentialRecord};

#[derive(Clone, Default, PartialEq, Eq)]
struct BrokerConfigs(Configs);

/// Only the names, since some values are secrets.
impl fmt::Debug for BrokerConfigs {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.0.keys()).finish()
    }
}

/// The cluster's metadata at one offset of its log.
///
/// A clone takes constant time and shares everything. A topic that no record touches keeps its `Arc`, so two images
/// can be compared by pointer.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Image {
    pub(crate) end_offset: Offset,
    // Only this map holds the topics, so that a run of records for one topic copies it once and not once each.
    // It is ordered because only an ordered map can be compared with another by skipping what they share.
    topics: imbl::OrdMap<Uuid, Arc<Topic>>,
    topic_ids: imbl::OrdMap<Str, Uuid>,
    deleted_topics: DeletedTopics,
    brokers: imbl::OrdMap<NodeId, Arc<Broker>>,
    broker_configs: imbl::OrdMap<Option<NodeId>, Arc<BrokerConfigs>>,
    group_configs: imbl::OrdMap<Str, Arc<Configs>>,
    features: imbl::OrdMap<Str, i16>,
    next_producer_id: ProducerId,
    store_id: Option<Uuid>,
    /// Only Kafka's are in the log.
    controllers: imbl::OrdSet<NodeId>,
    /// What an abort of the open transaction would go back to.
    before_transaction: Option<Arc<Image>>,
    acls: Arc<Acls>,
    quotas: Arc<Quotas>,
    /// By mechanism and user.
    credentials: imbl::OrdMap<(i8, Str), UserScramCredentialRecord>,
}

/// A topic with its partitions and its own settings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    /// May pass to another topic once this one is deleted.
    pub name: Str,
    /// Is never used again.
    pub id: Uuid,
    /// By partition index, without gaps.
    pub partitions: Vec<Partition>,
    /// Only what was set on the topic; [`kelpie_settings::Settings::of_topic`] fills in the rest.
    pub configs: Configs,
}

/// Who holds a partition and who leads it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Partition {
    /// The preferred leader comes first.
    pub replicas: Vec<NodeId>,
    /// The log directory of each replica, or [`Self::UNASSIGNED_DIRECTORY`].
    pub directories: Vec<Uuid>,
    /// The replicas that have every acknowledged record.
    pub isr: Vec<NodeId>,
    /// The eligible leader replicas (KIP-966). They left the ISR when that made it too small for the high
    /// watermark to move, so they still have every acknowledged record.
    pub elr: Vec<NodeId>,
    /// The last leader, while there is none. Then the replicas that were whole until they crashed, and have not caught up.
    pub last_known_elr: Vec<NodeId>,
    /// The replicas that a reassignment is adding.
    pub adding: Vec<NodeId>,
    /// The replicas that go when it completes.
    pub removing: Vec<NodeId>,
    /// The brokers that a reassignment has taken the partition from, and not given it back to. Only those whose
    /// acknowledged records the remaining replicas are known to have.
    pub former_replicas: Vec<FormerReplica>,
    /// The replicas that have not been in sync since one that was not known to be whole was elected. Each may have the
    /// only copy of acknowledged records.
    pub passed_over: Vec<NodeId>,
    /// `None` while no in-sync replica can serve.
    pub leader: Option<NodeId>,
    /// Rises whenever a leader is chosen or lost.
    pub leader_epoch: LeaderEpoch,
    /// Rises with every change.
    pub partition_epoch: i32,
    /// See [`Self::offset_bound`].
    pub raised_offset_bound: Option<Offset>,
    /// The last time that it went on without lost records.
    pub recovery: Option<LastRecovery>,
    /// Whether tiered storage may have offsets that the leader's log lacks, until a leader has compared the two.
    pub may_lag_store: bool,
}

impl Topic {
    /// The partition with this index.
    #[inline]
    pub fn partition(&self, index: i32) -> Option<&Partition> {
        self.partitions.get(usize::try_from(index).ok()?)
    }
}

impl Partition {
    /// Leaves the choice of directory to the broker (KIP-858).
    pub const UNASSIGNED_DIRECTORY: Uuid = Uuid(1_u128.to_be_bytes());

    /// Stands for a directory that has failed.
    pub const LOST_DIRECTORY: Uuid = Uuid(2_u128.to_be_bytes());

    /// The directory that the controller believes a replica to be in.
    pub fn directory_of(&self, replica: NodeId) -> Option<Uuid> {
        self.directories.get(self.replicas.iter().position(|&id| id == replica)?).copied()
    }

    /// The leader epoch that began when a reassignment took the partition from a broker, if its copy is to spare.
    pub fn removed_in(&self, broker: NodeId) -> Option<LeaderEpoch> {
        self.former_replicas.iter().find(|former| former.broker_id == broker).map(|former| former.leader_epoch)
    }

    /// Whether it has yet to have a leader, and so has no records.
    pub fn was_never_led(&self) -> bool {
        self.leader.is_none() && self.leader_epoch == LeaderEpoch(0)
    }

    /// Whether each replica that was in sync to the last has since lost a disk, come from a backup, or been unregistered.
    pub fn has_lost_all_in_sync(&self) -> bool {
        let is_left = self.last_known_elr.iter().any(|id| self.replicas.contains(id));
        self.isr.is_empty() && self.elr.is_empty() && !is_left && !self.was_never_led()
    }

    /// Whether a reassignment is under way.
    pub fn is_moving(&self) -> bool {
        !self.adding.is_empty() || !self.removing.is_empty()
    }

    /// How many replicas must be in sync, given the topic's `min.insync.replicas`. One that is still being added to
    /// the partition does not raise that.
    pub fn min_isr(&self, setting: usize) -> usize {
        setting.min(self.replicas.len().saturating_sub(self.adding.len())).max(1)
    }

    /// Whether a replica is out of sync, other than one that is still being added.
    pub fn is_under_replicated(&self) -> bool {
        self.isr.len() + self.adding.len() < self.replicas.len()
    }
}

/// A broker's latest registration.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Broker {
    /// Its `node.id`.
    pub id: NodeId,
    /// The offset of the record that registered it.
    pub epoch: i64,
    /// Tells one run of the process from the next.
    pub incarnation_id: Uuid,
    /// One for each listener.
    pub endpoints: Vec<BrokerEndpoint>,
    /// The feature levels that it can run at.
    pub features: Vec<BrokerFeature>,
    /// Its `broker.rack`.
    pub rack: Option<Str>,
    /// A fenced broker leads nothing, and clients are not told of it.
    pub fenced: bool,
    /// Whether it is stopping, and so may join no ISR. Only Kafka's controller leaves such a broker unfenced.
    pub is_leaving: bool,
    /// The ids of its log directories that are online.
    pub log_dirs: Vec<Uuid>,
    /// The offset of the record since which it is known to have lost none of them.
    pub log_dirs_since: Offset,
    /// While it is fenced, how far its logs can go at most, by topic id and partition index.
    pub log_end_bounds: imbl::OrdMap<(Uuid, i32), LogEnd>,
}

impl Broker {
    /// Where it is on the listener of that name.
    pub fn endpoint(&self, listener: &str) -> Option<&BrokerEndpoint> {
        self.endpoints.iter().find(|endpoint| endpoint.name == listener)
    }
}

impl Image {
    /// The offset that the next record will have.
    pub fn end_offset(&self) -> Offset {
        self.end_offset
    }

    /// The offset of the last record applied, which a broker reports in its heartbeats.
    pub fn last_offset(&self) -> Option<Offset> {
        (self.end_offset > Offset(0)).then(|| self.end_offset + -1)
    }

    /// Looks a topic up by its name.
    pub fn topic(&self, name: &str) -> Option<&Arc<Topic>> {
        self.topic_by_id(*self.topic_ids.get(name)?)
    }

    /// Looks a topic up by its id.
    pub fn topic_by_id(&self, id: Uuid) -> Option<&Arc<Topic>> {
        self.topics.get(&id)
    }

    /// Whether the topic's deletion is on record, as the last [`REMEMBERED_DELETIONS`] are. Only this allows its data to go.
    pub fn is_topic_deleted(&self, id: Uuid) -> bool {
        self.deleted_topics.contains(id) && !self.topics.contains_key(&id)
    }

    /// Every topic, in the order of their names.
    pub fn topics(&self) -> impl Iterator<Item = &Arc<Topic>> {
        self.topic_ids.values().filter_map(|&id| self.topic_by_id(id))
    }

    /// How many topics there are.
    pub fn topic_count(&self) -> usize {
        self.topics.len()
    }

    /// The topics from `name` on, in the order of their names.
    pub fn topics_from<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Arc<Topic>> + use<'a> {
        self.topic_ids.range(Str::from(name)..).filter_map(|(_, &id)| self.topic_by_id(id))
    }

    /// Looks a broker up, fenced or not.
    pub fn broker(&self, id: NodeId) -> Option<&Broker> {
        self.brokers.get(&id).map(Arc::as_ref)
    }

    /// Looks a broker up, unless it is fenced.
    pub fn live_broker(&self, id: NodeId) -> Option<&Broker> {
        self.broker(id).filter(|broker| !broker.fenced)
    }

    /// Every broker, fenced or not, in the order of their ids.
    pub fn brokers(&self) -> impl Iterator<Item = &Broker> {
        self.brokers.values().map(Arc::as_ref)
    }

    /// The dynamic settings of one broker or, for `None`, those of all brokers.
    pub fn broker_configs(&self, broker: Option<NodeId>) -> Option<&Configs> {
        self.broker_configs.get(&broker).map(|configs| &configs.0)
    }

    /// A group's own settings, if it has any. They do not come and go with the group.
    pub fn group_configs(&self, group: &str) -> Option<&Configs> {
        self.group_configs.get(group).map(Arc::as_ref)
    }

    /// The groups that have settings of their own.
    pub fn configured_groups(&self) -> impl Iterator<Item = &Str> {
        self.group_configs.keys()
    }

    /// The features that are on, with their finalized levels.
    pub fn features(&self) -> impl Iterator<Item = (&Str, i16)> {
        self.features.iter().map(|(name, &level)| (name, level))
    }

    /// The level of a feature, which is 0 if it is off.
    pub fn feature(&self, name: &str) -> i16 {
        self.features.get(name).copied().unwrap_or(0)
    }

    /// The ids of Apache Kafka's controllers, if the log is theirs.
    pub fn kafka_controllers(&self) -> impl Iterator<Item = NodeId> {
        self.controllers.iter().copied()
    }

    /// Whether it has a part of a transaction, and so must not be acted on.
    pub fn is_in_transaction(&self) -> bool {
        self.before_transaction.is_some()
    }

    /// The access rules. They keep their `Arc` until one of them changes.
    pub fn acls(&self) -> &Arc<Acls> {
        &self.acls
    }

    /// The client quotas. They keep their `Arc` until one of them changes.
    pub fn quotas(&self) -> &Arc<Quotas> {
        &self.quotas
    }

    /// What proves a user's password under one SCRAM mechanism.
    pub fn credential(&self, mechanism: i8, user: &str) -> Option<&UserScramCredentialRecord> {
        self.credentials.get(&(mechanism, user.into()))
    }

    /// The credentials of a mechanism and of those with higher numbers, in the order of mechanism and user.
    pub fn credentials_from(&self, mechanism: i8) -> impl Iterator<Item = &UserScramCredentialRecord> {
        self.credentials.range((mechanism, Str::new())..).map(|(_, credential)| credential)
    }

    /// The id of the cluster's tiered storage, once a broker has reported one.
    pub fn store_id(&self) -> Option<Uuid> {
        self.store_id
    }

    /// The lowest producer id that no broker was given.
    pub fn next_producer_id(&self) -> ProducerId {
        self.next_producer_id
    }
}

impl ClusterView for Image {
    fn broker_configs(&self, broker: Option<NodeId>) -> Option<&Configs> {
        self.broker_configs(broker)
    }

    fn broker_count(&self) -> usize {
        self.brokers.len()
    }
}
