//! What a worker may use. The child imposes the limits on itself, and the parent tells from its end which one it hit.

use std::os::unix::process::ExitStatusExt;
use std::process::{self, ExitStatus};
use std::time::Duration;
use std::{io, thread};

use rustix::process::{Resource, Rlimit, Signal, getpriority_process, getrlimit, setpriority_process, setrlimit};

const MEMORY_GIB: u64 = 1;
const FILE_GIB: u64 = 4;
const EVALUATION_SECONDS: u64 = 5;
const DURATION_MINUTES: u64 = 10;
const NICENESS: i32 = 10;

/// These two limits end the child with a status and no message, since a full pipe must not hold that up.
const EVALUATION_STATUS: i32 = 70;
const DURATION_STATUS: i32 = 71;

#[derive(Debug, Clone, Copy, thiserror::Error)]
pub(crate) enum Limit {
    #[error("this needs more than {MEMORY_GIB} GiB of memory, which is the console's limit")]
    Memory,
    #[error("the filter recurses or nests too deeply")]
    Stack,
    #[error("the output is larger than {FILE_GIB} GiB, which is the console's limit; run the command in a terminal")]
    File,
    #[error("the filter took more than {EVALUATION_SECONDS} seconds on one record, which is the console's limit")]
    Evaluation,
    #[error("this took more than {DURATION_MINUTES} minutes, which is the console's limit; narrow the range")]
    Duration,
}

impl Limit {
    pub(crate) fn of_status(status: ExitStatus) -> Option<Self> {
        match status.code() {
            Some(EVALUATION_STATUS) => Some(Self::Evaluation),
            Some(DURATION_STATUS) => Some(Self::Duration),
            _ => (status.signal() == Some(Signal::XFSZ.as_raw())).then_some(Self::File),
        }
    }

    /// Rust's runtime aborts alike for memory and for the stack. Only its last words tell them apart.
    pub(crate) fn of_last_words(line: &str) -> Option<Self> {
        if line.starts_with("memory allocation of ") || line == "capacity overflow" {
            return Some(Self::Memory);
        }
        (line.starts_with("thread '") && line.ends_with("has overflowed its stack")).then_some(Self::Stack)
    }
}

/// Limits this process and confines its filters. It must have no other thread yet, since Linux nices only the caller.
pub fn impose_limits() -> io::Result<()> {
    for (resource, bytes) in
        [(Resource::Data, MEMORY_GIB << 30), (Resource::Fsize, FILE_GIB << 30), (Resource::Core, 0)]
    {
        let limit = Some(getrlimit(resource).current.map_or(bytes, |inherited| inherited.min(bytes)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    setpriority_process(None, getpriority_process(None)?.max(NICENESS))?;
    kelpie_records::confine(Duration::from_secs(EVALUATION_SECONDS), || process::exit(EVALUATION_STATUS))
}

/// Ends this process once it has run for longer than anyone waits for a page.
pub fn limit_duration() -> io::Result<()> {
    let wait = || {
        thread::sleep(Duration::from_mins(DURATION_MINUTES));
        process::exit(DURATION_STATUS)
    };
    thread::Builder::new().spawn(wait).map(drop)
}
