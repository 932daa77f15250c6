//! SyncGroup: the second round of a classic rebalance, in which the leader hands out assignments.

use crate::{Bytes, ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=5, flexible = 4)]
pub struct SyncGroupRequest {
    pub group_id: Str,
    pub generation_id: i32,
    pub member_id: Str,
    #[field(since = 3)]
    pub group_instance_id: Option<Str>,
    #[field(since = 5)]
    pub protocol_type: Option<Str>,
    #[field(since = 5)]
    pub protocol_name: Option<Str>,
    pub assignments: Vec<Assignment>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Assignment {
    pub member_id: Str,
    pub assignment: Bytes,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=5, flexible = 4)]
pub struct SyncGroupResponse {
    #[field(since = 1)]
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[field(since = 5)]
    pub protocol_type: Option<Str>,
    #[field(since = 5)]
    pub protocol_name: Option<Str>,
    pub assignment: Bytes,
}
