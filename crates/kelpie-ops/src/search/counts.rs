//! Counting how often each value occurs, among more values than fit in memory.
//!
//! Each time that the table is full, it is emptied into a [`Sorter`], in which equal values meet by their hash. A second
//! sorter then puts them in the order of their counts.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::{io, iter};

use bytes::Buf;
use kelpie_wire::{Bytes, Offset, Timestamp};

use crate::replay::Error;
use crate::sorter::{SortKey, Sorter};

const BUDGET_BYTES: usize = 12 << 20;
/// What a value takes in the table, besides its own bytes.
const ENTRY_BYTES: usize = 64;

/// How often each value has been seen.
#[derive(Debug)]
pub struct Counts {
    budget_bytes: usize,
    table: HashMap<Box<[u8]>, u64>,
    table_bytes: usize,
    hasher: RandomState,
    by_hash: Option<Sorter>,
}

impl Default for Counts {
    fn default() -> Self {
        Self::within(BUDGET_BYTES)
    }
}

impl Counts {
    fn within(budget_bytes: usize) -> Self {
        Self { budget_bytes, table: HashMap::new(), table_bytes: 0, hasher: RandomState::new(), by_hash: None }
    }

    /// Counts a value once more.
    pub fn add(&mut self, value: &[u8]) -> Result<(), Error> {
        if let Some(count) = self.table.get_mut(value) {
            *count += 1;
            return Ok(());
        }
        self.table.insert(value.into(), 1);
        self.table_bytes += ENTRY_BYTES + value.len();
        if self.table_bytes >= self.budget_bytes { self.spill().map_err(Error::Spill) } else { Ok(()) }
    }

    /// Each value with its count, most frequent first. Those of one count go by their first bytes.
    pub fn finish(self) -> Result<impl Iterator<Item = Result<(Bytes, u64), Error>>, Error> {
        let mut sorted = self.by_count().and_then(Sorter::finish).map_err(Error::Spill)?;
        let next = move || sorted.next().map_err(Error::Spill).transpose();
        Ok(iter::from_fn(next).map(|entry| entry.map(|(key, value)| (value, key.timestamp.0.unsigned_abs()))))
    }

    fn spill(&mut self) -> io::Result<()> {
        let by_hash = self.by_hash.get_or_insert_with(|| Sorter::new(self.budget_bytes));
        self.table_bytes = 0;
        self.table.drain().try_for_each(|(value, count)| {
            let key =
                SortKey { timestamp: Timestamp(self.hasher.hash_one(&value) as i64), partition: 0, offset: Offset(0) };
            by_hash.push(key, |bytes| bytes.extend([&count.to_be_bytes()[..], &value].concat()))
        })
    }

    fn by_count(mut self) -> io::Result<Sorter> {
        let mut by_count = Sorter::new(self.budget_bytes);
        if self.by_hash.is_some() {
            self.spill()?;
        }
        let Some(by_hash) = self.by_hash else {
            let mut entries: Vec<_> = self.table.into_iter().collect();
            entries.sort_unstable();
            for (rank, (value, count)) in (0..).zip(entries) {
                by_count.push(key(count, 0, rank), |bytes| bytes.extend(value))?;
            }
            return Ok(by_count);
        };
        drop(self.table);
        let mut sorted = by_hash.finish()?;
        let mut next = sorted.next()?;
        while let Some((hash, _)) = next {
            let mut colliding = BTreeMap::<Bytes, u64>::new();
            while let Some((_, mut value)) = next.take_if(|(own, _)| *own == hash) {
                let count = value.get_u64();
                *colliding.entry(value).or_default() += count;
                next = sorted.next()?;
            }
            for (value, count) in colliding {
                let start =
                    value.iter().chain(iter::repeat(&0)).take(12).fold(0, |it, &byte| it << 8 | u128::from(byte));
                let (high, low) = ((start >> 64) as i32 ^ i32::MIN, start as i64 ^ i64::MIN);
                by_count.push(key(count, high, low), |bytes| bytes.extend(value))?;
            }
        }
        Ok(by_count)
    }
}

/// Sorts by a count, downwards, and then by two numbers.
fn key(count: u64, high: i32, low: i64) -> SortKey {
    SortKey { timestamp: Timestamp(-(count as i64)), partition: high, offset: Offset(low) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counts_are_the_same_whatever_the_budget() {
        let mut random = fastrand::Rng::with_seed(1);
        let values: Vec<_> =
            (0..3000).map(|_| Bytes::from((random.u32(..30) * random.u32(..30)).to_string())).collect();
        let mut model = BTreeMap::<Bytes, u64>::new();
        values.iter().for_each(|value| *model.entry(value.clone()).or_default() += 1);
        let mut expected: Vec<_> = model.into_iter().collect();
        expected.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        for budget_bytes in [200, 5000, 1 << 20] {
            let mut counts = Counts::within(budget_bytes);
            values.iter().for_each(|value| counts.add(value).unwrap());
            assert_eq!(counts.finish().unwrap().map(Result::unwrap).collect::<Vec<_>>(), expected, "{budget_bytes}");
        }
    }
}
