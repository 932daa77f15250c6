//! The nodes' logs, with the simulation's time and the address of the machine that speaks.

use std::cell::Cell;
use std::net::IpAddr;
use std::{fmt, io};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::prelude::*;

use crate::clock;

thread_local! {
    static SPEAKER: Cell<Option<IpAddr>> = const { Cell::new(None) };
}

pub(crate) fn print_from(level: Level) {
    // Below that, openraft describes every message.
    let raft = if level == Level::TRACE { Level::DEBUG } else { Level::ERROR };
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_ansi(false).with_target(false);
    let lines = lines.with_timer(prefix as fn(&mut Writer<'_>) -> fmt::Result);
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_default(level).with_target("openraft", raft))
        .init();
}

/// Puts what `work` logs down to a machine.
pub(crate) fn speaking_as<T>(address: IpAddr, work: impl FnOnce() -> T) -> T {
    let before = SPEAKER.replace(Some(address));
    let output = work();
    SPEAKER.set(before);
    output
}

/// The machine whose code is running, if any is.
pub(crate) fn speaker() -> Option<IpAddr> {
    SPEAKER.get()
}

fn prefix(line: &mut Writer<'_>) -> fmt::Result {
    let speaker = speaker().map_or_else(|| "========".to_owned(), |address| address.to_string());
    write!(line, "{:8.3} {speaker}", clock::now().as_secs_f64())
}
