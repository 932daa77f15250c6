//! Choosing a record's partition as the Java client does, so that a key goes where other producers send it.

use kelpie_wire::batch::Record;

/// How much goes to one partition before records without keys move on to the next (KIP-794).
const STICKY_BYTES: usize = 16 << 10;

#[derive(Debug)]
pub(super) struct Partitioner {
    count: usize,
    sticky: usize,
    sticky_bytes: usize,
}

impl Partitioner {
    /// Chooses among `count` partitions, at least one. The seed says where records without keys go first.
    pub(super) fn new(count: usize, seed: usize) -> Self {
        Self { count, sticky: seed % count, sticky_bytes: 0 }
    }

    /// Goes by the key. Records without one stay together if they come from the same partition of another topic.
    pub(super) fn choose(&mut self, record: &Record, origin: Option<usize>) -> usize {
        match (&record.key, origin) {
            (Some(key), _) => (murmur2(key) & 0x7fff_ffff) as usize % self.count,
            (None, Some(origin)) => origin % self.count,
            (None, None) => {
                if self.sticky_bytes >= STICKY_BYTES {
                    (self.sticky, self.sticky_bytes) = ((self.sticky + 1) % self.count, 0);
                }
                self.sticky_bytes += 1 + record.value.as_deref().map_or(0, <[u8]>::len);
                self.sticky
            }
        }
    }
}

/// Austin Appleby's 32-bit MurmurHash2, with Kafka's seed.
fn murmur2(key: &[u8]) -> u32 {
    const SEED: u32 = 0x9747_b28c;
    const MULTIPLIER: u32 = 0x5bd1_e995;

    let (words, tail) = key.as_chunks();
    let mut hash = SEED ^ key.len() as u32;
    for &word in words {
        let word = u32::from_le_bytes(word).wrapping_mul(MULTIPLIER);
        hash = hash.wrapping_mul(MULTIPLIER) ^ (word ^ word >> 24).wrapping_mul(MULTIPLIER);
    }
    if !tail.is_empty() {
        hash = (hash ^ tail.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte))).wrapping_mul(MULTIPLIER);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(MULTIPLIER);
    hash ^ hash >> 15
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_hash_as_in_the_java_client() {
        for (key, expected) in [("21", -973_932_308), ("abc", 479_470_107), ("foobar", -790_332_482)] {
            assert_eq!(murmur2(key.as_bytes()) as i32, expected, "{key}");
        }
    }
}
