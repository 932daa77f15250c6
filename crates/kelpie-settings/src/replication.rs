//! How many replicas a new topic gets, and how many of them a write needs, where nobody has said.

use crate::ClusterView;
use crate::Settings;
use crate::layers::{Layers, Source};
use crate::table;

/// A topic's own default for `min.insync.replicas`, fixed when it is created. Any value that is set, on the topic or on
/// brokers, then or later, beats it. So it is no override, and tools that copy or compare those do not see it.
pub const DEFAULT_MIN_ISR_CONFIG: &str = "internal.default.min.insync.replicas";

/// Enough to lose one replica, and still have every write on two.
const SAFE_REPLICAS: i16 = 3;

/// With fewer than three replicas, a minimum of two would stop the writes whenever one restarts.
pub fn default_min_isr(replication_factor: i16) -> usize {
    if replication_factor >= SAFE_REPLICAS { 2 } else { 1 }
}

/// Brokers that are down count, or a topic that is made during a restart would stay on one disk.
pub(crate) fn default_replicas(view: &dyn ClusterView) -> i16 {
    if view.broker_count() >= SAFE_REPLICAS as usize { SAFE_REPLICAS } else { 1 }
}

impl Settings {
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
