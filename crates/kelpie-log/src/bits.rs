//! Telling a flipped bit from other changes, by a checksum.

/// CRC-32C's, with its bits in the order in which they are processed.
const POLYNOMIAL: u32 = 0x82f6_3b78;

/// The one bit whose flipping would give `bytes` this CRC-32C, if there is one. Bits count from the first byte's lowest.
///
/// A CRC is linear, so what a flip does to it depends only on how many bits come after. That makes this a single pass.
pub fn flipped_bit(bytes: &[u8], checksum: u32) -> Option<usize> {
    let (difference, mut effect) = (crc32c::crc32c(bytes) ^ checksum, 1);
    (0..bytes.len() * 8).rev().take_while(|_| difference != 0).find(|_| {
        effect = (effect >> 1) ^ ((effect & 1) * POLYNOMIAL);
        effect == difference
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_one_bit_is_found_and_no_other_change() {
        let checksum = crc32c::crc32c(b"some bytes");
        for bit in 0..80 {
            let mut bytes = *b"some bytes";
            bytes[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(flipped_bit(&bytes, checksum), Some(bit));
        }
        assert_eq!([b"some bytes", b"same bytes"].map(|bytes| flipped_bit(bytes, checksum)), [None; 2]);
    }
}
