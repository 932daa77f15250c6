//! One partition on this broker: its log, and the fetches that are watching it. Every change here tells them.

mod following;
mod healing;
mod indexing;
mod leadership;
mod leading;
mod pending_append;
mod readable;
mod recovering;
mod staleness;
mod syncing;
mod tiered;
mod vetting;

use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use kelpie_fetch::Watchers;
use kelpie_log::{AppendError, Appended, Log, Retention, StorageError, View};
use kelpie_wire::Offset;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub(crate) use self::following::{CopyError, Following};
use self::healing::{Healing, Suspects};
pub(crate) use self::healing::{SpaceReservation, Staleness, is_released};
use self::indexing::{Indexing, IndexingQueue};
use self::leadership::Leadership;
pub(crate) use self::leadership::Proposal;
pub use self::leadership::has_min_isr;
pub use self::pending_append::PendingAppend;
pub(crate) use self::recovering::agreed_offset;
use self::staleness::CatchUp;
use self::syncing::SyncQueues;
pub(crate) use self::syncing::{SYNC_THREADS, SyncTicket};
pub(crate) use self::tiered::Tiered;
use self::vetting::Vetting;
use crate::clock::{self, Now};
use crate::{TopicRules, WriteError};

/// Where partitions ask for background work, so that idle ones are never visited.
#[derive(Debug, Default)]
pub(crate) struct WorkQueues {
    /// Those that have changed since their last checkpoint.
    pub(crate) changed: Mutex<Vec<Weak<Partition>>>,
    /// Rung when a follower is ready to join an ISR, or a replica should leave one.
    pub(crate) review: Notify,
    /// Rung when a log that this broker leads needs a higher offset bound.
    pub(crate) near_offset_bound: Notify,
    pub(crate) suspects: Suspects,
    /// Those that may have new blocks to index.
    pub(crate) grown: IndexingQueue,
    /// Those in which a search has missed a block index.
    pub(crate) unindexed: IndexingQueue,
    syncs: SyncQueues,
}

/// What the background [round](crate::ReplicaManager::checkpoint_changed) remembers of a partition.
#[derive(Debug, Default)]
pub(crate) struct LastRound {
    /// What the log had beyond its checkpoint.
    pub(crate) bytes: u64,
    /// When it was last checkpointed for having gone quiet.
    pub(crate) quiet_checkpoint: Option<Instant>,
}

/// A replica that is open.
#[derive(Debug)]
pub struct Partition {
    itself: Weak<Self>,
    pub(crate) queues: Arc<WorkQueues>,
    log: Log,
    /// Tells it from every other partition that this process has opened.
    pub serial: u64,
    deleted: AtomicBool,
    changed: AtomicBool,
    pub(crate) last_round: Mutex<LastRound>,
    /// Whether the last write to the log failed, so that a run of failures is logged once.
    failing: AtomicBool,
    healing: Healing,
    indexing: Indexing,
    pub(crate) catch_up: CatchUp,
    /// See [`Log::repaired_before`].
    repaired_before: Option<Offset>,
    /// The last leader epoch in which it has heard where a leader's log starts.
    heard_start_in: AtomicI32,
    /// Whether it is a sole replica that has lost only earlier segments. See [`recovering`].
    pub(crate) has_kept_its_end: AtomicBool,
    /// Never held across IO. `None` unless this broker leads.
    pub(crate) leadership: Mutex<Option<Box<Leadership>>>,
    pub(crate) tiered: OnceLock<Tiered>,
    pub(crate) vetting: Vetting,
    pub(crate) watchers: Watchers,
    /// Wakes the requests that wait for other replicas.
    progress: Notify,
}

impl AsRef<Log> for Partition {
    fn as_ref(&self) -> &Log {
        &self.log
    }
}

