//! Charging a request to its client's quotas. Each charge gives a throttle time: how long the client is then to wait.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use kelpie_host::{clock, threads};
use kelpie_metadata::quota::Kind;
use kelpie_security::{ClientQuota, ClientQuotas};
use kelpie_settings::Settings;

const EXPIRY_INTERVAL: Duration = Duration::from_secs(60);

/// What each client has used of its quotas.
pub struct Quotas(pub(super) ClientQuotas);

impl Quotas {
    /// The quotas themselves are in the metadata.
    pub fn new(settings: &Settings) -> Arc<Self> {
        Arc::new(Self(ClientQuotas::new(&settings.security)))
    }

    /// Forgets the clients that go quiet, until it is dropped.
    pub async fn run(self: Arc<Self>) {
        loop {
            tokio::time::sleep(EXPIRY_INTERVAL).await;
            self.0.expire(clock::now());
        }
    }
}

/// Without an account, nothing is measured and nothing throttled.
pub(super) struct QuotaAccount<'a>(pub(super) Option<ClientQuota<'a>>);

impl QuotaAccount<'_> {
    /// Charges for the time that threads spend on `work`.
    pub(super) async fn run<T>(&self, work: Pin<&mut impl Future<Output = T>>) -> (T, Duration) {
        let Some(account) = &self.0 else { return (work.await, Duration::ZERO) };
        let (output, busy) = threads::timed(work).await;
        (output, account.charge_time(busy, clock::now()))
    }

    pub(super) fn charge(&self, kind: Kind, bytes: usize) -> Duration {
        self.0.as_ref().map_or(Duration::ZERO, |account| account.charge_bytes(kind, bytes, clock::now()))
    }

    /// How many bytes a fetch may take, or else its throttle.
    pub(super) fn quota_bytes(&self) -> Result<usize, Duration> {
        self.0.as_ref().map_or(Ok(usize::MAX), |account| account.room_to_fetch(clock::now()))
    }
}

/// As ThrottleTimeMs has it. No throttle is too long for that.
pub(super) fn millis(throttle: Duration) -> i32 {
    throttle.as_millis() as i32
}
