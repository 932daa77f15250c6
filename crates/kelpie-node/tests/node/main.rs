//! What only a whole node can show, and the conformance suites cannot arrange on any broker.

#![cfg(test)]

mod failures;
mod fixture;
mod limits;
mod markers;
mod monitoring;
mod offset_bounds;
mod security;
mod settings;
mod store;
mod troubles;
