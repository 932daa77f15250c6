//! OffsetFetch: how far groups have read. Before v8 a request names one group, in fields of its own.

use crate::{ErrorCode, LeaderEpoch, Message, Offset, Str, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=10, flexible = 6)]
pub struct OffsetFetchRequest {
    #[field(until = 7)]
    pub group_id: Str,
    #[field(until = 7, null_since = 2, default = Some(Vec::new()))]
    pub topics: Option<Vec<TopicQuery>>,
    #[field(since = 8)]
    pub groups: Vec<GroupQuery>,
    #[field(since = 7)]
    pub require_stable: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct GroupQuery {
    pub group_id: Str,
    #[field(since = 9)]
    pub member_id: Option<Str>,
    #[field(since = 9, default = -1)]
    pub member_epoch: i32,
    /// `None` asks for every topic.
    pub topics: Option<Vec<TopicQuery>>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicQuery {
    #[field(until = 9)]
    pub name: Str,
    #[field(since = 10)]
    pub topic_id: Uuid,
    pub partition_indexes: Vec<i32>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=10, flexible = 6)]
pub struct OffsetFetchResponse {
    #[field(since = 3)]
    pub throttle_time_ms: i32,
    #[field(until = 7)]
    pub topics: Vec<Topic>,
    #[field(since = 2, until = 7)]
    pub error_code: ErrorCode,
    #[field(since = 8)]
    pub groups: Vec<Group>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Group {
    pub group_id: Str,
    pub topics: Vec<Topic>,
    pub error_code: ErrorCode,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    #[field(until = 9)]
    pub name: Str,
    #[field(since = 10)]
    pub topic_id: Uuid,
    pub partitions: Vec<Partition>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    pub partition_index: i32,
    pub committed_offset: Option<Offset>,
    #[field(since = 5)]
    pub committed_leader_epoch: Option<LeaderEpoch>,
    pub metadata: Option<Str>,
    pub error_code: ErrorCode,
}
