//! The settings of the topics in which the coordinators keep their state.

use std::collections::BTreeMap;

use crate::ClusterView;
use crate::given::Given;
use crate::replication::{default_min_isr, default_replicas};

/// How a coordinator's topic is made, when it is first needed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InternalTopicSettings {
    /// How many partitions it has.
    pub partitions: i32,
    /// How many replicas each has, if that is set.
    replication_factor: Option<i16>,
    /// A cluster has as many brokers as controllers or more, though they may not all have registered yet.
    controllers: usize,
    min_isr: MinIsr,
    configs: Vec<(&'static str, String)>,
}

/// Where a coordinator's topic gets its `min.insync.replicas`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum MinIsr {
    Set(usize),
    ByReplicas,
    AsOtherTopics,
}

impl InternalTopicSettings {
    pub(crate) fn new(
        given: &Given,
        prefix: &str,
        controllers: usize,
        min_isr: MinIsr,
        own: impl IntoIterator<Item = (&'static str, String)>,
    ) -> Self {
        let shared =
            [("cleanup.policy", "compact".into()), ("segment.bytes", given.get(&format!("{prefix}.segment.bytes")))];
        Self {
            partitions: given.get(&format!("{prefix}.num.partitions")),
            replication_factor: given.if_set(&format!("{prefix}.replication.factor")),
            controllers,
            min_isr,
            configs: Vec::from_iter(shared.into_iter().chain(own).collect::<BTreeMap<_, _>>()),
        }
    }

    /// How many replicas each partition has, if the topic is made now.
    pub fn replication_factor(&self, view: &dyn ClusterView) -> i16 {
        self.replication_factor.unwrap_or_else(|| default_replicas(view).max(self.controllers.min(3) as i16))
    }

    /// Its topic settings, as Kafka gives them.
    pub fn configs(&self, view: &dyn ClusterView) -> Vec<(&'static str, String)> {
        let min_isr = self.min_isr(view).map(|count| ("min.insync.replicas", count.to_string()));
        self.configs.iter().cloned().chain(min_isr).collect()
    }

    pub(crate) fn min_isr(&self, view: &dyn ClusterView) -> Option<usize> {
        match self.min_isr {
            MinIsr::Set(count) => Some(count),
            MinIsr::ByReplicas => Some(default_min_isr(self.replication_factor(view))),
            MinIsr::AsOtherTopics => None,
        }
    }
}
