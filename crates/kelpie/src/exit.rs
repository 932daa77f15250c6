//! How a command ends: the exit status, and the last line on stderr.

use std::collections::BTreeMap;
use std::env;
use std::fmt::Display;
use std::process::ExitCode;

use anyhow::bail;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use kelpie_secret::{HIDDEN, redact_url, redact_urls};
pub(crate) use kelpie_words::UsageError;

use crate::terminal;

const WRONG_USAGE: u8 = 2;
const CHECK_FAILED: u8 = 3;

/// A check that the user asked for did not hold. The command itself worked.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct CheckFailed(pub(crate) String);

/// Fails if any of a command's rows did, and names the first.
pub(crate) fn ensure_all<Name: Display, T, E: Display>(rows: &BTreeMap<Name, Result<T, E>>) -> anyhow::Result<()> {
    let mut failures = rows.iter().filter_map(|(name, row)| Some((name, row.as_ref().err()?)));
    let Some((name, error)) = failures.next() else { return Ok(()) };
    match failures.count() {
        0 => bail!("{name} failed: {error}"),
        others => bail!("{name} and {others} more failed: {error}"),
    }
}

pub(crate) fn report(outcome: anyhow::Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if terminal::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) if error.is::<CheckFailed>() => {
            terminal::note(&error.to_string());
            ExitCode::from(CHECK_FAILED)
        }
        Err(error) => {
            terminal::note(&redact_urls(&format!("error: {error:#}")));
            if error.is::<UsageError>() { ExitCode::from(WRONG_USAGE) } else { ExitCode::FAILURE }
        }
    }
}

/// The parser also ends a run that only asked for help or the version.
pub(crate) fn report_parsing(mut error: clap::Error) -> ExitCode {
    if !error.use_stderr() {
        error.exit();
    }
    redact_argument(&mut error);
    // The message quotes the arguments, so it is escaped like any other.
    redact_urls(&error.to_string()).split_terminator('\n').for_each(terminal::note);
    ExitCode::from(WRONG_USAGE)
}

/// An argument that the parser refuses may be a setting without its option, or a password that the shell has split.
fn redact_argument(error: &mut clap::Error) {
    let is_about_brokers = error.get(ContextKind::InvalidArg).is_some_and(|it| it.to_string().contains("HOST:PORT"));
    let place = match error.kind() {
        ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
        _ => ContextKind::InvalidValue,
    };
    let Some(word) = error.get(place).map(ToString::to_string).filter(|word| !word.starts_with('-')) else { return };
    let before = env::args_os().take_while(|argument| *argument != *word).collect::<Vec<_>>();
    let follows_setting =
        before.iter().rfind(|argument| argument.as_encoded_bytes().starts_with(b"-")).is_some_and(|option| {
            option.as_encoded_bytes().starts_with(b"--set") || option.as_encoded_bytes().starts_with(b"-X")
        });
    let redacted = match word.split_once('=') {
        _ if is_about_brokers => redact_url(&word),
        _ if follows_setting && place != ContextKind::InvalidValue => HIDDEN.to_owned(),
        Some((name, _)) if name.contains('.') && !name.contains("://") => format!("{name}={HIDDEN}"),
        _ => return,
    };
    error.insert(place, ContextValue::String(redacted));
}
