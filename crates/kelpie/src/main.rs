//! The `kelpie` binary: arguments in, text out. What the commands compute is in the other crates.

mod cluster;
mod commands;
mod logging;
mod table;
mod terminal;

use std::io;
use std::process::ExitCode;

use clap::Parser;

use crate::commands::{Command, UsageError};

const WRONG_USAGE: u8 = 2;

/// A Kafka-compatible broker built for reading, and tools that work with any Kafka cluster.
#[derive(Debug, Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() => {
            // The message quotes the arguments, so it is escaped like any other.
            error.to_string().split_terminator('\n').for_each(terminal::note);
            return ExitCode::from(WRONG_USAGE);
        }
        Err(help) => help.exit(),
    };
    match arguments.command.run() {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has seen all that it wants, as `head` does.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::note(&format!("error: {error:#}"));
            if error.is::<UsageError>() { ExitCode::from(WRONG_USAGE) } else { ExitCode::FAILURE }
        }
    }
}
