//! The two clocks: a monotonic one for deadlines, and the wall clock for records.

use std::time::{Duration, Instant, SystemTime};

use crate::machine;

/// The monotonic clock. It is the one that Tokio's timers keep, so `tokio::time::Instant::now` is as good.
#[inline]
pub fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

/// How long ago an instant was.
#[inline]
pub fn since(earlier: Instant) -> Duration {
    now().saturating_duration_since(earlier)
}

/// The wall clock, which may be wrong and may jump.
#[inline]
pub fn wall() -> SystemTime {
    machine::simulated().map_or_else(SystemTime::now, |machine| machine.wall_clock())
}
