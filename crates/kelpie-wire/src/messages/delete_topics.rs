//! DeleteTopics.

use crate::{ErrorCode, Message, Str, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=6, flexible = 4)]
pub struct DeleteTopicsRequest {
    #[field(since = 6)]
    pub topics: Vec<DoomedTopic>,
    #[field(until = 5)]
    pub topic_names: Vec<Str>,
    pub timeout_ms: i32,
}

/// A topic, by its name or by its id.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct DoomedTopic {
    pub name: Option<Str>,
    pub topic_id: Uuid,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=6, flexible = 4)]
pub struct DeleteTopicsResponse {
    pub throttle_time_ms: i32,
    pub responses: Vec<TopicResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResult {
    #[field(null_since = 6)]
    pub name: Option<Str>,
    #[field(since = 6)]
    pub topic_id: Uuid,
    pub error_code: ErrorCode,
    #[field(since = 5)]
    pub error_message: Option<Str>,
}
