//! AlterPartitionReassignments: move partitions to other brokers, or cancel that (KIP-455).

use crate::{ErrorCode, Message, NodeId, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 0)]
pub struct AlterPartitionReassignmentsRequest {
    #[field(default = 60_000)]
    pub timeout_ms: i32,
    #[field(since = 1, default = true)]
    pub allow_replication_factor_change: bool,
    pub topics: Vec<Topic>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    pub name: Str,
    pub partitions: Vec<Partition>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    pub partition_index: i32,
    /// `None` cancels the move that is under way.
    pub replicas: Option<Vec<NodeId>>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 0)]
pub struct AlterPartitionReassignmentsResponse {
    pub throttle_time_ms: i32,
    #[field(since = 1, default = true)]
    pub allow_replication_factor_change: bool,
    pub error_code: ErrorCode,
    #[field(default = Some(Str::default()))]
    pub error_message: Option<Str>,
    pub responses: Vec<TopicResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResult {
    pub name: Str,
    pub partitions: Vec<PartitionResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionResult {
    pub partition_index: i32,
    pub error_code: ErrorCode,
    #[field(default = Some(Str::default()))]
    pub error_message: Option<Str>,
}
