//! What a seed's process has to say: its story, its counts, and a digest of all that happened.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;

use crate::clock;

static STORY: Mutex<Vec<String>> = Mutex::new(Vec::new());
static COUNTS: Mutex<BTreeMap<(Kind, &str), u64>> = Mutex::new(BTreeMap::new());
static DIGEST: Mutex<Option<DefaultHasher>> = Mutex::new(None);

/// Under which heading something is counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Faults,
    Remedies,
    Work,
}

/// Adds a line to the story.
pub(crate) fn tell(event: impl Display) {
    tracing::warn!(target: "story", "{event}");
    STORY.lock().push(format!("{:8.3} s  {event}", clock::now().as_secs_f64()));
}

pub(crate) fn count(kind: Kind, what: &'static str, amount: usize) {
    *COUNTS.lock().entry((kind, what)).or_default() += amount as u64;
}

/// Adds something that has just happened to the digest.
pub(crate) fn witness(event: impl Hash) {
    (clock::now(), event).hash(DIGEST.lock().get_or_insert_default());
}

/// How one seed went.
#[derive(Debug, Default)]
pub(crate) struct Report {
    pub(crate) failure: Option<String>,
    pub(crate) story: Vec<String>,
    /// By heading, and then by name.
    pub(crate) counts: BTreeMap<String, BTreeMap<String, u64>>,
    pub(crate) digest: u64,
    pub(crate) simulated: Duration,
    pub(crate) cpu: Duration,
}

impl Report {
    /// Of this process, so far.
    pub(crate) fn take(failure: Option<String>) -> Self {
        let mut counts = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (&(kind, what), &count) in COUNTS.lock().iter() {
            counts.entry(format!("{kind:?}")).or_default().insert(what.to_owned(), count);
        }
        let digest = DIGEST.lock().get_or_insert_default().finish();
        Self { failure, story: STORY.lock().clone(), counts, digest, simulated: clock::now(), cpu: cpu_time() }
    }

    pub(crate) fn to_json(&self) -> String {
        let Self { failure, story, counts, digest, simulated, cpu } = self;
        json!([failure, story, counts, digest, simulated, cpu]).to_string()
    }

    pub(crate) fn from_json(json: &[u8]) -> serde_json::Result<Self> {
        let (failure, story, counts, digest, simulated, cpu) = serde_json::from_slice(json)?;
        Ok(Self { failure, story, counts, digest, simulated, cpu })
    }
}

#[expect(unsafe_code, reason = "the standard library has no such clock")]
fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes to that struct alone.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
