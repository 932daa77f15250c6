//! One node's process, as its supervisor sees it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{self, Command, ExitStatus, Stdio};
use std::{env, thread};

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process};
use tokio::sync::mpsc::Sender;

use super::arguments::{redacted_command_line, send_overrides};
use crate::advice;
use crate::overrides::Override;

/// What a node has done. Each happens at most once.
#[derive(Debug, Clone, Copy)]
pub(super) enum Event {
    Serving,
    Ended,
}

#[derive(Debug)]
pub(super) struct Child(process::Child);

impl Child {
    pub(super) fn spawn(node: u16, overrides: &[Override], events: Sender<(u16, Event)>) -> anyhow::Result<Self> {
        let mut command = Command::new(env::current_exe().context("cannot find this program's own file")?);
        command.args(&redacted_command_line()[1..]).args(["--node", &node.to_string(), "--supervised"]);
        // In a group of its own, so that Ctrl-C reaches only the supervisor, which chooses the order of the stops.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().with_context(|| format!("cannot start node {node}"))?;
        // If that fails the node has ended, which is reported like any other end.
        let _ = process.stdin.as_mut().map(|stdin| send_overrides(overrides, stdin));
        let (stdout, stderr) = process.stdout.take().zip(process.stderr.take()).expect("both are piped");
        thread::spawn(move || {
            let log = thread::spawn(move || relay(node, stderr));
            // A node's only output is the line that says where it serves.
            if BufReader::new(stdout).lines().next().is_some() {
                let _ = events.blocking_send((node, Event::Serving));
            }
            let _ = log.join();
            let _ = events.blocking_send((node, Event::Ended));
        });
        Ok(Self(process))
    }

    pub(super) fn id(&self) -> u32 {
        self.0.id()
    }

    /// Asks it to stop cleanly, and wakes it if somebody has frozen it.
    pub(super) fn dismiss(&mut self) {
        self.0.stdin = None;
        let _ = kill_process(Pid::from_child(&self.0), Signal::CONT);
    }

    /// Collects a process that has [ended](Event::Ended).
    pub(super) fn status(mut self) -> anyhow::Result<ExitStatus> {
        self.0.wait().context("cannot learn how a node ended")
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Neither does anything to a process that has been collected.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// What a user would type to run this node without the supervisor, with `[hidden]` for each secret.
pub(super) fn command_line(node: u16) -> String {
    let typed = redacted_command_line().into_iter().map(|word| word.to_string_lossy().into_owned());
    let words: Vec<_> = typed.chain(["--node".to_owned(), node.to_string()]).collect();
    advice::line(words.iter().map(String::as_str))
}

/// Copies a node's log to this process's, with the node's name in each line.
fn relay(node: u16, log: impl Read) {
    for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        let named = match line.strip_prefix('{') {
            Some(fields) => format!("{{\"process\":\"node-{node}\",{fields}\n"),
            None => format!("node-{node} | {line}\n"),
        };
        // The node must not block on its log, so this reads on even if nobody else does.
        let _ = io::stderr().write_all(named.as_bytes());
    }
}
