//! The background round that syncs every changed log, and checkpoints those for which that is worth it.
//!
//! A checkpoint writes five files of a log, to spare a start after a crash the reading of what came before it. With
//! thousands of busy partitions, one for each in every round would cost as much as the writes themselves.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use kelpie_host::clock;
use kelpie_log::{DataDir, StorageError};

use super::ReplicaManager;
use crate::Partition;
use crate::partition::SyncTicket;

/// A log that has grown by this much is checkpointed in the next round. The others take turns.
const DUE_BYTES: u64 = 1 << 20;
const LEAST_TURNS_A_ROUND: usize = 10;
/// However many logs are waiting, about so many rounds give each its turn.
const ROUNDS_FOR_ALL: usize = 200;
/// A log that has gone quiet need not wait for its turn, unless it had a checkpoint less than this long ago.
const REST: Duration = Duration::from_secs(600);

impl ReplicaManager {
    pub(crate) async fn checkpoint_changed(&self) {
        let pool = &self.pools.upkeep;
        let changed = std::mem::take(&mut *self.queues.changed.lock());
        let changed: Vec<_> = changed.iter().filter_map(Weak::upgrade).collect();
        let has_changes = !changed.is_empty();
        let (due, waiting) = pool.run(move || split_off_due(changed, clock::now())).await;

        // They keep their places, ahead of those that change from now on.
        self.queues.changed.lock().splice(..0, waiting.iter().map(Arc::downgrade));
        let unsynced = pool.run(move || record_high_watermarks(waiting)).await;
        // A failure has been logged, and the next round tries again.
        join_all(SyncTicket::for_each(unsynced, &self.pools.sync).into_iter().map(SyncTicket::wait)).await;

        let checkpoints = due.into_iter().map(|partition| {
            pool.run(move || {
                if !partition.checkpoint() {
                    partition.note_change();
                }
            })
        });
        join_all(checkpoints).await;

        self.save(|_| has_changes, DataDir::save_high_watermarks, "the high watermarks").await;
        self.save(DataDir::has_unsaved_ledger, DataDir::save_ledger, "which partitions a directory has").await;
        let tend = |directory: &DataDir| directory.tend_journal(clock::now());
        self.save(DataDir::has_journal_to_tend, tend, "what is in the journal").await;
        self.review_directories().await;
    }

    /// Writes one of the files that a directory's partitions share.
    async fn save(
        &self,
        is_due: impl Fn(&DataDir) -> bool,
        save: fn(&DataDir) -> Result<(), StorageError>,
        what: &str,
    ) {
        for directory in self.directories.iter().filter(|directory| is_due(directory) && !directory.is_offline()) {
            let directory = Arc::clone(directory);
            if let Err(error) = self.pools.upkeep.run(move || save(&directory)).await {
                tracing::warn!(%error, "cannot record {what}");
            }
        }
    }

    async fn review_directories(&self) {
        let pool = &self.pools.upkeep;
        if self.directories.iter().any(|directory| directory.is_offline()) {
            // Only the partition whose sync failed has told its readers.
            let catalog = self.catalog();
            let offline = catalog.partitions().filter(|(_, partition)| partition.log().directory().is_offline());
            offline.for_each(|(_, partition)| partition.announce());
            self.queues.review.notify_one();
        }
        for directory in self.directories.iter().filter(|directory| directory.is_full()) {
            let directory = directory.clone();
            pool.run(move || directory.look_for_room()).await;
            self.queues.review.notify_one();
        }
        if self.caches.has_deleted() {
            let caches = Arc::clone(&self.caches);
            pool.run(move || caches.release_deleted()).await;
        }
    }
}

/// Parts the logs to checkpoint now from those that wait. They come in the order of their first change. Blocks.
fn split_off_due(changed: Vec<Arc<Partition>>, now: Instant) -> (Vec<Arc<Partition>>, Vec<Arc<Partition>>) {
    let (mut due, mut others): (Vec<_>, Vec<_>) = changed.into_iter().partition(|partition| is_due(partition, now));
    let turns = LEAST_TURNS_A_ROUND.max(others.len() / ROUNDS_FOR_ALL).min(others.len());
    due.extend(others.drain(..turns));
    due.iter().for_each(|partition| partition.last_round.lock().bytes = 0);
    (due, others)
}

