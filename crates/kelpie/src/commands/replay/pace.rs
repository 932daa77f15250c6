//! Holding a replay to a rate.

use std::time::Duration;

use tokio::time::Instant;

/// How much lost time may be made up. Timers need some, and more would flood a reader that has just stalled.
const SLACK: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, Copy)]
pub(super) struct Pace {
    interval: Duration,
    due: Option<Instant>,
}

impl Pace {
    /// Reads a number of records a second.
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let rate = text.trim().trim_end_matches("/s").parse().ok().filter(|&rate: &f64| rate >= 1e-6);
        let rate = rate.ok_or("a rate is a number of records a second above zero, such as 500 or 0.5")?;
        Ok(Self { interval: Duration::from_secs_f64(rate.recip()), due: None })
    }

    /// Lets one record go, or says when it may.
    pub(super) fn admit(&mut self, now: Instant) -> Result<(), Instant> {
        let due = self.due.map_or(now, |due| due.max(now - SLACK));
        if due > now {
            return Err(due);
        }
        self.due = Some(due + self.interval);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    #[test]
    fn records_are_spaced_out_and_a_stall_earns_no_flood() {
        let (mut pace, start) = (Pace::parse("100").unwrap(), Instant::now());
        assert_eq!(pace.admit(start), Ok(()));
        assert_eq!(pace.admit(start), Err(start + Duration::from_millis(10)));
        assert_eq!(iter::from_fn(|| pace.admit(start + Duration::from_secs(60)).ok()).count(), 3);
    }

    #[test]
    fn a_rate_is_above_zero() {
        for text in ["0", "-1", "NaN", "1e-300", "fast"] {
            assert!(Pace::parse(text).is_err(), "{text}");
        }
    }
}
