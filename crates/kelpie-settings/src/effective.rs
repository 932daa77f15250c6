//! The values of a node's settings that also depend on the cluster: on its dynamic settings, or on its size.

use crate::given::Given;
use crate::layers::{Candidate, Layers, Source};
use crate::replication::default_replicas;
use crate::table::{self, Status};
use crate::{ClusterView, DynamicSettings, Settings};

impl Settings {
    /// Each value is this broker's dynamic one, or else the cluster's, or else the one that the node started with.
    pub fn in_force(&self, view: &dyn ClusterView) -> DynamicSettings {
        let layers = Layers::new(self, view);
        let dynamic = table::broker_settings().filter(|setting| setting.status == Status::Dynamic);
        let winners = dynamic.filter_map(|setting| {
            layers.0.iter().find_map(|&(source, configs)| Candidate::find(&setting, configs?, source))
        });
        DynamicSettings::new(&Given(winners.map(|winner| (winner.name.to_owned(), winner.value)).collect()))
    }

    /// The bytes a second that this broker may serve to throttled replicas, and may copy for its own.
    pub fn replication_rates(&self, view: &dyn ClusterView) -> [Option<u64>; 2] {
        ["leader.replication.throttled.rate", "follower.replication.throttled.rate"]
            .map(|name| Layers::new(self, view).candidates(&table::broker_setting(name)?).first()?.value.parse().ok())
    }

    /// The replicas of a topic that is created now without a replication factor.
    pub fn replication_factor(&self, view: &dyn ClusterView) -> i16 {
        self.default_replication_factor.unwrap_or_else(|| default_replicas(view))
    }

    /// Whether this node was started with a `min.insync.replicas`.
    pub fn has_static_min_isr(&self, view: &dyn ClusterView) -> bool {
        let setting = table::broker_setting("min.insync.replicas").expect("it is in the table");
        Layers::new(self, view).candidates(&setting).iter().any(|it| it.source == Source::StaticBroker)
    }

    /// The default of a broker setting, if it depends on the size of the cluster.
    pub(crate) fn default_for_cluster(&self, name: &str, view: &dyn ClusterView) -> Option<String> {
        match name {
            "default.replication.factor" => Some(self.replication_factor(view).to_string()),
            "offsets.topic.replication.factor" => Some(self.groups.topic.replication_factor(view).to_string()),
            "transaction.state.log.replication.factor" => {
                Some(self.transactions.topic.replication_factor(view).to_string())
            }
            "transaction.state.log.min.isr" => self.transactions.topic.min_isr(view).map(|min| min.to_string()),
            "share.coordinator.state.topic.replication.factor" => {
                Some(self.groups.share.topic.replication_factor(view).to_string())
            }
            "share.coordinator.state.topic.min.isr" => self.groups.share.topic.min_isr(view).map(|min| min.to_string()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::NodeId;

    use super::*;
    use crate::Configs;

    /// This broker's settings, and the cluster's.
    struct Changed([Configs; 2]);

    impl ClusterView for Changed {
        fn broker_configs(&self, broker: Option<NodeId>) -> Option<&Configs> {
            Some(&self.0[usize::from(broker.is_none())])
        }

        fn broker_count(&self) -> usize {
            1
        }
    }

    #[test]
    fn the_strongest_value_that_can_be_read_is_in_force() {
        let configs = |value: Option<&str>| Configs::from_iter(value.map(|it| ("num.io.threads".into(), it.into())));
        let (settings, _) = Settings::new(configs(Some("3"))).unwrap();
        for (own, of_cluster, expected) in
            [(None, None, 3), (None, Some("4"), 4), (Some(" 5"), Some("4"), 5), (Some("0"), Some("4"), 4)]
        {
            let in_force = settings.in_force(&Changed([own, of_cluster].map(configs)));
            assert_eq!(in_force, DynamicSettings { io_threads: expected, ..settings.at_start });
        }
    }

    #[test]
    fn the_values_that_kafka_has_for_no_choice_are_taken() {
        let pairs = [
            ("log.cleaner.io.max.bytes.per.second", "1.7976931348623157E308"),
            ("log.cleaner.threads", "0"),
            ("remote.log.manager.copier.thread.pool.size", "-1"),
        ];
        let it = Settings::new(pairs.map(|(name, value)| (name.into(), value.into()))).unwrap().0.at_start;
        assert_eq!((it.cleaner_bytes_per_second, it.cleaner_threads, it.uploads_at_once), (Some(u64::MAX), 1, 4));
    }
}
