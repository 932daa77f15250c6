//! Prometheus's text format, and a server for it. The broker and `kelpie lag --serve` both use them.

mod lag;
mod page;
mod server;

pub use lag::{PartitionLag, write_lag};
pub use page::{Family, Kind, Page};
pub use server::{Source, serve};
