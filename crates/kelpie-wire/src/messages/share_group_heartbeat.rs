//! ShareGroupHeartbeat: all that a member of a share group says to its coordinator, and hears from it (KIP-932).

use super::consumer_group_heartbeat::Assignment;
use crate::{ErrorCode, Message, Str};

/// A field that is `None` has not changed since the last heartbeat.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=1, flexible = 0)]
pub struct ShareGroupHeartbeatRequest {
    pub group_id: Str,
    pub member_id: Str,
    pub member_epoch: i32,
    pub rack_id: Option<Str>,
    pub subscribed_topic_names: Option<Vec<Str>>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 1..=1, flexible = 0)]
pub struct ShareGroupHeartbeatResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub member_id: Option<Str>,
    pub member_epoch: i32,
    pub heartbeat_interval_ms: i32,
    pub assignment: Option<Assignment>,
}
