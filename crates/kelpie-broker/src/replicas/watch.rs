//! Telling fetches that a partition has changed.

use std::sync::Arc;

use foldhash::HashSet;
use parking_lot::Mutex;
use slab::Slab;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use super::Partition;

/// Where a fetch session or a parked fetch learns which of its partitions changed. It names them by its own numbers.
#[derive(Debug, Default)]
pub(crate) struct Inbox {
    changed: Mutex<HashSet<usize>>,
    arrival: Notify,
}

impl Inbox {
    /// Completes at the first change after this call. So call it before looking, and await it after.
    pub(crate) fn next_change(&self) -> Notified<'_> {
        self.arrival.notified()
    }

    /// The partitions that changed since this was last called.
    pub(crate) fn take(&self) -> HashSet<usize> {
        std::mem::take(&mut *self.changed.lock())
    }

    pub(crate) fn wake(&self) {
        self.arrival.notify_waiters();
    }
}

/// The inboxes that are subscribed to one partition.
#[derive(Debug, Default)]
pub(super) struct Watchers(Mutex<Slab<(Arc<Inbox>, usize)>>);

impl Watchers {
    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub(super) fn notify(&self) {
        for (_, (inbox, number)) in self.0.lock().iter() {
            inbox.changed.lock().insert(*number);
            inbox.wake();
        }
    }
}

/// Ends when it is dropped.
#[derive(Debug)]
pub(crate) struct Subscription {
    partition: Arc<Partition>,
    key: usize,
}

impl Subscription {
    pub(crate) fn new(partition: &Arc<Partition>, inbox: &Arc<Inbox>, number: usize) -> Self {
        let key = partition.watchers.0.lock().insert((Arc::clone(inbox), number));
        Self { partition: Arc::clone(partition), key }
    }

    pub(crate) fn is_to(&self, partition: &Arc<Partition>) -> bool {
        Arc::ptr_eq(&self.partition, partition)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut watchers = self.partition.watchers.0.lock();
        watchers.remove(self.key);
        if watchers.is_empty() {
            // Or each notification would go on visiting the places of a crowd that has left.
            watchers.clear();
        }
    }
}
