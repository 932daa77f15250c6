//! Which setting an environment variable stands for, by the rule of Kafka's container image.

use crate::names::{is_known, meant_by};

/// Kubernetes sets it for a service named `kafka`. It would pass for `port`, which Kafka has dropped.
const INJECTED: &str = "KAFKA_PORT";
/// Without these a node is open to everyone, and nothing else would show it.
const GUARDS: [&str; 2] = ["authorizer.class.name", "ssl.client.auth"];

/// What a variable whose name begins with `KAFKA_` is to a node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Variable {
    /// The setting of this name.
    Setting(String),
    /// A near miss of this setting. Applications share the prefix, so it may well be one of theirs.
    NearMiss(String),
    /// A near miss of this setting, which keeps clients out.
    MissedGuard(String),
    /// Something else, such as `KAFKA_HEAP_OPTS`.
    Other,
}

impl Variable {
    /// `None` if the name lacks the prefix.
    pub fn named(variable: &str) -> Option<Self> {
        let name = variable.strip_prefix("KAFKA_")?.to_lowercase();
        let name = name.replace("___", "-").replace('_', ".").replace("..", "_");
        let is_family = ["listener.name.", "config.providers"].iter().any(|prefix| name.starts_with(prefix));
        Some(if variable == INJECTED {
            Self::Other
        } else if is_family || is_known(&name) {
            Self::Setting(name)
        } else {
            // Bitnami's image has a prefix of its own.
            match meant_by(name.strip_prefix("cfg.").unwrap_or(&name), &[]) {
                Some(meant) if GUARDS.iter().any(|guard| meant.ends_with(guard)) => Self::MissedGuard(meant),
                Some(meant) => Self::NearMiss(meant),
                None => Self::Other,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Variable::*;
    use super::*;

    #[test]
    fn a_variable_is_a_setting_a_slip_or_somebody_elses() {
        for (variable, expected) in [
            ("KAFKA_NODE_ID", Setting("node.id".into())),
            ("KAFKA_ZOOKEEPER_CONNECT", Setting("zookeeper.connect".into())),
            ("KAFKA_CONFIG_PROVIDERS_ENV_CLASS", Setting("config.providers.env.class".into())),
            (
                "KAFKA_LISTENER_NAME_SASL__SSL_SCRAM___SHA___256_SASL_JAAS_CONFIG",
                Setting("listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config".into()),
            ),
            ("KAFKA_ADVERTISED_LISTENER", NearMiss("advertised.listeners".into())),
            ("KAFKA_RETENTION_MS", NearMiss("log.retention.ms".into())),
            ("KAFKA_CFG_LISTENERS", NearMiss("listeners".into())),
            ("KAFKA_SSL_CLIENT_AUHT", MissedGuard("ssl.client.auth".into())),
            ("KAFKA_CFG_AUTHORIZER_CLASS_NAME", MissedGuard("authorizer.class.name".into())),
        ] {
            assert_eq!(Variable::named(variable), Some(expected), "{variable}");
        }
        for other in [
            "KAFKA_",
            "KAFKA_HEAP_OPTS",
            "KAFKA_OPTS",
            "KAFKA_JMX_PORT",
            "KAFKA_LOG4J_ROOT_LOGLEVEL",
            "KAFKA_PORT",
            "KAFKA_PORT_9092_TCP_ADDR",
            "KAFKA_SERVICE_HOST",
            "KAFKA_BOOTSTRAP_SERVERS",
        ] {
            assert_eq!(Variable::named(other), Some(Other), "{other}");
        }
        assert_eq!(Variable::named("NODE_ID"), None);
    }
}
