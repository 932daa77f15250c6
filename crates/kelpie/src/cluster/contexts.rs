//! The file of named contexts, as JSON. Only its owner may read it, since `-X` may have put secrets into it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context as _, bail};
use kelpie_client::{Address, read_small_file};
use kelpie_settings::decode_text;
use serde_json::{Map, Value, json};

use crate::overrides::Override;
use crate::terminal::words;
use crate::xdg;

const VERSION: u64 = 1;
const FIELDS: [&str; 4] = ["bootstrap_servers", "command_config", "settings", "read_only"];

/// A way to reach one cluster.
#[derive(Debug, Clone, Default)]
pub(crate) struct Context {
    pub(crate) brokers: Vec<Address>,
    /// An absolute path. The file is read for each command.
    pub(crate) config_file: Option<PathBuf>,
    pub(crate) overrides: Vec<Override>,
    pub(crate) is_read_only: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Contexts {
    pub(crate) all: BTreeMap<String, Context>,
    pub(crate) selected: Option<String>,
}

impl Contexts {
    /// A user without the file has no contexts.
    pub(crate) fn load() -> anyhow::Result<Self> {
        let Some(path) = path() else { return Ok(Self::default()) };
        let bytes = match read_small_file(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Self::default());
            }
            bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let saved: Value = serde_json::from_str(&decode_text(&bytes)).unwrap_or_default();
        if saved["version"].as_u64() > Some(VERSION) {
            bail!("{} was written by a later Kelpie", path.display());
        }
        Self::decode(&saved)
            .with_context(|| format!("{} is damaged; mend it, or remove it and add the contexts again", path.display()))
    }

    /// Changes the file in one step. Commands that change it at the same time take turns.
    pub(crate) fn update<T>(change: impl FnOnce(&mut Self) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let path = path().context("there is no home directory to save contexts in; set XDG_CONFIG_HOME")?;
        let directory = path.parent().unwrap_or(&path);
        let failure = || format!("cannot write {}", path.display());
        let lock = fs::create_dir_all(directory).and_then(|()| File::open(directory)).with_context(failure)?;
        lock.lock().with_context(failure)?;
        let mut contexts = Self::load()?;
        let outcome = change(&mut contexts)?;
        let mut draft = tempfile::NamedTempFile::new_in(directory).with_context(failure)?;
        writeln!(draft, "{:#}", contexts.encode()).and_then(|()| draft.as_file().sync_data()).with_context(failure)?;
        draft.persist(&path).with_context(failure)?;
        Ok(outcome)
    }

    pub(crate) fn get(&self, name: &str) -> anyhow::Result<&Context> {
        self.all.get(name).with_context(|| match self.all.is_empty() {
            true => format!("there is no context {name}; kelpie context add makes one"),
            false => format!("there is no context {name}, only {}", words::some_of(self.all.keys())),
        })
    }

    fn encode(&self) -> Value {
        let context = |(name, context): (&String, &Context)| {
            let settings = context.overrides.iter().map(|it| format!("{}={}", it.name, it.value.expose()));
            let fields = json!({
                "bootstrap_servers": context.brokers.iter().map(ToString::to_string).collect::<Value>(),
                "command_config": context.config_file.as_ref().map(|path| path.to_string_lossy()),
                "settings": settings.collect::<Value>(),
                "read_only": context.is_read_only,
            });
            (name.clone(), fields)
        };
        json!({ "version": VERSION, "selected": self.selected, "contexts": self.all.iter().map(context).collect::<Map<_, _>>() })
    }

    /// A field that is misspelt or of another type is damage: to pass over it might make a context writable.
    fn decode(saved: &Value) -> Option<Self> {
        let context = |(name, fields): (&String, &Value)| {
            fields.as_object()?.keys().all(|field| FIELDS.contains(&field.as_str())).then_some(())?;
            let strings = |field| fields[field].as_array()?.iter().map(Value::as_str).collect::<Option<Vec<_>>>();
            let setting = |text: &str| {
                text.split_once('=').map(|(name, value)| Override { name: name.into(), value: value.into() })
            };
            let context = Context {
                brokers: strings("bootstrap_servers")?.into_iter().map(|it| it.parse().ok()).collect::<Option<_>>()?,
                config_file: optional(&fields["command_config"])?.map(PathBuf::from),
                overrides: strings("settings")?.into_iter().map(setting).collect::<Option<_>>()?,
                is_read_only: fields["read_only"].as_bool()?,
            };
            Some((name.clone(), context))
        };
        let all = saved["contexts"].as_object()?.iter().map(context).collect::<Option<_>>()?;
        Some(Self { all, selected: optional(&saved["selected"])?.map(String::from) })
    }
}

/// A string or null.
fn optional(value: &Value) -> Option<Option<&str>> {
    if value.is_null() { Some(None) } else { value.as_str().map(Some) }
}

fn path() -> Option<PathBuf> {
    Some(xdg::directory("XDG_CONFIG_HOME", ".config")?.join("kelpie/contexts.json"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = r#"{"version":1,"selected":"prod","contexts":{"prod":{"bootstrap_servers":["a:1"],
        "command_config":"/etc/client.properties","settings":["k=v=w"],"read_only":true}}}"#;

    fn decode(text: &str) -> Option<Contexts> {
        Contexts::decode(&serde_json::from_str(text).unwrap())
    }

    #[test]
    fn version_1_is_read_and_written_whole() {
        assert_eq!(decode(VERSION_1).unwrap().encode(), serde_json::from_str::<Value>(VERSION_1).unwrap());
    }

    #[test]
    fn no_slip_makes_a_context_writable() {
        for (right, wrong) in [("read_only", "readonly"), ("true", r#""true""#), (r#","read_only":true"#, "")] {
            assert!(decode(&VERSION_1.replace(right, wrong)).is_none(), "{wrong}");
        }
    }
}
