//! The settings of streams groups (KIP-1071): the broker's, and those that a group may have of its own.

use std::time::Duration;

use crate::Configs;
use crate::error::SettingError;
use crate::given::Given;
use crate::share::parsed;

/// What governs a streams group.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StreamsSettings {
    /// `group.streams.max.size`
    pub max_size: usize,
    /// `streams.session.timeout.ms`
    pub session_timeout: Duration,
    /// `streams.heartbeat.interval.ms`
    pub heartbeat_interval: Duration,
    /// `streams.initial.rebalance.delay.ms`
    pub initial_rebalance_delay: Duration,
    /// `streams.task.offset.interval.ms`
    pub task_offset_interval: Duration,
    /// `streams.num.standby.replicas`
    pub standby_replicas: usize,
    /// `streams.acceptable.recovery.lag`
    pub acceptable_recovery_lag: i64,
    /// `streams.rack.aware.assignment.tags`
    pub rack_aware_tags: Vec<String>,
}

impl StreamsSettings {
    pub(crate) fn new(given: &Given) -> Result<Self, SettingError> {
        given.require_below("group.streams.heartbeat.interval.ms", "group.streams.session.timeout.ms")?;
        let millis = |name| Duration::from_millis(given.get(name));
        Ok(Self {
            max_size: given.get("group.streams.max.size"),
            session_timeout: millis("group.streams.session.timeout.ms"),
            heartbeat_interval: millis("group.streams.heartbeat.interval.ms"),
            initial_rebalance_delay: millis("group.streams.initial.rebalance.delay.ms"),
            task_offset_interval: millis("group.streams.task.offset.interval.ms"),
            standby_replicas: given.get("group.streams.num.standby.replicas"),
            acceptable_recovery_lag: given.get("group.streams.acceptable.recovery.lag"),
            rack_aware_tags: given.list("group.streams.rack.aware.assignment.tags"),
        })
    }

    /// The settings of a group that has these of its own. One that cannot be read counts as unset.
    pub fn of_group(&self, own: Option<&Configs>) -> Self {
        let Some(own) = own else { return self.clone() };
        let millis = |name| parsed::<u32>(own, name).map(|millis| Duration::from_millis(millis.into()));
        let tags = own
            .get("streams.rack.aware.assignment.tags")
            .map(|tags| tags.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(str::to_owned).collect());
        Self {
            max_size: self.max_size,
            session_timeout: millis("streams.session.timeout.ms").unwrap_or(self.session_timeout),
            heartbeat_interval: millis("streams.heartbeat.interval.ms").unwrap_or(self.heartbeat_interval),
            initial_rebalance_delay: millis("streams.initial.rebalance.delay.ms")
                .unwrap_or(self.initial_rebalance_delay),
            task_offset_interval: millis("streams.task.offset.interval.ms").unwrap_or(self.task_offset_interval),
            standby_replicas: parsed(own, "streams.num.standby.replicas").unwrap_or(self.standby_replicas),
            acceptable_recovery_lag: parsed(own, "streams.acceptable.recovery.lag")
                .unwrap_or(self.acceptable_recovery_lag),
            rack_aware_tags: tags.unwrap_or_else(|| self.rack_aware_tags.clone()),
        }
    }
}
