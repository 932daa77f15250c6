//! `kelpie serve` as a process: what it says when it starts, when it cannot, and when it stops.

#![cfg(test)]

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const ANY_PORT: &str = "--set=listeners=PLAINTEXT://127.0.0.1:0";

fn serve(directory: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kelpie"));
    command.current_dir(directory).args(["serve", "--log-level=warn"]).args(arguments);
    command
}

struct Running {
    process: Child,
    address: String,
}

impl Running {
    fn start(directory: &Path, arguments: &[&str]) -> Self {
        let mut process = serve(directory, arguments).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, address: line.strip_prefix("Kelpie is listening on ").unwrap().to_owned() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

/// The one line with which the command fails.
fn refusal(directory: &Path, arguments: &[&str]) -> String {
    let output = serve(directory, arguments).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1), "{message}");
    message
}

#[test]
fn either_signal_ends_in_a_clean_stop() {
    let directory = TempDir::new().unwrap();
    let mark = directory.path().join("kelpie-data/.kafka_cleanshutdown");
    for signal in [Signal::TERM, Signal::INT] {
        let mut node = Running::start(directory.path(), &[ANY_PORT]);
        assert!(!mark.exists());
        kill_process(Pid::from_child(&node.process), signal).unwrap();
        assert!(node.process.wait().unwrap().success());
        assert!(mark.exists());
    }
}

#[test]
fn each_reason_not_to_start_is_one_sentence() {
    let directory = TempDir::new().unwrap();
    let node = Running::start(directory.path(), &[ANY_PORT]);
    fs::create_dir(directory.path().join("photos")).unwrap();
    fs::write(directory.path().join("photos/cat.jpg"), "").unwrap();
    let taken = format!("--set=listeners=PLAINTEXT://{}", node.address);
    for (argument, expected) in [
        (&*taken, "the port is already in use"),
        (ANY_PORT, "is locked by another broker"),
        ("--set=log.dirs=photos", "is not a Kelpie data directory"),
        ("--set=node.id=2", "belongs to node 1, but node.id is 2"),
        ("--set=num.partitions=many", r#"num.partitions is "many""#),
        ("--set=log.dirs=~/data", "only a shell expands"),
        ("--config=missing.properties", r#"cannot read the settings in "missing.properties""#),
    ] {
        let message = refusal(directory.path(), &[ANY_PORT, argument]);
        assert!(message.contains(expected), "{argument}: {message}");
    }
    assert_eq!(fs::read_dir(directory.path().join("photos")).unwrap().count(), 1, "a foreign directory is left alone");
}

#[test]
fn the_command_line_overrides_a_file_as_windows_saves_it() {
    let directory = TempDir::new().unwrap();
    let file = "\u{feff}log.dirs: from-\\\r\n   file  \r\nlisteners = nonsense\r\n";
    fs::write(directory.path().join("server.properties"), file).unwrap();
    let _node = Running::start(directory.path(), &["--config=server.properties", ANY_PORT]);
    assert!(directory.path().join("from-file/meta.properties").exists());
}
