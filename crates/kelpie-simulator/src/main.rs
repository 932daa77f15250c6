//! Runs a cluster of production nodes through faults, on virtual time, and checks what its clients were told.
//!
//! A seed picks a [`scenario`], which runs in a [`world`] of simulated machines. The [`workloads`] write what they are
//! told into the [`history`], which fails at the first contradiction. [`faults`] strike for a while. Then the [`operator`]
//! follows the docs until the cluster is healthy, and the last [`checks`] are made.
//!
//! Each seed has a process to itself, on one thread. So the time, the randomness and the story are global, and a check
//! fails by panicking, just as a node does.

mod campaign;
mod checks;
mod clock;
mod connections;
mod copies;
mod entropy;
mod faults;
mod history;
mod logs;
mod operator;
mod report;
mod scenario;
mod seed;
mod simulation;
mod workloads;
mod world;

use std::num::{NonZero, ParseIntError};
use std::ops::Range;
use std::process::ExitCode;

use clap::Parser;

/// Runs a Kelpie cluster through faults on virtual time. Each seed replays exactly.
#[derive(Debug, Parser)]
struct Arguments {
    /// One seed, or those from A up to but not including B
    #[arg(long, value_name = "A..B", value_parser = parse_seeds)]
    seeds: Range<u64>,
    /// How many seeds run at once [default: one for each core]
    #[arg(long)]
    jobs: Option<NonZero<usize>>,
    /// Print the nodes' logs and the story as they happen, to stderr
    #[arg(long, num_args = 0..=1, value_name = "LEVEL", default_missing_value = "info")]
    log: Option<tracing::Level>,
    /// Run the first seed in this process, and print its report as JSON, as for a debugger or a profiler
    #[arg(long)]
    in_process: bool,
}

fn parse_seeds(text: &str) -> Result<Range<u64>, String> {
    let number = |text: &str| text.parse::<u64>().map_err(|error: ParseIntError| error.to_string());
    let seeds = match text.split_once("..") {
        Some((first, end)) => number(first)?..number(end)?,
        None => number(text).map(|seed| seed..seed.saturating_add(1))?,
    };
    if seeds.is_empty() { Err("there is no seed in that range".into()) } else { Ok(seeds) }
}

fn main() -> ExitCode {
    let Arguments { seeds, jobs, log, in_process } = Arguments::parse();
    if in_process {
        seed::run(seeds.start, log);
    }
    let jobs = if log.is_some() { 1 } else { jobs.map_or_else(kelpie_host::process::cores, NonZero::get) };
    campaign::run(seeds, jobs, log)
}
