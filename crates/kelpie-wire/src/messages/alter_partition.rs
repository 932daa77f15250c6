//! AlterPartition: a leader asks the controller to change the in-sync replicas (KIP-497, KIP-903).

use crate::{ErrorCode, LeaderEpoch, Message, NodeId, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 3..=3, flexible = 0)]
pub struct AlterPartitionRequest {
    pub broker_id: NodeId,
    #[field(default = -1)]
    pub broker_epoch: i64,
    pub topics: Vec<TopicData>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicData {
    pub topic_id: Uuid,
    pub partitions: Vec<PartitionData>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionData {
    pub partition_index: i32,
    pub leader_epoch: LeaderEpoch,
    pub new_isr_with_epochs: Vec<BrokerState>,
    pub leader_recovery_state: i8,
    /// That of the state which the change was worked out from.
    pub partition_epoch: i32,
    /// Kelpie's own. The sender leaves the ISR for lack of room alone, and still has all its log.
    #[field(tag = 10000)]
    pub keeps_log: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct BrokerState {
    pub broker_id: NodeId,
    /// -1 if the leader does not know it.
    #[field(default = -1)]
    pub broker_epoch: i64,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 3..=3, flexible = 0)]
pub struct AlterPartitionResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub topics: Vec<TopicResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResult {
    pub topic_id: Uuid,
    pub partitions: Vec<PartitionResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionResult {
    pub partition_index: i32,
    pub error_code: ErrorCode,
    pub leader_id: NodeId,
    pub leader_epoch: LeaderEpoch,
    pub isr: Vec<NodeId>,
    pub leader_recovery_state: i8,
    pub partition_epoch: i32,
}
