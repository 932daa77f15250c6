//! CRC-32C, the checksum of Kafka's batches and of our own files.

use crc_fast::{CrcAlgorithm, Digest};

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
}
