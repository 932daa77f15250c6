//! What ends a worker.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::process::Stdio;

use kelpie_worker::{Event, Progress, StartError, Task};
use serde_json::json;

use super::fixture::{Heard, Orders, list, words};
use crate::serve::fixture::{eventually, kelpie};

const FOLLOW: [&str; 3] = ["search", "--follow", "orders"];

#[tokio::test]
async fn a_filter_that_runs_away_or_reaches_out_ends_with_a_sentence() {
    let orders = Orders::start(1, |_| json!({}));
    let nested = format!("--where={}1{}", "(".repeat(5000), ")".repeat(5000));
    let chained = format!("--where={}1", "-".repeat(1_000_000));
    for (option, expected) in [
        ("--where=last(repeat(1))", "more than 5 seconds"),
        ("--where=def f: f+1; f", "too deeply"),
        (r#"--where="x" * 10000000000"#, "1 GiB of memory"),
        (r#"--where="xx" * 9000000000000000000"#, "1 GiB of memory"),
        // Which of two limits it meets depends on the machine's speed.
        ("--where=[range(1e10)]", "the console's limit"),
        (&nested, "nested more than 128 deep"),
        (&chained, "too deeply"),
        ("--where=env.HOME", "env is not available"),
        ("--where=$ENV", "$ENV is not available"),
        (r#"--where=def f: "\(try env)"; f"#, "env is not available"),
        ("--where=input", "input is not available"),
        ("--where=now | localtime", "localtime is not available"),
        (r#"--where=import "data" as $data; $data"#, "cannot import"),
        (r#"--where=include "module"; ."#, "cannot import"),
        ("--value-format=order.avsc", "cannot be a file"),
        ("--key-format=order.proto#Key", "cannot be a file"),
    ] {
        let ending = Heard::from(orders.worker(list(1), &["search", option, "orders"])).await.ending;
        assert!(ending.as_ref().is_err_and(|why| why.contains(expected)), "{option:.60}: {ending:?}");
    }
    let export = orders.worker(Task::Run { output: None }, &["search", "--select=env", "orders"]);
    assert!(Heard::from(export).await.ending.unwrap_err().contains("env is not available"));
}

#[tokio::test]
async fn only_eight_run_and_one_that_is_dropped_is_killed() {
    let orders = Orders::start(0, |_| json!({}));
    let launcher = orders.launcher(None);
    let start = |output| launcher.start(Task::Run { output }, words(&FOLLOW));
    let (mut stdout, output) = io::pipe().unwrap();
    let mut first = start(Some(OwnedFd::from(output).into())).unwrap();
    let _others: Vec<_> = (1..8).map(|_| start(None).unwrap()).collect();
    assert!(matches!(start(None), Err(StartError::Busy)));
    while !matches!(first.next().await, Event::Progress(Progress { is_following: true, .. })) {}
    drop(first);
    assert!(start(None).is_ok());
    assert_eq!(stdout.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_worker_ends_with_its_parent() {
    let (orders, directory) = (Orders::start(0, |_| json!({})), tempfile::tempdir().unwrap());
    let mut child =
        kelpie(directory.path()).arg("worker").stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    writeln!(child.stdin.as_ref().unwrap(), "{}", json!([orders.connection(None), "Run", FOLLOW])).unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(r#""is_following":true"#)));
    child.stdin = None;
    eventually("it has ended", || child.try_wait().unwrap().is_some());
    assert!(!child.wait().unwrap().success());
}
