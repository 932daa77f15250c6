//! Pages of metrics, and a server for them that answers in time. The broker and `kelpie lag --serve` both use them.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod connections;
mod flight;
mod lag;
mod measurement;
mod outbox;
mod page;
mod routes;
mod server;
mod share_lag;
mod source;
#[cfg(test)]
mod tests;

pub use lag::{PartitionLag, write_lag};
pub use measurement::{Measurement, blocking, write_age};
pub use page::{Family, Kind, Number, Page};
pub use server::Server;
pub use share_lag::{SharePartitionLag, write_share_lag};
pub use source::Source;
