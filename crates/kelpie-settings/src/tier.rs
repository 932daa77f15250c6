//! The settings of tiered storage as typed fields, and what they must satisfy.

use std::time::Duration;

use kelpie_secret::Secret;

use crate::given::Given;
use crate::{ClusterView, Configs};
use crate::{ConfigError, SettingError, Settings, TopicSettings};

/// A node's. `docs/configuration.md` says what each one means.
#[derive(Debug, Clone)]
pub struct TierSettings {
    /// `remote.log.storage.url`. Only a node that is no broker may lack it.
    pub url: Option<Secret>,
    /// `remote.log.storage.endpoint`
    pub endpoint: Option<Secret>,
    /// `remote.log.manager.task.interval.ms`
    pub interval: Duration,
    /// `remote.log.cache.bytes`
    pub cache_bytes: usize,
    /// `remote.list.offsets.request.timeout.ms`
    pub lookup_timeout: Duration,
}

/// A tiered topic's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tiering {
    /// The opposite of `remote.log.copy.disable`.
    pub uploads: bool,
    /// `local.retention.ms`, or `retention.ms` in its place; `None` is no limit.
    pub local_retention: Option<Duration>,
    /// The same in bytes.
    pub local_retention_bytes: Option<u64>,
}

impl TierSettings {
    /// `None` if topics may not be tiered.
    pub(crate) fn new(given: &Given, is_broker: bool) -> Result<Option<Self>, SettingError> {
        let url = given.optional::<String>("remote.log.storage.url");
        if !given.unless_set("remote.log.storage.system.enable", url.is_some()) {
            return Ok(None);
        } else if is_broker && url.is_none() {
            return Err(SettingError::NoStore);
        }
        Ok(Some(Self {
            url: url.map(Secret::from),
            endpoint: given.optional::<String>("remote.log.storage.endpoint").map(Secret::from),
            interval: Duration::from_millis(given.get("remote.log.manager.task.interval.ms")),
            cache_bytes: given.get("remote.log.cache.bytes"),
            lookup_timeout: Duration::from_millis(given.get("remote.list.offsets.request.timeout.ms")),
        }))
    }
}

impl Settings {
    /// Checks what a change of a topic's settings, each of them valid, means for tiering.
    pub fn check_tiering(&self, view: &dyn ClusterView, before: &Configs, after: &Configs) -> Result<(), ConfigError> {
        let TopicSettings { tiering, cleanup_compact, retention, retention_bytes, deletes_tier_on_disable, .. } =
            self.of_topic(view, after);
        let Some(Tiering { uploads, local_retention, local_retention_bytes }) = tiering else {
            let is_safe = deletes_tier_on_disable || self.of_topic(view, before).tiering.is_none();
            return if is_safe { Ok(()) } else { Err(ConfigError::DisablingWouldDelete) };
        };
        if self.tier.is_none() {
            return Err(ConfigError::NoTieredStorage);
        } else if cleanup_compact {
            return Err(ConfigError::TieredAndCompacted);
        }
        let millis = [local_retention, retention].map(|age| age.map_or(u64::MAX, |age| age.as_millis() as u64));
        let bytes = [local_retention_bytes, retention_bytes].map(|bytes| bytes.unwrap_or(u64::MAX));
        [("ms", millis), ("bytes", bytes)].into_iter().try_for_each(|(unit, [local, total])| match uploads {
            _ if local > total => Err(ConfigError::LocalRetentionExceeds { unit }),
            false if local < total => Err(ConfigError::LocalRetentionWithoutCopies { unit }),
            _ => Ok(()),
        })
    }
}
