//! The settings of the group and transaction coordinators, as plain values.

use std::time::Duration;

use crate::ClusterView;
use crate::error::SettingError;
use crate::given::Given;
use crate::replication::{default_min_isr, default_replicas};

/// What governs consumer groups and their commits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GroupSettings {
    /// `group.initial.rebalance.delay.ms`
    pub initial_rebalance_delay: Duration,
    /// `group.min.session.timeout.ms`
    pub min_session_timeout: Duration,
    /// `group.max.session.timeout.ms`
    pub max_session_timeout: Duration,
    /// `group.max.size`
    pub max_size: usize,
    /// `group.consumer.session.timeout.ms`
    pub consumer_session_timeout: Duration,
    /// `group.consumer.heartbeat.interval.ms`
    pub consumer_heartbeat_interval: Duration,
    /// `group.consumer.max.size`
    pub consumer_max_size: usize,
    /// `group.consumer.assignors`: at least one of `uniform` and `range`. The first is the default.
    pub consumer_assignors: Vec<String>,
    /// Whether `group.consumer.migration.policy` lets a classic group with members become a consumer group.
    pub may_upgrade: bool,
    /// Whether it lets a consumer group that has only classic members become a classic group.
    pub may_downgrade: bool,
    /// `legacy.lag.monitors.enable`
    pub legacy_lag_monitors: bool,
    /// `offset.metadata.max.bytes`
    pub offset_metadata_max_bytes: usize,
    /// `offsets.retention.minutes`
    pub offsets_retention: Duration,
    /// `offsets.retention.check.interval.ms`
    pub offsets_retention_check_interval: Duration,
    /// How `__consumer_offsets` is made.
    pub topic: InternalTopicSettings,
}

/// What governs transactions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TransactionSettings {
    /// `transaction.max.timeout.ms`
    pub max_timeout: Duration,
    /// `transactional.id.expiration.ms`
    pub id_expiration: Duration,
    /// `transaction.remove.expired.transaction.cleanup.interval.ms`
    pub id_expiration_check_interval: Duration,
    /// How `__transaction_state` is made.
    pub topic: InternalTopicSettings,
}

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
enum MinIsr {
    Set(usize),
    ByReplicas,
    AsOtherTopics,
}

impl GroupSettings {
    pub(crate) fn new(given: &Given, controllers: usize) -> Result<Self, SettingError> {
        const ASSIGNORS: &str = "group.consumer.assignors";
        let (millis, consumer_assignors) = (|name| Duration::from_millis(given.get(name)), given.list(ASSIGNORS));
        if consumer_assignors.is_empty() {
            return Err(SettingError::Invalid {
                name: ASSIGNORS,
                value: String::new(),
                accepted: "at least one".into(),
            });
        }
        require_below(given, "group.consumer.heartbeat.interval.ms", "group.consumer.session.timeout.ms")?;
        let is_set = ["offsets.topic.replication.factor", "min.insync.replicas"].map(|name| given.0.contains_key(name));
        let min_isr = if controllers >= 3 && is_set == [false; 2] { MinIsr::ByReplicas } else { MinIsr::AsOtherTopics };
        let configs = [("compression.type", "producer".into())];
        let policy: String = given.get("group.consumer.migration.policy");
        Ok(Self {
            initial_rebalance_delay: millis("group.initial.rebalance.delay.ms"),
            min_session_timeout: millis("group.min.session.timeout.ms"),
            max_session_timeout: millis("group.max.session.timeout.ms"),
            max_size: given.get("group.max.size"),
            consumer_session_timeout: millis("group.consumer.session.timeout.ms"),
            consumer_heartbeat_interval: millis("group.consumer.heartbeat.interval.ms"),
            consumer_max_size: given.get("group.consumer.max.size"),
            consumer_assignors,
            may_upgrade: matches!(&*policy, "bidirectional" | "upgrade"),
            may_downgrade: matches!(&*policy, "bidirectional" | "downgrade"),
            legacy_lag_monitors: given.get("legacy.lag.monitors.enable"),
            offset_metadata_max_bytes: given.get("offset.metadata.max.bytes"),
            offsets_retention: Duration::from_mins(given.get("offsets.retention.minutes")),
            offsets_retention_check_interval: millis("offsets.retention.check.interval.ms"),
            topic: InternalTopicSettings::new(given, "offsets.topic", controllers, min_isr, configs),
        })
    }
}

impl TransactionSettings {
    pub(crate) fn new(given: &Given, controllers: usize) -> Self {
        let millis = |name| Duration::from_millis(given.get(name));
        let min_isr = given.if_set("transaction.state.log.min.isr").map_or(MinIsr::ByReplicas, MinIsr::Set);
        let configs = [("compression.type", "uncompressed".into()), ("unclean.leader.election.enable", "false".into())];
        Self {
            max_timeout: millis("transaction.max.timeout.ms"),
            id_expiration: millis("transactional.id.expiration.ms"),
            id_expiration_check_interval: millis("transaction.remove.expired.transaction.cleanup.interval.ms"),
            topic: InternalTopicSettings::new(given, "transaction.state.log", controllers, min_isr, configs),
        }
    }
}

impl InternalTopicSettings {
    fn new(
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
            configs: shared.into_iter().chain(own).collect(),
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

fn require_below(given: &Given, name: &'static str, other: &str) -> Result<(), SettingError> {
    let (value, limit) = (given.get::<i32>(name), given.get::<i32>(other));
    if value < limit {
        return Ok(());
    }
    Err(SettingError::Invalid { name, value: value.to_string(), accepted: format!("less than {other}, {limit}") })
}
