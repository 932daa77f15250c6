//! The older part of a log, in an object store (KIP-405). `docs/tiered-storage.md` has the layout.
//!
//! A broker has one [`Tier`], and an [`Archive`] for each tiered partition, from which readers work. A
//! [`TierManager`] works in rounds that bring a replica and its archive in line: uploads, retention, and dropping
//! local segments.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod archive;
mod cache;
mod candidates;
mod catalogue;
mod cause;
mod error;
mod frame;
mod identify;
mod identity;
mod index;
mod location;
mod lookup;
mod manager;
mod manifest;
mod meters;
mod orphans;
mod outage;
mod read;
mod read_ahead;
mod retry;
mod store;
#[cfg(test)]
mod tests;
mod throttle;
mod tier;
mod trace;
mod upload;

pub use archive::Archive;
pub use cache::{Miss, Wakeup};
pub use error::TierError;
pub use identity::Expected;
pub use location::LocationError;
pub use manager::{TierManager, TierParams};
pub use meters::Counts;
pub use object_store::ObjectStore;
pub use outage::Outage;
pub use read::Reading;
pub use store::Store;
pub use tier::Tier;
