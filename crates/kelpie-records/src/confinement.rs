//! Running filters that someone else wrote.
//!
//! jaq cannot be interrupted, so all that can be done about a filter that never ends is to end the process.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::Mutex;

const WATCH_INTERVAL: Duration = Duration::from_millis(100);

static IS_CONFINED: AtomicBool = AtomicBool::new(false);
static WATCHED: Mutex<Vec<Watched>> = Mutex::new(Vec::new());

thread_local! {
    /// How often this thread has entered or left jq, so it is odd within. That costs less than reading a clock.
    static CROSSINGS: Arc<AtomicU64> = {
        let crossings = Arc::default();
        WATCHED.lock().push(Watched { crossings: Arc::downgrade(&crossings), seen: 0, since: Instant::now() });
        crossings
    };
}

/// A thread, as the watchdog last saw it.
struct Watched {
    crossings: Weak<AtomicU64>,
    seen: u64,
    since: Instant,
}

/// From now on in this process, no filter or format can read the environment or a file.
///
/// If jq takes longer than `limit` to compile a filter or to run it on one record, another thread calls `end_process`.
pub fn confine(limit: Duration, end_process: fn() -> !) -> io::Result<()> {
    IS_CONFINED.store(true, Ordering::Relaxed);
    let watch = move || {
        while longest_evaluation() < limit {
            thread::sleep(WATCH_INTERVAL);
        }
        end_process()
    };
    thread::Builder::new().name("jq-watchdog".into()).spawn(watch).map(drop)
}

pub(crate) fn is_confined() -> bool {
    IS_CONFINED.load(Ordering::Relaxed)
}

fn longest_evaluation() -> Duration {
    let mut longest = Duration::ZERO;
    WATCHED.lock().retain_mut(|thread| {
        let Some(crossings) = thread.crossings.upgrade().map(|it| it.load(Ordering::Relaxed)) else { return false };
        if crossings != thread.seen {
            (thread.seen, thread.since) = (crossings, Instant::now());
        } else if crossings % 2 == 1 {
            longest = longest.max(thread.since.elapsed());
        }
        true
    });
    longest
}

/// While it lives, this thread's time counts against the limit. A thread has one at a time.
pub(crate) struct Evaluation(());

impl Evaluation {
    /// `None` unless the process is confined.
    pub(crate) fn begin() -> Option<Self> {
        is_confined().then(|| {
            cross();
            Self(())
        })
    }
}

impl Drop for Evaluation {
    fn drop(&mut self) {
        cross();
    }
}

fn cross() {
    CROSSINGS.with(|crossings| crossings.fetch_add(1, Ordering::Relaxed));
}
