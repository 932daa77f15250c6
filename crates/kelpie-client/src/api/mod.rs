//! The client's questions, a module for each subject. They only translate; `routing` finds the broker and retries.

pub(crate) mod commits;
pub(crate) mod fetch;
pub(crate) mod groups;
pub(crate) mod list_offsets;
pub(crate) mod metadata;
pub(crate) mod produce;
pub(crate) mod topics;
pub(crate) mod transactions;
