//! What a command tells its parent when it runs as a worker. In any other process, nothing is told.

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use kelpie_ops::replay::Searched;
use kelpie_ops::search::Search;
use kelpie_worker::{Event, Progress};

pub(crate) const INTERVAL: Duration = Duration::from_millis(200);

/// `None` unless a report is being kept.
static LATEST: Mutex<Option<Progress>> = Mutex::new(None);

/// Sends the progress before `work`, at intervals, and after it. That has a thread, since the command's may be held up.
pub(crate) fn during(first: Progress, work: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
    send(&Event::Progress(first.clone()));
    *latest() = Some(first);
    thread::Builder::new().spawn(|| {
        loop {
            thread::sleep(INTERVAL);
            // It is sent under the lock, so that none can follow the last.
            latest().as_ref().inspect(|&progress| send(&Event::Progress(progress.clone())));
        }
    })?;
    let outcome = work();
    if let Some(last) = latest().take() {
        send(&Event::Progress(last));
    }
    outcome
}

/// `measure` is called only in a worker.
pub(crate) fn update(measure: impl FnOnce() -> Progress) {
    if let Some(progress) = &mut *latest() {
        *progress = measure();
    }
}

pub(crate) fn send(event: &Event) {
    // If the parent has gone, this process is about to end too.
    let _ = io::stderr().write_all(&event.to_line());
}

/// The progress of a search that began with so many unread offsets.
pub(crate) fn of_search(search: &Search, matches: u64, total: u64) -> Progress {
    let Searched { records, bytes } = search.searched();
    let done = total.saturating_sub(search.unread_offsets());
    Progress { matches, records, bytes, done, total, is_following: search.is_following(), ..Progress::default() }
}

fn latest() -> MutexGuard<'static, Option<Progress>> {
    LATEST.lock().unwrap_or_else(PoisonError::into_inner)
}
