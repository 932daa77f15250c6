//! The client's questions, a module for each subject. They only translate; `routing` finds the broker and retries.

pub(crate) mod acls;
mod broker_configs;
mod brokers;
pub(crate) mod candidates;
mod cluster_id;
pub(crate) mod commits;
pub(crate) mod elections;
pub(crate) mod fetch;
mod group_configs;
pub(crate) mod groups;
pub(crate) mod list_offsets;
pub(crate) mod membership;
mod offset_batches;
mod offset_delete;
pub(crate) mod produce;
pub(crate) mod quorum;
pub(crate) mod quotas;
pub(crate) mod reassignments;
mod recovery;
mod replica_ends;
mod roles;
pub(crate) mod share_offsets;
pub(crate) mod storage;
pub(crate) mod topics;
pub(crate) mod transactions;
pub(crate) mod users;
