//! The settings of tiered storage as typed fields.

use std::time::Duration;

use kelpie_secret::Secret;

use crate::SettingError;
use crate::given::Given;

/// A node's settings of tiered storage. `docs/configuration.md` says what each one means.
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
        }))
    }
}
