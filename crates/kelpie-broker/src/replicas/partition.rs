//! One partition on this broker: its log, and the fetches that are watching it. Every change here tells them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use kelpie_log::{AppendError, Appended, Log, StorageError};
use kelpie_wire::{Offset, Timestamp};

use super::watch::Watchers;
use super::{TopicRules, WriteError};
use crate::lanes::Lane;

#[derive(Debug)]
pub(crate) struct Partition {
    log: Log,
    /// Tells it from every other partition that this process has opened.
    pub(crate) serial: u64,
    deleted: AtomicBool,
    changed: AtomicBool,
    /// Whether the last write to the log failed, so that a run of failures is logged once.
    failing: AtomicBool,
    /// The end of the last sync. Holding the lock is the turn to sync, so those who wait for it share the next one.
    synced: tokio::sync::Mutex<Offset>,
    pub(super) watchers: Watchers,
}

impl Partition {
    pub(super) fn new(log: Log) -> Arc<Self> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);

        Arc::new(Self {
            log,
            serial: SERIALS.fetch_add(1, Ordering::Relaxed),
            deleted: AtomicBool::new(false),
            changed: AtomicBool::new(false),
            failing: AtomicBool::new(false),
            synced: Default::default(),
            watchers: Watchers::default(),
        })
    }

    #[inline]
    pub(crate) fn log(&self) -> &Log {
        &self.log
    }

    /// Tells the watchers of an append, and logs its failure if that was the disk's.
    pub(super) fn after_append(&self, appended: Result<Appended, AppendError>) -> Result<Appended, WriteError> {
        // Even a failure may have rolled the log, and so synced what readers were waiting for.
        self.watchers.notify();
        match &appended {
            Err(AppendError::Storage(error)) => self.report(error),
            _ => self.failing.store(false, Ordering::Relaxed),
        }
        Ok(appended?)
    }

    /// Returns once every record before `offset` is on disk.
    pub(crate) async fn sync_through(self: Arc<Self>, offset: Offset, lane: Lane) -> Result<(), WriteError> {
        let mut synced = self.synced.lock().await;
        if *synced < offset {
            let (partition, end) = (Arc::clone(&self), self.log.peek().end().offset());
            let outcome = lane.run(move || partition.log.sync_through(end)).await;
            self.watchers.notify();
            outcome.inspect_err(|error| self.report(error))?;
            *synced = end;
        }
        Ok(())
    }

    /// Applies retention. Blocks.
    pub(crate) fn tidy(&self, rules: &TopicRules, now: Timestamp) {
        self.in_background(|log| log.tidy(rules.retention, &rules.log, now));
    }

    pub(crate) fn expire_producers(&self, cutoff: Timestamp) {
        self.in_background(|log| log.expire_producers(cutoff));
    }

    /// Blocks, and says whether there is no need to try again.
    pub(super) fn checkpoint(&self) -> bool {
        self.changed.store(false, Ordering::SeqCst);
        self.in_background(Log::checkpoint)
    }

    /// Says whether this is the first change since the last checkpoint.
    pub(super) fn mark_changed(&self) -> bool {
        !self.changed.swap(true, Ordering::SeqCst)
    }

    /// Blocks.
    pub(super) fn delete(&self) -> Result<(), StorageError> {
        self.deleted.store(true, Ordering::SeqCst);
        self.log.delete()
    }

    #[inline]
    pub(super) fn is_deleted(&self) -> bool {
        self.deleted.load(Ordering::SeqCst)
    }

    /// Logs a storage failure, unless the last operation failed too.
    pub(crate) fn report(&self, error: &StorageError) {
        if !matches!(error, StorageError::Closed) && !self.failing.swap(true, Ordering::Relaxed) {
            tracing::error!(partition = %self.log.name(), %error, "storage failure");
        }
    }

    /// Runs work that nobody waits for. Says whether it is done, or never can be.
    fn in_background(&self, work: impl FnOnce(&Log) -> Result<(), StorageError>) -> bool {
        let bounds = || {
            let view = self.log.peek();
            (view.start(), view.high_watermark(), self.log.directory().is_offline())
        };
        let (before, outcome) = (bounds(), work(&self.log));
        if bounds() != before {
            self.watchers.notify();
        }
        let outcome = outcome.inspect_err(|error| self.report(error));
        matches!(outcome, Ok(()) | Err(StorageError::Closed | StorageError::Offline { .. }))
    }
}