/// Waiting would save a quiet log nothing, and keep an idle broker busy. But one that gets a record now and then is quiet
/// after each, and must not pay for a checkpoint each time.
fn is_due(partition: &Partition, now: Instant) -> bool {
    let (bytes, last) = (partition.log().bytes_since_checkpoint(), &mut *partition.last_round.lock());
    let is_quiet = std::mem::replace(&mut last.bytes, bytes) == bytes;
    if bytes == 0 || bytes >= DUE_BYTES {
        return true;
    }
    let is_rested = is_quiet && last.quiet_checkpoint.is_none_or(|then| now - then >= REST);
    if is_rested {
        last.quiet_checkpoint = Some(now);
    }
    is_rested
}

/// Gives those that need a sync. Blocks.
fn record_high_watermarks(mut partitions: Vec<Arc<Partition>>) -> Vec<Arc<Partition>> {
    partitions.iter().for_each(|partition| partition.log().note_high_watermark());
    partitions.retain(|partition| partition.log().needs_sync(Some(1)));
    partitions
}

#[cfg(test)]
mod tests {
    use kelpie_log::Append;
    use kelpie_wire::LeaderEpoch;
    use kelpie_wire::batch::BatchBuilder;
    use tempfile::TempDir;

    use super::*;
    use crate::clock;
    use crate::fixture::TestReplicas;

    #[tokio::test]
    async fn every_log_is_synced_at_once_and_checkpointed_in_its_turn() {
        const COUNT: usize = LEAST_TURNS_A_ROUND + 3;
        let broker = TestReplicas::without_records(TempDir::new().unwrap(), &[]).await;
        broker.create("wide", COUNT).await;
        let topic = Arc::clone(broker.catalog().topic("wide").unwrap());
        let log = |number: usize| topic.partition(number as i32).unwrap().log();
        let write = |number: usize, bytes: usize| {
            let mut batch = BatchBuilder::default();
            batch.push(clock::now(), None, Some(&vec![0; bytes]));
            let appended =
                log(number).append(batch.finish(), Append::new(LeaderEpoch(0), clock::now()), &topic.rules.log);
            topic.partition(number as i32).unwrap().after_append(appended).unwrap();
        };
        let round = async || {
            broker.checkpoint_changed().await;
            assert!((0..COUNT).all(|number| !log(number).needs_sync(Some(1))));
            Vec::from_iter((0..COUNT).filter(|&number| log(number).bytes_since_checkpoint() > 0))
        };
        while !broker.queues.changed.lock().is_empty() {
            round().await;
        }

        (0..COUNT - 1).for_each(|number| write(number, 10));
        write(COUNT - 1, DUE_BYTES as usize);
        assert_eq!(round().await, [COUNT - 3, COUNT - 2], "the large one does not wait");

        (0..COUNT).for_each(|number| write(number, 10));
        assert_eq!(round().await, [COUNT - 5, COUNT - 4, COUNT - 1], "those that have waited go first");

        (0..COUNT).filter(|number| ![COUNT - 5, COUNT - 4, COUNT - 1].contains(number)).for_each(|it| write(it, 10));
        assert!(round().await.is_empty(), "those that have gone quiet take nobody's turn");
    }

    #[tokio::test]
    async fn a_log_that_keeps_going_quiet_waits_for_its_turn_until_it_has_rested() {
        let broker = TestReplicas::with_orders(&[]).await;
        let topic = Arc::clone(broker.catalog().topic("orders").unwrap());
        let (partition, start) = (topic.partition(0).unwrap(), kelpie_host::clock::now());
        assert!(partition.log().bytes_since_checkpoint() > 0);
        let times = [Duration::ZERO, Duration::ZERO, REST / 2, REST];
        assert_eq!(times.map(|time| is_due(partition, start + time)), [false, true, false, true]);
    }
}
