//! What all of a node's logs share: budgets for open files, indexes and just-appended batches.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Segment;
use crate::budget::Budget;

/// The size of each budget.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CacheLimits {
    /// Segment files that stay open between uses.
    pub open_files: usize,
    /// Memory for indexes. Up to a quarter as much again holds the blocks that have yet to be written to block indexes.
    pub index_bytes: usize,
    /// Memory for the small batches that were appended last.
    pub tail_bytes: usize,
}

/// The budgets that a node's logs share.
#[derive(Debug)]
pub struct Caches {
    pub(crate) files: Budget,
    pub(crate) indexes: Budget,
    pub(crate) tails: Budget,
    /// For the [notes](crate::blocks::Notes) of the block index.
    pub(crate) notes: Budget,
    /// Deleted segments that a reader still has.
    lingering: Mutex<Vec<Arc<Segment>>>,
}

impl Caches {
    /// Empty caches.
    pub fn new(limits: CacheLimits) -> Arc<Self> {
        Arc::new(Self {
            files: Budget::new(limits.open_files),
            indexes: Budget::new(limits.index_bytes),
            tails: Budget::new(limits.tail_bytes),
            notes: Budget::new(limits.index_bytes / 4),
            lingering: Mutex::default(),
        })
    }

    /// Whether [`Self::release_deleted`] may have something to do.
    pub fn has_deleted(&self) -> bool {
        !self.lingering.lock().is_empty()
    }

    /// Closes the deleted segments whose last reader has gone. Call it now and then, on a thread that may block.
    ///
    /// The last close of a deleted file is what frees its blocks, which takes too long for a reader to do.
    pub fn release_deleted(&self) {
        let unused: Vec<_> = self.lingering.lock().extract_if(.., |segment| Arc::strong_count(segment) == 1).collect();
        drop(unused);
    }

    pub(super) fn linger(&self, segment: Arc<Segment>) {
        self.lingering.lock().push(segment);
    }
}
