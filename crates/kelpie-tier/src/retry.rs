//! Repeating a step of an upload, so that a store which throttles or stumbles does not cost the steps before it.
//!
//! Every other request fails soon, since a reader or a new leader is waiting to hear of it.

use std::time::Duration;

use kelpie_host::random;
use tokio::time::{Instant, sleep};

use crate::{Archive, TierError};

/// For each step. Retention and a change of leader wait for the tier manager's turn, so it has to end.
pub(crate) const UPLOAD_RETRY_TIMEOUT: Duration = Duration::from_secs(120);
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const MAX_BACKOFF: Duration = Duration::from_secs(5);

impl Archive {
    /// Repeats `step` until it succeeds, fails for good, or has failed for `timeout`. Meanwhile the archive is held up.
    pub(crate) async fn retry<T, Step: Future<Output = Result<T, TierError>>>(
        &self,
        timeout: Duration,
        step: impl Fn() -> Step,
    ) -> Result<T, TierError> {
        let (deadline, mut backoff) = (Instant::now() + timeout, FIRST_BACKOFF);
        loop {
            match step().await {
                Err(error @ TierError::Unavailable { is_transient: true, .. }) if Instant::now() < deadline => {
                    tracing::debug!(%error, "a step of an upload will be tried again");
                    self.note_failure(Some(error));
                }
                outcome => return outcome,
            }
            // Jitter, or the uploads that were throttled together would come back together.
            sleep(backoff.mul_f64(0.5 + random::rng().f64() / 2.0)).await;
            backoff = MAX_BACKOFF.min(backoff * 2);
        }
    }
}
