//! Which settings are secrets, and the slips that would put one where it gets quoted.

use std::sync::LazyLock;

use kelpie_secret::{HIDDEN, redact_url, redact_urls};

use crate::error::SettingError;
use crate::given::PLUG_INS;
use crate::kind::Kind;
use crate::table;

static SECRET_NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    table::broker_settings().filter(|setting| matches!(setting.kind, Kind::Password)).map(|it| it.name).collect()
});

/// Whether the value of a broker's setting must not be shown.
pub fn is_secret(name: &str) -> bool {
    table::broker_or_listener_setting(name).is_some_and(|setting| matches!(setting.kind, Kind::Password))
}

/// The value of a broker's setting as it may be shown. An unknown setting may be a plug-in's secret, or a misspelt one.
pub fn redact(name: &str, value: &str) -> String {
    let is_reference = value.starts_with("${") && value.find('}') == Some(value.len() - 1);
    match table::broker_or_listener_setting(name).map(|setting| setting.kind) {
        _ if value.is_empty() || is_reference || name.ends_with(".class") => value.to_owned(),
        None | Some(Kind::Password) => HIDDEN.to_owned(),
        Some(kind) => without_credentials(kind, value),
    }
}

/// The value of a setting that is no secret, without any credentials that it has all the same.
pub(crate) fn without_credentials(kind: Kind, value: &str) -> String {
    match kind {
        // A key in the place of its file's name.
        _ if value.contains("PRIVATE KEY-----") => HIDDEN.to_owned(),
        Kind::Url => redact_url(value),
        _ => redact_urls(value),
    }
}

/// Refuses a pair in which a secret has strayed from its own value, and one in which only its placeholder is left.
pub(crate) fn check(name: &str, value: &str) -> Result<(), SettingError> {
    let is_quoted = match table::broker_or_listener_setting(name) {
        // A command that was copied from the log must not make this a password.
        Some(setting) if value.contains(HIDDEN) => return Err(SettingError::Placeholder { name: setting.name }),
        Some(setting) => !matches!(setting.kind, Kind::Password),
        None => match unseparated(name, value) {
            Some(secret) => return Err(SettingError::Unseparated { secret }),
            None => PLUG_INS.iter().any(|(plug_in, _)| name.ends_with(plug_in)),
        },
    };
    match set_within(value) {
        Some(secret) if is_quoted => Err(SettingError::RunsOn { name: name.to_owned(), secret }),
        _ => Ok(()),
    }
}

/// Whether a line that is no setting may be a piece of a secret: it has no value, and is not spelt like a name.
pub(crate) fn is_loose_piece(name: &str, value: &str) -> bool {
    let is_spelt_like_name = name.contains('.') && name.chars().all(|it| it.is_ascii_lowercase() || it == '.');
    is_absent(value) && !is_spelt_like_name
}

/// The secret whose line has been joined to this value.
fn set_within(value: &str) -> Option<&'static str> {
    let is_set = |secret: &&str| value.split(secret).skip(1).any(|after| after.trim_start().starts_with(['=', ':']));
    SECRET_NAMES.iter().copied().find(is_set)
}

/// The secret whose name this one begins with, if it goes on into what must be the value.
fn unseparated(name: &str, value: &str) -> Option<&'static str> {
    let is_in_names = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
    SECRET_NAMES.iter().copied().find(|secret| {
        name.split_once(secret).is_some_and(|(before, after)| {
            let is_value = !after.chars().all(is_in_names) || is_absent(value) && !after.starts_with('.');
            (before.is_empty() || before.starts_with("listener.name.")) && !after.is_empty() && is_value
        })
    })
}

/// The padding of Base64 passes for a separator and a value.
fn is_absent(value: &str) -> bool {
    value.trim().trim_matches('=').is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{NewCluster, Settings, parse_properties};

    const PLANTED: &str = "hunter2";

    /// All that a node would say of a file.
    fn said_of(file: &str) -> String {
        match Settings::new(parse_properties(file.as_bytes()).unwrap()) {
            Ok((settings, warnings)) => {
                format!("{settings:?} {warnings:?} {:?}", settings.describe_broker(&NewCluster(0)))
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn no_slip_shows_a_secret() {
        for secret in SECRET_NAMES.iter() {
            for file in [
                format!("{secret}={PLANTED}"),
                format!("listener.name.plaintext.{secret}={PLANTED}"),
                format!("{secret}x={PLANTED}"),
                format!("{secret}{PLANTED}"),
                format!("{secret}＝{PLANTED}"),
                format!("{secret}＝{PLANTED}=x"),
                format!("{secret}{PLANTED}=="),
                format!("ssl.keystore.location=-----BEGIN PRIVATE KEY-----{PLANTED}"),
                format!("{secret}=\n{PLANTED}"),
                format!("{secret}=ey.\nJh.{PLANTED}"),
                format!("num.io.threads=8\\\n{secret}={PLANTED}"),
                format!("broker.rack=a {secret}: {PLANTED}"),
                format!("principal.builder.class=\\\n{secret}={PLANTED}"),
            ] {
                assert!(!said_of(&file).contains(PLANTED), "{file}");
            }
        }
    }

    #[test]
    fn every_setting_that_is_named_like_a_url_is_described_without_credentials() {
        for setting in table::broker_settings().filter(|it| it.name.ends_with(".url") || it.name.ends_with(".endpoint"))
        {
            for url in [format!("https://me:{PLANTED}@host/"), format!("me:a {PLANTED}@host/")] {
                let said = said_of(&format!("remote.log.storage.url=s3://b\n{}={url}", setting.name));
                assert!(!said.contains(PLANTED) && said.contains("[hidden]@host/"), "{}", setting.name);
            }
        }
    }

    #[test]
    fn what_may_be_a_secret_is_redacted_and_cannot_be_pasted_back() {
        for (name, value, expected) in [
            ("metrics.token", "x", HIDDEN),
            ("metrics.token", "${env:TOKEN}", "${env:TOKEN}"),
            ("metrics.token", "${env:TOKEN}x}", HIDDEN),
            ("rsm.config.secret.key", "x", HIDDEN),
            ("remote.log.storage.endpoint", "http://a:b@host", "http://[hidden]@host"),
            ("super.users", "User:a@b", "User:a@b"),
        ] {
            assert_eq!(redact(name, value), expected);
        }
        assert_eq!(check("metrics.token", HIDDEN), Err(SettingError::Placeholder { name: "metrics.token" }));
    }
}
