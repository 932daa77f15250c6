//! The wall clock, which is for records. Deadlines use the monotonic one.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use kelpie_wire::Timestamp;

pub(crate) fn now() -> Timestamp {
    Timestamp(millis(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()))
}

pub(crate) fn before(time: Timestamp, distance: Duration) -> Timestamp {
    Timestamp(time.0.saturating_sub(millis(distance)))
}

pub(crate) fn after(time: Timestamp, distance: Duration) -> Timestamp {
    Timestamp(time.0.saturating_add(millis(distance)))
}

/// When a request's timeout runs out.
pub(crate) fn deadline(timeout_ms: i32) -> Instant {
    Instant::now() + Duration::from_millis(timeout_ms.max(0) as u64)
}

/// Never negative, since a producer's clock may be ahead.
pub(crate) fn seconds_between(earlier: Timestamp, later: Timestamp) -> f64 {
    later.0.saturating_sub(earlier.0).max(0) as f64 / 1000.0
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}
