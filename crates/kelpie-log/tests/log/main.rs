//! The log through its public API, on real files.

#![expect(clippy::unwrap_used, reason = "a fixture fails its test by panicking")]

mod appending;
mod blocks;
mod checked_reads;
mod clients;
mod compaction;
mod compaction_failure;
mod damage;
mod decay;
mod deletion;
mod derived_files;
mod directory;
#[cfg(target_os = "linux")]
mod disk_failure;
mod fixture;
mod journal;
mod lookups;
mod missing;
mod model;
mod nonsense;
mod offline;
mod races;
mod reading;
mod replays;
mod replication;
mod set_aside;
mod takeover;
mod transactions;
mod truncation;
