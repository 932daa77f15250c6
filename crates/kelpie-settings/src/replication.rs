//! How many replicas a new topic gets, and how many of them a write needs, where nobody has said.

use crate::ClusterView;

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
