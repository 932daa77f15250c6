//! One partition on this broker: its log, and the fetches that are watching it. Every change here tells them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use kelpie_log::{Append, AppendError, Appended, Log, StorageError};
use kelpie_metadata::is_internal_topic;
use kelpie_wire::batch::{self, Refusal};
use kelpie_wire::{Bytes, Offset, Timestamp};

use super::watch::Watchers;
use super::{Acks, Led, TopicRules, Unavailable};
use crate::lanes::Lane;

/// Why a change to a partition was not made.
#[derive(Debug, thiserror::Error)]
pub(crate) enum WriteError {
    #[error("this broker cannot serve the partition")]
    Unavailable(Unavailable),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Log(#[from] AppendError),
    #[error("the topic is internal, and only the broker may change it")]
    InternalTopic,
    #[error("acks must be 0, 1 or -1")]
    InvalidAcks,
    #[error("the batch is transactional, and this broker has no transactions")]
    Transactional,
    #[error("the topic is compacted, and its cleanup.policy lacks delete")]
    Compacted,
    #[error("the offset is not in the log")]
    OutOfRange,
}

impl From<Unavailable> for WriteError {
    fn from(reason: Unavailable) -> Self {
        Self::Unavailable(reason)
    }
}

impl From<StorageError> for WriteError {
    fn from(error: StorageError) -> Self {
        Self::Log(error.into())
    }
}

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

impl Led<'_> {
    /// Validates a producer's batch and appends it. Blocks.
    pub(crate) fn append(
        &self,
        records: Bytes,
        acks: Acks,
        zstd_allowed: bool,
        now: Timestamp,
    ) -> Result<Appended, WriteError> {
        let (partition, rules) = (self.partition, &self.topic.rules);
        if is_internal_topic(&self.topic.metadata.name) {
            return Err(WriteError::InternalTopic);
        }
        let batch = batch::validate(records, &rules.for_batch(now, zstd_allowed))?;
        if batch.header.attributes.is_transactional() {
            return Err(WriteError::Transactional);
        }
        let append = Append {
            sync_every: rules.sync_every(acks, self.state.replicas.len()),
            awaited: true,
            ..Append::new(self.state.leader_epoch, now)
        };
        let appended = partition.log.append(batch, append, &rules.log);
        // Even a failure may have rolled the log, and so synced what readers were waiting for.
        partition.watchers.notify();
        match &appended {
            Err(AppendError::Storage(error)) => partition.report(error),
            _ => partition.failing.store(false, Ordering::Relaxed),
        }
        Ok(appended?)
    }

    /// Deletes the records before an offset, or else all that are visible, and gives the log's start. Blocks.
    pub(crate) fn delete_before(&self, offset: Option<Offset>, now: Timestamp) -> Result<Offset, WriteError> {
        if is_internal_topic(&self.topic.metadata.name) {
            return Err(WriteError::InternalTopic);
        } else if !self.topic.rules.allows_deleting_records() {
            return Err(WriteError::Compacted);
        }
        let high_watermark = self.view()?.high_watermark().offset();
        let offset = offset.unwrap_or(high_watermark);
        if !(Offset(0)..=high_watermark).contains(&offset) {
            return Err(WriteError::OutOfRange);
        }
        let start = self.partition.log.delete_before(offset, now).inspect_err(|error| self.partition.report(error));
        self.partition.watchers.notify();
        Ok(start?)
    }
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
