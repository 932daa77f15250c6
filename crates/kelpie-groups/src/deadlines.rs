//! Timers, in the order in which they fall due.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

/// At most one deadline for each key. Every operation takes logarithmic time.
#[derive(Debug)]
pub(crate) struct Deadlines<Key> {
    by_key: BTreeMap<Key, Instant>,
    by_time: BTreeSet<(Instant, Key)>,
}

impl<Key> Default for Deadlines<Key> {
    fn default() -> Self {
        Self { by_key: BTreeMap::new(), by_time: BTreeSet::new() }
    }
}

impl<Key: Ord + Clone> Deadlines<Key> {
    pub(crate) fn set(&mut self, key: Key, due: Instant) {
        if let Some(before) = self.by_key.insert(key.clone(), due) {
            self.by_time.remove(&(before, key.clone()));
        }
        self.by_time.insert((due, key));
    }

    /// Sets the deadline unless the key has an earlier one.
    pub(crate) fn set_at_latest(&mut self, key: &Key, due: Instant) {
        if self.by_key.get(key).is_none_or(|&before| due < before) {
            self.set(key.clone(), due);
        }
    }

    pub(crate) fn cancel(&mut self, key: &Key) {
        if let Some((key, due)) = self.by_key.remove_entry(key) {
            self.by_time.remove(&(due, key));
        }
    }

    pub(crate) fn next(&self) -> Option<Instant> {
        self.by_time.first().map(|&(due, _)| due)
    }

    pub(crate) fn pop_due(&mut self, now: Instant) -> Option<Key> {
        self.next().filter(|&due| due <= now)?;
        let (_, key) = self.by_time.pop_first()?;
        self.by_key.remove(&key);
        Some(key)
    }
}

/// A timeout as a client states it. A negative one has already passed.
pub(crate) fn millis(timeout_ms: i32) -> Duration {
    Duration::from_millis(timeout_ms.try_into().unwrap_or(0))
}
