//! The image's files, and the processes that run in them.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::serve::fixture::{eventually, free_ports};

const INSTALL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/image/install");
/// The image's `CMD`.
pub(super) const RUN: &str = "etc/kafka/docker/run";

pub(super) struct Image {
    root: TempDir,
    /// It stands for 9092, and the next few for the ports after that.
    pub(super) port: u16,
}

impl Image {
    pub(super) fn new() -> Self {
        let image = Self { root: TempDir::new().unwrap(), port: free_ports() };
        assert!(Command::new(INSTALL).arg(image.root.path()).status().unwrap().success());
        symlink(env!("CARGO_BIN_EXE_kelpie"), image.path("usr/local/bin/kelpie")).unwrap();
        for file in ["etc/kafka/docker/server.properties", "etc/kelpie/server.properties"] {
            let defaults = fs::read_to_string(image.path(file)).unwrap();
            image.write(file, &defaults.replace("://:", "://127.0.0.1:").replace("9092", "{0}"));
        }
        image
    }

    pub(super) fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    pub(super) fn write(&self, path: &str, text: &str) {
        fs::write(self.path(path), self.fill_in(text)).unwrap();
    }

    /// Puts ports in place of `{0}`, `{1}` and so on.
    pub(super) fn fill_in(&self, text: &str) -> String {
        (0..10).fold(text.to_owned(), |text, it| text.replace(&format!("{{{it}}}"), &(self.port + it).to_string()))
    }

    /// `variables` are `NAME=VALUE`, one to a line.
    pub(super) fn command(&self, variables: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.path("usr/local/bin/entrypoint"));
        let path = format!("{}:/usr/bin:/bin", self.path("usr/local/bin").display());
        command.current_dir(self.root.path()).env_clear().env("PATH", path).env("HOME", self.root.path());
        command.envs(self.fill_in(variables).lines().filter_map(|line| line.trim().split_once('=')));
        command.args(arguments.iter().map(|argument| self.fill_in(argument)));
        command
    }

    pub(super) fn spawn(&self, variables: &str, arguments: &[&str]) -> Container {
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.path(&format!("{name}-{}", fastrand::u32(..))));
        let mut command = self.command(variables, arguments);
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        Container { process: command.spawn().unwrap(), stdout, stderr }
    }

    /// Returns once the node serves.
    pub(super) fn start(&self, variables: &str) -> Container {
        let mut container = self.spawn(variables, &[RUN]);
        container.await_output("Kelpie is listening");
        container
    }

    /// Runs a line with `sh -c`, and gives its output or else its error.
    pub(super) fn sh(&self, line: &str) -> Result<String, String> {
        let output = self.command("", &["sh", "-c", line]).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }
}

pub(super) struct Container {
    process: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Container {
    pub(super) fn await_output(&mut self, text: &str) {
        eventually(text, || {
            let has_ended = self.process.try_wait().unwrap().is_some();
            let has_said = fs::read_to_string(&self.stdout).unwrap().contains(text);
            assert!(has_said || !has_ended, "it has ended: {}", self.log());
            has_said
        });
    }

    pub(super) fn log(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    pub(super) fn stop(mut self) -> ExitStatus {
        kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
        self.process.wait().unwrap()
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}
