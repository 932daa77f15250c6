//! Replicas and their keepers over a store in a directory, which fails when it is told to.

mod failures;
mod fixture;
mod leaders;
mod reading;
mod weather;

pub(crate) use weather::Weather;
