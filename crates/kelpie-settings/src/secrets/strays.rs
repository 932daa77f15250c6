//! Finds the typing mistakes that move a secret out of its own value, to where a warning or an error would quote it.

use std::sync::LazyLock;

use kelpie_secret::HIDDEN;

use crate::error::SettingError;
use crate::kind::Kind;
use crate::table::{self, PLUG_INS};

pub(super) static SECRET_NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    table::broker_settings().filter(|setting| matches!(setting.kind, Kind::Password)).map(|it| it.name).collect()
});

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
