//! OffsetDelete: forget some of a group's commits (KIP-496).

use super::offset_commit::PartitionResult;
use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0)]
pub struct OffsetDeleteRequest {
    pub group_id: Str,
    pub topics: Vec<Topic>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    pub name: Str,
    pub partitions: Vec<Partition>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct Partition {
    pub partition_index: i32,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0)]
pub struct OffsetDeleteResponse {
    pub error_code: ErrorCode,
    pub throttle_time_ms: i32,
    pub topics: Vec<TopicResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResult {
    pub name: Str,
    pub partitions: Vec<PartitionResult>,
}
