//! Partitions on disk, in Kafka's layout.
//!
//! A [`DataDir`] holds a folder for each partition, and a [`Log`] writes one. Every change to a log publishes a new
//! [`View`], from which readers work without a lock that is ever held across IO.
//!
//! The segments are the data. Every other file in the folder, except the topic's id, is derived from them and is
//! rebuilt if it is lost or damaged. `docs/storage.md` lists the files, and the module that writes each has its format.
//!
//! Everything here blocks, except reads with [`Io::CachedOnly`]. Time is passed in.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod append;
pub mod blocks;
mod budget;
mod checksummed;
mod directory;
mod epochs;
mod error;
mod file_names;
mod files;
mod log;
mod offline;
mod producers;
mod repaired;
mod segment;
mod segment_list;
mod synced;
mod view;

pub use append::{Append, Origin};
pub use directory::{DataDir, DirectoryError, DroppedFolder, PartitionName, Remains, Space, StrayFolder, Survey};
pub use epochs::{EpochEnd, Epochs};
pub use error::{AppendError, ReadError, StorageError};
pub use log::{Appended, Compaction, Log, LogConfig, Resumption, Retention, SetAside};
pub use offline::{Audit, Fault, Folder, Loss, Repair};
pub use producers::ActiveProducer;
pub use segment::{AbortedTransaction, COPY_LIMIT_BYTES, CacheLimits, Caches, FileRange, WarmRange};
pub use view::{
    Backlog, Boundary, Cursor, Found, IndexingStep, Limit, Loaded, ReadAhead, ReadPosition, ReplayCache, Scrub, Sealed,
    Source, View,
};

/// Whether a read may wait for the disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Io {
    /// It may not, and gives [`ReadError::Cold`] instead. So does a read that would take long. For network threads.
    CachedOnly,
    /// It may.
    Blocking,
}
