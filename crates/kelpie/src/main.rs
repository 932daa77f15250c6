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

use crate::commands::{Arguments, Command, KafkaTool};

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
    let outcome = if KafkaTool::is_called() {
        KafkaTool::try_parse().map(|tool| signals::obey_as_pid_1().and_then(|()| tool.run()))
    } else {
        Arguments::try_parse().map(run)
    };
    outcome.map_or_else(exit::report_parsing, exit::report)
}
