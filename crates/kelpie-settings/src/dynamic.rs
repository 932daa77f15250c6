//! Checks the settings that clients put on topics, brokers and groups.

use crate::Configs;
use crate::kind::{Flaw, ValueType, items};
use crate::table::{self, Setting};

/// What a set of dynamic settings belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// One topic.
    Topic,
    /// One broker, or all of them.
    Broker,
    /// One group.
    Group,
}

/// Why a change of settings is refused. Clients show these texts to people, so they begin as Kafka's do where tools look for that.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant")]
pub enum ConfigError {
    #[error("Unknown topic config name: {name}")]
    Unknown { name: String },
    #[error("Unknown group config name: {name}")]
    UnknownToGroups { name: String },
    #[error("{name} must be in the range {min} to {max} inclusive.")]
    OutOfBounds { name: &'static str, min: i64, max: i64 },
    #[error("{higher} must be greater than {lower}")]
    OutOfOrder { lower: &'static str, higher: &'static str },
    #[error("Cannot update these configs dynamically: [{}]", names.join(", "))]
    ReadOnly { names: Vec<String> },
    #[error("{}", Vec::from_iter(.0.iter().map(ToString::to_string)).join("; "))]
    Several(Vec<Self>),
    #[error("Invalid value {value} for configuration {name}: {reason}")]
    Invalid { name: String, value: String, reason: String },
    #[error("conflict topic config setting min.compaction.lag.ms ({min}) > max.compaction.lag.ms ({max})")]
    CompactionLags { min: i64, max: i64 },
    #[error("max.connections.per.ip.overrides must be a list of host:count.")]
    MalformedOverrides,
    #[error("max.connections.per.ip can be 0 only beside max.connections.per.ip.overrides, or nobody could connect.")]
    NobodyCouldConnect,
    #[error("Tiered Storage functionality is disabled in the broker. Set remote.log.storage.url on every node.")]
    NoTieredStorage,
    #[error("A compacted topic cannot be tiered: remote.storage.enable needs a cleanup.policy without compact.")]
    TieredAndCompacted,
    #[error("local.retention.{unit} must not be more than retention.{unit}, which covers both tiers.")]
    LocalRetentionExceeds { unit: &'static str },
    #[error("With remote.log.copy.disable=true, local.retention.{unit} must be -2 or equal to retention.{unit}.")]
    LocalRetentionWithoutCopies { unit: &'static str },
    #[error(
        "Turning remote.storage.enable off deletes the tiered records, so it needs remote.log.delete.on.disable=true. \
         To keep them and stop uploading, set remote.log.copy.disable=true instead."
    )]
    DisablingWouldDelete,
}

impl ConfigError {
    /// One error for them all, if there is any.
    pub(crate) fn all(mut errors: Vec<Self>) -> Result<(), Self> {
        if errors.len() > 1 { Err(Self::Several(errors)) } else { errors.pop().map_or(Ok(()), Err) }
    }
}

impl Scope {
    /// Checks all the settings that a resource would have after a change.
    pub fn validate(self, configs: &Configs) -> Result<(), ConfigError> {
        self.check_each(configs.iter())?;
        let value = |name: &str| configs.get(name).map(|value| value.trim());
        let number = |name| value(name)?.parse::<i64>().ok();
        let overrides = Vec::from_iter(items(value("max.connections.per.ip.overrides").unwrap_or_default()));
        if !overrides
            .iter()
            .all(|it| it.rsplit_once(':').is_some_and(|(_, count)| count.trim().parse::<usize>().is_ok()))
        {
            return Err(ConfigError::MalformedOverrides);
        } else if overrides.is_empty() && number("max.connections.per.ip") == Some(0) {
            return Err(ConfigError::NobodyCouldConnect);
        }
        match (number("min.compaction.lag.ms"), number("max.compaction.lag.ms")) {
            (Some(min), Some(max)) if min > max => Err(ConfigError::CompactionLags { min, max }),
            _ => Ok(()),
        }
    }

    /// Checks the values of those that are known here. Kafka's controller may have taken one that we cannot.
    pub fn check_known(self, configs: &Configs) -> Result<(), ConfigError> {
        self.check_each(configs.iter().filter(|(name, _)| self.knows(name)))
    }

    /// The error names every one that is refused.
    fn check_each<'a>(self, configs: impl Iterator<Item = (&'a String, &'a String)>) -> Result<(), ConfigError> {
        let (mut read_only, mut errors) = (Vec::new(), Vec::new());
        for error in configs.filter_map(|(name, value)| self.check(name, value).err()) {
            match error {
                ConfigError::ReadOnly { names } => read_only.extend(names),
                error => errors.push(error),
            }
        }
        if !read_only.is_empty() {
            errors.insert(0, ConfigError::ReadOnly { names: read_only });
        }
        ConfigError::all(errors)
    }

    fn check(self, name: &str, value: &str) -> Result<(), ConfigError> {
        let invalid =
            |flaw: Flaw| ConfigError::Invalid { name: name.into(), value: value.into(), reason: flaw.to_string() };
        self.setting(name)?.kind.normalize(value).map(drop).map_err(invalid)
    }

    /// Whether it is one that can be set here. Metadata that came from Kafka may have others, which do nothing.
    pub fn knows(self, name: &str) -> bool {
        self.setting(name).is_ok()
    }

    /// The default of a list setting, which is what appending and subtracting start from. `None` for any other name.
    pub fn list_default(self, name: &str) -> Option<String> {
        let setting = self.setting(name).ok().filter(|setting| setting.kind.value_type() == ValueType::List)?;
        Some(setting.default.unwrap_or_default().into_owned())
    }

    fn setting(self, name: &str) -> Result<Setting, ConfigError> {
        match self {
            Self::Topic => {
                table::topic_setting(name).cloned().ok_or_else(|| ConfigError::Unknown { name: name.into() })
            }
            Self::Group => table::group_setting(name)
                .map(|setting| setting.own.clone())
                .ok_or_else(|| ConfigError::UnknownToGroups { name: name.into() }),
            Self::Broker => table::broker_or_listener_setting(name)
                // As in Kafka, key stores change for one listener at a time.
                .filter(|setting| setting.is_dynamic() && !name.starts_with("ssl."))
                .ok_or_else(|| ConfigError::ReadOnly { names: vec![name.into()] }),
        }
    }
}
