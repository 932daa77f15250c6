//! The values of a node's settings that also depend on the cluster: on its dynamic settings, or on its size.

use crate::layers::{Layers, Source};
use crate::replication::default_replicas;
use crate::{ClusterView, Settings, table};

impl Settings {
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
            _ => None,
        }
    }
}
