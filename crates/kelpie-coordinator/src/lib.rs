//! What the group and transaction coordinators have in common.
//!
//! A [`Coordinator`] is a state machine over one partition of an internal topic. The [`runtime`] hosts it on the broker
//! that leads that partition.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod contract;
mod deadlines;
mod entry;
pub mod runtime;

pub use contract::{Coordinator, Now, Step, Ticket, Write};
pub use deadlines::Deadlines;
pub use entry::{Entry, java_hash, partition_of};
