//! Learning from where a topic's keys are which hash its producers used.
//!
//! A key with the hash `h` is in partition `p` of `n` only if `n` divides `h - p`. So the greatest common divisor of
//! those differences sums up any number of keys, and it does so without knowing `n`, which a dump does not give.

use std::collections::BTreeSet;

use crate::produce::KeyHash;

/// A fit is no accident once the odds against one are this long.
const CONVINCING_ODDS: u64 = 1000;
/// So many different keys give those odds even in two partitions.
const MANY_KEYS: usize = 11;

/// Why a source does not say where its keys belong in another number of partitions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Undecided {
    /// No hash puts the keys where they are.
    NoneFits,
    /// Each of these does, and they disagree about the destination.
    SeveralFit(Vec<KeyHash>),
    /// A stream has turned out to be from more partitions than it began with.
    Outgrown,
}

/// The numbers of partitions among which a hash puts some keys where they are.
#[derive(Debug, Clone, Copy, Default)]
struct Counts {
    /// Each divides this.
    multiple: u32,
    /// Each is above this.
    highest_partition: u32,
}

impl Counts {
    fn narrow(&mut self, hash: u32, partition: u32) {
        let mut other = hash.checked_sub(partition).unwrap_or(1);
        while other != 0 {
            (self.multiple, other) = (other, self.multiple % other);
        }
        self.highest_partition = self.highest_partition.max(partition);
    }

    fn contains(self, count: u32) -> bool {
        count > self.highest_partition && self.multiple.is_multiple_of(count)
    }

    fn is_empty(self) -> bool {
        (1..=self.highest_partition).contains(&self.multiple)
    }
}

/// What the keys of a source have shown so far.
#[derive(Debug, Clone)]
pub struct Evidence {
    source_count: Option<u32>,
    destination_count: u32,
    /// For each hash, what all keys allow.
    counts: [Counts; 3],
    /// For each hash, what those keys allow that do not fit the source as it is. They may be from before it grew.
    earlier_counts: [Counts; 3],
    /// A few hashes, to tell many keys from one that repeats.
    distinct: BTreeSet<u32>,
    /// For each two hashes, whether they part over a key that is to be placed. `None` while there is no such key.
    disagreements: Option<[[bool; 3]; 3]>,
}

impl Evidence {
    /// Nothing yet, of a source with so many partitions if that is known.
    pub fn new(source_count: Option<usize>, destination_count: usize) -> Self {
        Self {
            source_count: source_count.map(|count| count as u32),
            destination_count: destination_count as u32,
            counts: Default::default(),
            earlier_counts: Default::default(),
            distinct: BTreeSet::new(),
            disagreements: None,
        }
    }

    /// Takes a key that is in this partition of the source. An empty one shows nothing: librdkafka scatters those.
    pub(super) fn learn(&mut self, key: &[u8], partition: i32) {
        if key.is_empty() {
            return;
        }
        let hashes = KeyHash::ALL.map(|hash| hash.of(key));
        let partition = partition as u32;
        for (index, hash) in hashes.into_iter().enumerate() {
            self.counts[index].narrow(hash, partition);
            if self.source_count.is_some_and(|count| hash % count != partition) {
                self.earlier_counts[index].narrow(hash, partition);
            }
        }
        if self.distinct.len() < MANY_KEYS {
            self.distinct.insert(hashes[0]);
        }
    }

    /// Takes a key that is in this partition of the source, and is to be placed in the destination.
    pub fn observe(&mut self, key: &[u8], partition: i32) {
        if key.is_empty() {
            return;
        }
        self.learn(key, partition);
        let places = KeyHash::ALL.map(|hash| hash.of(key) % self.destination_count);
        for (row, place) in self.disagreements.get_or_insert_default().iter_mut().zip(places) {
            row.iter_mut().zip(places).for_each(|(disagrees, other)| *disagrees |= place != other);
        }
    }

    /// The hash for the keys that were observed, or `None` if there were none.
    pub(super) fn verdict(&self) -> Result<Option<KeyHash>, Undecided> {
        let Some(disagreements) = self.disagreements else { return Ok(None) };
        match self.candidates()[..] {
            [] => Err(Undecided::NoneFits),
            [first, ref others @ ..] if others.iter().any(|&other| disagreements[first as usize][other as usize]) => {
                Err(Undecided::SeveralFit(self.candidates()))
            }
            [first, ..] => Ok(Some(first)),
        }
    }

