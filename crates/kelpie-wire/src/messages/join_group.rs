//! JoinGroup: the first round of a classic rebalance.

use crate::{Bytes, ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=9, flexible = 6)]
pub struct JoinGroupRequest {
    pub group_id: Str,
    pub session_timeout_ms: i32,
    #[field(since = 1, default = -1)]
    pub rebalance_timeout_ms: i32,
    pub member_id: Str,
    #[field(since = 5)]
    pub group_instance_id: Option<Str>,
    pub protocol_type: Str,
    pub protocols: Vec<Protocol>,
    #[field(since = 8)]
    pub reason: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Protocol {
    pub name: Str,
    pub metadata: Bytes,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=9, flexible = 6)]
pub struct JoinGroupResponse {
    #[field(since = 2)]
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[field(default = -1)]
    pub generation_id: i32,
    #[field(since = 7)]
    pub protocol_type: Option<Str>,
    #[field(null_since = 7)]
    pub protocol_name: Option<Str>,
    pub leader: Str,
    #[field(since = 9)]
    pub skip_assignment: bool,
    pub member_id: Str,
    pub members: Vec<Member>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub member_id: Str,
    #[field(since = 5)]
    pub group_instance_id: Option<Str>,
    pub metadata: Bytes,
}
