//! Keeping secrets out of logs, errors and descriptions of settings.

mod redaction;
mod strays;
#[cfg(test)]
mod tests;

pub(crate) use self::redaction::without_credentials;
pub use self::redaction::{is_secret, redact};
pub(crate) use self::strays::{check, is_loose_piece};
