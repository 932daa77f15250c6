//! CRC-32C, the checksum of Kafka's batches and of our own files.

use crc_fast::{CrcAlgorithm, Digest};

/// With its bits in the order in which they are processed.
const POLYNOMIAL: u32 = 0x82f6_3b78;

/// The checksum of `bytes`.
#[inline]
pub fn of(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

/// The checksum of the bytes that gave `checksum`, followed by `more`.
#[inline]
pub fn extend(checksum: u32, more: &[u8]) -> u32 {
    let mut digest = Digest::new_with_init_state(CrcAlgorithm::Crc32Iscsi, (!checksum).into());
    digest.update(more);
    digest.finalize() as u32
}

/// The one bit whose flipping would give `bytes` this checksum, if there is one. Bits count from the first byte's lowest.
///
/// A CRC is linear, so what a flip does to it depends only on how many bits come after. That makes this a single pass.
pub fn flipped_bit(bytes: &[u8], checksum: u32) -> Option<usize> {
    let (difference, mut effect) = (of(bytes) ^ checksum, 1);
    (0..bytes.len() * 8).rev().take_while(|_| difference != 0).find(|_| {
        effect = (effect >> 1) ^ ((effect & 1) * POLYNOMIAL);
        effect == difference
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checksum_is_the_same_wherever_its_bytes_are_split() {
        assert_eq!(of(b"123456789"), 0xe306_9283, "the algorithm's published check value");
        let bytes: Vec<_> = (0..2000_u32).map(|n| (n * n) as u8).collect();
        for (first, rest) in (0..=bytes.len()).map(|at| bytes.split_at(at)) {
            assert_eq!(extend(of(first), rest), of(&bytes));
        }
    }

    #[test]
    fn any_one_bit_is_found_and_no_other_change() {
        let checksum = of(b"some bytes");
        for bit in 0..80 {
            let mut bytes = *b"some bytes";
            bytes[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(flipped_bit(&bytes, checksum), Some(bit));
        }
        assert_eq!([b"some bytes", b"same bytes"].map(|bytes| flipped_bit(bytes, checksum)), [None; 2]);
    }
}
