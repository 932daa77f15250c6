//! Telling whether the topics that a group reads have changed (KIP-1101).

use std::collections::BTreeSet;

use kelpie_metadata::Image;

use crate::owned::Text;

/// FNV-1a over all that an assignment depends on. It goes into the log, so it must never change.
pub(crate) fn topics_hash(names: &BTreeSet<Text>, image: &Image) -> i64 {
    let topics = names.iter().filter_map(|name| image.topic(name));
    let bytes = topics.flat_map(|topic| topic.id.0.into_iter().chain((topic.partitions.len() as u32).to_be_bytes()));
    bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)) as i64
}
