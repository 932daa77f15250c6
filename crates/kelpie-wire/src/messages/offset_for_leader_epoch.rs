//! OffsetForLeaderEpoch: where a leader epoch ends, by which a reader detects truncation (KIP-320).

use crate::{ErrorCode, LeaderEpoch, Message, Offset, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 2..=4, flexible = 4)]
pub struct OffsetForLeaderEpochRequest {
    #[field(since = 3, default = -2)]
    pub replica_id: i32,
    pub topics: Vec<TopicQuery>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicQuery {
    pub topic: Str,
    pub partitions: Vec<PartitionQuery>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct PartitionQuery {
    pub partition: i32,
    pub current_leader_epoch: Option<LeaderEpoch>,
    pub leader_epoch: Option<LeaderEpoch>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 2..=4, flexible = 4)]
pub struct OffsetForLeaderEpochResponse {
    pub throttle_time_ms: i32,
    pub topics: Vec<TopicResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResult {
    pub topic: Str,
    pub partitions: Vec<PartitionResult>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct PartitionResult {
    pub error_code: ErrorCode,
    pub partition: i32,
    pub leader_epoch: Option<LeaderEpoch>,
    pub end_offset: Option<Offset>,
}
