//! Kafka's APIs, as a broker answers them.
//!
//! Each has a file in `api`, whose handler authorizes, translates and calls the one part that it is handed. Most parts
//! are other crates'. Those that join several of them are here: the [`Admin`], the three coordinators as this broker
//! hosts them, and the [`SharePartitionManager`].

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod admin;
mod api;
mod codes;
mod coordinators;
mod internal_topics;
mod share;
mod streams_groups;

pub use admin::Admin;
pub use api::{Apis, Appender, Inspector, Quotas};
pub use coordinators::{Coordinators, GroupCoordinator, ShareCoordinator, TransactionCoordinator};
pub use share::{ShareCounts, ShareGroups, SharePartitionManager};
pub use streams_groups::StreamsGroups;
