//! StreamsGroupDescribe, for groups in the streams protocol (KIP-1071).

use super::streams_group_topology_description_update::TopologyDescription;
use crate::{ErrorCode, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 0)]
pub struct StreamsGroupDescribeRequest {
    pub group_ids: Vec<Str>,
    pub include_authorized_operations: bool,
    #[field(since = 1)]
    pub include_topology_description: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 0)]
pub struct StreamsGroupDescribeResponse {
    pub throttle_time_ms: i32,
    pub groups: Vec<DescribedGroup>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct DescribedGroup {
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub group_id: Str,
    pub group_state: Str,
    pub group_epoch: i32,
    pub assignment_epoch: i32,
    pub topology: Option<Topology>,
    pub members: Vec<Member>,
    #[field(default = i32::MIN)]
    pub authorized_operations: i32,
    #[field(since = 1)]
    pub topology_description: Option<TopologyDescription>,
    /// 0 unless a description was asked for.
    #[field(since = 1)]
    pub topology_description_status: i8,
    #[field(since = 1)]
    pub assignor_name: Option<Str>,
}

impl DescribedGroup {
    pub const DESCRIPTION_NOT_STORED: i8 = 1;
    pub const DESCRIPTION_AVAILABLE: i8 = 3;
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topology {
    pub epoch: i32,
    pub subtopologies: Option<Vec<Subtopology>>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Subtopology {
    pub subtopology_id: Str,
    pub source_topics: Vec<Str>,
    pub repartition_sink_topics: Vec<Str>,
    pub state_changelog_topics: Vec<TopicInfo>,
    pub repartition_source_topics: Vec<TopicInfo>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicInfo {
    pub name: Str,
    pub partitions: i32,
    pub replication_factor: i16,
    pub topic_configs: Vec<KeyValue>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct KeyValue {
    pub key: Str,
    pub value: Str,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub member_id: Str,
    pub member_epoch: i32,
    pub instance_id: Option<Str>,
    pub rack_id: Option<Str>,
    pub client_id: Str,
    pub client_host: Str,
    pub topology_epoch: i32,
    pub process_id: Str,
    pub user_endpoint: Option<Endpoint>,
    pub client_tags: Vec<KeyValue>,
    pub task_offsets: Vec<TaskOffset>,
    pub task_end_offsets: Vec<TaskOffset>,
    pub assignment: Assignment,
    pub target_assignment: Assignment,
    pub is_classic: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Endpoint {
    pub host: Str,
    pub port: u16,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TaskOffset {
    pub subtopology_id: Str,
    pub partition: i32,
    pub offset: i64,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Assignment {
    pub active_tasks: Vec<TaskIds>,
    pub standby_tasks: Vec<TaskIds>,
    pub warmup_tasks: Vec<TaskIds>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TaskIds {
    pub subtopology_id: Str,
    pub partitions: Vec<i32>,
}
