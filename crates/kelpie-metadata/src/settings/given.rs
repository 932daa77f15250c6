//! Sorts the pairs that a node was given into settings, warnings and refusals.

use std::str::FromStr;

use super::error::{SettingError, Warning};
use super::kind::items;
use super::table::{self, Status};
use crate::Configs;

/// Kafka 4.4's broker settings that are not in the table, one to a line. Knowing them tells a setting that has no
/// effect from a misspelt one.
const UNUSED: &str = include_str!("unused.txt");

/// Settings that protect something in Kafka: the name, its one harmless value, and what we would need to honour it.
pub(super) const PROTECTIVE: &[(&str, &str, &str)] = &[
    ("authorizer.class.name", "", "authorization"),
    ("alter.config.policy.class.name", "", "policy plug-ins"),
    ("create.topic.policy.class.name", "", "policy plug-ins"),
    ("security.inter.broker.protocol", "PLAINTEXT", "TLS or SASL"),
];

/// The broker settings that were given, each checked against the table and spelt plainly.
#[derive(Debug, Clone)]
pub(super) struct Given(pub(super) Configs);

impl Given {
    pub(super) fn sort(
        pairs: impl IntoIterator<Item = (String, String)>,
    ) -> Result<(Self, Vec<Warning>), SettingError> {
        let latest: Configs = pairs.into_iter().map(|(name, value)| (name.trim().to_owned(), value)).collect();
        let (mut given, mut warnings) = (Configs::new(), Vec::new());
        for (name, value) in latest {
            let Some(setting) = table::broker_setting(&name) else {
                refuse_if_protective(&name, value.trim())?;
                warnings.push(warn_of(name));
                continue;
            };
            // Templates leave `broker.rack=` behind where there is nothing to fill in.
            if setting.default.is_none() && value.trim().is_empty() {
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
    pub(super) fn optional<T: FromStr>(&self, name: &str) -> Option<T> {
        self.0.get(name).map_or_else(|| default_of(name), |value| value.parse().ok())
    }

    /// The value of a node setting that has a default. Where the range has values that `T` lacks, such as the -1 that
    /// leaves the choice to us, those mean the default.
    pub(super) fn get<T: FromStr>(&self, name: &str) -> T {
        self.optional(name).or_else(|| default_of(name)).unwrap_or_else(|| panic!("{name} has no default of its type"))
    }

    /// The value of a node setting whose default depends on others.
    pub(super) fn unless_set<T: FromStr>(&self, name: &str, default: T) -> T {
        if self.0.contains_key(name) { self.get(name) } else { default }
    }

    pub(super) fn list(&self, name: &str) -> Vec<String> {
        items(&self.optional::<String>(name).unwrap_or_default()).map(str::to_owned).collect()
    }
}

fn default_of<T: FromStr>(name: &str) -> Option<T> {
    let setting = table::broker_setting(name).unwrap_or_else(|| panic!("{name} is not in the table"));
    setting.default?.parse().ok()
}

fn refuse_if_protective(given: &str, value: &str) -> Result<(), SettingError> {
    match PROTECTIVE.iter().find(|(name, ..)| *name == given) {
        Some(&(name, harmless, missing)) if !value.is_empty() && !value.eq_ignore_ascii_case(harmless) => {
            Err(SettingError::Unsupported { name, value: value.to_owned(), missing })
        }
        _ => Ok(()),
    }
}

fn warn_of(name: String) -> Warning {
    if name.starts_with("listener.name.") || UNUSED.lines().any(|unused| unused == name) {
        return Warning::NoEffect { name };
    }
    // `retention.ms` for `log.retention.ms` is the commonest slip, and edit distance does not always find it.
    let synonym = table::topic_setting(&name).and_then(|setting| setting.synonyms.first());
    let nearest = synonym.map(|synonym| synonym.name).or_else(|| nearest(&name));
    Warning::Unknown { name, nearest }
}

/// The known name that is fewest edits away, unless more than a third of it would change.
fn nearest(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase().replace(['_', '-'], ".");
    let known = table::broker_settings().map(|setting| setting.name).chain(UNUSED.lines());
    known
        .filter(|known| known.len().abs_diff(name.len()) <= known.len() / 3)
        .map(|known| (strsim::osa_distance(&name, known), known))
        .filter(|(edits, known)| *edits <= known.len() / 3)
        .min()
        .map(|(_, known)| known)
}
