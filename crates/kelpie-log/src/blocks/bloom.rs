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
pub(super) fn build(hashes: &[u64], budget_bytes: usize) -> Vec<u8> {
    let keys = if hashes.len() * LEAST_BITS_A_KEY > budget_bytes * 8 { count_distinct(hashes) } else { hashes.len() };
    let bits = (budget_bytes * 8).clamp(keys * LEAST_BITS_A_KEY, keys * MOST_BITS_A_KEY);
    let mut buckets = vec![[0_u32; 8]; bits.div_ceil(BUCKET_BYTES * 8)];
    for &hash in hashes {
        let number = bucket_of(hash, buckets.len());
        buckets[number].iter_mut().zip(masks(hash)).for_each(|(word, mask)| *word |= mask);
    }
    let words: Vec<_> = buckets.as_flattened().iter().map(|word| word.to_le_bytes()).collect();
    words.into_flattened()
}

/// To within about a hundredth, by linear counting. Sorting them would cost more than all else that the index does.
fn count_distinct(hashes: &[u64]) -> usize {
    let mut words = vec![0_u64; hashes.len().div_ceil(8)];
    for &hash in hashes {
        let number = bucket_of(hash, words.len());
        words[number] |= 1 << (hash % 64);
    }
    let (all, set) = (words.len() as f64 * 64.0, words.iter().map(|word| word.count_ones()).sum::<u32>());
    (-all * (-f64::from(set) / all).ln_1p()).round() as usize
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
        let filter = build(&[hash(b"4515")], 0);
        assert_eq!(
            Vec::from_iter(filter.as_chunks().0.iter().map(|it| u32::from_le_bytes(*it).ilog2())),
            [21, 3, 9, 18, 29, 31, 4, 31]
        );
    }

    #[test]
    fn a_filter_has_every_key_and_few_others_in_under_twelve_bits_each() {
        let hashes = |numbers: std::ops::Range<u32>| numbers.map(|number| hash(&number.to_be_bytes()));
        let filter = build(&Vec::from_iter(hashes(0..5000).chain(hashes(0..5000))), 1000);
        assert!(filter.len() * 8 < 5000 * 12);
        assert!(hashes(0..5000).all(|hash| may_contain(&filter, hash)));
        assert!(hashes(5000..105_000).filter(|&hash| may_contain(&filter, hash)).count() < 1000);
        assert!(!may_contain(&build(&[], 1000), 7));
    }
}
