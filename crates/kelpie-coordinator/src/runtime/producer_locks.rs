//! Keeping a producer's markers and its transactional offset commits apart.
//!
//! A commit changes its coordinator at once and is appended later. A marker that came in between would make the log
//! refuse it, and the only way back from that is to load the whole shard again.

use std::sync::Arc;

use kelpie_host::collections::HashSet;
use kelpie_wire::ProducerId;
use parking_lot::Mutex;
use tokio::sync::Notify;

/// A lock for each producer, which takes memory only while it is held.
#[derive(Debug, Default)]
pub struct ProducerLocks {
    taken: Mutex<HashSet<ProducerId>>,
    released: Notify,
}

/// Lasts until it is dropped.
#[derive(Debug)]
pub struct ProducerLock {
    locks: Arc<ProducerLocks>,
    producer: ProducerId,
}

impl ProducerLocks {
    /// Waits until nobody else has the producer's lock.
    pub async fn lock(self: &Arc<Self>, producer: ProducerId) -> ProducerLock {
        loop {
            let released = self.released.notified();
            if self.taken.lock().insert(producer) {
                return ProducerLock { locks: Arc::clone(self), producer };
            }
            released.await;
        }
    }
}

impl Drop for ProducerLock {
    fn drop(&mut self) {
        self.locks.taken.lock().remove(&self.producer);
        self.locks.released.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_producer_waits_only_for_its_own_lock() {
        let locks = Arc::new(ProducerLocks::default());
        let first = locks.lock(ProducerId(1)).now_or_never().unwrap();
        let mut second = pin!(locks.lock(ProducerId(1)));
        assert!(locks.lock(ProducerId(2)).now_or_never().is_some());
        assert!(second.as_mut().now_or_never().is_none());
        drop(first);
        assert!(second.now_or_never().is_some());
        assert!(locks.taken.lock().is_empty());
    }
}
