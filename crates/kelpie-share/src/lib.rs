//! Which records a share group (KIP-932) has been given and has finished, as two state machines that do no IO.
//!
//! A [`SharePartition`] runs on a partition's leader, and hands its records to a group's members. It sends what must
//! outlive it to the share coordinator, [`ShareStates`], from which the next leader starts. The group's members are the
//! group coordinator's concern.
//!
//! A record's stored state only ever [moves forward](state::Stored::merge). So a write may be repeated or come late.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod coordinator;
mod key;
mod partition;
mod runs;
mod state;

pub use coordinator::{Prune, Serve, ShareStates, schemas};
pub use key::SharePartitionKey;
pub use partition::{
    Acquisition, Cause, DeadLetters, FetchedBatch, Rules, SharePartition, check_acknowledgements, sort_batches,
};
