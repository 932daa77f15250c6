//! AddRaftVoter: give a controller a vote (KIP-853).

use super::describe_quorum::Listener;
use crate::{ErrorCode, Message, NodeId, Str, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct AddRaftVoterRequest {
    #[field(default = Some(Str::default()))]
    pub cluster_id: Option<Str>,
    pub timeout_ms: i32,
    pub voter_id: NodeId,
    pub voter_directory_id: Uuid,
    pub listeners: Vec<Listener>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct AddRaftVoterResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[field(default = Some(Str::default()))]
    pub error_message: Option<Str>,
}
