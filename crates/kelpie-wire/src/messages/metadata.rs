//! Metadata: the brokers, and who leads each partition.

use crate::{ErrorCode, LeaderEpoch, Message, NodeId, Str, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=13, flexible = 9)]
pub struct MetadataRequest {
    /// `None` asks for every topic, and so does an empty list in v0.
    #[field(null_since = 1)]
    pub topics: Option<Vec<TopicQuery>>,
    #[field(since = 4, default = true)]
    pub allow_auto_topic_creation: bool,
    #[field(since = 8, until = 10)]
    pub include_cluster_authorized_operations: bool,
    #[field(since = 8)]
    pub include_topic_authorized_operations: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicQuery {
    #[field(since = 10)]
    pub topic_id: Uuid,
    #[field(null_since = 10)]
    pub name: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=13, flexible = 9)]
pub struct MetadataResponse {
    #[field(since = 3)]
    pub throttle_time_ms: i32,
    pub brokers: Vec<Broker>,
    #[field(since = 2)]
    pub cluster_id: Option<Str>,
    #[field(since = 1)]
    pub controller_id: Option<NodeId>,
    pub topics: Vec<Topic>,
    #[field(since = 8, until = 10, default = i32::MIN)]
    pub cluster_authorized_operations: i32,
    #[field(since = 13)]
    pub error_code: ErrorCode,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Broker {
    pub node_id: NodeId,
    pub host: Str,
    pub port: i32,
    #[field(since = 1)]
    pub rack: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    pub error_code: ErrorCode,
    #[field(null_since = 12)]
    pub name: Option<Str>,
    #[field(since = 10)]
    pub topic_id: Uuid,
    #[field(since = 1)]
    pub is_internal: bool,
    pub partitions: Vec<Partition>,
    #[field(since = 8, default = i32::MIN)]
    pub topic_authorized_operations: i32,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    pub error_code: ErrorCode,
    pub partition_index: i32,
    pub leader_id: Option<NodeId>,
    #[field(since = 7)]
    pub leader_epoch: Option<LeaderEpoch>,
    pub replica_nodes: Vec<NodeId>,
    pub isr_nodes: Vec<NodeId>,
    #[field(since = 5)]
    pub offline_replicas: Vec<NodeId>,
}
