//! AssignReplicasToDirs: a broker tells the controller which of its directories has each replica (KIP-858).

use crate::{ErrorCode, Message, NodeId, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct AssignReplicasToDirsRequest {
    pub broker_id: NodeId,
    #[field(default = -1)]
    pub broker_epoch: i64,
    pub directories: Vec<Directory>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Directory {
    pub id: Uuid,
    pub topics: Vec<Topic>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    pub topic_id: Uuid,
    pub partitions: Vec<Partition>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    pub partition_index: i32,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct AssignReplicasToDirsResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub directories: Vec<DirectoryResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct DirectoryResult {
    pub id: Uuid,
    pub topics: Vec<TopicResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResult {
    pub topic_id: Uuid,
    pub partitions: Vec<PartitionResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionResult {
    pub partition_index: i32,
    pub error_code: ErrorCode,
}
