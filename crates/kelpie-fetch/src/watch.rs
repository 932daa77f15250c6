//! Telling fetches that a partition has changed.
//!
//! A subscription fires once, and must be renewed by whoever reads its news. So a session that its client has
//! abandoned costs one more append some work, and none after that.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

/// Where a fetch session or a parked fetch learns which of its partitions changed. It names them by its own numbers.
#[derive(Debug, Default)]
pub(crate) struct Inbox {
    changed: Mutex<Vec<usize>>,
    wakeup: Notify,
}

impl Inbox {
    /// Completes at the first change after this call. So call it before looking, and await it after.
    pub(crate) fn next_change(&self) -> Notified<'_> {
        self.wakeup.notified()
    }

    /// Visits the partitions that changed since this was last called. Call it before renewing their subscriptions.
    pub(crate) fn drain(&self, visit: impl FnMut(usize)) {
        self.changed.lock().drain(..).for_each(visit);
    }

    pub(crate) fn wake(&self) {
        self.wakeup.notify_waiters();
    }
}

/// A wish to hear of a partition's next change. It lapses when it is dropped.
#[derive(Debug)]
pub(crate) struct Subscription {
    inbox: Arc<Inbox>,
    number: usize,
    serial: u64,
    is_armed: AtomicBool,
}

impl Subscription {
    /// Makes sure that `current` will fire at the next change of the log with this serial number, if there is one.
    pub(crate) fn renew(
        current: &mut Option<Arc<Self>>,
        log: Option<(u64, &Watchers)>,
        inbox: &Arc<Inbox>,
        number: usize,
    ) {
        current.take_if(|current| Some(current.serial) != log.map(|(serial, _)| serial));
        let Some((serial, watchers)) = log else { return };
        let subscription = current.get_or_insert_with(|| {
            Arc::new(Self { inbox: Arc::clone(inbox), number, serial, is_armed: AtomicBool::new(false) })
        });
        if !subscription.is_armed.swap(true, Ordering::SeqCst) {
            watchers.add(subscription);
        }
    }
}

/// The armed subscriptions to one partition.
#[derive(Debug, Default)]
pub struct Watchers(Mutex<Vec<Weak<Subscription>>>);

impl Watchers {
    fn add(&self, subscription: &Arc<Subscription>) {
        let mut watchers = self.0.lock();
        if watchers.len() == watchers.capacity() {
            // Leaving room for as many again keeps this sweep rare.
            watchers.retain(|watcher| watcher.strong_count() > 0);
            let live = watchers.len();
            watchers.reserve(live);
        }
        watchers.push(Arc::downgrade(subscription));
    }

    /// Whether no fetch is waiting.
    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Tells them that the partition has changed.
    pub fn notify(&self) {
        let watchers = {
            // Most of them will be back.
            let mut watchers = self.0.lock();
            let next = Vec::with_capacity(watchers.len());
            std::mem::replace(&mut *watchers, next)
        };
        for subscription in watchers.iter().filter_map(Weak::upgrade) {
            subscription.is_armed.store(false, Ordering::SeqCst);
            subscription.inbox.changed.lock().push(subscription.number);
            subscription.inbox.wake();
        }
    }
}
