//! The `kelpie` binary: arguments in, text out. What the commands compute is in the other crates.

mod advice;
mod clock;
mod cluster;
mod commands;
mod exit;
mod listening;
mod local_cluster;
mod logging;
mod overrides;
mod reporting;
mod selecting;
mod signals;
mod table;
mod terminal;
mod xdg;

use std::process::ExitCode;

use clap::Parser;
use rustix::fs::Mode;
use rustix::process::umask;

use crate::commands::{Arguments, Command};

fn run(arguments: Arguments) -> anyhow::Result<()> {
    // A broker listens for signals from its start.
    if !matches!(arguments.command, Command::Serve(_)) {
        signals::obey_as_pid_1()?;
    }
    arguments.run()
}

fn main() -> ExitCode {
    // Whatever this process creates is closed to other users. The group gets what the umask gave it.
    umask(umask(Mode::RWXO) | Mode::RWXO);
    match Arguments::try_parse() {
        Ok(arguments) => exit::report(run(arguments)),
        Err(error) => exit::report_parsing(error),
    }
}
