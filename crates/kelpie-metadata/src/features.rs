//! The features whose levels a cluster agrees on (KIP-584).

use std::fmt;
use std::ops::RangeInclusive;

/// Its level fixes the versions of the metadata records.
pub const METADATA_VERSION_FEATURE: &str = "metadata.version";
/// The level of [`METADATA_VERSION_FEATURE`] that our controllers write at: that of Kafka 4.4.
pub const METADATA_VERSION: i16 = 33;
/// That of Kafka 4.0.
const OLDEST_METADATA_VERSION: i16 = 25;

/// Level 1 has eligible leader replicas (KIP-966), and with them a `min.insync.replicas` for the whole cluster.
pub const ELR_VERSION_FEATURE: &str = "eligible.leader.replicas.version";
/// Level 1 has the consumer protocol of KIP-848.
pub const GROUP_VERSION_FEATURE: &str = "group.version";
/// Level 1 has share groups (KIP-932), and level 2 their dead-letter topics (KIP-1191).
pub const SHARE_VERSION_FEATURE: &str = "share.version";
/// The highest level of [`SHARE_VERSION_FEATURE`] that this release has.
pub const SHARE_VERSION: i16 = 2;
/// Level 1 has streams groups (KIP-1071).
pub const STREAMS_VERSION_FEATURE: &str = "streams.version";
/// Level 1 has flexible records, and level 2 the protocol of KIP-890.
pub const TRANSACTION_VERSION_FEATURE: &str = "transaction.version";

/// Says what Kelpie may write or send that Kafka has no word for: records, requests and formats of the store. The
/// active controller raises it once every node supports the next level. Under Kafka's controllers it stays 0.
pub const KELPIE_VERSION_FEATURE: &str = "kelpie.version";
/// The highest level of [`KELPIE_VERSION_FEATURE`] that this release has.
pub const KELPIE_VERSION: i16 = 1;

/// Every feature that we have, with the levels that a broker runs at. A new cluster starts at the highest of each.
pub const FEATURES: [(&str, RangeInclusive<i16>); 7] = [
    (METADATA_VERSION_FEATURE, OLDEST_METADATA_VERSION..=METADATA_VERSION),
    (ELR_VERSION_FEATURE, 0..=1),
    (GROUP_VERSION_FEATURE, 0..=1),
    (SHARE_VERSION_FEATURE, 0..=SHARE_VERSION),
    (STREAMS_VERSION_FEATURE, 0..=1),
    (TRANSACTION_VERSION_FEATURE, 0..=2),
    (KELPIE_VERSION_FEATURE, 0..=KELPIE_VERSION),
];

/// The features that came with level 1 of `kelpie.version`, and their highest levels. They are off until that is on.
pub const FEATURES_OF_KELPIE_VERSION_1: [(&str, i16); 2] =
    [(SHARE_VERSION_FEATURE, SHARE_VERSION), (STREAMS_VERSION_FEATURE, 1)];

/// Whether Kafka's quorum is static or dynamic (KIP-853). A broker follows either, and no metadata record has its level.
pub const QUORUM_FEATURE: (&str, RangeInclusive<i16>) = ("kraft.version", 0..=1);

/// A feature that a cluster has at a level that we lack.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lack {
    /// Its name.
    pub feature: String,
    /// The cluster's level.
    pub level: i16,
    /// The nearest that we have.
    pub nearest: i16,
}

/// All that keeps a broker of ours out of a Kafka cluster. It is shown as a sentence, with the way in.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Lacks {
    /// At least one.
    pub lacks: Vec<Lack>,
    /// The address of a controller, for the command.
    pub controller: String,
}

impl Lack {
    /// What going to the nearest level costs.
    pub fn cost(&self) -> &'static str {
        match &*self.feature {
            METADATA_VERSION_FEATURE if self.level < self.nearest => "no Kafka before 4.0 can run in the cluster again",
            METADATA_VERSION_FEATURE => "Kafka may refuse that, and then only a newer Kelpie can join",
            _ => "whatever uses it stops working",
        }
    }
}

impl fmt::Display for Lacks {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the cluster has features at levels that Kelpie lacks.")?;
        for lack @ Lack { feature, level, nearest } in &self.lacks {
            write!(formatter, " {feature} is {level}; at {nearest}, {}.", lack.cost())?;
        }
        // One command goes in one direction, so any other is named once this one has been run.
        let is_upward = |lack: &Lack| lack.nearest > lack.level;
        let goes_up = self.lacks.iter().any(is_upward);
        let verb = if goes_up { "upgrade" } else { "downgrade" };
        write!(formatter, " To go ahead, run: kafka-features.sh --bootstrap-controller {} {verb}", self.controller)?;
        let mut changed = self.lacks.iter().filter(|lack| is_upward(lack) == goes_up);
        changed.try_for_each(|lack| write!(formatter, " --feature {}={}", lack.feature, lack.nearest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Image;
    use crate::records::FeatureLevelRecord;

    #[test]
    fn the_command_names_each_feature_that_is_lacking() {
        let advice = |levels: &[(&str, i16)]| {
            let mut image = Image::default();
            for &(name, feature_level) in levels {
                image.apply(FeatureLevelRecord { name: name.into(), feature_level }.into()).unwrap();
            }
            Lacks { lacks: image.lacks(), controller: "c:1".into() }.to_string()
        };
        let fresh = advice(&[("metadata.version", 33), ("share.version", 3), ("streams.version", 2)]);
        assert!(fresh.ends_with("c:1 downgrade --feature share.version=2 --feature streams.version=1"), "{fresh}");
        assert!(advice(&[("metadata.version", 21), ("x", 1)]).ends_with("c:1 upgrade --feature metadata.version=25"));
    }
}
