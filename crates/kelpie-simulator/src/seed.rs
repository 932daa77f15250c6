//! One seed, from the first start of its nodes to the last check.

use std::time::Duration;
use std::{panic, process, thread};

use crate::report::{self, Report};
use crate::scenario::Scenario;
use crate::simulation::Simulation;
use crate::{checks, clock, entropy, faults, logs, operator, workloads};

/// How much real time one tick may take.
const HANG: Duration = Duration::from_secs(30);

/// Prints the seed's report, and ends the process.
pub(crate) fn run(seed: u64, log: Option<tracing::Level>) -> ! {
    entropy::seed(seed);
    if let Some(level) = log {
        logs::print_from(level);
    }
    // Tokio would catch a task's panic, and the node might go on without that task.
    panic::set_hook(Box::new(move |panic| {
        let (message, place) = (panic.payload_as_str().unwrap_or("a panic"), panic.location().expect("there is one"));
        let speaker = logs::speaker().map(|address| format!(", on {address}")).unwrap_or_default();
        tracing::error!("{message}\n{}", std::backtrace::Backtrace::capture());
        finish(Some(format!("{message} ({}:{}{speaker})", place.file(), place.line())));
    }));
    thread::spawn(watch_for_hangs);

    let scenario = Scenario::choose();
    report::tell(&scenario);
    let mut simulation = Simulation::new(scenario);
    operator::deploy(&mut simulation);
    let clients = workloads::start(&mut simulation);
    faults::strike(&mut simulation);
    operator::follow_runbook(&mut simulation);
    clients.iter().for_each(tokio::task::AbortHandle::abort);
    checks::conclude(&mut simulation);
    finish(None)
}

fn watch_for_hangs() {
    loop {
        let before = clock::now();
        thread::sleep(HANG);
        if clock::now() == before {
            finish(Some("time stands still: a task spins or blocks its thread".into()));
        }
    }
}

fn finish(failure: Option<String>) -> ! {
    let status = i32::from(failure.is_some());
    println!("{}", Report::take(failure).to_json());
    process::exit(status)
}
