//! DescribeGroups, for classic groups.

use crate::{Bytes, ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=6, flexible = 5)]
pub struct DescribeGroupsRequest {
    pub groups: Vec<Str>,
    #[field(since = 3)]
    pub include_authorized_operations: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=6, flexible = 5)]
pub struct DescribeGroupsResponse {
    #[field(since = 1)]
    pub throttle_time_ms: i32,
    pub groups: Vec<DescribedGroup>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct DescribedGroup {
    pub error_code: ErrorCode,
    #[field(since = 6)]
    pub error_message: Option<Str>,
    pub group_id: Str,
    pub group_state: Str,
    pub protocol_type: Str,
    pub protocol_data: Str,
    pub members: Vec<Member>,
    #[field(since = 3, default = i32::MIN)]
    pub authorized_operations: i32,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub member_id: Str,
    #[field(since = 4)]
    pub group_instance_id: Option<Str>,
    pub client_id: Str,
    pub client_host: Str,
    pub member_metadata: Bytes,
    pub member_assignment: Bytes,
}
