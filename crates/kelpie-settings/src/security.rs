//! The settings that protect a node: those of the whole node as typed fields, and those of one listener by name.

use std::str::FromStr;
use std::time::Duration;

use kelpie_secret::Secret;

use crate::Configs;
use crate::given::Given;
use crate::kind::items;
use crate::{Listener, Settings, Warning, table};

/// `docs/configuration.md` says what each setting means.
#[derive(Debug, Clone)]
pub struct SecuritySettings {
    /// Whether `authorizer.class.name` is set.
    pub has_authorizer: bool,
    /// `super.users`
    pub super_users: Vec<String>,
    /// `allow.everyone.if.no.acl.found`
    pub is_open_without_rules: bool,
    /// `metrics.open`
    pub are_metrics_open: Option<bool>,
    /// `connections.max.authentication.ms`
    pub authentication_time: Duration,
    /// `connection.failed.authentication.delay.ms`
    pub failed_authentication_delay: Duration,
    /// `quota.window.size.seconds`
    pub quota_window: Duration,
    /// How much of its quota a client may save up, from that and `quota.window.num`.
    pub quota_savings: Duration,
}

impl SecuritySettings {
    pub(crate) fn new(given: &Given) -> Self {
        let (has_authorizer, super_users) = (
            given.0.contains_key("authorizer.class.name"),
            given.optional::<String>("super.users").unwrap_or_default(),
        );
        let quota_window = Duration::from_secs(given.get("quota.window.size.seconds"));
        Self {
            has_authorizer,
            super_users: super_users.split(';').map(str::trim).filter(|it| !it.is_empty()).map(String::from).collect(),
            is_open_without_rules: given.get("allow.everyone.if.no.acl.found"),
            are_metrics_open: given.optional("metrics.open"),
            authentication_time: Duration::from_millis(given.get("connections.max.authentication.ms")),
            failed_authentication_delay: Duration::from_millis(given.get("connection.failed.authentication.delay.ms")),
            quota_window,
            quota_savings: quota_window * (given.get::<u32>("quota.window.num") - 1).max(1),
        }
    }
}

/// The settings that protect less than they seem to. Kafka starts with each of them too.
pub(crate) fn doubts(given: &Given, listeners: &[Listener]) -> Vec<Warning> {
    let controllers = given.list("controller.listener.names");
    let names: Vec<_> =
        listeners.iter().map(|it| &it.name).chain(&controllers).map(|it| it.to_ascii_lowercase()).collect();
    let doubt = |name: &str, value: &str| match (name, table::listener_setting(name)) {
        ("super.users", _) if value.replace(' ', "").contains(",User:") => {
            Some("has a comma, and only a semicolon separates users")
        }
        ("controller.listener.names", _) if controllers.len() > 1 => {
            Some("has several listeners, and only the first is used")
        }
        (_, Some(setting)) => {
            let owner = name.strip_prefix("listener.name.")?.strip_suffix(setting.name)?.trim_end_matches('.');
            let is_by_mechanism = setting.name.starts_with("sasl.") || setting.name == "connections.max.reauth.ms";
            let listener = owner.rsplit_once('.').filter(|_| is_by_mechanism).map_or(owner, |(listener, _)| listener);
            (!names.iter().any(|it| it == owner || it == listener))
                .then_some("names no listener of this node, so it has no effect")
        }
        _ => None,
    };
    given
        .0
        .iter()
        .filter_map(|(name, value)| Some(Warning::Doubtful { doubt: doubt(name, value)?, name: name.clone() }))
        .collect()
}

/// A node's settings as one listener sees them, or one mechanism on it. It holds secrets, and so has no `Debug`.
#[derive(Clone)]
pub struct View<'a> {
    /// Strongest first.
    layers: Vec<&'a Configs>,
    /// What may come before a setting's name, strongest first. The last is empty.
    prefixes: Vec<String>,
}

impl Settings {
    /// The settings that the node started with, under those that were `changed` since, strongest first.
    pub fn view<'a>(&'a self, changed: impl IntoIterator<Item = &'a Configs>) -> View<'a> {
        View { layers: changed.into_iter().chain([&self.given.0]).collect(), prefixes: vec![String::new()] }
    }
}

impl<'a> View<'a> {
    /// With `listener.name.NAME.` settings in force.
    pub fn of_listener(&self, name: &str) -> Self {
        self.under(format!("listener.name.{}.", name.to_ascii_lowercase()))
    }

    /// With `listener.name.NAME.MECHANISM.` settings in force.
    pub fn of_mechanism(&self, name: &str) -> Self {
        self.under(format!("{}{}.", self.prefixes[0], name.to_ascii_lowercase()))
    }

    fn under(&self, prefix: String) -> Self {
        Self { layers: self.layers.clone(), prefixes: [prefix].into_iter().chain(self.prefixes.clone()).collect() }
    }

    /// The value, unless it is unset or empty, or is no `T`.
    pub fn get<T: FromStr>(&self, name: &str) -> Option<T> {
        let setting = table::broker_setting(name).unwrap_or_else(|| panic!("{name} is not in the table"));
        let written = self.prefixes.iter().find_map(|prefix| self.written(prefix, name));
        written.or(setting.default.as_deref()).filter(|value| !value.is_empty())?.parse().ok()
    }

    /// The value of a secret, unless it is unset or empty.
    pub fn secret(&self, name: &str) -> Option<Secret> {
        self.get::<String>(name).map(Secret::from)
    }

    /// The value only if it was given for this very listener or mechanism.
    pub fn own<T: FromStr>(&self, name: &str) -> Option<T> {
        self.written(&self.prefixes[0], name)?.parse().ok()
    }

    /// The items of a list.
    pub fn list(&self, name: &str) -> Vec<String> {
        items(&self.get::<String>(name).unwrap_or_default()).map(String::from).collect()
    }

    /// What was written for any of the names, weakest first.
    pub fn pairs(&self, names: &[&'static str]) -> Vec<(&'static str, &'a str)> {
        let under = |prefix: &'_ String| {
            Vec::from_iter(names.iter().filter_map(|&name| Some((name, self.written(prefix, name)?))))
        };
        self.prefixes.iter().rev().flat_map(under).collect()
    }

    fn written(&self, prefix: &str, name: &str) -> Option<&'a str> {
        self.layers.iter().find_map(|layer| layer.get(&format!("{prefix}{name}"))).map(|value| value.trim())
    }
}
