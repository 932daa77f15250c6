//! A share partition in its leader's memory, where the members' requests meet the task that stores it.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use kelpie_share::{Rules, SharePartition, SharePartitionKey};
use kelpie_wire::{ErrorCode, LeaderEpoch};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::reading::PartitionId;

/// Why a share partition is dropped when nothing is wrong with the partition. The next request loads it again.
pub(super) const OUTDATED: ErrorCode = ErrorCode::FENCED_STATE_EPOCH;
/// What a record is taken to weigh until some have been read.
const FIRST_BYTES_PER_RECORD: usize = 256;

/// One share partition, from its loading until it is dropped. It belongs to one leader epoch.
pub(super) struct CachedPartition {
    pub(super) key: SharePartitionKey,
    pub(super) leader_epoch: LeaderEpoch,
    /// Wakes the fetches that wait, when the next offset has moved or the turn to read is free.
    pub(super) changed: Notify,
    /// Wakes its task, to store changes or to set a timer.
    pub(super) attention: Notify,
    /// Of the last read, to size the next.
    pub(super) bytes_per_record: AtomicUsize,
    pub(super) progress: watch::Sender<Progress>,
    inner: Mutex<Inner>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Progress {
    /// How many of [`SharePartition::changes`] the share coordinator has.
    pub(super) stored: u64,
    /// How many of the sessions that came after the first had come when the share coordinator last vouched for the state.
    pub(super) vouched: u64,
    /// Why it was dropped.
    pub(super) end: Option<ErrorCode>,
}

struct Inner {
    /// `None` while it loads, and an error once it has been dropped.
    partition: Result<Option<SharePartition>, ErrorCode>,
    attachments: usize,
    /// How many sessions have come after the first.
    arrivals: u64,
    is_being_read: bool,
}

impl CachedPartition {
    /// It is loading, and has one session.
    pub(super) fn open(key: SharePartitionKey, leader_epoch: LeaderEpoch) -> Attachment {
        let inner = Inner { partition: Ok(None), attachments: 1, arrivals: 0, is_being_read: false };
        let cached = Arc::new(Self {
            key,
            leader_epoch,
            changed: Notify::new(),
            attention: Notify::new(),
            bytes_per_record: AtomicUsize::new(FIRST_BYTES_PER_RECORD),
            progress: watch::Sender::default(),
            inner: Mutex::new(inner),
        });
        Attachment { cached, arrival: 0 }
    }

    pub(super) fn id(&self) -> PartitionId {
        (self.key.topic_id, self.key.partition)
    }

    /// `None` once it has been dropped.
    pub(super) fn attach(self: &Arc<Self>) -> Option<Attachment> {
        let mut inner = self.inner.lock();
        inner.partition.as_ref().ok()?;
        inner.attachments += 1;
        inner.arrivals += 1;
        self.attention.notify_one();
        Some(Attachment { cached: Arc::clone(self), arrival: inner.arrivals })
    }

    pub(super) fn arrivals(&self) -> u64 {
        self.inner.lock().arrivals
    }

    /// The share coordinator has taken a write, which was made after so many changes and arrivals.
    pub(super) fn note_write(&self, changes: u64, arrivals: u64) {
        let has_newcomers = self.progress.borrow().vouched < arrivals;
        self.progress.send_modify(|progress| (progress.stored, progress.vouched) = (changes, arrivals));
        if has_newcomers {
            self.changed.notify_waiters();
        }
    }

    pub(super) fn begin(&self, loaded: SharePartition) {
        if let Ok(partition) = &mut self.inner.lock().partition {
            *partition = Some(loaded);
        }
        self.changed.notify_waiters();
        // The last leader may have left dead letters.
        self.progress.send_modify(|_| {});
    }

    /// `None` while it loads.
    pub(super) fn look<T>(&self, look: impl FnOnce(&SharePartition) -> T) -> Result<Option<T>, ErrorCode> {
        self.inner.lock().partition.as_ref().map(|partition| partition.as_ref().map(look)).map_err(|&code| code)
    }

