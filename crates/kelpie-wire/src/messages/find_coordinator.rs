//! FindCoordinator: which broker has a group or a transactional id.

use crate::{ErrorCode, Message, NodeId, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=6, flexible = 3)]
pub struct FindCoordinatorRequest {
    #[field(until = 3)]
    pub key: Str,
    /// 0 is a group, and 1 a transactional id.
    #[field(since = 1)]
    pub key_type: i8,
    #[field(since = 4)]
    pub coordinator_keys: Vec<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=6, flexible = 3)]
pub struct FindCoordinatorResponse {
    #[field(since = 1)]
    pub throttle_time_ms: i32,
    #[field(until = 3)]
    pub error_code: ErrorCode,
    #[field(since = 1, until = 3, default = Some(Str::new()))]
    pub error_message: Option<Str>,
    #[field(until = 3)]
    pub node_id: NodeId,
    #[field(until = 3)]
    pub host: Str,
    #[field(until = 3)]
    pub port: i32,
    #[field(since = 4)]
    pub coordinators: Vec<Coordinator>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Coordinator {
    pub key: Str,
    pub node_id: NodeId,
    pub host: Str,
    pub port: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
}
