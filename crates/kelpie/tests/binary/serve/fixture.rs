//! Running the binary, and waiting for it.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

pub(crate) const ANY_PORT: &str = "--set=listeners=PLAINTEXT://127.0.0.1:0";
const PORTS_IN_A_RUN: u16 = 10;

pub(crate) fn kelpie(directory: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kelpie"));
    command.current_dir(directory).env_remove("KELPIE_COMMAND_CONFIG");
    command
}

pub(crate) fn serve(directory: &Path, arguments: &[&str]) -> Command {
    let mut command = kelpie(directory);
    let has_level = arguments.iter().any(|argument| argument.starts_with("--log-level"));
    command.arg("serve").args((!has_level).then_some("--log-level=warn")).args(arguments);
    command
}

pub(crate) struct Running {
    process: Child,
    pub(crate) address: String,
    /// The processes of a local cluster's nodes.
    pub(crate) nodes: Vec<Pid>,
}

impl Running {
    pub(crate) fn spawn(directory: &Path, arguments: &[&str]) -> Self {
        Self::spawn_with(serve(directory, arguments))
    }

    fn spawn_with(mut command: Command) -> Self {
        let process = command.stdout(Stdio::piped()).spawn().unwrap();
        Self { process, address: String::new(), nodes: vec![] }
    }

    /// Returns once it serves.
    pub(crate) fn start(directory: &Path, arguments: &[&str]) -> Self {
        Self::start_with(serve(directory, arguments))
    }

    pub(crate) fn start_with(command: Command) -> Self {
        let mut running = Self::spawn_with(command);
        for line in BufReader::new(running.process.stdout.take().unwrap()).lines().map(Result::unwrap) {
            if let Some(address) = line.strip_prefix("Kelpie is listening on ") {
                running.address = address.to_owned();
                return running;
            }
            running.nodes.extend(line.split_whitespace().nth(2).and_then(|pid| Pid::from_raw(pid.parse().ok()?)));
        }
        panic!("it ended before it served");
    }

    /// Returns once the shop is open. Its temporary directory is made in this one.
    pub(crate) fn demo(directory: &Path) -> Self {
        let mut command = kelpie(directory);
        command.args(["demo", "--broker-port=0"]).env("TMPDIR", directory).stderr(Stdio::piped());
        let mut running = Self::spawn_with(command);
        let line = BufReader::new(running.process.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let address = line.split(' ').find(|word| word.starts_with("127.0.0.1:")).expect(&line);
        running.address = address.trim_end_matches('.').to_owned();
        running
    }

    pub(crate) fn stop(&mut self, signal: Signal) -> ExitStatus {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
        eventually("it has ended", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

/// The one line with which the command fails.
pub(crate) fn refusal(directory: &Path, arguments: &[&str]) -> String {
    let output = serve(directory, arguments).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1), "{message}");
    message
}

pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// The first of a run of free ports. They are below the ephemeral range, so they stay free across a restart.
pub(crate) fn free_ports() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(3000..8000).into());
    // A listener of our own could outlive the check, in a child that another test is starting.
    let is_free = |port| TcpStream::connect(("127.0.0.1", port)).is_err();
    let mut runs = std::iter::repeat_with(|| NEXT.fetch_add(PORTS_IN_A_RUN, Ordering::Relaxed)).take(100);
    runs.find(|&first| (first..first + PORTS_IN_A_RUN).all(is_free)).unwrap()
}
