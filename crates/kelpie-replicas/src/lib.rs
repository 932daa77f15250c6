//! The partitions that a broker holds.
//!
//! The [`ReplicaManager`] has them, and gives each request a [`Catalog`] to look them up in. The [`Reconciler`] makes
//! them agree with the cluster's metadata. The other parts work in the background, each on a job of its own:
//!
//! | Part | Its job |
//! |---|---|
//! | [`cluster`] | Registers the broker, sends its heartbeats, and follows the metadata |
//! | [`Fetchers`] | Copy the partitions that other brokers lead |
//! | [`reports`] | Tell the controller what it has to decide on, such as changes of the ISR |
//! | [`Cleaner`] | Compacts |
//! | [`Scrubber`] | Looks for damage |
//! | [`Tiering`] | Moves segments to tiered storage |

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod block_indexer;
mod catalog;
mod cleaner;
pub mod clock;
pub mod cluster;
mod directories;
mod error;
mod fetchers;
#[cfg(test)]
mod fixture;
mod manager;
mod partition;
mod reconcile;
pub mod reports;
mod rules;
mod scrubber;
#[cfg(test)]
mod simulation;
mod sources;
mod tiering;

pub use block_indexer::BlockIndexer;
pub use catalog::{Catalog, HostedTopic, LocalReplica, ProducedBatch};
pub use cleaner::Cleaner;
pub use directories::Directories;
pub use error::WriteError;
pub use fetchers::Fetchers;
pub use manager::{Applied, Pools, ReplicaManager};
pub use partition::{Partition, PendingAppend, has_min_isr};
pub use reconcile::Reconciler;
pub use rules::{Acks, TopicRules};
pub use scrubber::Scrubber;
pub use tiering::Tiering;
