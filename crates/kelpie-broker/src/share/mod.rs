//! Share groups (KIP-932), which join three brokers' work. `kelpie-groups` and `kelpie-share` have the rules.
//!
//! | Module | Its job |
//! |---|---|
//! | `groups` | On a group's coordinator: makes, moves and deletes the group's state |
//! | `manager`, `sessions` | On a partition's leader: find the share partitions that a member's request is about |
//! | `fetch` | Reads the log for a member, and acquires what it finds |
//! | `cached`, `leader` | One share partition in memory, and the task that loads and stores it |
//! | `dead_letters` | Writes the records that have failed to a topic |
//! | `persister` | Reaches the share coordinators, on this broker or another |

mod cached;
mod counts;
mod dead_letters;
mod end_offsets;
mod fetch;
mod groups;
mod leader;
mod manager;
mod persister;
mod policy;
mod reading;
mod sessions;

pub use counts::ShareCounts;
pub(crate) use fetch::{Delivered, ShareFetch};
pub use groups::ShareGroups;
pub use manager::SharePartitionManager;
pub(crate) use policy::Policy;
pub(crate) use reading::{PartitionId, params};
pub(crate) use sessions::{MemberKey, OwnSessions, ShareSession};
