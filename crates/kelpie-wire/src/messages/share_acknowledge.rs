//! ShareAcknowledge: say what became of records that were acquired (KIP-932).

use super::leaders::{LeaderIdAndEpoch, NodeEndpoint};
use crate::{ErrorCode, Message, Offset, Str, Uuid};

/// An acknowledge type: there is no record at this offset.
pub const GAP: i8 = 0;
/// An acknowledge type: the record has been processed.
pub const ACCEPT: i8 = 1;
/// An acknowledge type: the record is to be delivered again.
pub const RELEASE: i8 = 2;
/// An acknowledge type: the record cannot be processed.
pub const REJECT: i8 = 3;
/// An acknowledge type, from v2: the member needs more time (KIP-1222).
pub const RENEW: i8 = 4;

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=2, flexible = 0)]
pub struct ShareAcknowledgeRequest {
    pub group_id: Option<Str>,
    pub member_id: Option<Str>,
    pub share_session_epoch: i32,
    #[field(since = 2)]
    pub is_renew_ack: bool,
    pub topics: Vec<Topic>,
}

/// ShareFetch names its partitions in the same way.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    pub topic_id: Uuid,
    pub partitions: Vec<Partition>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    pub partition_index: i32,
    pub acknowledgement_batches: Vec<AcknowledgementBatch>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct AcknowledgementBatch {
    pub first_offset: Offset,
    pub last_offset: Offset,
    /// One for each offset, or one for all.
    pub acknowledge_types: Vec<i8>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=2, flexible = 0)]
pub struct ShareAcknowledgeResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    #[field(since = 2)]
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
    pub current_leader: LeaderIdAndEpoch,
}
