//! DescribeLogDirs: what each of a broker's directories holds.

use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=5, flexible = 2)]
pub struct DescribeLogDirsRequest {
    /// `None` asks for every topic.
    pub topics: Option<Vec<TopicQuery>>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicQuery {
    pub topic: Str,
    pub partitions: Vec<i32>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=5, flexible = 2)]
pub struct DescribeLogDirsResponse {
    pub throttle_time_ms: i32,
    #[field(since = 3)]
    pub error_code: ErrorCode,
    pub results: Vec<Directory>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Directory {
    pub error_code: ErrorCode,
    pub log_dir: Str,
    pub topics: Vec<Topic>,
    #[field(since = 4, default = -1)]
    pub total_bytes: i64,
    #[field(since = 4, default = -1)]
    pub usable_bytes: i64,
    #[field(since = 5)]
    pub is_cordoned: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    pub name: Str,
    pub partitions: Vec<Partition>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct Partition {
    pub partition_index: i32,
    pub partition_size: i64,
    pub offset_lag: i64,
    pub is_future_key: bool,
}
