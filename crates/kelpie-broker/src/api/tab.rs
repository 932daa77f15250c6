//! Charging a request to its client's quotas. Each charge gives a throttle: how long the client is then to wait.

use std::pin::Pin;
use std::time::Duration;

use kelpie_metadata::quota::Kind;
use kelpie_security::Account;

use crate::pools;

/// Without an account, nothing is measured and nothing throttled.
pub(super) struct Tab<'a>(pub(super) Option<Account<'a>>);

impl Tab<'_> {
    /// Charges for the time that threads spend on `work`.
    pub(super) async fn run<T>(&self, work: Pin<&mut impl Future<Output = T>>) -> (T, Duration) {
        let Some(account) = &self.0 else { return (work.await, Duration::ZERO) };
        let (output, busy) = pools::timed(work).await;
        (output, account.charge_time(busy, kelpie_host::clock::now()))
    }

    pub(super) fn charge(&self, kind: Kind, bytes: usize) -> Duration {
        self.0.as_ref().map_or(Duration::ZERO, |account| account.charge_bytes(kind, bytes, kelpie_host::clock::now()))
    }

    /// How many bytes a fetch may take, or else its throttle.
    pub(super) fn room_to_fetch(&self) -> Result<usize, Duration> {
        self.0.as_ref().map_or(Ok(usize::MAX), |account| account.room_to_fetch(kelpie_host::clock::now()))
    }
}

/// As ThrottleTimeMs has it. No throttle is too long for that.
pub(super) fn millis(throttle: Duration) -> i32 {
    throttle.as_millis() as i32
}
