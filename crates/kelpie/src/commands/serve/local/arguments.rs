//! How a node gets its supervisor's arguments. Every user can read a command line, so the values of `--set` go by stdin.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::Context;
use kelpie_settings::redact;

use crate::overrides::Override;

/// This process's command line, from the program's name on, without its secrets.
pub(super) fn redacted_command_line() -> Vec<OsString> {
    let mut follows_option = false;
    let redact_word = |word: OsString| {
        let is_setting = std::mem::replace(&mut follows_option, word == "--set");
        match word.to_str().map(|word| (word, word.strip_prefix("--set="))) {
            Some((setting, _)) if is_setting => redact_setting(setting).into(),
            Some((_, Some(setting))) => format!("--set={}", redact_setting(setting)).into(),
            _ => word,
        }
    };
    env::args_os().map(redact_word).collect()
}

fn redact_setting(setting: &str) -> String {
    let (name, value) = setting.split_once('=').unwrap_or(("", setting));
    format!("{name}={}", redact(name.trim(), value.trim()))
}

/// Writes them as one line of JSON.
pub(super) fn send_overrides(overrides: &[Override], mut stdin: impl Write) -> io::Result<()> {
    let pairs = overrides.iter().map(|Override { name, value }| [name.as_str(), value.expose()]);
    stdin.write_all(format!("{}\n", serde_json::Value::from_iter(pairs)).as_bytes())
}

pub(crate) fn receive_overrides() -> anyhow::Result<Vec<Override>> {
    let mut line = String::new();
    let pairs = io::stdin().read_line(&mut line).ok().and_then(|_| serde_json::from_str(&line).ok());
    let pairs: Vec<(String, String)> = pairs.context("the supervisor has sent no settings")?;
    Ok(pairs.into_iter().map(|(name, value)| Override { name, value: value.into() }).collect())
}
