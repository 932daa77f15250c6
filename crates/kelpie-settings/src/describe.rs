//! Settings as DescribeConfigs and CreateTopics report them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use kelpie_wire::Str;
use kelpie_wire::messages::describe_configs::{Config, DescribeConfigsRequest, Synonym};

use crate::kind::ValueType;
use crate::layers::{Candidate, Layers, Source};
use crate::replication::default_min_isr;
use crate::secrets::without_credentials;
use crate::table::{self, Setting, Status};
use crate::{ClusterView, Configs};
use crate::{DEFAULT_MIN_ISR_CONFIG, Settings};

/// One setting of a topic, a broker or a group.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Described {
    /// The setting's name.
    pub name: Cow<'static, str>,
    /// `None` if it is unset and has no default, or is a secret.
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
    /// Names `wider` as its source, if that is the same setting and has the value that this has by default.
    pub fn credit_default_to(&mut self, wider: &Self) {
        if (&self.name, &self.value, self.source) == (&wider.name, &wider.value, Source::Default) {
            self.source = wider.source;
            self.synonyms.splice(..0, wider.synonyms.iter().cloned());
        }
    }

    fn new(setting: &Setting, value: Option<String>, mut synonyms: Vec<Candidate>, read_only: bool) -> Self {
        let is_shown = setting.kind.value_type() != ValueType::Password;
        for synonym in &mut synonyms {
            synonym.value = without_credentials(setting.kind, &synonym.value);
        }
        Self {
            name: setting.name.into(),
            value: value.filter(|_| is_shown).map(|value| without_credentials(setting.kind, &value)),
            source: synonyms.first().map_or(Source::Default, |winner| winner.source),
            read_only,
            value_type: setting.kind.value_type(),
            documentation: setting.meaning,
            synonyms: if is_shown { synonyms } else { Vec::new() },
        }
    }

    /// One that is in no table.
    pub fn text(name: &str, value: &str, source: Source) -> Self {
        Self {
            name: name.to_owned().into(),
            value: Some(value.to_owned()),
            source,
            read_only: false,
            value_type: ValueType::String,
            documentation: "",
            synonyms: Vec::new(),
        }
    }

    /// As DescribeConfigs gives it.
    pub fn into_config(self, request: &DescribeConfigsRequest) -> Config {
        let synonym = |it: Candidate| Synonym {
            name: Str::from_static(it.name),
            value: Some(it.value.into()),
            source: it.source as i8,
        };
        Config {
            name: (*self.name).into(),
            value: self.value.map(Str::from),
            read_only: self.read_only,
            config_source: self.source as i8,
            is_sensitive: self.value_type == ValueType::Password,
            synonyms: self.synonyms.into_iter().filter(|_| request.include_synonyms).map(synonym).collect(),
            config_type: self.value_type as i8,
            documentation: request.include_documentation.then(|| Str::from_static(self.documentation)),
        }
    }

    /// The settings for single listeners in some layers, which are given strongest first.
    fn of_listeners(layers: &[(Source, Option<&Configs>)]) -> impl Iterator<Item = Self> + use<> {
        let mut described = BTreeMap::new();
        for &(source, configs) in layers.iter().rev() {
            for (name, value) in configs.into_iter().flatten() {
                let Some(setting) = table::listener_setting(name) else { continue };
                let own = Self::new(setting, Some(value.clone()), Vec::new(), !setting.is_dynamic());
                described.insert(name.clone(), Self { name: name.clone().into(), source, ..own });
            }
        }
        described.into_values()
    }
}

impl Settings {
    /// Every setting of a topic on which `configs` are set, in the order of their names.
    pub fn describe_topic(&self, view: &dyn ClusterView, configs: &Configs) -> Vec<Described> {
        let layers = Layers::new(self, view);
        let shown = |setting: &&Setting| {
            setting.status != Status::Hidden
                || configs.contains_key(setting.name) && setting.name != DEFAULT_MIN_ISR_CONFIG
        };
        let describe = |setting| {
            let (value, synonyms) = layers.resolve(setting, configs);
            Described::new(setting, value, synonyms, false)
        };
        table::TOPIC.iter().filter(shown).map(describe).collect()
    }

    /// Every setting of a group on which `configs` are set. Kafka's controllers may have set some that we lack.
    pub fn describe_group(&self, view: &dyn ClusterView, configs: &Configs) -> Vec<Described> {
        let known = table::GROUP.iter().map(|setting| {
            let synonyms = Layers::new(self, view).of_group(setting, configs);
            Described::new(&setting.own, synonyms.first().map(|winner| winner.value.clone()), synonyms, false)
        });
        let others = configs.iter().filter(|(name, _)| table::group_setting(name).is_none());
        known.chain(others.map(|(name, value)| Described::text(name, value, Source::Group))).collect()
    }

    /// Every setting of this broker.
    pub fn describe_broker(&self, view: &dyn ClusterView) -> Vec<Described> {
        let layers = Layers::new(self, view);
        let describe = |setting: Setting| {
            // An unset `log.retention.minutes` is described as unset, whatever its synonyms are.
            let candidates = layers.candidates(&setting).into_iter();
            let mut synonyms: Vec<_> = candidates.skip_while(|candidate| candidate.name != setting.name).collect();
            if let Some(default) = synonyms.first_mut().filter(|winner| winner.source == Source::Default)
                && let Some(value) = self.default_for_cluster(setting.name, view)
            {
                default.value = value;
            }
            let value = synonyms.first().map(|winner| winner.value.clone());
            Described::new(&setting, value, synonyms, !setting.is_dynamic())
        };
        table::broker_settings().map(describe).chain(Described::of_listeners(&layers.0)).collect()
    }

    /// The `min.insync.replicas` that a Kafka cluster always has (KIP-966), unless one was set for all brokers.
    ///
    /// It is what a topic with the default number of replicas gets. Storing it would override every topic's own default.
    pub fn describe_cluster_min_isr(&self, view: &dyn ClusterView) -> Option<Described> {
        let setting = table::broker_setting("min.insync.replicas")?;
        if view.broker_configs(None).is_some_and(|configs| configs.contains_key(setting.name)) {
            return None;
        }
        let default = || default_min_isr(self.replication_factor(view)).to_string();
        let value = self.given.0.get(setting.name).cloned().unwrap_or_else(default);
        let candidate = Candidate { name: setting.name, value: value.clone(), source: Source::DynamicCluster };
        Some(Described::new(&setting, Some(value), vec![candidate], false))
    }
}

/// The settings that were set for all brokers with AlterConfigs, and no others.
pub fn describe_cluster_defaults(view: &dyn ClusterView) -> Vec<Described> {
    let describe = |setting: Setting| {
        let set = Candidate::find(&setting, view.broker_configs(None)?, Source::DynamicCluster)?;
        Some(Described::new(&setting, Some(set.value.clone()), vec![set], false))
    };
    let of_listeners = Described::of_listeners(&[(Source::DynamicCluster, view.broker_configs(None))]);
    table::broker_settings().filter_map(describe).chain(of_listeners).collect()
}
