//! Letting live traffic in ahead of work that computes for long.
//!
//! A thread that is woken on a busy core may wait for the scheduler's next tick, which is milliseconds away, even while another
//! core is idle. So such work offers its core at short intervals. A lower priority does not close that gap on every kernel,
//! and could starve the work. Here it gives away no more time than it has run.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::{clock, machine};

const INTERVAL: Duration = Duration::from_micros(50);
/// How much time a thread may have in hand to give away.
const MAX_CREDIT: Duration = Duration::from_millis(2);
/// Reading the clock costs as much as a small step of work.
const STEPS_PER_LOOK: u32 = 16;

thread_local! {
    static STEPS: Cell<u32> = const { Cell::new(0) };
    /// `None` unless the thread is in the background.
    static TURN: Cell<Option<Turn>> = const { Cell::new(None) };
}

#[derive(Debug, Clone, Copy)]
struct Turn {
    began: Instant,
    /// The time that it has run, less the time that it has given away.
    credit_seconds: f64,
}

/// Call it at each small step of a long computation, but not under a lock that a network thread may block on. It does nothing
/// unless the thread is in the background.
#[inline]
pub fn give_way() {
    STEPS.set(STEPS.get().wrapping_add(1));
    if STEPS.get().is_multiple_of(STEPS_PER_LOOK) {
        give_way_if_due();
    }
}

/// Puts this thread in the background, for the rest of its life.
pub fn move_to_background() {
    if machine::simulated().is_none() {
        TURN.set(Some(Turn { began: clock::now(), credit_seconds: 0.0 }));
    }
}

/// As [`give_way`], after a step that may have taken many microseconds.
pub fn give_way_if_due() {
    let offer_core = || {
        std::thread::yield_now();
        clock::now()
    };
    TURN.set(TURN.get().map(|turn| turn.at(clock::now(), offer_core)));
}

impl Turn {
    /// Goes on, or begins the next. `offer_core` says when the thread had the core back.
    fn at(self, now: Instant, offer_core: impl FnOnce() -> Instant) -> Self {
        let ran = now - self.began;
        if ran < INTERVAL {
            return self;
        }
        let credit_seconds = (self.credit_seconds + ran.as_secs_f64()).min(MAX_CREDIT.as_secs_f64());
        let began = if credit_seconds > 0.0 { offer_core() } else { now };
        Self { began, credit_seconds: credit_seconds - (began - now).as_secs_f64() }
    }
}

/// Keeps this thread in the background until it is dropped.
pub(super) struct Background(Option<Turn>);

impl Background {
    pub(super) fn enter() -> Self {
        let before = TURN.get();
        move_to_background();
        Self(before)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        TURN.set(self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often a second of work offers its core, and how long it takes, if others keep the core for so long each time.
    fn work(away: Duration) -> (u32, Duration) {
        let (start, mut offers) = (clock::now(), 0);
        let (mut now, mut turn) = (start, Turn { began: start, credit_seconds: 0.0 });
        for _ in 0..100_000 {
            now += Duration::from_micros(10);
            turn = turn.at(now, || {
                (now, offers) = (now + away, offers + 1);
                now
            });
        }
        (offers, now - start)
    }

    #[test]
    fn work_offers_its_core_often_and_yet_keeps_half_of_a_busy_one() {
        assert_eq!(work(Duration::from_micros(20)).0, 20_000);
        assert!(work(Duration::from_millis(3)).1 < Duration::from_millis(2010));
    }
}
