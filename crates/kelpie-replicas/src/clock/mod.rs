//! The broker's only way to the wall clock, which is for records. Deadlines use the monotonic one.
//!
//! A wall clock may be wrong, so the [`Clock`] gives no single time. It gives a range that covers the wall clock, the
//! time that it [believes](belief), and the time that most brokers do. Whoever asks must say what the time is for:
//! stamps take the late end and expiry the early one, so a wrong clock can only make things last longer.

mod belief;
mod memo;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant, UNIX_EPOCH};

pub(crate) use belief::TOLERANCE;
use belief::{Belief, Skew};
use kelpie_host::clock as host_clock;
use kelpie_wire::{NodeId, Timestamp};
pub(crate) use memo::{recall, write as record};
use parking_lot::Mutex;

/// A start that comes this soon after the last time on record is taken for an ordinary restart.
const RESTART_TOLERANCE: Duration = Duration::from_mins(2);

/// A broker's wall clock, and how far it is believed.
#[derive(Debug)]
pub struct Clock {
    origin: Instant,
    belief: Mutex<Belief>,
    /// The ends of [`Belief::range`], where a produce can read them without a lock.
    low: AtomicI64,
    high: AtomicI64,
}

/// The present, as well as it is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Now {
    earliest: Timestamp,
    latest: Timestamp,
}

impl Clock {
    /// `last_known` is the time that this node believed when it last ran.
    pub(crate) fn new(settle: Duration, last_known: Option<Timestamp>) -> Self {
        let (origin, wall) = (host_clock::now(), wall());
        let is_far = |known: &Timestamp| known.0.abs_diff(wall.0) > millis(RESTART_TOLERANCE) as u64;
        let believed = Skew(last_known.filter(is_far).unwrap_or(wall).0);
        let belief = Belief::new(believed, settle);
        let (low, high) = belief.range();
        Self { origin, belief: Mutex::new(belief), low: low.0.into(), high: high.0.into() }
    }

    /// The present.
    pub fn now(&self) -> Now {
        let (uptime, wall) = (host_clock::since(self.origin), wall());
        let bound = |skew: &AtomicI64| {
            let skew = Skew(skew.load(Ordering::Relaxed));
            if skew.is_near(Skew::of(wall, uptime)) { wall } else { skew.time_at(uptime) }
        };
        Now { earliest: wall.min(bound(&self.low)).max(Timestamp(0)), latest: wall.max(bound(&self.high)) }
    }

    /// What this broker tells another that asks for the time. A jump is no part of it, so jumps confirm no jumps.
    pub fn believed(&self) -> Timestamp {
        self.belief.lock().believed().time_at(host_clock::since(self.origin))
    }

    /// Takes in what another broker believed at `instant`.
    pub(crate) fn hear(&self, broker: NodeId, time: Timestamp, instant: Instant) {
        let uptime = instant.saturating_duration_since(self.origin);
        self.belief.lock().hear(broker, Skew::of(time, uptime), uptime);
    }

    /// Judges the wall clock again. Call it once the other brokers have been asked.
    pub(crate) fn review(&self) {
        let (uptime, mut belief) = (host_clock::since(self.origin), self.belief.lock());
        belief.review(Skew::of(wall(), uptime), uptime);
        let (low, high) = belief.range();
        self.low.store(low.0, Ordering::Relaxed);
        self.high.store(high.0, Ordering::Relaxed);
    }
}

impl Now {
    /// The time to write into a record or a file.
    pub fn for_stamps(self) -> Timestamp {
        self.latest
    }

    /// The time that has surely come, and the only one by which anything may be deleted or expired.
    pub fn for_expiry(self) -> Timestamp {
        self.earliest
    }

    /// How far those two are apart. Zero while the wall clock is believed.
    pub fn doubt(self) -> Duration {
        Duration::from_millis(self.latest.0.abs_diff(self.earliest.0))
    }
}

/// For tests. The broker itself asks its [`Clock`], which is in [`ReplicaManager`](crate::ReplicaManager).
#[cfg(test)]
pub(crate) fn now() -> Timestamp {
    wall()
}

pub(crate) fn before(time: Timestamp, distance: Duration) -> Timestamp {
    Timestamp(time.0.saturating_sub(millis(distance)))
}

pub(crate) fn after(time: Timestamp, distance: Duration) -> Timestamp {
    Timestamp(time.0.saturating_add(millis(distance)))
}

/// When a request's timeout runs out.
pub fn deadline(timeout_ms: i32) -> Instant {
    host_clock::now() + Duration::from_millis(timeout_ms.max(0) as u64)
}

/// Never negative, since a producer's clock may be ahead.
pub fn seconds_between(earlier: Timestamp, later: Timestamp) -> f64 {
    later.0.saturating_sub(earlier.0).max(0) as f64 / 1000.0
}

fn wall() -> Timestamp {
    Timestamp(millis(host_clock::wall().duration_since(UNIX_EPOCH).unwrap_or_default()))
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}
