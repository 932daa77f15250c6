//! ElectLeaders: give partitions to their preferred replicas, or to any that is alive (KIP-183, KIP-460).

use crate::{ErrorCode, LeaderEpoch, Message, NodeId, Offset, Str, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 2)]
pub struct ElectLeadersRequest {
    /// 0 for preferred, 1 for unclean.
    #[field(since = 1)]
    pub election_type: i8,
    /// `None` means every partition.
    #[field(default = Some(Vec::new()))]
    pub topic_partitions: Option<Vec<TopicPartitions>>,
    #[field(default = 60_000)]
    pub timeout_ms: i32,
    /// Kelpie's own, with the type [`RECOVERY`] and no `topic_partitions`.
    #[field(since = 2, tag = 10000)]
    pub recoveries: Vec<RecoveryElection>,
}

/// The `election_type` of `kelpie recover`. A controller that lacks it refuses it.
pub const RECOVERY: i8 = 100;

/// Has a replica lead with what it has left, and go on at `next_offset`.
#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct RecoveryElection {
    pub topic_id: Uuid,
    pub partition_index: i32,
    /// As it was when the replicas were looked at.
    pub leader_epoch: LeaderEpoch,
    pub leader: NodeId,
    pub next_offset: Offset,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicPartitions {
    pub topic: Str,
    pub partitions: Vec<i32>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 2)]
pub struct ElectLeadersResponse {
    pub throttle_time_ms: i32,
    #[field(since = 1)]
    pub error_code: ErrorCode,
    pub replica_election_results: Vec<TopicResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResult {
    pub topic: Str,
    pub partition_result: Vec<PartitionResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionResult {
    pub partition_id: i32,
    pub error_code: ErrorCode,
    #[field(default = Some(Str::default()))]
    pub error_message: Option<Str>,
}
