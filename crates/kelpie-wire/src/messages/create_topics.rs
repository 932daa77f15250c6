//! CreateTopics.

use crate::{ErrorCode, Message, NodeId, Str, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 2..=7, flexible = 5)]
pub struct CreateTopicsRequest {
    pub topics: Vec<NewTopic>,
    #[field(default = 60_000)]
    pub timeout_ms: i32,
    pub validate_only: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct NewTopic {
    pub name: Str,
    /// -1 takes the broker's default, or the number of assignments.
    pub num_partitions: i32,
    /// -1 takes the broker's default, or the size of the assignments.
    pub replication_factor: i16,
    pub assignments: Vec<Assignment>,
    pub configs: Vec<NewConfig>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Assignment {
    pub partition_index: i32,
    pub broker_ids: Vec<NodeId>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct NewConfig {
    pub name: Str,
    pub value: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 2..=7, flexible = 5)]
pub struct CreateTopicsResponse {
    pub throttle_time_ms: i32,
    pub topics: Vec<TopicResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResult {
    pub name: Str,
    #[field(since = 7)]
    pub topic_id: Uuid,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    #[field(since = 5, tag = 0)]
    pub topic_config_error_code: ErrorCode,
    #[field(since = 5, default = -1)]
    pub num_partitions: i32,
    #[field(since = 5, default = -1)]
    pub replication_factor: i16,
    #[field(since = 5, default = Some(Vec::new()))]
    pub configs: Option<Vec<Config>>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Config {
    pub name: Str,
    pub value: Option<Str>,
    pub read_only: bool,
    #[field(default = -1)]
    pub config_source: i8,
    pub is_sensitive: bool,
}
