//! A node: a broker, a controller, or one of each.
//!
//! This crate builds the parts, hands each what it uses, and starts and stops them in the right order. It decides nothing
//! about records or requests. It also gathers the parts' counters into the page of metrics.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod directories;
mod error;
#[cfg(test)]
mod fixture;
mod metrics;
mod node;
mod publisher;
mod serving;
mod store;

pub use error::NodeError;
pub use node::Node;
