//! The simulation's time, which moves in ticks.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::time::Duration;

use kelpie_wire::Timestamp;

/// How long each process runs before the next has its turn, and so the least that a message takes.
pub(crate) const TICK: Duration = Duration::from_millis(10);

/// What a correct wall clock says when a simulation begins.
const BEGINNING: Timestamp = Timestamp(1_800_000_000_000);
const SHORT_STOP: Duration = Duration::from_secs(120);

static TICKS: AtomicU64 = AtomicU64::new(0);
static BELIEVED_LEAD: AtomicI64 = AtomicI64::new(0);

/// How long the simulation has run.
pub(crate) fn now() -> Duration {
    millis(TICKS.load(Ordering::Relaxed) * TICK.as_millis() as u64)
}

/// What a correct wall clock says.
pub(crate) fn timestamp() -> Timestamp {
    Timestamp(BEGINNING.0 + now().as_millis() as i64)
}

/// The latest that any node may take the time to be.
pub(crate) fn latest_believed() -> Timestamp {
    Timestamp(timestamp().0 + BELIEVED_LEAD.load(Ordering::Relaxed))
}

/// A node cannot tell a short stop from a clock that is that much ahead, so it believes such a clock when it starts.
pub(crate) fn note_start(lead_millis: i64) {
    if lead_millis <= SHORT_STOP.as_millis() as i64 {
        BELIEVED_LEAD.fetch_max(lead_millis, Ordering::Relaxed);
    }
}

pub(crate) fn tick() {
    TICKS.fetch_add(1, Ordering::Relaxed);
}

pub(crate) const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}
