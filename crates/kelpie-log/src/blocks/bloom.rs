//! A split-block Bloom filter, laid out as in the Parquet format: a key sets one bit in each word of one 32-byte bucket.
//!
//! The libraries own their bits, so each of a log's thousands of filters would be copied before it was asked one question.

use twox_hash::XxHash3_64;

const BUCKET_BYTES: usize = 32;
const SALTS: [u32; 8] =
    [0x47b6_137b, 0x4497_4d91, 0x8824_ad5b, 0xa2b7_289d, 0x7054_95c7, 0x2df1_424b, 0x9efc_4947, 0x5c6b_fb31];

/// With these, under one in a hundred blocks is read for nothing.
const LEAST_BITS_A_KEY: usize = 11;
/// With these, under one in ten thousand is.
const MOST_BITS_A_KEY: usize = 28;

#[inline]
pub(super) fn hash(key: &[u8]) -> u64 {
    XxHash3_64::oneshot(key)
}

/// The filter takes more than `budget_bytes` only if there are too many distinct keys for that.
pub(super) fn build(hashes: &mut Vec<u64>, budget_bytes: usize) -> Vec<u8> {
    if hashes.len() * LEAST_BITS_A_KEY > budget_bytes * 8 {
        hashes.sort_unstable();
        hashes.dedup();
    }
    let bits = (budget_bytes * 8).clamp(hashes.len() * LEAST_BITS_A_KEY, hashes.len() * MOST_BITS_A_KEY);
    let mut buckets = vec![[0_u32; 8]; bits.div_ceil(BUCKET_BYTES * 8)];
    for &hash in &*hashes {
        let number = bucket_of(hash, buckets.len());
        buckets[number].iter_mut().zip(masks(hash)).for_each(|(word, mask)| *word |= mask);
    }
    buckets.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub(super) fn may_contain(filter: &[u8], hash: u64) -> bool {
    let (buckets, _) = filter.as_chunks::<BUCKET_BYTES>();
    let has_all = |bucket: &[u8; BUCKET_BYTES]| {
        bucket.as_chunks().0.iter().zip(masks(hash)).all(|(word, mask)| u32::from_le_bytes(*word) & mask != 0)
    };
    buckets.get(bucket_of(hash, buckets.len())).is_some_and(has_all)
}

fn bucket_of(hash: u64, buckets: usize) -> usize {
    (((hash >> 32) * buckets as u64) >> 32) as usize
}

fn masks(hash: u64) -> [u32; 8] {
    SALTS.map(|salt| 1 << ((hash as u32).wrapping_mul(salt) >> 27))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_filters_keep_their_meaning() {
        assert_eq!(hash(b""), 0x2d06_8005_38d3_94c2, "XXH3's own test vector");
        let filter = build(&mut vec![hash(b"4515")], 0);
        assert_eq!(
            Vec::from_iter(filter.as_chunks().0.iter().map(|it| u32::from_le_bytes(*it).ilog2())),
            [21, 3, 9, 18, 29, 31, 4, 31]
        );
    }

    #[test]
    fn a_filter_has_every_key_and_few_others_in_under_twelve_bits_each() {
        let hashes = |numbers: std::ops::Range<u32>| numbers.map(|number| hash(&number.to_be_bytes()));
        let filter = build(&mut hashes(0..5000).chain(hashes(0..5000)).collect(), 1000);
        assert!(filter.len() * 8 < 5000 * 12);
        assert!(hashes(0..5000).all(|hash| may_contain(&filter, hash)));
        assert!(hashes(5000..105_000).filter(|&hash| may_contain(&filter, hash)).count() < 1000);
        assert!(!may_contain(&build(&mut Vec::new(), 1000), 7));
    }
}
