//! Noting what a leader appends, and asking for its blocks to be [indexed](crate::BlockIndexer).

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, Weak};

use kelpie_log::blocks::{Digest, Notes};
use kelpie_log::{AppendError, Appended, Backlog, IndexingStep, Log};
use kelpie_metadata::is_internal_topic;
use kelpie_wire::Offset;
use kelpie_wire::batch::Header;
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
    /// `None` for an internal topic.
    notes: Option<Arc<Notes>>,
    /// Held from before an append until it is noted, so that notes are in the order of the log.
    appending: Mutex<()>,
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
        let is_internal = is_internal_topic(&log.name().topic);
        Self {
            is_queued: is_internal.into(),
            seen: log.peek().end().offset().0.into(),
            notes: (!is_internal).then(Arc::default),
            appending: Mutex::default(),
        }
    }
}

impl Partition {
    /// Runs a leader's append, and notes its batch. `header` lacks only the offset that the log will give it. Blocks.
    pub(crate) fn noting(
        &self,
        header: Header,
        digest: Digest,
        append: impl FnOnce() -> Result<Appended, AppendError>,
    ) -> Result<Appended, AppendError> {
        let Some(notes) = &self.indexing.notes else { return append() };
        let _turn = self.indexing.appending.lock();
        let (before, appended) = (self.log.view(), append()?);
        before.note_append(notes, Header { base_offset: appended.base_offset, ..header }, digest);
        Ok(appended)
    }

    #[inline]
    pub(super) fn note_growth(&self) {
        let Indexing { is_queued, seen, .. } = &self.indexing;
        if !is_queued.load(Ordering::SeqCst) && !is_queued.swap(true, Ordering::SeqCst) {
            self.queues.grown.push(self, Offset(seen.load(Ordering::Relaxed)));
        }
    }

    /// Call this before indexing what has been appended. Later appends then queue the partition again.
    ///
    /// Says whether to index it at all. A follower has no notes, and is not searched unless it comes to lead.
    pub(crate) fn await_growth(&self) -> bool {
        self.indexing.seen.store(self.log.peek().high_watermark().offset().0 - 1, Ordering::Relaxed);
        self.indexing.is_queued.store(false, Ordering::SeqCst);
        self.leadership.lock().is_some()
    }

    /// Takes a step, unless none is left. Blocks.
    pub(crate) fn index_blocks(&self, from: Offset, backlog: Backlog) -> Option<IndexingStep> {
        let directory = self.log.directory();
        if self.is_deleted() || directory.is_full() || directory.is_offline() {
            return None;
        }
        self.log.view().index_blocks(from, self.indexing.notes.as_deref().unwrap_or(&Notes::default()), backlog)
    }
}

#[cfg(test)]
mod tests {
    use kelpie_log::Origin;
    use kelpie_wire::batch::{BatchBuilder, Marker, Producer, TxnResult};
    use kelpie_wire::{LeaderEpoch, ProducerId};
    use tempfile::TempDir;

    use super::*;
    use crate::fixture::TestReplicas;
    use crate::{Acks, ProducedBatch, clock};

    #[tokio::test]
    async fn a_leader_notes_batches_and_markers_as_the_log_has_them() {
        let broker = TestReplicas::without_records(TempDir::new().unwrap(), &[]).await;
        broker.create("large", 1).await;
        let (catalog, now) = (broker.catalog(), clock::now());
        let led = catalog.led(catalog.topic("large"), 0, None).unwrap();
        for id in (0..5).map(ProducerId) {
            let mut batch = BatchBuilder::default();
            batch.push(now, Some(b"key"), Some(&[0; 70_000]));
            let records = batch.finish().to_vec().into();
            let produced = ProducedBatch {
                records,
                acks: Acks::Leader,
                zstd_allowed: true,
                verified_at: None,
                epoch_per_transaction: false,
            };
            led.append(produced, now).unwrap();
            let marker = Marker {
                producer: Producer { id, epoch: 0 },
                txn_result: TxnResult::Abort,
                coordinator_epoch: LeaderEpoch(0),
            };
            led.append_marker(marker, Origin::Coordinator, false, now).unwrap();
        }
        led.partition.sync().unwrap();
        let path = |kind| led.partition.log().directory().path().join(format!("large-0/{:020}.{kind}", 0));
        let index = || {
            while led.partition.index_blocks(Offset(0), Backlog::Skip).is_some() {}
            std::fs::read(path("blocks")).unwrap()
        };
        let records = std::fs::read(path("log")).unwrap();
        std::fs::write(path("log"), vec![0; records.len()]).unwrap();
        let from_notes = index();

        let mut builder = kelpie_log::blocks::Builder::new(format!("large-0/{:020}.log", 0).as_bytes());
        std::fs::write(path("log"), records).unwrap();
        led.partition.log().view().batches(Offset(0)).for_each(|batch| builder.push(&batch.unwrap()));
        assert_eq!(from_notes, builder.finish()[..from_notes.len()]);
    }
}
