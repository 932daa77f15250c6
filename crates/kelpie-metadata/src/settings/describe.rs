//! Settings as DescribeConfigs and CreateTopics report them.

use super::Settings;
use super::kind::ValueType;
use super::layers::{Candidate, Layers, Source};
use super::table::{self, Setting, Status};
use crate::{Configs, Image};

/// One setting of a topic or a broker. None is sensitive: there is no password among them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Described {
    /// The setting's name.
    pub name: &'static str,
    /// `None` if it is unset and has no default.
    pub value: Option<String>,
    /// Where the value comes from.
    pub source: Source,
    /// Whether AlterConfigs refuses to change it.
    pub read_only: bool,
    /// The type of the value.
    pub value_type: ValueType,
    /// What the setting means.
    pub documentation: &'static str,
    /// The value and all that it overrides, strongest first.
    pub synonyms: Vec<Candidate>,
}

impl Described {
    fn new(setting: &Setting, value: Option<String>, synonyms: Vec<Candidate>, read_only: bool) -> Self {
        Self {
            name: setting.name,
            value,
            source: synonyms.first().map_or(Source::Default, |winner| winner.source),
            read_only,
            value_type: setting.kind.value_type(),
            documentation: setting.meaning,
            synonyms,
        }
    }
}

impl Settings {
    /// Every setting of a topic on which `configs` are set, in the order of their names.
    pub fn describe_topic(&self, image: &Image, configs: &Configs) -> Vec<Described> {
        let layers = Layers::new(self, image);
        let shown = |setting: &&Setting| setting.status != Status::Hidden || configs.contains_key(setting.name);
        let describe = |setting| {
            let (value, synonyms) = layers.resolve(setting, configs);
            Described::new(setting, value, synonyms, false)
        };
        table::TOPIC.iter().filter(shown).map(describe).collect()
    }

    /// Every setting of this broker.
    pub fn describe_broker(&self, image: &Image) -> Vec<Described> {
        let layers = Layers::new(self, image);
        let describe = |setting: Setting| {
            // An unset `log.retention.minutes` is described as unset, whatever its synonyms are.
            let candidates = layers.candidates(&setting).into_iter();
            let synonyms: Vec<_> = candidates.skip_while(|candidate| candidate.name != setting.name).collect();
            let value = synonyms.first().map(|winner| winner.value.clone());
            Described::new(&setting, value, synonyms, !setting.is_dynamic())
        };
        table::broker_settings().map(describe).collect()
    }
}

/// The settings that were set for all brokers with AlterConfigs, and no others.
pub fn describe_cluster_defaults(image: &Image) -> Vec<Described> {
    let describe = |setting: Setting| {
        let set = Candidate::find(&setting, image.broker_configs(None)?, Source::DynamicCluster)?;
        Some(Described::new(&setting, Some(set.value.clone()), vec![set], false))
    };
    table::broker_settings().filter_map(describe).collect()
}
