//! The parent's side: starting workers, hearing from them, and killing them.

use std::io::{self, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStderr, ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::thread;

use kelpie_secret::Secret;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use crate::event::Event;
use crate::job::{Job, Task};
use crate::transcript::Transcript;

const MAX_WORKERS: usize = 8;
/// A worker that is further ahead of its owner waits.
const MAX_QUEUED_EVENTS: usize = 16;

/// Starts workers for one cluster. Its clones share a limit on how many run.
#[derive(Debug, Clone)]
pub struct Launcher {
    program: PathBuf,
    connection: Secret,
    places: Arc<Semaphore>,
}

/// Why a worker did not start.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum StartError {
    #[error("{MAX_WORKERS} searches are running already; try again when one has ended")]
    Busy,
    #[error("cannot start a worker: {0}")]
    Process(#[from] io::Error),
}

/// A child process. To drop it kills that.
#[derive(Debug)]
pub struct Worker {
    process: Arc<Mutex<Process>>,
    events: mpsc::Receiver<Event>,
    ending: Option<Event>,
}

#[derive(Debug)]
struct Process {
    child: Child,
    /// It is given up as soon as the child is killed or has ended, so that a replacement finds it free.
    place: Option<OwnedSemaphorePermit>,
}

impl Launcher {
    /// `program` is the `kelpie` binary, and `connection` is what its workers get as [`Job::connection`].
    pub fn new(program: PathBuf, connection: Secret) -> Self {
        Self { program, connection, places: Arc::new(Semaphore::new(MAX_WORKERS)) }
    }

    /// Starts a worker on a command line, which begins with `search` or `replay`.
    pub fn start(&self, task: Task, arguments: Vec<String>) -> Result<Worker, StartError> {
        let place = self.places.clone().try_acquire_owned().map_err(|_| StartError::Busy)?;
        let (mode, output) = task.split();
        let job = Job { connection: self.connection.clone(), mode, arguments };
        let mut command = Command::new(&self.program);
        // In a group of its own, so that Ctrl-C reaches only the parent.
        command.arg0("kelpie").arg("worker").env_remove("RUST_BACKTRACE").process_group(0);
        command.stdin(Stdio::piped()).stdout(output.map_or_else(Stdio::null, Stdio::from)).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let (stdin, stderr) = child.stdin.take().zip(child.stderr.take()).expect("both are piped");
        let process = Arc::new(Mutex::new(Process { child, place: Some(place) }));
        let (sender, events) = mpsc::channel(MAX_QUEUED_EVENTS);
        let worker = Worker { process: process.clone(), events, ending: None };
        thread::Builder::new().name("worker".into()).spawn(move || attend(&process, &job, stdin, stderr, &sender))?;
        Ok(worker)
    }
}

impl Worker {
    /// The next event. After [`Event::Ended`] it gives that again. Nothing is lost if this is cancelled.
    pub async fn next(&mut self) -> Event {
        let event = match &self.ending {
            Some(ending) => return ending.clone(),
            None => self.events.recv().await.expect("the last event that is sent is the end"),
        };
        if matches!(event, Event::Ended(_)) {
            self.ending = Some(event.clone());
        }
        event
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let mut process = self.process.lock();
        // It does nothing to a process that has been collected. Any other is collected by its thread.
        let _ = process.child.kill();
        process.place = None;
    }
}

/// Passes on what a child says, until it has ended. Its stdin stays open for so long.
fn attend(
    process: &Mutex<Process>,
    job: &Job,
    mut stdin: ChildStdin,
    stderr: ChildStderr,
    events: &mpsc::Sender<Event>,
) {
    // If that fails the child has ended, which is reported like any other end.
    let _ = stdin.write_all(job.to_line().as_bytes());
    let mut transcript = Transcript::new(BufReader::new(stderr));
    // Nobody listens once the child has been killed.
    transcript.by_ref().for_each(|event| _ = events.blocking_send(event));
    let status = {
        let mut process = process.lock();
        process.place = None;
        // Its stderr closes only as it exits, so the lock is not held for long.
        process.child.wait()
    };
    let _ = events.blocking_send(Event::Ended(transcript.conclude(status)));
}