    /// As [`Self::look`], and wakes whoever the change concerns.
    pub(super) fn change<T>(
        &self,
        rules: &Rules,
        change: impl FnOnce(&mut SharePartition) -> T,
    ) -> Result<Option<T>, ErrorCode> {
        let mut inner = self.inner.lock();
        let Some(partition) = inner.partition.as_mut().map_err(|code| *code)? else { return Ok(None) };
        let for_task = |partition: &SharePartition| (partition.changes(), partition.next_deadline());
        let (next_offset, before) = (partition.next_offset(rules), for_task(partition));
        let output = change(partition);
        if partition.next_offset(rules) != next_offset {
            self.changed.notify_waiters();
        }
        if for_task(partition) != before {
            self.attention.notify_one();
        }
        Ok(Some(output))
    }

    /// One fetch at a time reads the log, so that an append does not have every member read the same records.
    pub(super) fn try_turn(self: &Arc<Self>) -> Option<ReadTurn> {
        let is_taken = std::mem::replace(&mut self.inner.lock().is_being_read, true);
        (!is_taken).then(|| ReadTurn(Arc::clone(self)))
    }

    pub(super) fn note_read(&self, bytes: usize, records: i64) {
        self.bytes_per_record.store(bytes.div_ceil(records.max(1) as usize), Ordering::Relaxed);
    }

    /// Waits until the share coordinator has so many changes.
    pub(super) async fn stored(&self, changes: u64) -> Result<(), ErrorCode> {
        let Progress { stored, end, .. } = self.wait_for(|it| it.stored >= changes || it.end.is_some()).await;
        end.filter(|_| stored < changes).map_or(Ok(()), Err)
    }

    pub(super) async fn wait_for(&self, is_reached: impl FnMut(&Progress) -> bool) -> Progress {
        // It cannot fail, since the sender is right here.
        self.progress.subscribe().wait_for(is_reached).await.map(|progress| *progress).unwrap_or_default()
    }

    /// Drops it. What has not been stored is lost, and its members have not been told otherwise.
    pub(super) fn end(&self, code: ErrorCode) {
        self.end_if(code, |_| true);
    }

    /// Drops it if no session has it and nothing is left to do. Tells whether it did.
    pub(super) fn end_if_idle(&self) -> bool {
        let stored = self.progress.borrow().stored;
        let is_idle =
            |it: &SharePartition| it.changes() == stored && it.next_deadline().is_none() && it.dead_letters().is_none();
        self.end_if(OUTDATED, |inner| inner.attachments == 0 && inner.partition.iter().flatten().all(is_idle))
    }

    fn end_if(&self, code: ErrorCode, is_due: impl FnOnce(&Inner) -> bool) -> bool {
        let mut inner = self.inner.lock();
        if inner.partition.is_ok() && is_due(&inner) {
            inner.partition = Err(code);
            self.progress.send_modify(|progress| progress.end = Some(code));
            self.changed.notify_waiters();
        }
        inner.partition.is_err()
    }
}

/// A session's hold on a share partition, which keeps that in memory.
pub(super) struct Attachment {
    cached: Arc<CachedPartition>,
    /// The session gets no records until [`Progress::vouched`] has come to this.
    pub(super) arrival: u64,
}

/// A share partition that a fetch may get records from.
pub(super) struct Source {
    pub(super) cached: Arc<CachedPartition>,
    /// See [`Attachment::arrival`].
    pub(super) arrival: u64,
    /// Kept until the fetch is answered, or two fetches would wake each other for ever.
    pub(super) turn: Option<ReadTurn>,
}

impl Source {
    pub(super) fn new(attachment: &Attachment) -> Self {
        Self { cached: Arc::clone(attachment), arrival: attachment.arrival, turn: None }
    }
}

impl Deref for Attachment {
    type Target = Arc<CachedPartition>;

    fn deref(&self) -> &Self::Target {
        &self.cached
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.cached.inner.lock().attachments -= 1;
        self.cached.attention.notify_one();
    }
}

/// See [`CachedPartition::try_turn`].
pub(super) struct ReadTurn(Arc<CachedPartition>);

impl Drop for ReadTurn {
    fn drop(&mut self) {
        self.0.inner.lock().is_being_read = false;
        self.0.changed.notify_waiters();
    }
}
