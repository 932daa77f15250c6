//! StreamsGroupHeartbeat: all that a stream thread says to its coordinator, and hears from it (KIP-1071).

use super::streams_group_describe::{Endpoint, KeyValue, TaskIds, TaskOffset, TopicInfo};
use crate::{ErrorCode, Message, Str};

/// A field that is `None` has not changed since the last heartbeat.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 0)]
pub struct StreamsGroupHeartbeatRequest {
    pub group_id: Str,
    pub member_id: Str,
    pub member_epoch: i32,
    pub endpoint_information_epoch: i32,
    pub instance_id: Option<Str>,
    pub rack_id: Option<Str>,
    #[field(default = -1)]
    pub rebalance_timeout_ms: i32,
    /// Only in a member's first heartbeat.
    pub topology: Option<Topology>,
    pub active_tasks: Option<Vec<TaskIds>>,
    pub standby_tasks: Option<Vec<TaskIds>>,
    pub warmup_tasks: Option<Vec<TaskIds>>,
    pub process_id: Option<Str>,
    pub user_endpoint: Option<Endpoint>,
    pub client_tags: Option<Vec<KeyValue>>,
    pub task_offsets: Option<Vec<TaskOffset>>,
    pub task_end_offsets: Option<Vec<TaskOffset>>,
    pub shutdown_application: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Topology {
    pub epoch: i32,
    pub subtopologies: Vec<Subtopology>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Subtopology {
    pub subtopology_id: Str,
    pub source_topics: Vec<Str>,
    pub source_topic_regex: Vec<Str>,
    pub state_changelog_topics: Vec<TopicInfo>,
    pub repartition_sink_topics: Vec<Str>,
    pub repartition_source_topics: Vec<TopicInfo>,
    pub copartition_groups: Vec<CopartitionGroup>,
}

impl Subtopology {
    /// The topics that its tasks read. Task N reads partition N of each.
    pub fn inputs(&self) -> impl Iterator<Item = &Str> {
        self.source_topics.iter().chain(self.repartition_source_topics.iter().map(|topic| &topic.name))
    }

    /// Every topic that it names.
    pub fn topics(&self) -> impl Iterator<Item = &Str> {
        let changelogs = self.state_changelog_topics.iter().map(|topic| &topic.name);
        self.inputs().chain(&self.repartition_sink_topics).chain(changelogs)
    }
}

/// Topics that must have the same number of partitions, as indexes into their subtopology's lists.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct CopartitionGroup {
    pub source_topics: Vec<i16>,
    pub source_topic_regex: Vec<i16>,
    pub repartition_source_topics: Vec<i16>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 0)]
pub struct StreamsGroupHeartbeatResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub member_id: Str,
    pub member_epoch: i32,
    pub heartbeat_interval_ms: i32,
    #[field(until = 0)]
    pub acceptable_recovery_lag_legacy: i32,
    pub task_offset_interval_ms: i32,
    #[field(since = 1, default = -1)]
    pub acceptable_recovery_lag: i64,
    pub status: Option<Vec<Status>>,
    pub active_tasks: Option<Vec<TaskIds>>,
    pub standby_tasks: Option<Vec<TaskIds>>,
    pub warmup_tasks: Option<Vec<TaskIds>>,
    #[field(since = 1)]
    pub topology_description_required: bool,
    pub endpoint_information_epoch: i32,
    pub partitions_by_user_endpoint: Option<Vec<EndpointToPartitions>>,
}

/// Something that holds the group up, or that the member must act on.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Status {
    pub status_code: i8,
    pub status_detail: Str,
}

impl Status {
    pub const STALE_TOPOLOGY: i8 = 0;
    pub const MISSING_SOURCE_TOPICS: i8 = 1;
    pub const INCORRECTLY_PARTITIONED_TOPICS: i8 = 2;
    pub const MISSING_INTERNAL_TOPICS: i8 = 3;
    pub const SHUTDOWN_APPLICATION: i8 = 4;
    pub const ASSIGNMENT_DELAYED: i8 = 5;
    /// From v1.
    pub const MISSING_CLIENT_TAGS: i8 = 6;

    pub fn new(status_code: i8, detail: impl Into<Str>) -> Self {
        Self { status_code, status_detail: detail.into() }
    }
}

/// What one member can answer interactive queries about.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct EndpointToPartitions {
    pub user_endpoint: Endpoint,
    pub active_partitions: Vec<TopicPartition>,
    pub standby_partitions: Vec<TopicPartition>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct TopicPartition {
    pub topic: Str,
    pub partitions: Vec<i32>,
}
