//! A limit on the bytes a second that go to replicas which are catching up (KIP-73).

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// How much unused allowance is kept. A throttled fetch looks again only when its wait ends, and makes that time up.
const BURST: Duration = Duration::from_secs(1);

/// When the bytes so far will have been paid for.
#[derive(Debug, Default)]
pub struct ReplicationThrottle(Mutex<Option<Instant>>);

impl ReplicationThrottle {
    /// Counts bytes that have just been sent or received.
    pub fn charge(&self, bytes: usize, bytes_per_second: u64, now: Instant) {
        let mut paid_at = self.0.lock();
        let from = paid_at.map_or(now, |paid_at| paid_at.max(now.checked_sub(BURST).unwrap_or(now)));
        *paid_at = Some(from + Duration::from_secs_f64(bytes as f64 / bytes_per_second.max(1) as f64));
    }

    /// When more may be sent, unless that is now.
    pub fn opens_at(&self, now: Instant) -> Option<Instant> {
        self.0.lock().filter(|&paid_at| paid_at > now)
    }

    /// Forgets what is owed, which was reckoned at a rate that no longer holds.
    pub fn reset(&self) {
        *self.0.lock() = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sender_that_looks_twice_a_second_gets_the_rate() {
        let (throttle, start, mut sent) = (ReplicationThrottle::default(), Instant::now(), 0);
        for now in (0..200).map(|tick| start + Duration::from_millis(500 * tick)) {
            while throttle.opens_at(now).is_none() {
                throttle.charge(300, 1000, now);
                sent += 300;
            }
        }
        assert!((99_000..101_000).contains(&sent), "{sent}");
    }
}
