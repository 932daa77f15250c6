//! OffsetCommit: record how far a group has read.

use crate::{ErrorCode, LeaderEpoch, Message, Offset, Str, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 2..=10, flexible = 8)]
pub struct OffsetCommitRequest {
    pub group_id: Str,
    #[field(default = -1)]
    pub generation_id_or_member_epoch: i32,
    pub member_id: Str,
    #[field(since = 7)]
    pub group_instance_id: Option<Str>,
    #[field(until = 4, default = -1)]
    pub retention_time_ms: i64,
    pub topics: Vec<Topic>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    #[field(until = 9)]
    pub name: Str,
    #[field(since = 10)]
    pub topic_id: Uuid,
    pub partitions: Vec<Partition>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    pub partition_index: i32,
    pub committed_offset: Offset,
    #[field(since = 6)]
    pub committed_leader_epoch: Option<LeaderEpoch>,
    pub committed_metadata: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 2..=10, flexible = 8)]
pub struct OffsetCommitResponse {
    #[field(since = 3)]
    pub throttle_time_ms: i32,
    pub topics: Vec<TopicResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResult {
    #[field(until = 9)]
    pub name: Str,
    #[field(since = 10)]
    pub topic_id: Uuid,
    pub partitions: Vec<PartitionResult>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct PartitionResult {
    pub partition_index: i32,
    pub error_code: ErrorCode,
}
