//! The bodies of the metadata records. Fields have the names that Kafka's specs give them, in snake case.
//!
//! Tags from 10000 on are Kelpie's own. Kafka, and a release that does not know one, pass over it.

#![expect(missing_docs, reason = "Kafka's specs document the fields")]

use std::fmt;

use kelpie_wire::{LeaderEpoch, Message, NodeId, Offset, ProducerId, Str, Timestamp, Uuid};

/// Adds a broker, or replaces its last incarnation.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=4, flexible = 0)]
pub struct RegisterBrokerRecord {
    pub broker_id: NodeId,
    #[field(since = 2)]
    pub is_migrating_zk_broker: bool,
    pub incarnation_id: Uuid,
    pub broker_epoch: i64,
    pub end_points: Vec<BrokerEndpoint>,
    pub features: Vec<BrokerFeature>,
    pub rack: Option<Str>,
    #[field(default = true)]
    pub fenced: bool,
    #[field(since = 1)]
    pub in_controlled_shutdown: bool,
    #[field(since = 3, tag = 0)]
    pub log_dirs: Vec<Uuid>,
    /// Only in a snapshot. In the log it follows from the changes of `log_dirs`.
    #[field(tag = 10010)]
    pub log_dirs_since: Option<Offset>,
}

/// Where clients reach a broker on one of its listeners.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct BrokerEndpoint {
    pub name: Str,
    pub host: Str,
    pub port: u16,
    pub security_protocol: i16,
}

/// The levels of a feature that a broker can run at.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct BrokerFeature {
    pub name: Str,
    pub min_supported_version: i16,
    pub max_supported_version: i16,
}

/// Changes a registered broker.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=3, flexible = 0)]
pub struct BrokerRegistrationChangeRecord {
    pub broker_id: NodeId,
    pub broker_epoch: i64,
    /// [`Self::FENCE`], [`Self::UNFENCE`], or 0 for no change.
    #[field(tag = 0)]
    pub fenced: i8,
    /// 1 once the broker has begun to hand its partitions over, or 0 for no change.
    #[field(since = 1, tag = 1)]
    pub in_controlled_shutdown: i8,
    /// The directories that are still online. Empty for no change.
    #[field(since = 2, tag = 2)]
    pub log_dirs: Vec<Uuid>,
    /// Kelpie's own. They are added to those that the fenced broker has.
    #[field(tag = 10000)]
    pub log_end_bounds: Vec<LogEndBound>,
}

/// Where a leader's log ended once a replica had gone away, which is as far as that replica's can go.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct LogEndBound {
    pub topic_id: Uuid,
    pub partition_id: i32,
    pub last_epoch: Option<LeaderEpoch>,
    pub end_offset: Offset,
}

impl BrokerRegistrationChangeRecord {
    pub const FENCE: i8 = 1;
    pub const UNFENCE: i8 = -1;
}

/// Forgets a broker.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct UnregisterBrokerRecord {
    pub broker_id: NodeId,
    pub broker_epoch: i64,
}

/// Binds a name to a new topic, whose partitions and settings follow.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct TopicRecord {
    pub name: Str,
    pub topic_id: Uuid,
}

/// Removes a topic with its partitions and settings.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct RemoveTopicRecord {
    pub topic_id: Uuid,
}

/// The whole state of a partition.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 0)]
pub struct PartitionRecord {
    #[field(default = -1)]
    pub partition_id: i32,
    pub topic_id: Uuid,
    pub replicas: Vec<NodeId>,
    pub isr: Vec<NodeId>,
    pub removing_replicas: Vec<NodeId>,
    pub adding_replicas: Vec<NodeId>,
    pub leader: Option<NodeId>,
    #[field(default = LeaderEpoch(-1))]
    pub leader_epoch: LeaderEpoch,
    #[field(default = -1)]
    pub partition_epoch: i32,
    #[field(since = 1)]
    pub directories: Vec<Uuid>,
    #[field(since = 2, tag = 1)]
    pub eligible_leader_replicas: Option<Vec<NodeId>>,
    #[field(since = 2, tag = 2)]
    pub last_known_elr: Option<Vec<NodeId>>,
    /// Only in a snapshot. In the log they follow from the changes of `replicas`.
    #[field(tag = 10000)]
    pub former_replicas: Vec<FormerReplica>,
    #[field(tag = 10001)]
    pub offset_bound: Option<Offset>,
    #[field(tag = 10002)]
    pub recovery: Option<LastRecovery>,
    #[field(tag = 10003)]
    pub may_lag_store: bool,
    /// Only in a snapshot. In the log they follow from the elections.
    #[field(tag = 10004)]
    pub passed_over: Vec<NodeId>,
}

/// An operator's agreement that a partition goes on without records that it has lost.
#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct LastRecovery {
    /// The epoch of the leader that is to do so. The agreement does not cover a later loss.
    pub leader_epoch: LeaderEpoch,
    /// Every offset before this may have been given to a record.
    pub next_offset: Offset,
}

