//! DeleteGroups.

use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=3, flexible = 2)]
pub struct DeleteGroupsRequest {
    pub groups_names: Vec<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=3, flexible = 2)]
pub struct DeleteGroupsResponse {
    pub throttle_time_ms: i32,
    pub results: Vec<GroupResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct GroupResult {
    pub group_id: Str,
    pub error_code: ErrorCode,
    #[field(since = 3)]
    pub error_message: Option<Str>,
}
