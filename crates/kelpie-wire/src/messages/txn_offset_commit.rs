//! TxnOffsetCommit: commit a group's offsets as part of a transaction.

use super::offset_commit::PartitionResult;
use crate::{LeaderEpoch, Message, Offset, ProducerId, Str, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=6, flexible = 3)]
pub struct TxnOffsetCommitRequest {
    pub transactional_id: Str,
    pub group_id: Str,
    pub producer_id: ProducerId,
    pub producer_epoch: i16,
    #[field(since = 3, default = -1)]
    pub generation_id_or_member_epoch: i32,
    #[field(since = 3)]
    pub member_id: Str,
    #[field(since = 3)]
    pub group_instance_id: Option<Str>,
    pub topics: Vec<Topic>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    #[field(until = 5)]
    pub name: Str,
    #[field(since = 6)]
    pub topic_id: Uuid,
    pub partitions: Vec<Partition>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    pub partition_index: i32,
    pub committed_offset: Offset,
    #[field(since = 2)]
    pub committed_leader_epoch: Option<LeaderEpoch>,
    pub committed_metadata: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=6, flexible = 3)]
pub struct TxnOffsetCommitResponse {
    pub throttle_time_ms: i32,
    pub topics: Vec<TopicResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResult {
    #[field(until = 5)]
    pub name: Str,
    #[field(since = 6)]
    pub topic_id: Uuid,
    pub partitions: Vec<PartitionResult>,
}
