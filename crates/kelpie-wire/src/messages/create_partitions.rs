//! CreatePartitions: add partitions to topics.

use crate::{ErrorCode, Message, NodeId, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=3, flexible = 2)]
pub struct CreatePartitionsRequest {
    pub topics: Vec<Growth>,
    pub timeout_ms: i32,
    pub validate_only: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Growth {
    pub name: Str,
    /// How many partitions the topic is to have in all.
    pub count: i32,
    pub assignments: Option<Vec<Assignment>>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Assignment {
    pub broker_ids: Vec<NodeId>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=3, flexible = 2)]
pub struct CreatePartitionsResponse {
    pub throttle_time_ms: i32,
    pub results: Vec<TopicResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResult {
    pub name: Str,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
}
