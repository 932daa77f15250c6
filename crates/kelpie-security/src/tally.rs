//! Counting what a client can make happen a million times a second, and logging only some of it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use kelpie_host::clock;
use parking_lot::Mutex;

const LOG_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub(crate) struct Tally {
    count: AtomicU64,
    last_logged: Mutex<Option<Instant>>,
}

impl Tally {
    /// Says whether this one is to be logged.
    pub(crate) fn add(&self) -> bool {
        self.count.fetch_add(1, Relaxed);
        let mut last_logged = self.last_logged.lock();
        let is_due = last_logged.is_none_or(|last| clock::since(last) >= LOG_INTERVAL);
        if is_due {
            *last_logged = Some(clock::now());
        }
        is_due
    }

    pub(crate) fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }
}
