//! Produce: append a batch to each of some partitions.

use super::leaders::{LeaderIdAndEpoch, NodeEndpoint};
use crate::{ErrorCode, Message, Offset, Records, Str, Timestamp, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 3..=13, flexible = 9)]
pub struct ProduceRequest {
    pub transactional_id: Option<Str>,
    pub acks: i16,
    pub timeout_ms: i32,
    pub topic_data: Vec<TopicData>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicData {
    #[field(until = 12)]
    pub name: Str,
    #[field(since = 13)]
    pub topic_id: Uuid,
    pub partition_data: Vec<PartitionData>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionData {
    pub index: i32,
    pub records: Option<Records>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 3..=13, flexible = 9)]
pub struct ProduceResponse {
    pub responses: Vec<TopicResponse>,
    pub throttle_time_ms: i32,
    #[field(since = 10, tag = 0)]
    pub node_endpoints: Vec<NodeEndpoint>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResponse {
    #[field(until = 12)]
    pub name: Str,
    #[field(since = 13)]
    pub topic_id: Uuid,
    pub partition_responses: Vec<PartitionResponse>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionResponse {
    pub index: i32,
    pub error_code: ErrorCode,
    pub base_offset: Option<Offset>,
    pub log_append_time_ms: Option<Timestamp>,
    #[field(since = 5)]
    pub log_start_offset: Option<Offset>,
    #[field(since = 8)]
    pub record_errors: Vec<RecordError>,
    #[field(since = 8)]
    pub error_message: Option<Str>,
    #[field(since = 10, tag = 0)]
    pub current_leader: LeaderIdAndEpoch,
}

/// A record for which its batch was refused (KIP-467).
#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct RecordError {
    pub batch_index: i32,
    pub batch_index_error_message: Option<Str>,
}
