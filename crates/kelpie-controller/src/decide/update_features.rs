//! UpdateFeatures v0-v2. All of a request's changes are made, or none.

use kelpie_metadata::records::{FeatureLevelRecord, Record};
use kelpie_metadata::{
    ELR_VERSION_FEATURE, FEATURES, Image, KELPIE_VERSION_FEATURE, METADATA_VERSION_FEATURE, QUORUM_FEATURE,
};
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::update_features::{
    FeatureResult, FeatureUpdate, SAFE_DOWNGRADE, UNSAFE_DOWNGRADE, UPGRADE, UpdateFeaturesRequest,
    UpdateFeaturesResponse,
};

use super::{Context, Decision, Operation, Refusal, tally};

/// The features that no client can lower, each with the reason.
const NEVER_LOWERED: [(&str, &str); 3] = [
    (METADATA_VERSION_FEATURE, "Kelpie's controllers write no older records."),
    (ELR_VERSION_FEATURE, "Kelpie's controllers always keep eligible leader replicas."),
    (KELPIE_VERSION_FEATURE, "Nodes have already stored what only this level can read."),
];

impl Operation for UpdateFeaturesRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        if tally(self.feature_updates.iter().map(|update| &update.feature)).len() < self.feature_updates.len() {
            return Err(Refusal::invalid_request("A feature is named twice."));
        }
        let (mut records, mut faults) = (Vec::new(), Vec::new());
        for update @ FeatureUpdate { feature, max_version_level: level, .. } in &self.feature_updates {
            match plan(context.image, update) {
                Ok(record) => records.extend(record),
                Err(reason) => faults.push(format!("Invalid update version {level} for feature {feature}. {reason}")),
            }
        }
        if !faults.is_empty() {
            let lead = "The update failed for all features since the following feature had an error:";
            return Err(Refusal::new(ErrorCode::INVALID_UPDATE_VERSION, format!("{lead} {}", faults.join(" "))));
        }
        let done = |update: &FeatureUpdate| FeatureResult {
            feature: update.feature.clone(),
            error_code: ErrorCode::NONE,
            error_message: None,
        };
        let results = self.feature_updates.iter().map(done).collect();
        let reply = UpdateFeaturesResponse { error_message: None, results, ..Default::default() };
        Decision::for_client(records, reply, self.validate_only)
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        let (error_code, error_message) = Refusal::fields(Some(refusal));
        UpdateFeaturesResponse { error_code, error_message, ..Default::default() }
    }
}

fn plan(image: &Image, update: &FeatureUpdate) -> Result<Option<Record>, String> {
    let (name, level) = (&*update.feature, update.max_version_level);
    let may_downgrade = match update.upgrade_type {
        UPGRADE => update.allow_downgrade,
        SAFE_DOWNGRADE | UNSAFE_DOWNGRADE => true,
        _ => return Err("The controller does not support the given upgrade type.".into()),
    };
    let (present, levels) = match FEATURES.into_iter().find(|&(known, _)| known == name) {
        Some((_, levels)) => (image.feature(name), levels),
        // Our quorum's voters can always be changed, which is what level 1 means. No record says so.
        None if name == QUORUM_FEATURE.0 => (1, 1..=1),
        None => return Err("Kelpie does not support this feature.".into()),
    };
    let fixed = NEVER_LOWERED.iter().find(|&&(fixed, _)| fixed == name);
    if level == present {
        Ok(None)
    } else if !levels.contains(&level) {
        Err(format!("Kelpie only supports versions {}-{}.", levels.start(), levels.end()))
    } else if let Some((_, reason)) = fixed.filter(|_| level < present) {
        Err((*reason).into())
    } else if level < present && !may_downgrade {
        Err("Can't downgrade the version of this feature without setting the upgrade type to either safe or unsafe \
             downgrade."
            .into())
    } else if !image.has_kelpie_version(1) || name == KELPIE_VERSION_FEATURE {
        Err("Not every node runs this release yet. kelpie.version rises by itself once they do.".into())
    } else if let Some(broker) = image.brokers().find(|broker| !broker.supports(name, level)) {
        Err(format!("Broker {} does not support this level.", broker.id))
    } else {
        Ok(Some(FeatureLevelRecord { name: name.into(), feature_level: level }.into()))
    }
}

#[cfg(test)]
mod tests {
    use kelpie_metadata::TRANSACTION_VERSION_FEATURE as TRANSACTIONS;
    use kelpie_wire::messages::broker_registration::Feature;

    use super::super::fixture::{Cluster, registration};
    use super::super::upkeep;
    use super::*;

    fn request(updates: &[(&str, i16, i8)]) -> UpdateFeaturesRequest {
        let update = |&(name, max_version_level, upgrade_type): &(&str, _, _)| FeatureUpdate {
            feature: name.into(),
            max_version_level,
            allow_downgrade: false,
            upgrade_type,
        };
        UpdateFeaturesRequest { feature_updates: updates.iter().map(update).collect(), ..Default::default() }
    }

    /// Its one broker, which is still fenced, has transactions up to this level.
    fn cluster(max_supported_version: i16) -> Cluster {
        let (mut cluster, mut broker) = (Cluster::of(0), registration(1, 0));
        broker.features.push(Feature { name: TRANSACTIONS.into(), min_supported_version: 0, max_supported_version });
        cluster.run(broker);
        cluster.carry_out(upkeep::raise_kelpie_version);
        cluster
    }

    #[test]
    fn a_level_goes_up_and_comes_down_only_with_leave() {
        let mut cluster = cluster(2);
        cluster.run(UpdateFeaturesRequest { validate_only: true, ..request(&[(TRANSACTIONS, 2, UPGRADE)]) });
        assert_eq!(cluster.image.feature(TRANSACTIONS), 0);
        for (level, kind, expected) in [(2, UPGRADE, 2), (2, UPGRADE, 2), (1, UPGRADE, 2), (0, SAFE_DOWNGRADE, 0)] {
            let others = [("metadata.version", 33, UPGRADE), ("kraft.version", 1, UPGRADE)];
            let code = cluster.run(request(&[others[0], others[1], (TRANSACTIONS, level, kind)])).error_code;
            assert_eq!((code == ErrorCode::NONE, cluster.image.feature(TRANSACTIONS)), (level == expected, expected));
        }
    }

    #[test]
    fn one_refused_change_stops_them_all() {
        for refused in [
            ("metadata.version", 34, UPGRADE),
            ("metadata.version", 30, UNSAFE_DOWNGRADE),
            ("kelpie.version", 0, UNSAFE_DOWNGRADE),
            ("kraft.version", 0, SAFE_DOWNGRADE),
            ("group.version", -1, SAFE_DOWNGRADE),
            ("group.version", 0, 9),
            ("group.version", 1, UPGRADE),
            ("no.such.version", 0, SAFE_DOWNGRADE),
        ] {
            let mut cluster = cluster(1);
            let before = cluster.image.clone();
            let response = cluster.run(request(&[(TRANSACTIONS, 1, UPGRADE), refused]));
            assert_eq!((response.error_code, &cluster.image), (ErrorCode::INVALID_UPDATE_VERSION, &before));
            assert!(response.error_message.unwrap().contains(refused.0));
        }
        let twice = request(&[(TRANSACTIONS, 1, UPGRADE); 2]);
        assert_eq!(cluster(1).run(twice).error_code, ErrorCode::INVALID_REQUEST);
        let early = request(&[("kelpie.version", 1, UPGRADE)]);
        assert_eq!(Cluster::outdated(1).run(early).error_code, ErrorCode::INVALID_UPDATE_VERSION);
    }
}