/// A broker that no longer has a partition, and the leader epoch that began with its removal.
#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct FormerReplica {
    pub broker_id: NodeId,
    pub leader_epoch: LeaderEpoch,
    /// Where in the metadata it was removed.
    pub metadata_offset: Offset,
}

/// Changes a partition. It has no epochs: whoever applies it counts them. A list that is `None` stays as it is.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 0)]
pub struct PartitionChangeRecord {
    #[field(default = -1)]
    pub partition_id: i32,
    pub topic_id: Uuid,
    #[field(tag = 0)]
    pub isr: Option<Vec<NodeId>>,
    /// Anything but [`Self::SAME_LEADER`] starts a leader epoch, even if it names the present leader.
    #[field(tag = 1, default = PartitionChangeRecord::SAME_LEADER)]
    pub leader: Option<NodeId>,
    #[field(tag = 2)]
    pub replicas: Option<Vec<NodeId>>,
    #[field(tag = 3)]
    pub removing_replicas: Option<Vec<NodeId>>,
    #[field(tag = 4)]
    pub adding_replicas: Option<Vec<NodeId>>,
    #[field(since = 1, tag = 8)]
    pub directories: Option<Vec<Uuid>>,
    #[field(since = 2, tag = 6)]
    pub eligible_leader_replicas: Option<Vec<NodeId>>,
    #[field(since = 2, tag = 7)]
    pub last_known_elr: Option<Vec<NodeId>>,
    #[field(tag = 10001)]
    pub offset_bound: Option<Offset>,
    /// Makes the leader epoch that this record starts that of a [`LastRecovery`], which goes on at this offset.
    #[field(tag = 10002)]
    pub recovered_at: Option<Offset>,
    /// Sets [`PartitionRecord::may_lag_store`] if it is 1, and clears it if it is -1.
    #[field(tag = 10003)]
    pub may_lag_store: i8,
}

impl PartitionChangeRecord {
    pub const SAME_LEADER: Option<NodeId> = Some(NodeId(-2));
}

/// Sets one dynamic setting or, with no value, deletes it.
#[derive(Message, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct ConfigRecord {
    pub resource_type: i8,
    /// A topic's name; or a broker's id, which is empty for all brokers.
    pub resource_name: Str,
    pub name: Str,
    pub value: Option<Str>,
}

/// Without the value, which may be a secret.
impl fmt::Debug for ConfigRecord {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut record = formatter.debug_struct("ConfigRecord");
        record.field("resource_name", &self.resource_name).field("name", &self.name).finish_non_exhaustive()
    }
}

impl ConfigRecord {
    /// The `resource_type` of a topic, here and in requests.
    pub const TOPIC: i8 = 2;
    /// The `resource_type` of a broker, here and in requests.
    pub const BROKER: i8 = 4;
    /// The `resource_type` of a node's loggers, which is in no record.
    pub const BROKER_LOGGER: i8 = 8;
    /// The `resource_type` of a subscription to clients' metrics, which Kelpie lacks.
    pub const CLIENT_METRICS: i8 = 16;
    /// The `resource_type` of a group, here and in requests.
    pub const GROUP: i8 = 32;
    /// The `resource_type` of the cluster's tiered storage, which is Kelpie's own and in no request.
    pub const STORE: i8 = 100;

    /// The record of the id that the cluster's tiered storage carries. As a setting, Kafka's tools can print it.
    pub fn of_store_id(id: Uuid) -> Self {
        Self {
            resource_type: Self::STORE,
            resource_name: Str::new(),
            name: "id".into(),
            value: Some(id.to_string().into()),
        }
    }
}

/// Finalizes the level of a feature (KIP-584). Level 0 turns it off.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct FeatureLevelRecord {
    pub name: Str,
    pub feature_level: i16,
}

/// Gives a broker the producer ids from the previous `next_producer_id` up to this one.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct ProducerIdsRecord {
    pub broker_id: NodeId,
    #[field(default = -1)]
    pub broker_epoch: i64,
    pub next_producer_id: ProducerId,
}

/// The control record that opens a checkpoint.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct SnapshotHeaderRecord {
    pub(crate) version: i16,
    pub(crate) last_contained_log_timestamp: Timestamp,
}

/// The control record that lists the voters of a dynamic quorum (KIP-853). Only Kafka writes it.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct VotersRecord {
    pub(crate) version: i16,
    pub(crate) voters: Vec<Voter>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub(crate) struct Voter {
    pub(crate) voter_id: NodeId,
    voter_directory_id: Uuid,
    endpoints: Vec<VoterEndpoint>,
    k_raft_version_feature: KRaftVersionFeature,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
struct VoterEndpoint {
    name: Str,
    host: Str,
    port: u16,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
struct KRaftVersionFeature {
    min_supported_version: i16,
    max_supported_version: i16,
}

/// The control record that closes a checkpoint, and so shows that it is whole.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct SnapshotFooterRecord {
    pub(crate) version: i16,
}
