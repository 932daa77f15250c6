//! A limit on what many holders keep between uses.
//!
//! A cache library, such as `quick_cache` or `moka`, owns its values and finds each by its key. Here the holders keep
//! their own, so a reader that has a segment reaches its file and its indexes without a lookup in a table that all
//! partitions share. What is left to do is to pick whom to ask for something back.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// Something that holds part of a budget, and can give it back.
pub(crate) trait Evictable: Send + Sync {
    /// Whether it has been used since this was last asked, which spares it once.
    fn take_used(&self) -> bool;
    fn evict(&self);
}

/// Records use, for [`Evictable::take_used`].
#[derive(Debug, Default)]
pub(crate) struct UseFlag(AtomicBool);

impl UseFlag {
    #[inline]
    pub(crate) fn set(&self) {
        // Reading first keeps the cache line shared among readers.
        if !self.0.load(Relaxed) {
            self.0.store(true, Relaxed);
        }
    }

    pub(crate) fn take(&self) -> bool {
        self.0.swap(false, Relaxed)
    }
}

/// Evicts by the clock algorithm, so that a hit costs a reader no lock.
///
/// A charge stands until the hand reaches it, even if its holder has gone. So the budget errs on the low side.
#[derive(Debug)]
pub(crate) struct Budget {
    capacity: usize,
    ledger: Mutex<Ledger>,
}

#[derive(Debug, Default)]
struct Ledger {
    charges: VecDeque<(Weak<dyn Evictable>, usize)>,
    total: usize,
}

impl Budget {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity, ledger: Mutex::default() }
    }

    /// Counts `amount` against the budget and evicts until it fits. The caller must hold no lock that `evict` takes.
    pub(crate) fn charge(&self, holder: &Arc<impl Evictable + 'static>, amount: usize) {
        let mut victims = Vec::new();
        let mut ledger = self.ledger.lock();
        ledger.charges.push_back((Arc::downgrade(holder) as Weak<dyn Evictable>, amount));
        ledger.total += amount;
        let mut reprieves = ledger.charges.len();
        while ledger.total > self.capacity
            && let Some((holder, amount)) = ledger.charges.pop_front()
        {
            let alive = holder.upgrade();
            if reprieves > 0 && alive.as_ref().is_some_and(|holder| holder.take_used()) {
                reprieves -= 1;
                ledger.charges.push_back((holder, amount));
            } else {
                ledger.total -= amount;
                victims.extend(alive);
            }
        }
        drop(ledger);
        victims.iter().for_each(|victim| victim.evict());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default)]
    struct Item {
        used: UseFlag,
        evicted: AtomicBool,
    }

    impl Evictable for Item {
        fn take_used(&self) -> bool {
            self.used.take()
        }

        fn evict(&self) {
            self.evicted.store(true, Relaxed);
        }
    }

    #[test]
    fn the_oldest_unused_item_goes_first() {
        let (budget, items) = (Budget::new(25), [(); 3].map(|()| Arc::new(Item::default())));
        items[0].used.set();
        items.iter().for_each(|item| budget.charge(item, 10));
        assert_eq!(items.each_ref().map(|item| item.evicted.load(Relaxed)), [false, true, false]);
    }
}
