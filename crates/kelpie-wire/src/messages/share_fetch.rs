//! ShareFetch: acquire records for a member of a share group, and acknowledge earlier ones (KIP-932).

use super::leaders::{LeaderIdAndEpoch, NodeEndpoint};
use super::share_acknowledge::Topic;
use crate::{ErrorCode, Message, Offset, Records, Str, Uuid};

/// The session epoch that opens a share session.
pub const OPEN: i32 = 0;
/// The session epoch that closes one.
pub const CLOSE: i32 = -1;

/// An acquire mode: `max_records` may be passed, to reach the end of a batch.
pub const BATCH_OPTIMIZED: i8 = 0;
/// An acquire mode: it may not (KIP-1206).
pub const RECORD_LIMIT: i8 = 1;

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=2, flexible = 0)]
pub struct ShareFetchRequest {
    pub group_id: Option<Str>,
    pub member_id: Option<Str>,
    pub share_session_epoch: i32,
    pub max_wait_ms: i32,
    pub min_bytes: i32,
    #[field(default = i32::MAX)]
    pub max_bytes: i32,
    pub max_records: i32,
    pub batch_size: i32,
    #[field(since = 2)]
    pub share_acquire_mode: i8,
    #[field(since = 2)]
    pub is_renew_ack: bool,
    pub topics: Vec<Topic>,
    pub forgotten_topics_data: Vec<ForgottenTopic>,
}

/// Partitions that leave the session.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct ForgottenTopic {
    pub topic_id: Uuid,
    pub partitions: Vec<i32>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=2, flexible = 0)]
pub struct ShareFetchResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub acquisition_lock_timeout_ms: i32,
    pub responses: Vec<TopicResponse>,
    pub node_endpoints: Vec<NodeEndpoint>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResponse {
    pub topic_id: Uuid,
    pub partitions: Vec<PartitionData>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionData {
    pub partition_index: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub acknowledge_error_code: ErrorCode,
    pub acknowledge_error_message: Option<Str>,
    pub current_leader: LeaderIdAndEpoch,
    /// Whole batches, so they may hold records that were not acquired.
    pub records: Records,
    pub acquired_records: Vec<AcquiredRecords>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct AcquiredRecords {
    pub first_offset: Offset,
    pub last_offset: Offset,
    pub delivery_count: i16,
}
