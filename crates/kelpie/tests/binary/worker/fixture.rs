//! A node with a topic of orders, and workers that connect to it.

use std::io::Write;
use std::process::Stdio;

use kelpie_worker::{Event, Launcher, Preview, Progress, Task, Worker};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::serve::fixture::{ANY_PORT, Running, kelpie};

pub(super) struct Orders {
    node: Running,
    directory: TempDir,
    /// An hour ago. Order `n` is `n` milliseconds later, in partition `n % 2`.
    pub(super) dawn: i64,
}

impl Orders {
    pub(super) fn start(count: i64, value: impl Fn(i64) -> Value) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let node = Running::start(directory.path(), &[ANY_PORT]);
        let orders = Self { node, directory, dawn: jiff::Timestamp::now().as_millisecond() - 3_600_000 };
        orders.run(&["topics", "create", "orders", "retry", "--partitions=2"], "");
        orders.write((0..count).map(|number| (number, value(number))));
        orders
    }

    pub(super) fn write(&self, orders: impl IntoIterator<Item = (i64, Value)>) {
        let line = |(number, value): (i64, Value)| {
            json!({"partition": number % 2, "timestamp": self.dawn + number, "value": value.to_string()}).to_string()
                + "\n"
        };
        self.run(&["produce", "orders", "--json"], &orders.into_iter().map(line).collect::<String>());
    }

    fn run(&self, arguments: &[&str], input: &str) {
        let mut command = kelpie(self.directory.path());
        command.args(arguments).args(["-b", &self.node.address]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    pub(super) fn connection(&self, read_only: Option<&str>) -> String {
        json!({"brokers": [self.node.address], "settings": [], "read_only": read_only}).to_string()
    }

    pub(super) fn launcher(&self, read_only: Option<&str>) -> Launcher {
        Launcher::new(env!("CARGO_BIN_EXE_kelpie").into(), self.connection(read_only).into())
    }

    pub(super) fn worker(&self, task: Task, arguments: &[&str]) -> Worker {
        self.launcher(None).start(task, words(arguments)).unwrap()
    }
}

pub(super) fn words(arguments: &[&str]) -> Vec<String> {
    arguments.iter().map(ToString::to_string).collect()
}

pub(super) fn list(keep: usize) -> Task {
    Task::List { keep, edges: Vec::new() }
}

/// All that a worker said.
#[derive(Debug)]
pub(super) struct Heard {
    pub(super) events: Vec<Event>,
    pub(super) ending: Result<(), String>,
}

impl Heard {
    pub(super) async fn from(mut worker: Worker) -> Self {
        let mut events = Vec::new();
        loop {
            match worker.next().await {
                Event::Ended(ending) => {
                    assert_eq!(worker.next().await, Event::Ended(ending.clone()));
                    return Self { events, ending };
                }
                event => events.push(event),
            }
        }
    }

    pub(super) fn progress(&self) -> &Progress {
        self.events.iter().rev().find_map(|it| if let Event::Progress(last) = it { Some(last) } else { None }).unwrap()
    }

    /// The newest first.
    pub(super) fn found(&self) -> Vec<&Preview> {
        let batches = self.events.iter().filter_map(|it| if let Event::Found(batch) = it { Some(batch) } else { None });
        let mut found: Vec<_> = batches.flatten().collect();
        found.sort_by_key(|preview| -preview.timestamp);
        found
    }
}
