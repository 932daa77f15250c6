//! How soon work on the store goes on.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use kelpie_tier::TierError;

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_max_delay(Duration::from_secs(10))
    .without_max_times();

/// Failures are tried again soon, and reported once they have outlasted a change of leader.
pub(super) struct Schedule {
    interval: Duration,
    failures: u32,
    backoff: ExponentialBackoff,
}

impl Schedule {
    pub(super) fn new(interval: Duration) -> Self {
        Self { interval, failures: 0, backoff: BACKOFF.build() }
    }

    /// How long to wait after this outcome.
    pub(super) fn after<T>(&mut self, outcome: Result<T, TierError>, report: impl FnOnce(TierError)) -> Duration {
        let Err(error) = outcome else {
            *self = Self::new(self.interval);
            return self.interval;
        };
        self.failures = self.failures.saturating_add(1);
        if self.failures > 2 && self.failures.is_power_of_two() {
            report(error);
        }
        self.backoff.next().map_or(self.interval, |delay| delay.min(self.interval))
    }
}
