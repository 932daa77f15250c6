//! A share partition and its coordinator, held against a model that keeps a state for each offset.

#![expect(clippy::unwrap_used, reason = "a fixture fails its test by panicking")]

mod coordinator;
mod host;
mod model;
mod partition;
