//! DescribeTopicPartitions: topics' partitions, a page at a time (KIP-966).

use crate::{ErrorCode, LeaderEpoch, Message, NodeId, Str, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct DescribeTopicPartitionsRequest {
    /// An empty list asks for every topic.
    pub topics: Vec<TopicQuery>,
    #[field(default = 2000)]
    pub response_partition_limit: i32,
    pub cursor: Option<Cursor>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicQuery {
    pub name: Str,
}

/// The first partition of a page.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Cursor {
    pub topic_name: Str,
    pub partition_index: i32,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct DescribeTopicPartitionsResponse {
    pub throttle_time_ms: i32,
    pub topics: Vec<Topic>,
    pub next_cursor: Option<Cursor>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    pub error_code: ErrorCode,
    pub name: Option<Str>,
    pub topic_id: Uuid,
    pub is_internal: bool,
    pub partitions: Vec<Partition>,
    #[field(default = i32::MIN)]
    pub topic_authorized_operations: i32,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    pub error_code: ErrorCode,
    pub partition_index: i32,
    pub leader_id: Option<NodeId>,
    pub leader_epoch: Option<LeaderEpoch>,
    pub replica_nodes: Vec<NodeId>,
    pub isr_nodes: Vec<NodeId>,
    pub eligible_leader_replicas: Option<Vec<NodeId>>,
    pub last_known_elr: Option<Vec<NodeId>>,
    pub offline_replicas: Vec<NodeId>,
}
