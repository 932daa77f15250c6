//! DeleteRecords: move a log's start forward.

use crate::{ErrorCode, Message, Offset, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 2)]
pub struct DeleteRecordsRequest {
    pub topics: Vec<Topic>,
    pub timeout_ms: i32,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    pub name: Str,
    pub partitions: Vec<Partition>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct Partition {
    pub partition_index: i32,
    /// The first offset to keep. `None` is the high watermark.
    pub offset: Option<Offset>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 2)]
pub struct DeleteRecordsResponse {
    pub throttle_time_ms: i32,
    pub topics: Vec<TopicResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResult {
    pub name: Str,
    pub partitions: Vec<PartitionResult>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct PartitionResult {
    pub partition_index: i32,
    pub low_watermark: Option<Offset>,
    pub error_code: ErrorCode,
}
