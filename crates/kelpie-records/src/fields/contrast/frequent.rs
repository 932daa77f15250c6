//! Counting the frequent items among any number of distinct ones, as in Manku and Motwani's lossy counting.

use std::collections::HashMap;
use std::hash::Hash;

const CAPACITY: usize = 1 << 15;

/// The bounds of how often something was seen. They are equal until items have had to be forgotten.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Count {
    pub(super) least: u64,
    pub(super) most: u64,
}

#[derive(Debug)]
pub(super) struct Frequent<T> {
    counts: HashMap<T, Count>,
    /// No item that is absent was seen more often.
    forgotten: u64,
}

impl<T> Default for Frequent<T> {
    fn default() -> Self {
        Self { counts: HashMap::new(), forgotten: 0 }
    }
}

impl<T: Hash + Eq> Frequent<T> {
    pub(super) fn add(&mut self, item: T) {
        let count = self.counts.entry(item).or_insert(Count { least: 0, most: self.forgotten });
        count.least += 1;
        count.most += 1;
        if self.counts.len() == CAPACITY {
            self.forget_the_rarer_half();
        }
    }

    pub(super) fn count(&self, item: &T) -> Count {
        self.counts.get(item).copied().unwrap_or(Count { least: 0, most: self.forgotten })
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &T> {
        self.counts.keys()
    }

    fn forget_the_rarer_half(&mut self) {
        let mut bounds: Vec<_> = self.counts.values().map(|count| count.most).collect();
        self.forgotten = *bounds.select_nth_unstable(CAPACITY / 2).1;
        self.counts.retain(|_, count| count.most > self.forgotten);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_that_becomes_frequent_late_is_counted_within_its_bounds() {
        let mut frequent = Frequent::default();
        frequent.add(-1);
        for id in 0..200_000 {
            frequent.add(if id >= 100_000 && id % 100 == 0 { -1 } else { id });
            assert!(frequent.counts.len() < CAPACITY);
        }
        let Count { least, most } = frequent.count(&-1);
        assert!(least == 1000 && (1001..1020).contains(&most), "{least}..={most}");
    }
}
