//! Where this process runs, and what it may use.

use std::num::NonZero;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::machine;

/// How many threads can run at once.
pub fn cores() -> usize {
    match machine::simulated() {
        Some(_) => 1,
        None => std::thread::available_parallelism().map_or(1, NonZero::get),
    }
}

/// Names one run of one machine. It is empty where the system does not say.
pub fn boot_id() -> String {
    match machine::simulated() {
        Some(machine) => machine.boot_id(),
        None => std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned(),
    }
}

/// How many files and sockets may be open.
pub fn open_file_limit() -> usize {
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}

/// Raises that as far as the process may.
pub fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // Where this is refused, the current limit stands.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}
