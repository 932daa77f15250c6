//! The settings that protect a whole node, as typed fields.

use std::time::Duration;

use crate::given::Given;
use crate::{Listener, Warning, table};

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
        let super_users = given.optional::<String>("super.users").unwrap_or_default();
        let quota_window = Duration::from_secs(given.get("quota.window.size.seconds"));
        Self {
            has_authorizer: given.0.contains_key("authorizer.class.name"),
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
