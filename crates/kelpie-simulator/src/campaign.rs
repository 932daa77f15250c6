//! Many seeds, each in a process of its own, and what they add up to.

use std::collections::BTreeMap;
use std::ops::Range;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;
use std::{env, io, thread};

use parking_lot::Mutex;

use crate::report::Report;

/// How many of a story's last lines are shown, after its first, which describes the cluster.
const STORY_LINES: usize = 30;

#[derive(Debug, Default)]
struct Summary {
    seeds: u64,
    failed: Vec<u64>,
    counts: BTreeMap<String, BTreeMap<String, u64>>,
    /// The sum of the seeds' digests, which the order of their ends does not change.
    digest: u64,
    simulated: Duration,
    cpu: Duration,
}

pub(crate) fn run(seeds: Range<u64>, jobs: usize, log: Option<tracing::Level>) -> ExitCode {
    let (seeds, summary) = (Mutex::new(seeds), Mutex::new(Summary::default()));
    let next_seed = || seeds.lock().next();
    let work = || {
        while let Some(seed) = next_seed() {
            let report = run_child(seed, log);
            let report =
                report.unwrap_or_else(|error| Report { failure: Some(error.to_string()), ..Report::default() });
            summary.lock().add(seed, report);
        }
    };
    thread::scope(|scope| (0..jobs).for_each(|_| _ = scope.spawn(work)));
    let mut summary = summary.into_inner();
    summary.failed.sort_unstable();
    summary.print();
    if summary.failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run_child(seed: u64, log: Option<tracing::Level>) -> io::Result<Report> {
    let mut child = Command::new(env::current_exe()?);
    child.args(["--in-process", "--seeds", &seed.to_string()]).args(log.map(|level| format!("--log={level}")));
    let output = child.stderr(Stdio::inherit()).output()?;
    Report::from_json(&output.stdout).map_err(|_| io::Error::other(format!("its process ended with {}", output.status)))
}

fn print_failure(seed: u64, failure: &str, report: &Report) {
    println!("Seed {seed} failed at {:.3} s: {failure}", report.simulated.as_secs_f64());
    if let Some((cluster, events)) = report.story.split_first() {
        let left_out = events.len().saturating_sub(STORY_LINES);
        println!("{cluster}");
        if left_out > 0 {
            println!("       ...  {left_out} more");
        }
        events[left_out..].iter().for_each(|event| println!("{event}"));
    }
    println!("To replay it with the nodes' logs: cargo run --release -p kelpie-simulator -- --seeds {seed} --log\n");
}

impl Summary {
    fn add(&mut self, seed: u64, report: Report) {
        if let Some(failure) = &report.failure {
            print_failure(seed, failure, &report);
            self.failed.push(seed);
        }
        for (heading, counts) in report.counts {
            let totals = self.counts.entry(heading).or_default();
            counts.into_iter().for_each(|(what, count)| *totals.entry(what).or_default() += count);
        }
        self.seeds += 1;
        self.digest = self.digest.wrapping_add(report.digest);
        self.simulated += report.simulated;
        self.cpu += report.cpu;
    }

    fn print(&self) {
        for (heading, counts) in &self.counts {
            println!("{heading}");
            counts.iter().for_each(|(what, count)| println!("{count:12}  {what}"));
        }
        let (simulated, cpu) = (self.simulated.as_secs_f64(), self.cpu.as_secs_f64());
        println!("Digest of the history: {:016x}", self.digest);
        println!("Simulated {simulated:.0} s in {cpu:.1} s of CPU: {:.0} seconds a second.", simulated / cpu);
        match &self.failed[..] {
            [] => println!("{0} of {0} seeds passed.", self.seeds),
            failed => println!("{} of {} seeds failed: {failed:?}", failed.len(), self.seeds),
        }
    }
}