    /// Whether there is a key to place, and no need of more to choose between hashes.
    pub(super) fn is_settled(&self) -> bool {
        self.disagreements.is_some() && self.candidates().len() <= 1
    }

    /// The hash that fits, if just one does.
    pub(super) fn shown(&self) -> Option<KeyHash> {
        if let [hash] = self.candidates()[..] { Some(hash) } else { None }
    }

    /// The hash that fits too many keys for that to be chance, though the number of partitions was free to choose.
    pub(super) fn proven(&self) -> Option<KeyHash> {
        self.fitting(|index| {
            let counts = self.counts[index];
            // The first key fits some number whatever the hash.
            let odds = u64::from(counts.multiple).saturating_pow(self.distinct.len().saturating_sub(1) as u32);
            !counts.is_empty() && odds >= CONVINCING_ODDS
        })
        .pop()
    }

    /// Whether some hash would leave every key in the destination's partition of the same number.
    pub(super) fn fits_destination(&self) -> bool {
        self.counts.iter().any(|counts| counts.contains(self.destination_count))
    }

    fn candidates(&self) -> Vec<KeyHash> {
        let Some(count) = self.source_count else { return self.fitting(|index| !self.counts[index].is_empty()) };
        let fitting = self.fitting(|index| self.counts[index].contains(count));
        if !fitting.is_empty() || self.distinct.len() < MANY_KEYS {
            return fitting;
        }
        self.fitting(|index| (1..count).any(|earlier| self.earlier_counts[index].contains(earlier)))
    }

    fn fitting(&self, fits: impl Fn(usize) -> bool) -> Vec<KeyHash> {
        KeyHash::ALL.into_iter().filter(|&hash| fits(hash as usize)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Evidence {
        /// After so many more keys, which a producer has hashed among so many partitions.
        pub(in crate::copy) fn after(mut self, keys: u32, hash: KeyHash, count: u32) -> Self {
            for key in (0..keys).map(|number| format!("user-{number}")) {
                self.observe(key.as_bytes(), (hash.of(key.as_bytes()) % count) as i32);
            }
            self
        }
    }

    #[test]
    fn each_hash_is_recognised_with_or_without_the_number_of_partitions() {
        for hash in KeyHash::ALL {
            for count in 2..50 {
                for known in [Some(count as usize), None] {
                    let evidence = Evidence::new(known, 7).after(40, hash, count);
                    assert_eq!((evidence.verdict(), evidence.proven()), (Ok(Some(hash)), Some(hash)), "{count}");
                }
            }
        }
    }

    #[test]
    fn a_source_may_have_grown_but_not_have_two_kinds_of_producer() {
        let begun = |count| Evidence::new(Some(6), 7).after(40, KeyHash::Crc32, count);
        for earlier in 1..6 {
            assert_eq!(begun(earlier).after(40, KeyHash::Crc32, 6).verdict(), Ok(Some(KeyHash::Crc32)), "{earlier}");
        }
        assert_eq!(begun(6).after(40, KeyHash::Murmur2, 6).verdict(), Err(Undecided::NoneFits));
    }

    #[test]
    fn hashes_that_all_fit_matter_only_where_they_disagree() {
        let places = |key: &String, count| KeyHash::ALL.map(|hash| hash.of(key.as_bytes()) % count);
        let verdict = |agree: bool| {
            let mut keys = (0..).map(|number: u32| number.to_string());
            let key = keys.find(|key| places(key, 2) == [0; 3] && (places(key, 3) == [0; 3]) == agree).unwrap();
            let mut evidence = Evidence::new(Some(2), 3);
            evidence.observe(key.as_bytes(), 0);
            evidence.verdict()
        };
        assert_eq!(verdict(true), Ok(Some(KeyHash::Murmur2)));
        assert_eq!(verdict(false), Err(Undecided::SeveralFit(KeyHash::ALL.into())));
    }

    #[test]
    fn empty_keys_show_nothing() {
        let mut evidence = Evidence::new(Some(3), 7).after(40, KeyHash::Crc32, 3);
        (0..3).for_each(|partition| evidence.observe(b"", partition));
        assert_eq!(evidence.verdict(), Ok(Some(KeyHash::Crc32)));
    }
}
