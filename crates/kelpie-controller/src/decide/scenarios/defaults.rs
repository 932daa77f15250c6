//! The replicas of a new topic, and how many of them a write needs.

use kelpie_metadata::records::ConfigRecord;
use kelpie_settings::{Settings, Source};
use kelpie_wire::messages::alter_configs::{AlterConfigsRequest, Config, Resource};
use kelpie_wire::messages::create_topics::CreateTopicsRequest;
use kelpie_wire::{ErrorCode, Str};

use super::script::Step::Fence;
use crate::decide::fixture::{Cluster, counted};

const MIN_ISR: &str = "min.insync.replicas";

impl Cluster {
    fn with_replicas(mut self, factor: i16) -> Self {
        self.run(CreateTopicsRequest { topics: vec![counted("t", 1, factor)], ..Default::default() });
        self
    }

    fn replicas_and_min_isr(&self) -> (usize, usize) {
        let settings = self.settings.of_topic(&self.image, &self.image.topic("t").unwrap().configs);
        (self.partition().replicas.len(), settings.min_insync_replicas)
    }

    fn replace_settings(&mut self, resource_type: i8, name: &str, min_isr: Option<&str>) {
        let configs = Vec::from_iter(min_isr.map(|it| Config { name: MIN_ISR.into(), value: Some(Str::from(it)) }));
        let resources = vec![Resource { resource_type, resource_name: name.into(), configs }];
        let response = self.run(AlterConfigsRequest { resources, validate_only: false });
        assert_eq!(response.responses[0].error_code, ErrorCode::NONE);
    }
}

#[test]
fn a_new_topic_survives_the_loss_of_a_broker_unless_someone_says_otherwise() {
    for (brokers, setting, asked, expected) in [
        (1, None, -1, (1, 1)),
        (2, None, -1, (1, 1)),
        (3, None, -1, (3, 2)),
        (5, None, -1, (3, 2)),
        (5, None, 4, (4, 2)),
        (3, None, 2, (2, 1)),
        (3, None, 1, (1, 1)),
        (3, Some(("default.replication.factor", "1")), -1, (1, 1)),
        (3, Some((MIN_ISR, "1")), -1, (3, 1)),
        (3, Some((MIN_ISR, "3")), -1, (3, 3)),
    ] {
        let settings = Settings::new(setting.map(|(name, value)| (name.into(), value.into()))).unwrap().0;
        let cluster = Cluster { settings, ..Cluster::of(brokers) }.with_replicas(asked);
        assert_eq!(cluster.replicas_and_min_isr(), expected, "{brokers} brokers, {setting:?}, {asked}");
    }
}

#[test]
fn a_broker_that_is_down_counts_and_an_older_topic_stays_as_it_was() {
    let mut cluster = Cluster::of(3).with_replicas(1).after(&[Fence(3)]);
    cluster.run(CreateTopicsRequest { topics: vec![counted("u", 1, -1)], ..Default::default() });
    assert_eq!(cluster.image.topic("u").unwrap().partitions[0].replicas.len(), 3);
    assert_eq!(Cluster::outdated(3).with_replicas(3).replicas_and_min_isr(), (3, 1));
}

#[test]
fn the_minimum_is_a_default_which_any_later_setting_beats() {
    let mut cluster = Cluster::of(3).with_replicas(-1);
    let described = cluster.settings.describe_topic(&cluster.image, &cluster.image.topic("t").unwrap().configs);
    let shown = described.iter().filter(|it| it.name.contains(MIN_ISR)).map(|it| (it.value.as_deref(), it.source));
    assert_eq!(Vec::from_iter(shown), [(Some("2"), Source::Default)]);
    for (kind, name) in [(ConfigRecord::TOPIC, "t"), (ConfigRecord::BROKER, "")] {
        for (value, expected) in [(Some("1"), 1), (None, 2)] {
            cluster.replace_settings(kind, name, value);
            assert_eq!(cluster.replicas_and_min_isr(), (3, expected), "{value:?} on {name:?}");
        }
    }
}

#[test]
fn the_cluster_shows_the_minimum_of_a_default_topic_until_one_is_set() {
    let shown = |cluster: &Cluster| cluster.settings.describe_cluster_min_isr(&cluster.image).and_then(|it| it.value);
    let settings = Settings::new([(MIN_ISR.into(), "3".into())]).unwrap().0;
    for (mut cluster, expected) in
        [(Cluster::of(1), "1"), (Cluster::of(3), "2"), (Cluster { settings, ..Cluster::of(3) }, "3")]
    {
        assert_eq!(shown(&cluster).as_deref(), Some(expected));
        cluster.replace_settings(ConfigRecord::BROKER, "", Some("1"));
        assert_eq!(shown(&cluster), None);
    }
}

#[test]
fn a_topic_shows_its_minimum_as_the_clusters_only_if_they_are_the_same() {
    for (replicas, expected) in [(3, Source::DynamicCluster), (1, Source::Default)] {
        let Cluster { settings, image, .. } = Cluster::of(3).with_replicas(replicas);
        let described = settings.describe_topic(&image, &image.topic("t").unwrap().configs);
        let mut minimum = described.into_iter().find(|it| it.name == MIN_ISR).unwrap();
        minimum.credit_default_to(&settings.describe_cluster_min_isr(&image).unwrap());
        assert_eq!((minimum.source, minimum.synonyms[0].source), (expected, expected));
    }
}
