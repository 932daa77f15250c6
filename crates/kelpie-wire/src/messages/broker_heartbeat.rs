//! BrokerHeartbeat: a broker tells the controller whether it wants to serve (KIP-631).

use crate::{ErrorCode, Message, NodeId, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 0)]
pub struct BrokerHeartbeatRequest {
    pub broker_id: NodeId,
    #[field(default = -1)]
    pub broker_epoch: i64,
    /// The offset of the last metadata record that the broker has applied.
    pub current_metadata_offset: i64,
    pub want_fence: bool,
    pub want_shut_down: bool,
    #[field(since = 1, tag = 0)]
    pub offline_log_dirs: Vec<Uuid>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 0)]
pub struct BrokerHeartbeatResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub is_caught_up: bool,
    #[field(default = true)]
    pub is_fenced: bool,
    pub should_shut_down: bool,
}
