//! Connections to any Kafka cluster, from Kafka 2.8 on.
//!
//! A [`Client`] sends each question to its partition's leader, and follows the leader when it moves. Every partition
//! gets an answer of its own, so that one failure never hides the others' results.

mod address;
mod client;
mod connection;
mod error;
mod fetch;
mod layout;
mod list_offsets;
mod routing;

pub use address::{Address, InvalidAddress};
pub use client::Client;
pub use connection::Timeouts;
pub use error::{Error, Fault};
pub use fetch::Fetched;
pub use layout::TopicPartition;
pub use list_offsets::{Bound, Found};
pub use routing::Answers;
