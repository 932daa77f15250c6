//! DescribeQuorum: who holds the metadata log, and how much of it (KIP-595, KIP-836).

use crate::{ErrorCode, LeaderEpoch, Message, NodeId, Offset, Str, Timestamp, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 0)]
pub struct DescribeQuorumRequest {
    pub topics: Vec<TopicQuery>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicQuery {
    pub topic_name: Str,
    pub partitions: Vec<PartitionQuery>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionQuery {
    pub partition_index: i32,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 0)]
pub struct DescribeQuorumResponse {
    pub error_code: ErrorCode,
    #[field(since = 2, default = Some(Str::default()))]
    pub error_message: Option<Str>,
    pub topics: Vec<TopicData>,
    #[field(since = 2)]
    pub nodes: Vec<Node>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicData {
    pub topic_name: Str,
    pub partitions: Vec<PartitionData>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionData {
    pub partition_index: i32,
    pub error_code: ErrorCode,
    #[field(since = 2, default = Some(Str::default()))]
    pub error_message: Option<Str>,
    pub leader_id: NodeId,
    pub leader_epoch: LeaderEpoch,
    pub high_watermark: Offset,
    pub current_voters: Vec<ReplicaState>,
    pub observers: Vec<ReplicaState>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct ReplicaState {
    pub replica_id: NodeId,
    #[field(since = 2)]
    pub replica_directory_id: Uuid,
    /// -1 if the leader does not know it.
    pub log_end_offset: Offset,
    #[field(since = 1)]
    pub last_fetch_timestamp: Option<Timestamp>,
    #[field(since = 1)]
    pub last_caught_up_timestamp: Option<Timestamp>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Node {
    pub node_id: NodeId,
    pub listeners: Vec<Listener>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Listener {
    pub name: Str,
    pub host: Str,
    pub port: u16,
}
