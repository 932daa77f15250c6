//! DescribeProducers: the producers that a partition remembers (KIP-664).

use crate::{ErrorCode, LeaderEpoch, Message, Offset, ProducerId, Str, Timestamp};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct DescribeProducersRequest {
    pub topics: Vec<TopicQuery>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicQuery {
    pub name: Str,
    pub partition_indexes: Vec<i32>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct DescribeProducersResponse {
    pub throttle_time_ms: i32,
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
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub active_producers: Vec<ProducerState>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProducerState {
    pub producer_id: ProducerId,
    pub producer_epoch: i32,
    #[field(default = -1)]
    pub last_sequence: i32,
    pub last_timestamp: Option<Timestamp>,
    pub coordinator_epoch: Option<LeaderEpoch>,
    pub current_txn_start_offset: Option<Offset>,
}
