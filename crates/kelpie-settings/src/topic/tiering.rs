//! A topic's settings of tiered storage, and what they must satisfy.

use std::time::Duration;

use super::TopicSettings;
use crate::{ClusterView, ConfigError, Configs, Settings};

/// The settings that only a tiered topic has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tiering {
    /// The opposite of `remote.log.copy.disable`.
    pub uploads: bool,
    /// `local.retention.ms`, or `retention.ms` in its place; `None` is no limit.
    pub local_retention: Option<Duration>,
    /// The same in bytes.
    pub local_retention_bytes: Option<u64>,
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
