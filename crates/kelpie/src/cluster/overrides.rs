//! `-X KEY=VALUE`, whose value may be a secret.

use std::ffi::OsStr;
use std::fmt;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;

#[derive(Clone)]
pub(super) struct Override {
    pub(super) name: String,
    pub(super) value: String,
}

impl fmt::Debug for Override {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Override").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Unlike clap's own parsers, this one does not quote the text that it refuses.
#[derive(Clone)]
pub(super) struct OverrideParser;

impl TypedValueParser for OverrideParser {
    type Value = Override;

    fn parse_ref(&self, command: &clap::Command, _: Option<&clap::Arg>, text: &OsStr) -> Result<Override, clap::Error> {
        match text.to_str().and_then(|text| text.split_once('=')).map(|(name, value)| (name.trim(), value)) {
            Some((name, value)) if !name.is_empty() => Ok(Override { name: name.into(), value: value.into() }),
            _ => Err(command.clone().error(ErrorKind::InvalidValue, "-X takes KEY=VALUE")),
        }
    }
}
