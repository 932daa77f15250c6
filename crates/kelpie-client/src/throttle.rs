//! Holding back for as long as a broker says (KIP-219).
//!
//! A broker answers a client that is over its quota at once, with a `throttle_time_ms`, and reads nothing more from that
//! connection for so long. The quota is the client's, so all its connections to that broker wait.

use std::sync::{Arc, Once};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::Address;

/// Shorter waits than this, in all, are not worth a word.
const NOTICEABLE: Duration = Duration::from_secs(3);
/// A leader gives the first batch whole, whatever the limit.
const SMALLEST_FETCH_BYTES: i32 = 1 << 10;

/// What one broker has asked of this client.
pub(crate) struct Throttle {
    address: Address,
    total_time: Arc<ThrottleTime>,
    ends_at: Mutex<Instant>,
    fetch_bytes: Mutex<i32>,
}

impl Throttle {
    pub(crate) fn new(address: Address, total_time: Arc<ThrottleTime>) -> Self {
        Self { address, total_time, ends_at: Mutex::new(Instant::now()), fetch_bytes: Mutex::new(i32::MAX) }
    }

    /// Takes in the `throttle_time_ms` of a response that has just arrived.
    pub(crate) fn impose(&self, throttle_time_ms: i32) {
        let Ok(milliseconds @ 1..) = u64::try_from(throttle_time_ms) else { return };
        let mut ends_at = self.ends_at.lock();
        *ends_at = (*ends_at).max(Instant::now() + Duration::from_millis(milliseconds));
        self.total_time.extend_to(*ends_at);
    }

    /// When it ends, if it is in force.
    pub(crate) fn end(&self) -> Option<Instant> {
        Some(*self.ends_at.lock()).filter(|&end| end > Instant::now())
    }

    /// Waits until the broker may be asked again. Says whether that took any time.
    pub(crate) async fn pass(&self) -> bool {
        let mut has_waited = false;
        // A call that was under way may extend it.
        while let Some(end) = self.end() {
            self.total_time.report_if_noticeable(&self.address);
            sleep_until(end).await;
            has_waited = true;
        }
        has_waited
    }

    /// The most that a fetch should ask for.
    pub(crate) fn fetch_bytes(&self) -> i32 {
        *self.fetch_bytes.lock()
    }

    /// Kafka serves a fetch only if all of it fits in what is left of the quota. So beside a consumer that shares the
    /// quota and asks for less, a large fetch would never be served.
    pub(crate) fn note_fetch(&self, asked_bytes: i32, was_served: bool) {
        let mut limit = self.fetch_bytes.lock();
        *limit = if was_served { limit.saturating_mul(2) } else { SMALLEST_FETCH_BYTES.max(asked_bytes / 4) };
    }
}

/// For how long any broker has throttled a client.
pub(crate) struct ThrottleTime {
    time: Mutex<Throttled>,
    report: Option<fn(&Address)>,
    reported: Once,
}

struct Throttled {
    /// Includes what is still to come.
    total: Duration,
    ends_at: Instant,
}

impl ThrottleTime {
    pub(crate) fn new(report: Option<fn(&Address)>) -> Self {
        let time = Mutex::new(Throttled { total: Duration::ZERO, ends_at: Instant::now() });
        Self { time, report, reported: Once::new() }
    }

    pub(crate) fn stopwatch(&self) -> Stopwatch<'_> {
        Stopwatch { total_time: self, started: Instant::now(), throttled_before: self.so_far() }
    }

    fn extend_to(&self, end: Instant) {
        let mut time = self.time.lock();
        let added = end.saturating_duration_since(time.ends_at.max(Instant::now()));
        *time = Throttled { total: time.total + added, ends_at: time.ends_at.max(end) };
    }

    fn so_far(&self) -> Duration {
        let time = self.time.lock();
        time.total.saturating_sub(time.ends_at.saturating_duration_since(Instant::now()))
    }

    fn report_if_noticeable(&self, broker: &Address) {
        if let Some(report) = self.report.filter(|_| self.time.lock().total >= NOTICEABLE) {
            self.reported.call_once(|| report(broker));
        }
    }
}

/// Stands still while the client is throttled, since that is no sign of a fault.
pub(crate) struct Stopwatch<'a> {
    total_time: &'a ThrottleTime,
    started: Instant,
    throttled_before: Duration,
}

impl Stopwatch<'_> {
    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed().saturating_sub(self.total_time.so_far().saturating_sub(self.throttled_before))
    }
}
