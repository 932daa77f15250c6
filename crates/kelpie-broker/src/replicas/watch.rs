//! Telling fetches that a partition has changed.
//!
//! A subscription fires once, and must be renewed by whoever reads its news. So a session that its client has
//! abandoned costs one more append some work, and none after that.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use foldhash::HashSet;
use parking_lot::Mutex;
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

/// A wish to hear of a partition's next change. It lapses when it is dropped.
#[derive(Debug)]
pub(crate) struct Subscription {
    inbox: Arc<Inbox>,
    number: usize,
    serial: u64,
    fired: AtomicBool,
}

impl Subscription {
    /// Makes sure that `current` will fire at the partition's next change. Without a partition, there is none.
    pub(crate) fn renew(
        current: &mut Option<Arc<Self>>,
        partition: Option<&Arc<Partition>>,
        inbox: &Arc<Inbox>,
        number: usize,
    ) {
        if !current.as_ref().zip(partition).is_some_and(|(current, partition)| current.is_watching(partition)) {
            *current = partition.map(|partition| Self::new(partition, inbox, number));
        }
    }

    fn new(partition: &Partition, inbox: &Arc<Inbox>, number: usize) -> Arc<Self> {
        let subscription = Arc::new(Self {
            inbox: Arc::clone(inbox),
            number,
            serial: partition.serial,
            fired: AtomicBool::new(false),
        });
        let mut watchers = partition.watchers.0.lock();
        if watchers.len() == watchers.capacity() {
            // Leaving room for as many again keeps this sweep rare.
            watchers.retain(|watcher| watcher.strong_count() > 0);
            let live = watchers.len();
            watchers.reserve(live);
        }
        watchers.push(Arc::downgrade(&subscription));
        subscription
    }

    fn is_watching(&self, partition: &Partition) -> bool {
        self.serial == partition.serial && !self.fired.load(Ordering::SeqCst)
    }
}

/// The subscriptions to one partition.
#[derive(Debug, Default)]
pub(super) struct Watchers(Mutex<Vec<Weak<Subscription>>>);

impl Watchers {
    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub(super) fn notify(&self) {
        let watchers = std::mem::take(&mut *self.0.lock());
        for subscription in watchers.iter().filter_map(Weak::upgrade) {
            subscription.fired.store(true, Ordering::SeqCst);
            subscription.inbox.changed.lock().insert(subscription.number);
            subscription.inbox.wake();
        }
    }
}
