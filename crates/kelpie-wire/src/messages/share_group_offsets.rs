//! DescribeShareGroupOffsets, AlterShareGroupOffsets and DeleteShareGroupOffsets: where a share group starts reading.

use crate::{ErrorCode, LeaderEpoch, Message, Offset, Str, Uuid};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 0)]
pub struct DescribeShareGroupOffsetsRequest {
    pub groups: Vec<GroupQuery>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct GroupQuery {
    pub group_id: Str,
    /// `None` asks for all that the group has read.
    pub topics: Option<Vec<TopicQuery>>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicQuery {
    pub topic_name: Str,
    pub partitions: Vec<i32>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 0)]
pub struct DescribeShareGroupOffsetsResponse {
    pub throttle_time_ms: i32,
    pub groups: Vec<DescribedGroup>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct DescribedGroup {
    pub group_id: Str,
    pub topics: Vec<DescribedTopic>,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct DescribedTopic {
    pub topic_name: Str,
    pub topic_id: Uuid,
    pub partitions: Vec<DescribedPartition>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct DescribedPartition {
    pub partition_index: i32,
    pub start_offset: Option<Offset>,
    pub leader_epoch: LeaderEpoch,
    #[field(since = 1, default = -1)]
    pub lag: i64,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct AlterShareGroupOffsetsRequest {
    pub group_id: Str,
    pub topics: Vec<TopicOffsets>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicOffsets {
    pub topic_name: Str,
    pub partitions: Vec<PartitionOffset>,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct PartitionOffset {
    pub partition_index: i32,
    pub start_offset: Option<Offset>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct AlterShareGroupOffsetsResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub responses: Vec<AlteredTopic>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct AlteredTopic {
    pub topic_name: Str,
    pub topic_id: Uuid,
    pub partitions: Vec<AlteredPartition>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct AlteredPartition {
    pub partition_index: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct DeleteShareGroupOffsetsRequest {
    pub group_id: Str,
    pub topics: Vec<TopicName>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicName {
    pub topic_name: Str,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct DeleteShareGroupOffsetsResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub responses: Vec<DeletedTopic>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct DeletedTopic {
    pub topic_name: Str,
    pub topic_id: Uuid,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
}
