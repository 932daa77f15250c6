//! What the controller decides without being asked.

use std::collections::BTreeSet;

use kelpie_metadata::records::{BrokerRegistrationChangeRecord as Change, ConfigRecord, FeatureLevelRecord, Record};
use kelpie_metadata::{FEATURES_OF_KELPIE_VERSION_1, Image, KELPIE_VERSION, KELPIE_VERSION_FEATURE};
use kelpie_wire::{NodeId, Str};

use super::Context;
use super::leadership::{self, Election, Loss};

/// Fences a broker that is not heard from, unless it has registered again since `epoch`.
pub(crate) fn fence(context: &Context<'_>, id: NodeId, epoch: i64) -> Vec<Record> {
    if context.image.live_broker(id).is_none_or(|broker| broker.epoch != epoch) {
        return Vec::new();
    }
    let change = Change { broker_id: id, broker_epoch: epoch, fenced: Change::FENCE, ..Change::default() };
    leadership::with_consequences(context, change.into(), id, Loss::Nothing)
}

/// Brings the partitions into line with their topics' settings.
pub(crate) fn obey_settings(context: &Context<'_>) -> Vec<Record> {
    leadership::settle_topics(context, context.image.topics(), Election::IfNeeded)
}

/// As [`obey_settings`], where only the settings of these resources have changed. Each is a type and a name.
pub(crate) fn obey_settings_of(context: &Context<'_>, resources: &[(i8, Str)]) -> Vec<Record> {
    // A broker's settings are the defaults of every topic.
    if resources.iter().any(|&(resource_type, _)| resource_type == ConfigRecord::BROKER) {
        return obey_settings(context);
    }
    let names =
        BTreeSet::from_iter(resources.iter().filter(|(kind, _)| *kind == ConfigRecord::TOPIC).map(|(_, name)| name));
    let topics = names.into_iter().filter_map(|name| context.image.topic(name));
    leadership::settle_topics(context, topics, Election::IfNeeded)
}

/// Gives each partition back to its first replica, where that is in sync.
pub(crate) fn balance_leaders(context: &Context<'_>) -> Vec<Record> {
    leadership::settle_topics(context, context.image.topics(), Election::Preferred)
}

/// The registered brokers, alive or not, that lack this release's `kelpie.version`.
pub(crate) fn outdated_brokers(image: &Image) -> Vec<NodeId> {
    let outdated = image.brokers().filter(|broker| !broker.supports(KELPIE_VERSION_FEATURE, KELPIE_VERSION));
    outdated.map(|broker| broker.id).collect()
}

/// Puts this release's `kelpie.version` in force, if every broker has it. The caller has asked the controllers.
pub(crate) fn raise_kelpie_version(context: &Context<'_>) -> Vec<Record> {
    if context.image.has_kelpie_version(KELPIE_VERSION) || !outdated_brokers(context.image).is_empty() {
        return Vec::new();
    }
    // Share groups and streams groups came with the same release, so an upgraded cluster gets them as a new one does.
    let is_supported =
        |&(name, level): &(&str, i16)| context.image.brokers().all(|broker| broker.supports(name, level));
    let others = FEATURES_OF_KELPIE_VERSION_1.into_iter().filter(is_supported);
    let levels = [(KELPIE_VERSION_FEATURE, KELPIE_VERSION)].into_iter().chain(others);
    levels.map(|(name, feature_level)| FeatureLevelRecord { name: name.into(), feature_level }.into()).collect()
}

#[cfg(test)]
mod tests {
    use kelpie_wire::ErrorCode;

    use super::super::fixture::{Cluster, outdated_registration, registration};
    use super::*;

    #[test]
    fn a_change_of_settings_reaches_the_topics_that_it_concerns() {
        let (topic, broker) = (|name: &str| (ConfigRecord::TOPIC, name.into()), (ConfigRecord::BROKER, Str::new()));
        let configure = |cluster: &mut Cluster, min_isr: &str| {
            let (name, value) = ("min.insync.replicas".into(), Some(min_isr.into()));
            let record = ConfigRecord { resource_type: ConfigRecord::BROKER, resource_name: Str::new(), name, value };
            cluster.image.apply(record.into()).unwrap();
        };
        let mut cluster = Cluster::of(2).with_topic("a", &[&[1, 2]]).with_topic("b", &[&[1, 2]]);
        configure(&mut cluster, "2");
        let epoch = cluster.image.broker(NodeId(2)).unwrap().epoch;
        cluster.carry_out(|context| fence(context, NodeId(2), epoch));
        // Both topics now have an eligible leader replica, which neither needs.
        configure(&mut cluster, "1");
        for (resources, changes) in [
            (vec![topic("absent")], 0),
            (vec![topic("a"), topic("a")], 1),
            (vec![topic("a"), topic("b")], 2),
            (vec![broker], 2),
        ] {
            assert_eq!(obey_settings_of(&cluster.context(), &resources).len(), changes, "{resources:?}");
        }
    }

    #[test]
    fn the_level_rises_with_the_last_broker_and_then_keeps_older_ones_out() {
        let mut cluster = Cluster::outdated(2);
        for (id, is_last) in [(1, false), (2, true)] {
            let epoch = cluster.image.broker(NodeId(2)).unwrap().epoch;
            cluster.carry_out(|context| fence(context, NodeId(2), epoch));
            cluster.run(registration(id, 1));
            cluster.carry_out(raise_kelpie_version);
            assert_eq!(cluster.image.has_kelpie_version(1), is_last, "a broker that is down counts too");
        }
        assert!(raise_kelpie_version(&cluster.context()).is_empty());
        assert_eq!(cluster.run(outdated_registration(1, 2)).error_code, ErrorCode::UNSUPPORTED_VERSION);
    }
}
