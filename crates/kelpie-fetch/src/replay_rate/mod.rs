//! Finding the rate at which replays can read without making a queue at the disk, from how long their reads take.
//!
//! It judges in rounds. If replays spent most of a round waiting for the disk, then so would any other read or fsync
//! have, and the rate is cut. Otherwise it grows. That needs no idea of what the disk is: one that seeks is left idle
//! for at least half of its time, and one that is sold by the byte is held just under its limit.
//!
//! Each cut also slows the growth, which then recovers by degrees. So one hiccup of a fast disk is soon made up for,
//! while a limit that is met again and again is tried only every few seconds.

use std::time::{Duration, Instant};

const MIB: f64 = (1 << 20) as f64;
const ROUND: Duration = Duration::from_millis(100);
/// A read may take so long for each MiB, and at least that long, before it counts as waiting. It is in nobody's way.
const PROMPT: Duration = Duration::from_millis(2);
/// The share of a round in which some read may be waiting.
const MAX_WAITING: f64 = 0.5;

const FIRST_BYTES_PER_SECOND: f64 = 64.0 * MIB;
/// However busy the disk is with other work, replays go on.
const MIN_BYTES_PER_SECOND: f64 = MIB;
/// What a cut leaves of the rate that replays reached.
const CUT: f64 = 0.75;

/// The share by which the rate grows in a round.
const MIN_GROWTH: f64 = 0.002;
const MAX_GROWTH: f64 = 1.0;
/// What that is multiplied by after a cut, and after a round without one.
const GROWTH_CUT: f64 = 0.125;
const GROWTH_RECOVERY: f64 = 1.03;

/// One read for a replay.
#[derive(Debug, Clone, Copy)]
pub(crate) struct DiskRead {
    pub(crate) bytes: u64,
    pub(crate) began: Instant,
    pub(crate) ended: Instant,
}

#[derive(Debug)]
pub(crate) struct ReplayRate {
    bytes_per_second: f64,
    ceiling: f64,
    growth: f64,
    round: Round,
    /// Waiting has been counted up to here, so that reads which wait together count once.
    counted_until: Instant,
}

#[derive(Debug)]
struct Round {
    began: Instant,
    charged_bytes: u64,
    waited: Duration,
    /// It still has the queue that led to the cut, and so says nothing of the new rate.
    follows_cut: bool,
}

impl Round {
    fn new(began: Instant, follows_cut: bool) -> Self {
        Self { began, charged_bytes: 0, waited: Duration::ZERO, follows_cut }
    }
}

impl ReplayRate {
    pub(crate) fn new(ceiling: u64, now: Instant) -> Self {
        let (ceiling, round) = (ceiling as f64, Round::new(now, false));
        let bytes_per_second = FIRST_BYTES_PER_SECOND.min(ceiling);
        Self { bytes_per_second, ceiling, growth: MAX_GROWTH, round, counted_until: now }
    }

    pub(crate) fn bytes_per_second(&self) -> u64 {
        self.bytes_per_second as u64
    }

    /// Notes that a replay has been given so many bytes.
    pub(crate) fn note_charge(&mut self, bytes: u64) {
        self.round.charged_bytes += bytes;
    }

    /// Takes a read as it ends.
    pub(crate) fn note_read(&mut self, DiskRead { bytes, began, ended }: DiskRead) {
        let late_from = (began + PROMPT.mul_f64((bytes as f64 / MIB).max(1.0))).max(self.counted_until);
        if late_from < ended {
            self.round.waited += ended - late_from;
            self.counted_until = ended;
        }
        let length = ended.saturating_duration_since(self.round.began);
        if length < ROUND {
            return;
        }

        let reached = self.round.charged_bytes as f64 / length.as_secs_f64();
        let is_queueing = self.round.waited > length.mul_f64(MAX_WAITING);
        let cuts = is_queueing && !self.round.follows_cut;
        if cuts {
            self.cut(reached);
        } else if !is_queueing && reached >= self.bytes_per_second / 2.0 {
            // A rate that replays do not use has not been tried, and must not grow.
            self.grow();
        }
        self.round = Round::new(ended, cuts);
    }

    fn cut(&mut self, reached: f64) {
        // A disk that stalls gives next to nothing in that round, which is not what it will give in the next.
        let believed = reached.clamp(self.bytes_per_second / 2.0, self.bytes_per_second);
        self.bytes_per_second = (CUT * believed).max(MIN_BYTES_PER_SECOND);
        self.growth = (self.growth * GROWTH_CUT).max(MIN_GROWTH);
    }

    fn grow(&mut self) {
        self.bytes_per_second = (self.bytes_per_second * (1.0 + self.growth)).min(self.ceiling);
        self.growth = (self.growth * GROWTH_RECOVERY).min(MAX_GROWTH);
    }
}

#[cfg(test)]
mod tests;
