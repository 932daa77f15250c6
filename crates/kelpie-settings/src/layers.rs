//! The places that a value can come from, and which of them wins.

use crate::table::{self, GroupSetting, Setting};
use crate::{ClusterView, Configs};
use crate::{DEFAULT_MIN_ISR_CONFIG, Settings};

/// Where a value comes from, numbered as in DescribeConfigs (KIP-226).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(i8)]
pub enum Source {
    /// Set on the topic.
    Topic = 1,
    /// Set on this broker with AlterConfigs.
    DynamicBroker = 2,
    /// Set on all brokers with AlterConfigs.
    DynamicCluster = 3,
    /// Given when the node started.
    StaticBroker = 4,
    /// Not set anywhere.
    Default = 5,
    /// The level of a logger.
    Logger = 6,
    /// Set on the group.
    Group = 8,
}

/// One of the values that compete for a setting.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Candidate {
    /// The name that it was set under.
    pub name: &'static str,
    /// In the unit of that name.
    pub value: String,
    /// Where it was set.
    pub source: Source,
}

/// Everything that was set for one broker.
pub(crate) struct Layers<'a>(pub(crate) [(Source, Option<&'a Configs>); 3]);

impl<'a> Layers<'a> {
    pub(crate) fn new(settings: &'a Settings, view: &'a dyn ClusterView) -> Self {
        Self([
            (Source::DynamicBroker, view.broker_configs(Some(settings.node_id))),
            (Source::DynamicCluster, view.broker_configs(None)),
            (Source::StaticBroker, Some(&settings.given.0)),
        ])
    }

    /// The values of a broker setting and of its synonyms, strongest first.
    pub(crate) fn candidates(&self, setting: &Setting) -> Vec<Candidate> {
        let topic_setting = table::TOPIC.iter().find(|topic| topic.synonyms.iter().any(|it| it.name == setting.name));
        self.ranked(&topic_setting.map_or_else(|| vec![setting.clone()], |topic| topic.broker_settings().collect()))
    }

    fn ranked(&self, settings: &[Setting]) -> Vec<Candidate> {
        let set = self.0.iter().flat_map(|&(source, configs)| {
            settings.iter().filter_map(move |setting| Candidate::find(setting, configs?, source))
        });
        let defaults = settings.iter().filter_map(|setting| {
            Some(Candidate { name: setting.name, value: setting.default.as_deref()?.into(), source: Source::Default })
        });
        set.chain(defaults).collect()
    }

    /// The values of a group setting and of the broker setting behind it, strongest first.
    pub(crate) fn of_group(&self, setting: &GroupSetting, group: &Configs) -> Vec<Candidate> {
        let fallback = setting.fallback.and_then(table::broker_setting).unwrap_or_else(|| setting.own.clone());
        Candidate::find(&setting.own, group, Source::Group).into_iter().chain(self.ranked(&[fallback])).collect()
    }

    /// The value of a topic setting in its own unit, and every candidate for it, strongest first.
    pub(crate) fn resolve(&self, setting: &Setting, topic: &Configs) -> (Option<String>, Vec<Candidate>) {
        let mut candidates = Vec::from_iter(Candidate::find(setting, topic, Source::Topic));
        candidates.extend(self.ranked(&Vec::from_iter(setting.broker_settings())));
        if setting.name == "min.insync.replicas"
            && let Some(own_default) = topic.get(DEFAULT_MIN_ISR_CONFIG).and_then(|it| setting.kind.normalize(it).ok())
            && let Some(default) = candidates.iter_mut().find(|candidate| candidate.source == Source::Default)
        {
            default.value = own_default;
        }
        let value = candidates.first().map(|winner| {
            let synonym = setting.synonyms.iter().find(|synonym| synonym.name == winner.name);
            synonym.map_or_else(|| winner.value.clone(), |synonym| synonym.convert(&winner.value).into_owned())
        });
        (value.or_else(|| setting.default.as_deref().map(str::to_owned)), candidates)
    }
}

impl Candidate {
    /// A stored value that this release cannot read is passed over: it must not take the topic down.
    pub(crate) fn find(setting: &Setting, configs: &Configs, source: Source) -> Option<Self> {
        let value = setting.kind.normalize(configs.get(setting.name)?).ok()?;
        Some(Self { name: setting.name, value, source })
    }
}
