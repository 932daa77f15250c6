//! Every setting's name, type, range, default and meaning. Validation, DescribeConfigs and
//! `docs/configuration.md` all read this table, so they cannot disagree.

mod cluster;
mod coordinators;
mod group;
mod node;
mod plug_ins;
mod security;
mod tier;
mod topic;

use std::borrow::Cow;

pub(crate) use self::cluster::CLUSTER;
pub(crate) use self::coordinators::COORDINATORS;
pub(crate) use self::group::{GROUP, GroupSetting};
pub(crate) use self::node::NODE;
pub(crate) use self::plug_ins::PLUG_INS;
pub(crate) use self::security::{LISTENER, SECURITY};
pub(crate) use self::tier::TIER;
pub(crate) use self::topic::TOPIC;
use crate::kind::Kind;

/// One row of the table.
#[derive(Debug, Clone)]
pub(crate) struct Setting {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) default: Option<Cow<'static, str>>,
    pub(crate) meaning: &'static str,
    /// For a topic setting, the broker settings that stand in when the topic does not set it, strongest first.
    pub(crate) synonyms: &'static [Synonym],
    pub(crate) status: Status,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Working,
    /// Checked and stored, because applications and tools set it, but nothing acts on it.
    Inert,
    /// Works, but is meant for tests: it is described only where it is set.
    Hidden,
    /// A setting of brokers alone that works, and that AlterConfigs may change.
    Dynamic,
}

/// A broker setting that gives all topics their value of a topic setting.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Synonym {
    pub(crate) name: &'static str,
    /// How many of the topic setting's units make one of this setting's.
    scale: i64,
}

impl Setting {
    const fn optional(name: &'static str, kind: Kind, meaning: &'static str) -> Self {
        Self { name, kind, default: None, meaning, synonyms: &[], status: Status::Working }
    }

    const fn new(name: &'static str, kind: Kind, default: &'static str, meaning: &'static str) -> Self {
        Self { name, kind, default: Some(Cow::Borrowed(default)), meaning, synonyms: &[], status: Status::Working }
    }

    const fn or_broker(mut self, synonyms: &'static [Synonym]) -> Self {
        self.synonyms = synonyms;
        self
    }

    const fn inert(mut self) -> Self {
        self.status = Status::Inert;
        self
    }

    const fn hidden(mut self) -> Self {
        self.status = Status::Hidden;
        self
    }

    const fn dynamic(mut self) -> Self {
        self.status = Status::Dynamic;
        self
    }

    /// The synonyms of this topic setting, as settings in their own right.
    pub(crate) fn broker_settings(&self) -> impl Iterator<Item = Self> {
        self.synonyms.iter().map(|synonym| self.as_broker_setting(synonym))
    }

    /// As in Kafka, only the weakest synonym has a default: `log.retention.hours` is 168, `log.retention.ms` is unset.
    fn as_broker_setting(&self, synonym: &Synonym) -> Self {
        let is_weakest = self.synonyms.last().is_some_and(|last| last.name == synonym.name);
        let mut default = self.default.clone().filter(|_| is_weakest);
        // Kafka takes any negative time for "no limit", on a broker though not on a topic.
        let mut kind = if self.name == "retention.ms" { long(i64::MIN) } else { self.kind };
        if let (Kind::Long { min }, 2..) = (kind, synonym.scale) {
            kind = Kind::Int { min: if min == i64::MIN { i32::MIN } else { min.signum() as i32 }, max: i32::MAX };
            default = default.and_then(|ms| ms.parse::<i64>().ok()).map(|ms| (ms / synonym.scale).to_string().into());
        }
        Self { name: synonym.name, kind, default, ..self.clone() }
    }

    /// Whether AlterConfigs may set this broker setting. Of the synonyms of a topic setting, only the strongest.
    pub(crate) fn is_dynamic(&self) -> bool {
        self.status == Status::Dynamic || self.synonyms.first().is_some_and(|first| first.name == self.name)
    }
}

impl Synonym {
    const fn same(name: &'static str) -> Self {
        Self { name, scale: 1 }
    }

    const fn minutes(name: &'static str) -> Self {
        Self { name, scale: 60_000 }
    }

    const fn hours(name: &'static str) -> Self {
        Self { name, scale: 3_600_000 }
    }

    /// Converts a value of this synonym to the topic setting's unit. "No limit" is -1 in every unit.
    pub(crate) fn convert<'a>(&self, value: &'a str) -> Cow<'a, str> {
        match value.parse::<i64>() {
            Ok(count @ 0..) if self.scale > 1 => count.saturating_mul(self.scale).to_string().into(),
            Ok(..0) if self.name.starts_with("log.retention.") && self.name != "log.retention.bytes" => "-1".into(),
            _ => value.into(),
        }
    }
}

/// The node's own settings, then the synonyms of the topic settings.
pub(crate) fn broker_settings() -> impl Iterator<Item = Setting> {
    NODE.iter()
        .chain(CLUSTER)
        .chain(COORDINATORS)
        .chain(TIER)
        .chain(SECURITY)
        .chain(LISTENER)
        .cloned()
        .chain(TOPIC.iter().flat_map(Setting::broker_settings))
}

pub(crate) fn broker_setting(name: &str) -> Option<Setting> {
    broker_settings().find(|setting| setting.name == name)
}

/// The setting that a name such as `listener.name.outer.ssl.client.auth` gives to one listener.
pub(crate) fn listener_setting(name: &str) -> Option<&'static Setting> {
    let rest = name.strip_prefix("listener.name.").filter(|rest| !rest.contains(char::is_uppercase))?;
    LISTENER.iter().find(|setting| rest.strip_suffix(setting.name).is_some_and(|prefix| prefix.ends_with('.')))
}

/// The setting that a name means on a node, whether for all of it or for one listener.
pub(crate) fn broker_or_listener_setting(name: &str) -> Option<Setting> {
    broker_setting(name).or_else(|| listener_setting(name).cloned())
}

pub(crate) fn topic_setting(name: &str) -> Option<&'static Setting> {
    TOPIC.iter().find(|setting| setting.name == name)
}

pub(crate) fn group_setting(name: &str) -> Option<&'static GroupSetting> {
    GROUP.iter().find(|setting| setting.own.name == name)
}

const fn int(min: i32) -> Kind {
    Kind::Int { min, max: i32::MAX }
}

const fn long(min: i64) -> Kind {
    Kind::Long { min }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn names_are_unique_and_defaults_are_valid() {
        for settings in [broker_settings().collect(), TOPIC.to_vec(), GROUP.iter().map(|it| it.own.clone()).collect()] {
            let mut names = HashSet::new();
            for Setting { name, kind, default, .. } in settings {
                assert!(names.insert(name), "{name}");
                if let Some(default) = default {
                    assert_eq!(kind.normalize(&default).as_deref(), Ok(&*default), "{name}");
                }
            }
        }
    }
}
