//! Counting what was fetched.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kelpie_log::Source;

/// The bytes of records that were served, by where they came from.
#[derive(Debug, Default)]
pub struct FetchedBytes([AtomicU64; Source::Tier as usize + 1]);

impl FetchedBytes {
    /// Since the start.
    pub fn from(&self, source: Source) -> u64 {
        self.0[source as usize].load(Relaxed)
    }

    pub(crate) fn add(&self, source: Source, bytes: usize) {
        self.0[source as usize].fetch_add(bytes as u64, Relaxed);
    }
}
