//! The features whose levels a cluster agrees on (KIP-584).

use std::ops::RangeInclusive;

/// Its level fixes the versions of the metadata records.
pub const METADATA_VERSION_FEATURE: &str = "metadata.version";
/// The one level of [`METADATA_VERSION_FEATURE`] that we run at: that of Kafka 4.4.
pub const METADATA_VERSION: i16 = 33;

/// Level 1 has flexible records, and level 2 the protocol of KIP-890.
pub const TRANSACTION_VERSION_FEATURE: &str = "transaction.version";

/// Every feature that we have, with the levels that we run at. A new cluster starts at the highest of each.
pub const FEATURES: [(&str, RangeInclusive<i16>); 4] = [
    (METADATA_VERSION_FEATURE, METADATA_VERSION..=METADATA_VERSION),
    // KIP-966.
    ("eligible.leader.replicas.version", 1..=1),
    // The consumer protocol of KIP-848.
    ("group.version", 1..=1),
    (TRANSACTION_VERSION_FEATURE, 0..=2),
];
