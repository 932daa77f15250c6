//! RemoveRaftVoter: take a controller's vote away (KIP-853).

use crate::{ErrorCode, Message, NodeId, Str, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct RemoveRaftVoterRequest {
    #[field(default = Some(Str::default()))]
    pub cluster_id: Option<Str>,
    pub voter_id: NodeId,
    pub voter_directory_id: Uuid,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct RemoveRaftVoterResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[field(default = Some(Str::default()))]
    pub error_message: Option<Str>,
}
