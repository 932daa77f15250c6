//! `kelpie serve` as a process.

mod endpoints;
mod environment;
pub(crate) mod fixture;
mod local_cluster;
mod mock_store;
mod modes;
mod node;
mod port_zero;
mod probes;
mod recover;
mod roles;
mod secrets;
mod stored;
