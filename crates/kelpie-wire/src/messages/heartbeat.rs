//! Heartbeat: a classic member is alive, and learns of a rebalance.

use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=4, flexible = 4)]
pub struct HeartbeatRequest {
    pub group_id: Str,
    pub generation_id: i32,
    pub member_id: Str,
    #[field(since = 3)]
    pub group_instance_id: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=4, flexible = 4)]
pub struct HeartbeatResponse {
    #[field(since = 1)]
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
}
