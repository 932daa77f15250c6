//! ListOffsets: find an offset by time, or one of a log's bounds.

use crate::{ErrorCode, IsolationLevel, LeaderEpoch, Message, Offset, Str, Timestamp};

/// In place of a time: the offset after the last visible record.
pub const LATEST: i64 = -1;
/// In place of a time: the log start.
pub const EARLIEST: i64 = -2;
/// In place of a time, from v7: the first record with the largest timestamp (KIP-734).
pub const MAX_TIMESTAMP: i64 = -3;
/// In place of a time, from v8: the first offset on the broker's own disk (KIP-405).
pub const EARLIEST_LOCAL: i64 = -4;
/// In place of a time, from v9: the last offset in tiered storage (KIP-1005).
pub const LATEST_TIERED: i64 = -5;
/// In place of a time, from v11: the first offset that is yet to be tiered (KIP-1023).
pub const EARLIEST_PENDING_UPLOAD: i64 = -6;

/// In place of a replica's id: a client.
pub const CONSUMER: i32 = -1;
/// In place of a replica's id: a tool that debugs replication. Any replica answers it, and shows all that it has.
pub const DEBUGGER: i32 = -2;

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=11, flexible = 6)]
pub struct ListOffsetsRequest {
    pub replica_id: i32,
    #[field(since = 2)]
    pub isolation_level: IsolationLevel,
    pub topics: Vec<TopicQuery>,
    #[field(since = 10)]
    pub timeout_ms: i32,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicQuery {
    pub name: Str,
    pub partitions: Vec<PartitionQuery>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct PartitionQuery {
    pub partition_index: i32,
    #[field(since = 4)]
    pub current_leader_epoch: Option<LeaderEpoch>,
    /// A time in milliseconds, or one of this module's constants.
    pub timestamp: i64,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=11, flexible = 6)]
pub struct ListOffsetsResponse {
    #[field(since = 2)]
    pub throttle_time_ms: i32,
    pub topics: Vec<TopicResponse>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResponse {
    pub name: Str,
    pub partitions: Vec<PartitionResponse>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct PartitionResponse {
    pub partition_index: i32,
    pub error_code: ErrorCode,
    pub timestamp: Option<Timestamp>,
    pub offset: Option<Offset>,
    #[field(since = 4)]
    pub leader_epoch: Option<LeaderEpoch>,
}
