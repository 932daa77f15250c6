//! The values of a streams group's records.

use kelpie_wire::Message;
use kelpie_wire::messages::streams_group_describe::{Endpoint, KeyValue, TaskIds};
use kelpie_wire::messages::streams_group_heartbeat::Subtopology;

use crate::owned::Text;

/// A streams group's epoch, and all that it was raised for.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct StreamsGroupMetadataValue {
    pub(crate) epoch: i32,
    pub(crate) metadata_hash: i64,
    /// The topology's epoch, if all of its topics exist with the right partitions.
    #[field(tag = 0, default = -1)]
    pub(crate) validated_topology_epoch: i32,
    #[field(tag = 1, default = Some(Vec::new()))]
    pub(crate) last_assignment_configs: Option<Vec<LastAssignmentConfig>>,
    /// This and the next are for a plug-in of Kafka's. They are passed on as they were found.
    #[field(tag = 2, default = -1)]
    pub(crate) stored_description_topology_epoch: i32,
    #[field(tag = 3, default = -1)]
    pub(crate) failed_description_topology_epoch: i32,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub(crate) struct LastAssignmentConfig {
    pub(crate) key: Text,
    pub(crate) value: Text,
}

/// What a member has said about itself. One that is kept must be [detached](crate::owned::detached).
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct StreamsGroupMemberMetadataValue {
    pub(crate) instance_id: Option<Text>,
    pub(crate) rack_id: Option<Text>,
    pub(crate) client_id: Text,
    pub(crate) client_host: Text,
    #[field(default = -1)]
    pub(crate) rebalance_timeout_ms: i32,
    pub(crate) topology_epoch: i32,
    pub(crate) process_id: Text,
    pub(crate) user_endpoint: Option<Endpoint>,
    pub(crate) client_tags: Vec<KeyValue>,
}

/// The group epoch that the targets were computed for.
#[derive(Message, Debug)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct StreamsGroupTargetAssignmentMetadataValue {
    pub(crate) assignment_epoch: i32,
}

/// The tasks that a member is to end up with.
#[derive(Message, Debug)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct StreamsGroupTargetAssignmentMemberValue {
    pub(crate) active_tasks: Vec<TaskIds>,
    pub(crate) standby_tasks: Vec<TaskIds>,
    pub(crate) warmup_tasks: Vec<TaskIds>,
}

/// How far a member is on the way to its target.
#[derive(Message, Debug)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct StreamsGroupCurrentMemberAssignmentValue {
    pub(crate) member_epoch: i32,
    pub(crate) previous_member_epoch: i32,
    pub(crate) state: i8,
    pub(crate) active_tasks: Vec<HeldTasks>,
    pub(crate) standby_tasks: Vec<HeldTasks>,
    pub(crate) warmup_tasks: Vec<HeldTasks>,
    pub(crate) active_tasks_pending_revocation: Vec<HeldTasks>,
    pub(crate) standby_tasks_pending_revocation: Vec<HeldTasks>,
    pub(crate) warmup_tasks_pending_revocation: Vec<HeldTasks>,
}

#[derive(Message, Debug)]
pub(crate) struct HeldTasks {
    pub(crate) subtopology_id: Text,
    pub(crate) partitions: Vec<i32>,
    /// For each active task, the epoch in which the member got it.
    #[field(tag = 0, default = Some(Vec::new()))]
    pub(crate) assignment_epochs: Option<Vec<i32>>,
}

/// The topology that the group's first member brought. One that is kept must be [detached](crate::owned::detached).
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub(crate) struct StreamsGroupTopologyValue {
    pub(crate) epoch: i32,
    pub(crate) subtopologies: Vec<Subtopology>,
}
