//! Which settings are secrets, and how much of a value may be shown.

use kelpie_secret::{HIDDEN, redact_url, redact_urls};

use crate::kind::Kind;
use crate::table;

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
