//! Replicas and their tier managers over a store in a directory, which fails when it is told to.

mod adoption;
mod candidates;
mod failures;
mod fixture;
mod identity;
mod leaders;
mod reading;
mod throttling;
mod weather;

pub(crate) use weather::Weather;
