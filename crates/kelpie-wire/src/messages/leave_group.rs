//! LeaveGroup.

use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=5, flexible = 4)]
pub struct LeaveGroupRequest {
    pub group_id: Str,
    #[field(until = 2)]
    pub member_id: Str,
    #[field(since = 3)]
    pub members: Vec<Member>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub member_id: Str,
    pub group_instance_id: Option<Str>,
    #[field(since = 5)]
    pub reason: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=5, flexible = 4)]
pub struct LeaveGroupResponse {
    #[field(since = 1)]
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[field(since = 3)]
    pub members: Vec<MemberResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct MemberResult {
    pub member_id: Str,
    pub group_instance_id: Option<Str>,
    pub error_code: ErrorCode,
}
