//! The settings of the group and transaction coordinators, as plain values.

use std::time::Duration;

use crate::error::SettingError;
use crate::given::Given;
use crate::internal_topic::{InternalTopicSettings, MinIsr};
use crate::share::ShareSettings;
use crate::streams::StreamsSettings;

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
    /// What governs share groups.
    pub share: ShareSettings,
    /// What governs a streams group that has no settings of its own.
    pub streams: StreamsSettings,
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
        given.require_below("group.consumer.heartbeat.interval.ms", "group.consumer.session.timeout.ms")?;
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
            share: ShareSettings::new(given, controllers)?,
            streams: StreamsSettings::new(given)?,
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
