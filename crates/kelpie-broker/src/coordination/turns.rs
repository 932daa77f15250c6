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
pub(crate) struct Turns {
    taken: Mutex<HashSet<ProducerId>>,
    ended: Notify,
}

/// Lasts until it is dropped.
#[derive(Debug)]
pub(super) struct Turn {
    turns: Arc<Turns>,
    producer: ProducerId,
}

impl Turns {
    pub(super) async fn take(self: &Arc<Self>, producer: ProducerId) -> Turn {
        loop {
            let ended = self.ended.notified();
            if self.taken.lock().insert(producer) {
                return Turn { turns: Arc::clone(self), producer };
            }
            ended.await;
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.turns.taken.lock().remove(&self.producer);
        self.turns.ended.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_producer_waits_only_for_its_own_turn() {
        let turns = Arc::new(Turns::default());
        let first = turns.take(ProducerId(1)).now_or_never().unwrap();
        let mut second = pin!(turns.take(ProducerId(1)));
        assert!(turns.take(ProducerId(2)).now_or_never().is_some());
        assert!(second.as_mut().now_or_never().is_none());
        drop(first);
        assert!(second.now_or_never().is_some());
        assert!(turns.taken.lock().is_empty());
    }
}
