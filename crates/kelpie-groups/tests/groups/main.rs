//! Scenarios for the group coordinator, with the test as its host and its clients.

#![expect(clippy::unwrap_used, reason = "a fixture fails its test by panicking")]

mod classic;
mod clients;
mod consumer;
mod host;
mod migration;
mod offsets;
mod share;
mod simulation;
mod static_members;
mod streams;
