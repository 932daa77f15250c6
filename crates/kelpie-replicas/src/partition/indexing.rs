//! Asking for a partition's blocks to be [indexed](crate::BlockIndexer).

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, Weak};

use kelpie_log::{Backlog, IndexingStep, Log};
use kelpie_metadata::is_internal_topic;
use kelpie_wire::Offset;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Partition;

/// Partitions by their serial numbers, each with the offset from which it is to be indexed.
#[derive(Debug, Default)]
pub(crate) struct IndexingQueue {
    waiting: Mutex<BTreeMap<u64, (Weak<Partition>, Offset)>>,
    arrival: Notify,
}

#[derive(Debug)]
pub(super) struct Indexing {
    /// Whether it is among those that have grown. An internal topic's always seems to be, since nobody searches those.
    is_queued: AtomicBool,
    /// The last offset that was readable when it was last taken from there.
    seen: AtomicI64,
}

impl IndexingQueue {
    pub(crate) fn push(&self, partition: &Partition, from: Offset) {
        let mut waiting = self.waiting.lock();
        let (_, earliest) = waiting.entry(partition.serial).or_insert((Weak::clone(&partition.itself), from));
        *earliest = from.min(*earliest);
        self.arrival.notify_one();
    }

    /// Completes once it may have any.
    pub(crate) async fn wait(&self) {
        self.arrival.notified().await;
    }

    pub(crate) fn take_all(&self) -> Vec<(Arc<Partition>, Offset)> {
        let waiting = std::mem::take(&mut *self.waiting.lock());
        waiting.into_values().filter_map(|(partition, from)| Some((partition.upgrade()?, from))).collect()
    }
}

impl Indexing {
    pub(super) fn new(log: &Log) -> Self {
        Self { is_queued: is_internal_topic(&log.name().topic).into(), seen: log.peek().end().offset().0.into() }
    }
}

impl Partition {
    #[inline]
    pub(super) fn note_growth(&self) {
        let Indexing { is_queued, seen } = &self.indexing;
        if !is_queued.load(Ordering::SeqCst) && !is_queued.swap(true, Ordering::SeqCst) {
            self.queues.grown.push(self, Offset(seen.load(Ordering::Relaxed)));
        }
    }

    /// Call this before indexing what has been appended. Later appends then queue the partition again.
    pub(crate) fn await_growth(&self) {
        self.indexing.seen.store(self.log.peek().high_watermark().offset().0 - 1, Ordering::Relaxed);
        self.indexing.is_queued.store(false, Ordering::SeqCst);
    }

    /// Takes a step, unless none is left. Blocks.
    pub(crate) fn index_blocks(&self, from: Offset, backlog: Backlog) -> Option<IndexingStep> {
        let directory = self.log.directory();
        if self.is_deleted() || directory.is_full() || directory.is_offline() {
            return None;
        }
        self.log.view().index_blocks(from, backlog)
    }
}
