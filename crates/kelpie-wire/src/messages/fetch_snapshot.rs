//! FetchSnapshot: read a part of a checkpoint of the metadata log (KIP-630).

use crate::{ErrorCode, LeaderEpoch, Message, NodeId, Offset, Records, Str, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 0)]
pub struct FetchSnapshotRequest {
    #[field(tag = 0)]
    pub cluster_id: Option<Str>,
    #[field(default = -1)]
    pub replica_id: i32,
    #[field(default = i32::MAX)]
    pub max_bytes: i32,
    pub topics: Vec<TopicQuery>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicQuery {
    pub name: Str,
    pub partitions: Vec<PartitionQuery>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionQuery {
    pub partition: i32,
    pub current_leader_epoch: LeaderEpoch,
    pub snapshot_id: SnapshotId,
    pub position: i64,
    #[field(since = 1, tag = 0)]
    pub replica_directory_id: Uuid,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct SnapshotId {
    pub end_offset: Offset,
    pub epoch: LeaderEpoch,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 0)]
pub struct FetchSnapshotResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub topics: Vec<TopicResult>,
    #[field(since = 1, tag = 0)]
    pub node_endpoints: Vec<NodeEndpoint>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResult {
    pub name: Str,
    pub partitions: Vec<PartitionResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionResult {
    pub index: i32,
    pub error_code: ErrorCode,
    pub snapshot_id: SnapshotId,
    #[field(tag = 0)]
    pub current_leader: CurrentLeader,
    pub size: i64,
    pub position: i64,
    /// Cut anywhere, even inside a batch.
    pub unaligned_records: Records,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct CurrentLeader {
    pub leader_id: NodeId,
    pub leader_epoch: LeaderEpoch,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct NodeEndpoint {
    pub node_id: NodeId,
    pub host: Str,
    pub port: u16,
}
