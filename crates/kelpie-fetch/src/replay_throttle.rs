//! Holding replays to a rate while live records flow, so that they leave those a share of the cores and the disk.
//!
//! Left alone, a few replays keep every core busy, and each step of a live record then queues behind them. A replaying
//! consumer is answered at once, and its next request waits until the node has paid for the bytes.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use kelpie_host::process;
use parking_lot::Mutex;

use crate::replay_rate::{DiskRead, ReplayRate};

/// About what a core can read from a disk and send in a third of its time. No disk earns a higher rate.
const BYTES_PER_CORE_SECOND: u64 = 640 << 20;
/// Records count as flowing for so long after a write was seen.
const LIVE_FOR: Duration = Duration::from_secs(1);
/// Timers fire up to this late, and the time is made up.
const TIMER_SLACK: Duration = Duration::from_millis(2);
/// Clients give up on a request after 30 s. What would take longer than this is forgiven.
const MAX_THROTTLE_TIME: Duration = Duration::from_secs(5);

/// What all of a node's consumers may read from its disks.
#[derive(Debug)]
pub struct ReplayThrottle {
    has_written: AtomicBool,
    account: Mutex<Account>,
}

#[derive(Debug)]
struct Account {
    rate: Rate,
    live_until: Instant,
    paid_at: Instant,
    /// The start and the bytes of each turn that has yet to begin.
    turns: VecDeque<(Instant, u64)>,
}

#[derive(Debug)]
enum Rate {
    /// By `fetch.replay.bytes.per.second`.
    Set(u64),
    Measured(ReplayRate),
}

impl ReplayThrottle {
    pub(crate) fn new(bytes_per_second: Option<u64>, now: Instant) -> Self {
        let measured = || Rate::Measured(ReplayRate::new(process::cores() as u64 * BYTES_PER_CORE_SECOND, now));
        let account = Account {
            rate: bytes_per_second.map_or_else(measured, Rate::Set),
            live_until: now,
            paid_at: now,
            turns: VecDeque::new(),
        };
        Self { has_written: AtomicBool::new(false), account: Mutex::new(account) }
    }

    /// The rate that it now holds replays to, whenever records are written.
    pub fn bytes_per_second(&self) -> u64 {
        self.account.lock().rate.bytes_per_second()
    }

    /// Notes that a producer has just written.
    #[inline]
    pub fn note_write(&self) {
        // Reading first keeps the cache line shared among writers.
        if !self.has_written.load(Relaxed) {
            self.has_written.store(true, Relaxed);
        }
    }

    /// Gives a consumer's turn to pay for so many bytes from the disk. `None` if no records flow, and it need not.
    ///
    /// `bytes_left` are those of its fetch, from these on. If they cannot all be paid for in time, each turn is shortened alike.
    pub(crate) fn charge(&self, bytes: usize, bytes_left: usize, now: Instant) -> Option<Range<Instant>> {
        let account = &mut *self.account.lock();
        if self.has_written.swap(false, Relaxed) {
            account.live_until = now + LIVE_FOR;
        } else if account.live_until <= now {
            return None;
        }
        let price = Duration::from_secs_f64(bytes as f64 / account.rate.bytes_per_second() as f64);
        let start = now.checked_sub(TIMER_SLACK).unwrap_or(now).max(account.paid_at);
        let time_left = (now + MAX_THROTTLE_TIME).saturating_duration_since(start);
        account.paid_at = start + price.min(time_left.mul_f64(bytes as f64 / bytes_left.max(bytes).max(1) as f64));
        account.turns.push_back((start, bytes as u64));
        account.begin_turns(now);
        Some(start..account.paid_at)
    }

    /// Notes how long the disk took for a replay that was given a turn.
    pub(crate) fn note_read(&self, read: DiskRead) {
        let account = &mut *self.account.lock();
        account.begin_turns(read.ended);
        if let Rate::Measured(rate) = &mut account.rate {
            rate.note_read(read);
        }
    }
}

impl Account {
    /// A turn's bytes count toward the rate when their read begins, which may be seconds after their fetch.
    fn begin_turns(&mut self, now: Instant) {
        while let Some((_, bytes)) = self.turns.pop_front_if(|(start, _)| *start <= now) {
            if let Rate::Measured(rate) = &mut self.rate {
                rate.note_charge(bytes);
            }
        }
    }
}

impl Rate {
    fn bytes_per_second(&self) -> u64 {
        match self {
            Self::Set(bytes_per_second) => *bytes_per_second,
            Self::Measured(rate) => rate.bytes_per_second(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What so many consumers read in ten seconds, in answers of 100 bytes that take them a millisecond each.
    fn bytes_read(consumers: usize, is_live: bool) -> usize {
        let start = Instant::now();
        let (rate, mut ready, mut read) = (ReplayThrottle::new(Some(10_000), start), vec![start; consumers], 0);
        while let Some(now) = ready.iter_mut().min().filter(|now| **now < start + Duration::from_secs(10)) {
            if is_live {
                rate.note_write();
            }
            rate.note_read(DiskRead { bytes: 100, began: start, ended: *now });
            *now = rate.charge(100, 100, *now).map_or(*now, |turn| turn.end.max(*now)) + Duration::from_millis(1);
            read += 100;
        }
        read
    }

    #[test]
    fn replays_share_a_rate_that_is_set_only_while_records_are_written_and_however_slow_the_disk() {
        for consumers in [1, 7] {
            assert!((99_000..101_000).contains(&bytes_read(consumers, true)));
            assert_eq!(bytes_read(consumers, false), consumers * 1_000_000);
        }
    }

    /// One consumer fetches a MiB from each of 50 partitions at a time, from a disk that serves one read after another.
    fn replay_wide(throttle: &ReplayThrottle, now: &mut Instant, read_millis: u64, seconds: u64) -> u64 {
        let end = *now + Duration::from_secs(seconds);
        while *now < end {
            throttle.note_write();
            let turns = (1..=50).rev().map(|left| throttle.charge(1 << 20, left << 20, *now).unwrap());
            for turn in Vec::from_iter(turns) {
                *now = turn.start.max(*now) + Duration::from_millis(read_millis);
                throttle.note_read(DiskRead { bytes: 1 << 20, began: turn.start, ended: *now });
            }
            *now = throttle.account.lock().paid_at.max(*now);
        }
        throttle.bytes_per_second() >> 20
    }

    #[test]
    fn a_fetch_of_many_partitions_gets_a_slow_disks_share_and_recovers_with_the_disk() {
        let now = &mut Instant::now();
        let throttle = ReplayThrottle::new(None, *now);
        assert!((8..67).contains(&replay_wide(&throttle, now, 15, 120)));
        assert!(replay_wide(&throttle, now, 500, 60) < 4);
        assert!(replay_wide(&throttle, now, 1, 60) > 300);
    }

    #[test]
    fn a_rest_never_outlasts_a_clients_timeout_nor_the_writes() {
        let now = Instant::now();
        let rate = ReplayThrottle::new(Some(1), now);
        rate.note_write();
        assert_eq!(rate.charge(50 << 20, 50 << 20, now).unwrap().end, now + MAX_THROTTLE_TIME);
        assert_eq!(rate.charge(50 << 20, 50 << 20, now + MAX_THROTTLE_TIME), None);
    }
}
