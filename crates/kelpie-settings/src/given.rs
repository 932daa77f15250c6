//! Sorts the pairs that a node was given into settings, warnings and refusals.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use crate::error::{SettingError, Warning};
use crate::kind::items;
use crate::names::{refuse_misspelt, warn_of};
use crate::table::{self, PLUG_INS, Status};
use crate::{Configs, secrets};

/// The broker settings that were given, each checked against the table and spelt plainly.
#[derive(Clone)]
pub(crate) struct Given(pub(crate) Configs);

/// Only the names, since some values are secrets.
impl fmt::Debug for Given {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.0.keys()).finish()
    }
}

impl Given {
    pub(crate) fn sort(
        pairs: impl IntoIterator<Item = (String, String)>,
    ) -> Result<(Self, Vec<Warning>), SettingError> {
        let latest: Configs = pairs.into_iter().map(|(name, value)| (name.trim().to_owned(), value)).collect();
        let (mut given, mut warnings) = (Configs::new(), Vec::new());
        let listeners = declared_listeners(&latest);
        for (name, value) in latest {
            secrets::check(&name, &value)?;
            refuse_misspelt(&name, &value, &listeners)?;
            let Some(setting) = table::broker_or_listener_setting(&name) else {
                if !is_built_in(&name, value.trim())? {
                    warnings.push(if secrets::is_loose_piece(&name, &value) { Warning::Stray } else { warn_of(name) });
                }
                continue;
            };
            // Templates leave `broker.rack=` behind where there is nothing to fill in. For a listener, it unsets.
            if setting.default.is_none() && name == setting.name && value.trim().is_empty() {
                continue;
            }
            let Ok(value) = setting.kind.normalize(&value) else {
                return Err(SettingError::Invalid { name: setting.name, value, accepted: setting.kind.accepted() });
            };
            if setting.status == Status::Inert {
                warnings.push(Warning::NoEffect { name: name.clone() });
            }
            given.insert(name, value);
        }
        Ok((Self(given), warnings))
    }

    /// The value of a node setting, if it was given or has a default.
    pub(crate) fn optional<T: FromStr>(&self, name: &str) -> Option<T> {
        self.0.get(name).map_or_else(|| default_of(name), |value| value.parse().ok())
    }

    /// The value of a node setting that has a default. Where the range has values that `T` lacks, such as the -1 that
    /// leaves the choice to us, those mean the default.
    pub(crate) fn get<T: FromStr>(&self, name: &str) -> T {
        self.optional(name).or_else(|| default_of(name)).unwrap_or_else(|| panic!("{name} has no default of its type"))
    }

    /// The value of a node setting whose default depends on others.
    pub(crate) fn unless_set<T: FromStr>(&self, name: &str, default: T) -> T {
        if self.0.contains_key(name) { self.get(name) } else { default }
    }

    /// The value of a node setting whose default depends on the cluster.
    pub(crate) fn if_set<T: FromStr>(&self, name: &str) -> Option<T> {
        self.0.contains_key(name).then(|| self.get(name))
    }

    /// Whether `process.roles` has this one.
    pub(crate) fn has_role(&self, role: &str) -> bool {
        self.list("process.roles").iter().any(|given| given == role)
    }

    pub(crate) fn require_below(&self, name: &'static str, other: &str) -> Result<(), SettingError> {
        let (value, limit) = (self.get::<i32>(name), self.get::<i32>(other));
        if value < limit {
            return Ok(());
        }
        Err(SettingError::Invalid { name, value: value.to_string(), accepted: format!("less than {other}, {limit}") })
    }

    pub(crate) fn list(&self, name: &str) -> Vec<String> {
        items(&self.optional::<String>(name).unwrap_or_default()).map(str::to_owned).collect()
    }
}

pub(crate) fn default_of<T: FromStr>(name: &str) -> Option<T> {
    let setting = table::broker_setting(name).unwrap_or_else(|| panic!("{name} is not in the table"));
    setting.default?.parse().ok()
}

/// Whether the setting names a plug-in whose work is built in. One that names another stops the start.
fn is_built_in(given: &str, value: &str) -> Result<bool, SettingError> {
    let is_meant = |name: &str| given == name || given.starts_with("listener.name.") && given.ends_with(name);
    let Some((_, built_in)) = PLUG_INS.iter().find(|(name, _)| is_meant(name)) else { return Ok(false) };
    let class = value.strip_prefix("org.apache.kafka.").and_then(|rest| rest.rsplit('.').next());
    if value.is_empty() || class.is_some_and(|class| built_in.contains(&class)) {
        return Ok(true);
    }
    Err(SettingError::PlugIn { name: given.to_owned(), class: value.to_owned() })
}

/// Every listener that the settings mention, in lower case, whether or not this node has it.
fn declared_listeners(pairs: &Configs) -> Vec<String> {
    let lists = ["listeners", "controller.listener.names", "listener.security.protocol.map"];
    let lists = lists.into_iter().filter_map(|name| pairs.get(name).cloned().or_else(|| default_of(name)));
    let names =
        |list: String| Vec::from_iter(items(&list).filter_map(|it| Some(it.split(':').next()?.trim().to_lowercase())));
    Vec::from_iter(BTreeSet::from_iter(lists.flat_map(names)))
}
