//! The ways in which Kafka's clients turn a key into a partition.

use std::fmt;

/// A client's default hash of keys. A key's partition is its hash modulo the number of partitions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyHash {
    /// The Java client's.
    Murmur2,
    /// librdkafka's `consistent_random`.
    Crc32,
    /// sarama's `NewHashPartitioner`, which librdkafka has as `fnv1a`.
    Fnv1a,
}

impl KeyHash {
    /// Every one of them.
    pub const ALL: [Self; 3] = [Self::Murmur2, Self::Crc32, Self::Fnv1a];

    /// The client whose default it is.
    pub fn client(self) -> &'static str {
        match self {
            Self::Murmur2 => "Java",
            Self::Crc32 => "librdkafka",
            Self::Fnv1a => "sarama",
        }
    }

    /// The hash of a key. Each client is rid of the sign in a way of its own.
    pub fn of(self, key: &[u8]) -> u32 {
        match self {
            Self::Murmur2 => murmur2(key) & 0x7fff_ffff,
            Self::Crc32 => crc_fast::crc32_iso_hdlc(key),
            Self::Fnv1a => fnv1a(key).cast_signed().unsigned_abs(),
        }
    }
}

impl fmt::Display for KeyHash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Murmur2 => "murmur2",
            Self::Crc32 => "crc32",
            Self::Fnv1a => "fnv1a",
        })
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

fn fnv1a(key: &[u8]) -> u32 {
    const OFFSET_BASIS: u32 = 0x811c_9dc5;
    const PRIME: u32 = 0x0100_0193;
    key.iter().fold(OFFSET_BASIS, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(PRIME))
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

    #[test]
    fn crc32_keeps_its_top_bit_and_fnv1a_is_negated() {
        assert_eq!(KeyHash::Crc32.of(b"123456789"), 0xcbf4_3926);
        for (key, expected) in [("kafka", 0x0d33_c4e1), ("1234", 0x023b_dd03), ("", 0x7ee3_623b)] {
            assert_eq!(KeyHash::Fnv1a.of(key.as_bytes()), expected, "{key}");
        }
    }
}
