//! Where and how to connect, once the arguments, the environment, the contexts and the files have all been read.

use std::path::Path;

use anyhow::Context as _;
use kelpie_client::{Address, Client, Properties, Settings};
use kelpie_secret::Secret;
use serde_json::json;

use super::contexts::Context;
use super::{Connection, brokers, config_file};
use crate::overrides::Override;
use crate::terminal;

#[derive(Debug, Clone, Default)]
pub(super) struct Profile {
    pub(super) brokers: Vec<Address>,
    settings: Vec<Override>,
    /// Why nothing may be changed, if that is so.
    pub(super) read_only: Option<String>,
    /// The context to name if the settings are wrong.
    context: Option<String>,
}

impl Profile {
    /// The settings in a file and those after it, with the brokers that `choose` makes of them.
    pub(super) fn read(
        file: Option<&Path>,
        overrides: &[Override],
        choose: impl FnOnce(&Properties) -> anyhow::Result<Vec<Address>>,
    ) -> anyhow::Result<Self> {
        let from_file = file.map(config_file::read).transpose()?.unwrap_or_default();
        let settings: Vec<_> = from_file.into_iter().map(setting).chain(overrides.iter().cloned()).collect();
        let properties = properties(&settings);
        if let Some(name) = properties.idle_security() {
            terminal::note(&format!("Warning: {name} has no effect without security.protocol, so this is plaintext."));
        }
        Ok(Self { brokers: choose(&properties)?, settings, ..Self::default() })
    }

    /// `overrides` come after the context's own.
    pub(super) fn of_context(name: &str, context: &Context, overrides: &[Override]) -> anyhow::Result<Self> {
        let choose = |properties: &Properties| {
            let brokers = brokers(&context.brokers, properties)?;
            anyhow::ensure!(!brokers.is_empty(), "no broker is named, by -b or by bootstrap.servers");
            Ok(brokers)
        };
        let profile = Self::read(context.config_file.as_deref(), &[&context.overrides, overrides].concat(), choose);
        Ok(Self {
            read_only: context.is_read_only.then(|| format!("context {name} is read-only, so nothing was changed")),
            context: Some(name.to_owned()),
            ..profile.with_context(|| format!("in context {name}"))?
        })
    }

    pub(super) fn plain(broker: Address) -> Self {
        Self { brokers: vec![broker], ..Self::default() }
    }

    pub(super) fn connect(self) -> anyhow::Result<Connection> {
        let properties = properties(&self.settings);
        let settings = match (Settings::read(&properties), self.context) {
            (settings, Some(name)) => settings.with_context(|| format!("in context {name}"))?,
            (settings, None) => settings?,
        };
        let mut settings = settings.reporting_throttles(|broker| {
            terminal::note(&format!(
                "The broker at {broker} is throttling this client to its quota, so this takes longer."
            ));
        });
        if let Some(reason) = self.read_only {
            settings = settings.read_only(reason);
        }
        Ok(Connection { client: Client::new(self.brokers, settings), properties })
    }

    /// For a worker.
    pub(super) fn encode(&self) -> Secret {
        let brokers: Vec<_> = self.brokers.iter().map(ToString::to_string).collect();
        let settings: Vec<_> = self.settings.iter().map(|it| (&it.name, it.value.expose())).collect();
        json!({ "brokers": brokers, "settings": settings, "read_only": self.read_only }).to_string().into()
    }

    pub(super) fn decode(encoded: &Secret) -> Option<Self> {
        use serde_json::{Value, from_value};
        let mut fields: Value = serde_json::from_str(encoded.expose()).ok()?;
        let brokers: Vec<String> = from_value(fields.get_mut("brokers")?.take()).ok()?;
        let settings: Vec<_> = from_value(fields.get_mut("settings")?.take()).ok()?;
        Some(Self {
            brokers: brokers.iter().map(|broker| broker.parse().ok()).collect::<Option<_>>()?,
            settings: settings.into_iter().map(setting).collect(),
            read_only: from_value(fields.get_mut("read_only")?.take()).ok()?,
            context: None,
        })
    }
}

pub(super) fn properties(settings: &[Override]) -> Properties {
    settings.iter().map(|Override { name, value }| (name, value.expose())).collect()
}

fn setting((name, value): (String, String)) -> Override {
    Override { name, value: value.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_gets_a_context_whole_and_still_read_only() {
        let overrides = vec![setting(("client.id".into(), "a=\"b\"\n".into()))];
        let context =
            Context { brokers: vec!["[::1]:9".parse().unwrap()], config_file: None, overrides, is_read_only: true };
        let decoded = Profile::decode(&Profile::of_context("prod", &context, &[]).unwrap().encode()).unwrap();
        assert_eq!((&decoded.brokers, &decoded.settings[0].value), (&context.brokers, &context.overrides[0].value));
        let refusal = decoded.connect().unwrap().client.settings().ensure_writable().unwrap_err();
        assert_eq!(refusal.to_string(), "context prod is read-only, so nothing was changed");
    }
}
