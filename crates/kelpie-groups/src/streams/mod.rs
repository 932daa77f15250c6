//! Streams groups (KIP-1071). Members bring a topology, and the coordinator assigns its tasks.
//!
//! The three epochs work as in a consumer group. But a member holds a task in a role, active or standby, and members
//! belong to processes, whose threads share a state directory. So an active task has one owner in the group, and a task
//! has one holder in a process. Nothing is assigned until every topic of the topology exists with the right partitions.

mod assignor;
mod check;
mod describe;
mod description;
mod endpoints;
mod group;
mod heartbeat;
mod member;
mod progress;
mod record;
mod target;
mod tasks;
mod topics;
mod topology;

pub(crate) use self::check::check_heartbeat;
pub(crate) use self::group::{NOT_A_STREAMS_GROUP, StreamsGroup, TaskScope};
pub use self::topics::summary;
