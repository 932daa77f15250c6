//! The settings of share groups (KIP-932): the broker's, and those that a group may have of its own.

use std::str::FromStr;
use std::time::Duration;

use crate::Configs;
use crate::error::SettingError;
use crate::given::Given;
use crate::internal_topic::{InternalTopicSettings, MinIsr};
use crate::offset_reset::AutoOffsetReset;

/// What governs share groups on this broker.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ShareSettings {
    /// For a group that has no settings of its own.
    pub defaults: ShareGroupSettings,
    /// `group.share.max.size`
    pub max_size: usize,
    /// `group.share.max.share.sessions`
    pub max_sessions: usize,
    /// `errors.deadletterqueue.topic.name.prefix`
    pub dead_letter_prefix: String,
    /// `errors.deadletterqueue.auto.create.topics.enable`
    pub creates_dead_letter_topics: bool,
    /// `share.coordinator.snapshot.update.records.per.snapshot`
    pub updates_per_snapshot: usize,
    /// How `__share_group_state` is made.
    pub topic: InternalTopicSettings,
}

/// What governs one share group.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ShareGroupSettings {
    /// `share.session.timeout.ms`
    pub session_timeout: Duration,
    /// `share.heartbeat.interval.ms`
    pub heartbeat_interval: Duration,
    /// `share.record.lock.duration.ms`
    pub lock_duration: Duration,
    /// `share.delivery.count.limit`
    pub delivery_count_limit: i16,
    /// `share.partition.max.record.locks`
    pub max_record_locks: i64,
    /// `share.auto.offset.reset`
    pub auto_offset_reset: AutoOffsetReset,
    /// Whether `share.isolation.level` is `read_committed`.
    pub reads_committed: bool,
    /// `share.renew.acknowledge.enable`
    pub may_renew: bool,
    /// `errors.deadletterqueue.topic.name`
    pub dead_letter_topic: Option<String>,
    /// `errors.deadletterqueue.copy.record.enable`
    pub copies_dead_letters: bool,
}

impl ShareSettings {
    pub(crate) fn new(given: &Given, controllers: usize) -> Result<Self, SettingError> {
        const TOPIC: &str = "share.coordinator.state.topic";
        given.require_below("group.share.heartbeat.interval.ms", "group.share.session.timeout.ms")?;
        let millis = |name| Duration::from_millis(given.get(name));
        let min_isr = given.if_set("share.coordinator.state.topic.min.isr").map_or(MinIsr::ByReplicas, MinIsr::Set);
        // All the updates of a share partition have one key, so compaction would lose them. Its coordinator prunes it.
        let configs = [
            ("cleanup.policy", "delete"),
            ("compression.type", "producer"),
            ("retention.bytes", "-1"),
            ("retention.ms", "-1"),
        ];
        let configs = configs.map(|(name, value)| (name, value.to_owned()));
        Ok(Self {
            defaults: ShareGroupSettings {
                session_timeout: millis("group.share.session.timeout.ms"),
                heartbeat_interval: millis("group.share.heartbeat.interval.ms"),
                lock_duration: millis("group.share.record.lock.duration.ms"),
                delivery_count_limit: given.get("group.share.delivery.count.limit"),
                max_record_locks: given.get("group.share.partition.max.record.locks"),
                auto_offset_reset: AutoOffsetReset::Latest,
                reads_committed: false,
                may_renew: true,
                dead_letter_topic: None,
                copies_dead_letters: false,
            },
            max_size: given.get("group.share.max.size"),
            max_sessions: given.get("group.share.max.share.sessions"),
            dead_letter_prefix: given.get("errors.deadletterqueue.topic.name.prefix"),
            creates_dead_letter_topics: given.get("errors.deadletterqueue.auto.create.topics.enable"),
            updates_per_snapshot: given.get("share.coordinator.snapshot.update.records.per.snapshot"),
            topic: InternalTopicSettings::new(given, TOPIC, controllers, min_isr, configs),
        })
    }

    /// Whether a group may have a topic of this name for its dead letters.
    pub fn allows_dead_letter_topic(&self, name: &str) -> bool {
        name.starts_with(&self.dead_letter_prefix) && !name.starts_with("__")
    }

    /// The settings of a group that has these of its own. One that cannot be read counts as unset.
    pub fn of_group(&self, own: Option<&Configs>) -> ShareGroupSettings {
        let (Some(own), usual) = (own, &self.defaults) else { return self.defaults.clone() };
        let millis = |name| parsed::<u32>(own, name).map(|millis| Duration::from_millis(millis.into()));
        let dead_letter_topic = own.get("errors.deadletterqueue.topic.name").map(|name| name.trim());
        ShareGroupSettings {
            session_timeout: millis("share.session.timeout.ms").unwrap_or(usual.session_timeout),
            heartbeat_interval: millis("share.heartbeat.interval.ms").unwrap_or(usual.heartbeat_interval),
            lock_duration: millis("share.record.lock.duration.ms").unwrap_or(usual.lock_duration),
            delivery_count_limit: parsed(own, "share.delivery.count.limit").unwrap_or(usual.delivery_count_limit),
            max_record_locks: parsed(own, "share.partition.max.record.locks").unwrap_or(usual.max_record_locks),
            auto_offset_reset: parsed(own, "share.auto.offset.reset").unwrap_or(usual.auto_offset_reset),
            reads_committed: parsed::<String>(own, "share.isolation.level").is_some_and(|it| it == "read_committed"),
            may_renew: parsed(own, "share.renew.acknowledge.enable").unwrap_or(usual.may_renew),
            dead_letter_topic: dead_letter_topic.filter(|name| !name.is_empty()).map(str::to_owned),
            copies_dead_letters: parsed(own, "errors.deadletterqueue.copy.record.enable").unwrap_or(false),
        }
    }
}

pub(crate) fn parsed<T: FromStr>(configs: &Configs, name: &str) -> Option<T> {
    configs.get(name)?.trim().to_ascii_lowercase().parse().ok()
}
