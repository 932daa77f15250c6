//! The broker: it listens, answers Kafka's requests, and keeps the partitions that the controller gives it.
//!
//! A request goes from `network` to its file in `api`, which only translates. The rules are in `replicas` and, for
//! Fetch, in `fetch`. What it asks of other nodes is in `cluster`.
//!
//! Network threads touch only memory and cached pages. Whatever may block runs in one of the `pools`.

mod api;
mod broker;
mod cleaner;
mod clock;
mod cluster;
mod coordination;
mod directories;
mod error;
mod fetch;
#[cfg(test)]
mod fixture;
mod housekeeping;
mod metrics;
mod network;
mod node;
mod pools;
mod producer_ids;
mod purging;
mod replicas;
mod scrubber;
mod serving;
mod tiering;

pub use error::NodeError;
pub use node::Node;
