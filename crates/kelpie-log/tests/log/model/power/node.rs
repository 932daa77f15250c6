//! A node with one partition, which starts as a broker does.

use std::sync::Arc;
use std::time::Duration;

use kelpie_blackout::Disk;
use kelpie_log::{Append, CacheLimits, Caches, DataDir, Log, LogConfig};
use kelpie_wire::{LeaderEpoch, NodeId, Uuid};

use super::Life;
use crate::fixture::{NOW, SYNCED, batch, name};

/// A segment takes about four of the history's batches.
pub(super) const CONFIG: LogConfig = LogConfig {
    segment_bytes: 400,
    segment_age: Duration::MAX,
    segment_age_jitter: Duration::ZERO,
    index_bytes: 1 << 20,
    index_interval_bytes: 0,
};

/// Two frames fill a file.
const JOURNAL_FILE_BYTES: u64 = 1000;

pub(super) struct Node {
    pub(super) log: Log,
    pub(super) caches: Arc<Caches>,
    /// Whether the start found no log of the topic, and made one.
    pub(super) is_new: bool,
    /// Whether it found records of another topic of that name.
    pub(super) found_other_topic: bool,
    pub(super) disk: Disk,
}

impl Node {
    pub(super) fn start(disk: Disk, topic_id: Uuid, life: Life) -> Self {
        // The folders above the directory are new too.
        let directory = DataDir::open_all(&[disk.path().join("var/data")], NodeId(1), None, 64).unwrap().remove(0);
        let caches = Caches::new(CacheLimits { open_files: 100, index_bytes: 1 << 20, tail_bytes: 0 });
        let found = directory.partitions().unwrap().contains(&name()).then(|| directory.topic_id(&name()).unwrap());
        let (is_new, mut found_other_topic) = (found != Some(Some(topic_id)), false);
        if let Some(id) = found.filter(|_| is_new) {
            found_other_topic = id.is_some() && directory.has_records(&name()).unwrap();
            directory.remove(&name()).unwrap();
        }
        let log = match is_new {
            true => Log::create(&directory, name(), topic_id, &caches, NOW).unwrap(),
            false => Log::open(&directory, name(), &CONFIG, &caches, NOW).unwrap(),
        };
        if life == Life::Follower {
            log.recall_high_watermark().unwrap();
        }
        directory.mark_in_use().unwrap();
        directory.enable_journal(JOURNAL_FILE_BYTES);
        Self { log, caches, is_new, found_other_topic, disk }
    }

    /// Appends a batch, which is too large for a segment that has any other, and reads it back.
    pub(super) fn check_that_it_goes_on(&self, leader_epoch: LeaderEpoch) {
        let (end, config) = (self.log.view().end().offset(), LogConfig { segment_bytes: 1000, ..CONFIG });
        let appended = self.log.append(batch(0), Append { leader_epoch, ..SYNCED }, &config).unwrap();
        self.log.sync_through(appended.next_offset).unwrap();
        let read: Vec<_> = self.log.view().batches(end).map(|batch| batch.unwrap()).collect();
        assert_eq!(
            read.iter().map(|it| (it.header.base_offset, &it.body)).collect::<Vec<_>>(),
            [(end, &batch(0).body)]
        );
    }
}
