//! ElectLeaders: give partitions to their preferred replicas, or to any that is alive (KIP-183, KIP-460).

use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 2)]
pub struct ElectLeadersRequest {
    /// 0 for preferred, 1 for unclean.
    #[field(since = 1)]
    pub election_type: i8,
    /// `None` means every partition.
    #[field(default = Some(Vec::new()))]
    pub topic_partitions: Option<Vec<TopicPartitions>>,
    #[field(default = 60_000)]
    pub timeout_ms: i32,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicPartitions {
    pub topic: Str,
    pub partitions: Vec<i32>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 2)]
pub struct ElectLeadersResponse {
    pub throttle_time_ms: i32,
    #[field(since = 1)]
    pub error_code: ErrorCode,
    pub replica_election_results: Vec<TopicResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResult {
    pub topic: Str,
    pub partition_result: Vec<PartitionResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionResult {
    pub partition_id: i32,
    pub error_code: ErrorCode,
    #[field(default = Some(Str::default()))]
    pub error_message: Option<Str>,
}
