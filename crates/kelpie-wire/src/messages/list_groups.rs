//! ListGroups: the groups that one broker coordinates.

use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=5, flexible = 3)]
pub struct ListGroupsRequest {
    #[field(since = 4)]
    pub states_filter: Vec<Str>,
    #[field(since = 5)]
    pub types_filter: Vec<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=5, flexible = 3)]
pub struct ListGroupsResponse {
    #[field(since = 1)]
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub groups: Vec<ListedGroup>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct ListedGroup {
    pub group_id: Str,
    pub protocol_type: Str,
    #[field(since = 4)]
    pub group_state: Str,
    #[field(since = 5)]
    pub group_type: Str,
}
