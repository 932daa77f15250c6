//! Fetch: read batches from some partitions.

use super::leaders::{LeaderIdAndEpoch, NodeEndpoint};
use crate::{ErrorCode, IsolationLevel, LeaderEpoch, Message, NodeId, Offset, ProducerId, Records, Str, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 4..=18, flexible = 12)]
pub struct FetchRequest {
    #[field(since = 12, tag = 0)]
    pub cluster_id: Option<Str>,
    #[field(until = 14, default = -1)]
    pub replica_id: i32,
    #[field(since = 15, tag = 1)]
    pub replica_state: ReplicaState,
    pub max_wait_ms: i32,
    pub min_bytes: i32,
    #[field(default = i32::MAX)]
    pub max_bytes: i32,
    pub isolation_level: IsolationLevel,
    #[field(since = 7)]
    pub session_id: i32,
    #[field(since = 7, default = -1)]
    pub session_epoch: i32,
    pub topics: Vec<FetchTopic>,
    #[field(since = 7)]
    pub forgotten_topics_data: Vec<ForgottenTopic>,
    #[field(since = 11)]
    pub rack_id: Str,
}

/// Which broker is fetching, and which of its lives this is (KIP-903).
#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct ReplicaState {
    #[field(default = -1)]
    pub replica_id: i32,
    #[field(default = -1)]
    pub replica_epoch: i64,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct FetchTopic {
    #[field(until = 12)]
    pub topic: Str,
    #[field(since = 13)]
    pub topic_id: Uuid,
    pub partitions: Vec<FetchPartition>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct FetchPartition {
    pub partition: i32,
    #[field(since = 9)]
    pub current_leader_epoch: Option<LeaderEpoch>,
    pub fetch_offset: Offset,
    #[field(since = 12)]
    pub last_fetched_epoch: Option<LeaderEpoch>,
    #[field(since = 5)]
    pub log_start_offset: Option<Offset>,
    pub partition_max_bytes: i32,
    #[field(since = 17, tag = 0)]
    pub replica_directory_id: Uuid,
    #[field(since = 18, tag = 1, default = Offset(i64::MAX))]
    pub high_watermark: Offset,
}

/// Partitions that leave the session.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct ForgottenTopic {
    #[field(until = 12)]
    pub topic: Str,
    #[field(since = 13)]
    pub topic_id: Uuid,
    pub partitions: Vec<i32>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 4..=18, flexible = 12)]
pub struct FetchResponse {
    pub throttle_time_ms: i32,
    #[field(since = 7)]
    pub error_code: ErrorCode,
    #[field(since = 7)]
    pub session_id: i32,
    pub responses: Vec<TopicResponse>,
    #[field(since = 16, tag = 0)]
    pub node_endpoints: Vec<NodeEndpoint>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicResponse {
    #[field(until = 12)]
    pub topic: Str,
    #[field(since = 13)]
    pub topic_id: Uuid,
    pub partitions: Vec<PartitionData>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct PartitionData {
    pub partition_index: i32,
    pub error_code: ErrorCode,
    pub high_watermark: Option<Offset>,
    pub last_stable_offset: Option<Offset>,
    #[field(since = 5)]
    pub log_start_offset: Option<Offset>,
    #[field(since = 12, tag = 0)]
    pub diverging_epoch: EpochEndOffset,
    #[field(since = 12, tag = 1)]
    pub current_leader: LeaderIdAndEpoch,
    #[field(since = 12, tag = 2)]
    pub snapshot_id: SnapshotId,
    pub aborted_transactions: Option<Vec<AbortedTransaction>>,
    #[field(since = 11)]
    pub preferred_read_replica: Option<NodeId>,
    /// Empty by default, because librdkafka rejects a response in which this is null.
    #[field(default = Some(Records::default()))]
    pub records: Option<Records>,
}

/// The last point at which the fetcher's log agrees with the leader's (KIP-595).
#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct EpochEndOffset {
    pub epoch: Option<LeaderEpoch>,
    pub end_offset: Option<Offset>,
}

/// The snapshot to read in place of a part of the metadata log that is gone (KIP-630).
#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct SnapshotId {
    pub end_offset: Option<Offset>,
    pub epoch: Option<LeaderEpoch>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct AbortedTransaction {
    pub producer_id: ProducerId,
    pub first_offset: Offset,
}
