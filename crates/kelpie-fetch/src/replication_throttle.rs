//! A limit on the bytes a second that go to replicas which are catching up (KIP-73).

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// How much unused allowance is kept. A throttled fetch looks again only when its wait ends, and makes that time up.
const BURST: Duration = Duration::from_secs(1);

/// One side's limit, shared by all the partitions that are throttled.
#[derive(Debug, Default)]
pub struct ReplicationThrottle(Mutex<Account>);

#[derive(Debug, Default)]
struct Account {
    bytes_per_second: Option<u64>,
    /// When the bytes so far will have been paid for.
    paid_at: Option<Instant>,
}

impl ReplicationThrottle {
    /// A new rate forgets what is owed, which was reckoned at a rate that no longer holds.
    pub fn set_rate(&self, bytes_per_second: Option<u64>) {
        let mut account = self.0.lock();
        if account.bytes_per_second != bytes_per_second {
            *account = Account { bytes_per_second, paid_at: None };
        }
    }

    /// Counts bytes that have just been sent or received, at the rate that holds now.
    pub fn charge(&self, bytes: usize, now: Instant) {
        let mut account = self.0.lock();
        let Some(bytes_per_second) = account.bytes_per_second else { return };
        let from = account.paid_at.map_or(now, |paid_at| paid_at.max(now.checked_sub(BURST).unwrap_or(now)));
        account.paid_at = Some(from + Duration::from_secs_f64(bytes as f64 / bytes_per_second.max(1) as f64));
    }

    /// When more may be sent, unless that is now.
    pub fn opens_at(&self, now: Instant) -> Option<Instant> {
        self.0.lock().paid_at.filter(|&paid_at| paid_at > now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sender_that_looks_twice_a_second_gets_the_rate() {
        let (throttle, start, mut sent) = (ReplicationThrottle::default(), Instant::now(), 0);
        throttle.set_rate(Some(1000));
        for now in (0..200).map(|tick| start + Duration::from_millis(500 * tick)) {
            while throttle.opens_at(now).is_none() {
                throttle.charge(300, now);
                sent += 300;
            }
        }
        assert!((99_000..101_000).contains(&sent), "{sent}");
    }

    #[test]
    fn a_fetch_that_was_under_way_when_the_rate_rose_pays_the_new_one() {
        let (throttle, now) = (ReplicationThrottle::default(), Instant::now());
        throttle.set_rate(Some(1));
        throttle.charge(1000, now);
        throttle.set_rate(Some(1000));
        throttle.charge(1000, now);
        assert_eq!(throttle.opens_at(now), Some(now + Duration::from_secs(1)));
    }
}
