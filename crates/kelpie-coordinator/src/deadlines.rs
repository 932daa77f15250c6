//! Timers, in the order in which they fall due.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

/// At most one deadline for each key. Every operation takes logarithmic time.
#[derive(Debug)]
pub struct Deadlines<Key> {
    by_key: BTreeMap<Key, Instant>,
    by_time: BTreeSet<(Instant, Key)>,
}

impl<Key> Default for Deadlines<Key> {
    fn default() -> Self {
        Self { by_key: BTreeMap::new(), by_time: BTreeSet::new() }
    }
}

impl<Key: Ord + Clone> Deadlines<Key> {
    /// Sets the deadline, in place of any that the key has.
    pub fn set(&mut self, key: Key, due: Instant) {
        if let Some(before) = self.by_key.insert(key.clone(), due) {
            self.by_time.remove(&(before, key.clone()));
        }
        self.by_time.insert((due, key));
    }

    /// Sets the deadline unless the key has an earlier one.
    pub fn set_at_latest(&mut self, key: &Key, due: Instant) {
        if self.by_key.get(key).is_none_or(|&before| due < before) {
            self.set(key.clone(), due);
        }
    }

    /// Sets the deadline unless the key has one.
    pub fn set_if_absent(&mut self, key: &Key, due: Instant) {
        if !self.by_key.contains_key(key) {
            self.set(key.clone(), due);
        }
    }

    /// Removes the key's deadline, if it has one.
    pub fn cancel(&mut self, key: &Key) {
        if let Some((key, due)) = self.by_key.remove_entry(key) {
            self.by_time.remove(&(due, key));
        }
    }

    /// The earliest.
    pub fn next(&self) -> Option<Instant> {
        self.by_time.first().map(|&(due, _)| due)
    }

    /// Removes the earliest if it has come, and gives its key.
    pub fn pop_due(&mut self, now: Instant) -> Option<Key> {
        self.next().filter(|&due| due <= now)?;
        let (_, key) = self.by_time.pop_first()?;
        self.by_key.remove(&key);
        Some(key)
    }
}
