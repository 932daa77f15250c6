//! The feature levels of a cluster and of its brokers.

use super::{Broker, Image};
use crate::features::{FEATURES, KELPIE_VERSION_FEATURE, Lack, QUORUM_FEATURE};

impl Broker {
    /// Whether it declared, when it registered, that it can run with a feature at this level.
    pub fn supports(&self, feature: &str, level: i16) -> bool {
        let declared = self.features.iter().find(|declared| declared.name == feature);
        declared.map_or(level == 0, |it| (it.min_supported_version..=it.max_supported_version).contains(&level))
    }
}

impl Image {
    /// Whether every node understands what came with this level of [`KELPIE_VERSION_FEATURE`]. It never goes back.
    pub fn has_kelpie_version(&self, level: i16) -> bool {
        self.feature(KELPIE_VERSION_FEATURE) >= level
    }

    /// The features that a broker of ours could not run with.
    pub fn lacks(&self) -> Vec<Lack> {
        let lack = |(name, level): (&kelpie_wire::Str, i16)| {
            let levels = FEATURES.into_iter().chain([QUORUM_FEATURE]).find(|(known, _)| name == known);
            let nearest = levels.map_or(0, |(_, levels)| level.clamp(*levels.start(), *levels.end()));
            (nearest != level).then(|| Lack { feature: name.to_string(), level, nearest })
        };
        self.features().filter_map(lack).collect()
    }
}