impl Partition {
    pub(crate) fn new(log: Log, queues: &Arc<WorkQueues>) -> Arc<Self> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);

        Arc::new_cyclic(|itself| Self {
            itself: Weak::clone(itself),
            queues: Arc::clone(queues),
            repaired_before: log.repaired_before(),
            indexing: Indexing::new(&log),
            log,
            serial: SERIALS.fetch_add(1, Ordering::Relaxed),
            deleted: AtomicBool::new(false),
            changed: AtomicBool::new(false),
            last_round: Mutex::default(),
            failing: AtomicBool::new(false),
            healing: Healing::default(),
            catch_up: CatchUp::default(),
            heard_start_in: AtomicI32::new(-1),
            has_kept_its_end: AtomicBool::new(false),
            leadership: Mutex::default(),
            tiered: OnceLock::new(),
            vetting: Vetting::default(),
            watchers: Watchers::default(),
            progress: Notify::new(),
        })
    }

    /// Its log.
    #[inline]
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// Tells everybody who is waiting for the partition to change.
    pub(crate) fn announce(&self) {
        self.watchers.notify();
        self.progress.notify_waiters();
    }

    pub(crate) fn ask_for_review(&self) {
        self.queues.review.notify_one();
    }

    /// Tells the watchers of an append, and logs its failure if that was the disk's.
    pub(crate) fn after_append(&self, appended: Result<Appended, AppendError>) -> Result<Appended, WriteError> {
        // Even a failure may have rolled the log, and so synced what readers were waiting for.
        self.announce();
        self.note_change();
        match &appended {
            Err(AppendError::Storage(error)) => self.report(error),
            _ => self.failing.store(false, Ordering::Relaxed),
        }
        Ok(appended?)
    }

    /// Syncs all that the log has. Blocks.
    pub(crate) fn sync(&self) -> Result<(), StorageError> {
        let outcome = self.log.sync_through(self.log.view().end().offset());
        self.announce();
        outcome.inspect_err(|error| self.report(error))
    }

    /// Applies retention, unless that is for the partition's tier manager to do. Blocks.
    pub(crate) fn tidy(&self, rules: &TopicRules, now: Now) {
        let now = now.for_expiry();
        let is_kept = |view: &View| {
            rules.tiering.is_some_and(|tiering| tiering.local_retention.is_some() || view.start() < view.local_start())
        };
        self.in_background(|log| match is_kept(&log.view()) {
            true => log.tidy(Retention::default(), &rules.log, now),
            false if rules.deletes_tier() => log.leave_tier().and_then(|()| log.tidy(rules.retention, &rules.log, now)),
            false => log.tidy(rules.retention, &rules.log, now),
        });
    }

    pub(crate) fn expire_producers(&self, idle_for: Duration, now: Now) {
        self.in_background(|log| log.expire_producers(clock::before(now.for_expiry(), idle_for)));
    }

    /// Blocks, and says whether there is no need to try again.
    pub(crate) fn checkpoint(&self) -> bool {
        self.changed.store(false, Ordering::SeqCst);
        self.in_background(Log::checkpoint)
    }

    /// Puts it on the lists for the next checkpoint, and for the block indexer.
    pub(crate) fn note_change(&self) {
        self.note_growth();
        if !self.changed.swap(true, Ordering::SeqCst) {
            self.queues.changed.lock().push(Weak::clone(&self.itself));
        }
    }

    /// Blocks.
    pub(crate) fn delete(&self) -> Result<(), StorageError> {
        self.deleted.store(true, Ordering::SeqCst);
        self.stop_leading();
        self.log.delete()
    }

    /// As [`Self::delete`], but leaves the folder. Blocks.
    pub(crate) fn abandon(&self) {
        self.deleted.store(true, Ordering::SeqCst);
        self.stop_leading();
        self.log.abandon();
    }

    #[inline]
    pub(crate) fn is_deleted(&self) -> bool {
        self.deleted.load(Ordering::SeqCst)
    }

    /// Logs a storage failure, unless the last operation failed too.
    pub fn report(&self, error: &StorageError) {
        self.suspect(error);
        if !matches!(error, StorageError::Closed) && !self.failing.swap(true, Ordering::Relaxed) {
            tracing::error!(partition = %self.log.name(), %error, "storage failure");
            if self.log.directory().is_full() {
                self.ask_for_review();
            }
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
            self.announce();
        }
        let outcome = outcome.inspect_err(|error| self.report(error));
        matches!(outcome, Ok(()) | Err(StorageError::Closed | StorageError::Offline { .. }))
    }
}
