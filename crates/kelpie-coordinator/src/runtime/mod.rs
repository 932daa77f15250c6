//! Hosting a coordinator.
//!
//! Whoever leads a partition of a coordinator's topic runs a [`Shard`] for it: loaded from the log when the leadership
//! begins, and dropped when it ends. So a restart, a failed write and a failover all take the same path.

mod batches;
mod host;
mod producer_locks;
mod shard;
mod shards;
#[cfg(test)]
mod tests;

pub use batches::{Admission, PendingWrite, ReplayError, pack, replay};
pub use host::{CoordinatorLog, Host, Moment, NotCommitted};
pub use producer_locks::{ProducerLock, ProducerLocks};
pub use shard::Shard;
pub use shards::Shards;
