//! Share groups (KIP-932). Several members may read one partition, so nobody has to give anything up.
//!
//! The group's epoch rises when a member, a subscription or a topic changes. The next heartbeat computes a target for
//! every member, and each takes its own in its next heartbeat. A partition is assigned only once a share coordinator
//! has made its state, which `state_partitions` keeps track of.

mod assignor;
mod describe;
mod group;
mod heartbeat;
mod record;
mod state_partitions;
mod target;

pub(crate) use self::group::{NOT_A_SHARE_GROUP, ShareGroup};
pub(crate) use self::heartbeat::{JOINING, check_heartbeat};
pub use self::state_partitions::StateChange;
