//! The feature levels of a cluster and of its brokers.

use kelpie_wire::Str;
use kelpie_wire::messages::api_versions::{ApiVersionsResponse, FinalizedFeature, SupportedFeature};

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

    /// An answer to ApiVersions that has only the levels which this release supports, and those of the cluster.
    pub fn describe_features(&self, version: i16) -> ApiVersionsResponse {
        let supported = FEATURES.map(|(name, levels)| SupportedFeature {
            name: name.into(),
            min_version: *levels.start(),
            max_version: *levels.end(),
        });
        // Clients that send v3 fail on a feature whose lowest level is 0.
        let supported = supported.into_iter().filter(|feature| feature.min_version > 0 || version >= 4);
        let finalized = |(name, level): (&Str, i16)| FinalizedFeature {
            name: name.clone(),
            max_version_level: level,
            min_version_level: level,
        };
        ApiVersionsResponse {
            supported_features: supported.collect(),
            finalized_features_epoch: self.last_offset().map_or(-1, |offset| offset.0),
            finalized_features: self.features().map(finalized).collect(),
            ..ApiVersionsResponse::default()
        }
    }

    /// The features that a broker of ours could not run with.
    pub fn lacks(&self) -> Vec<Lack> {
        let lack = |(name, level): (&Str, i16)| {
            let levels = FEATURES.into_iter().chain([QUORUM_FEATURE]).find(|(known, _)| name == known);
            let nearest = levels.map_or(0, |(_, levels)| level.clamp(*levels.start(), *levels.end()));
            (nearest != level).then(|| Lack { feature: name.to_string(), level, nearest })
        };
        self.features().filter_map(lack).collect()
    }
}
