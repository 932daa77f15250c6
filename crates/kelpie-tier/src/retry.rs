//! Repeating a step of an upload, so that a store which throttles or stumbles does not cost the steps before it.
//!
//! Every other request fails soon, since a reader or a new leader is waiting to hear of it.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio::time::Instant;

use crate::{Archive, TierError};

/// For each step. Retention and a change of leader wait for the tier manager's round, so it has to end.
pub(crate) const UPLOAD_RETRY_TIMEOUT: Duration = Duration::from_secs(120);

/// Jitter makes each delay up to twice as long, so that uploads which were throttled together do not return together.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_millis(2500))
    .with_jitter()
    .without_max_times();

impl Archive {
    /// Repeats `step` until it succeeds, fails for good, or has failed for `timeout`. Meanwhile the archive is held up.
    pub(crate) async fn retry<T, Step: Future<Output = Result<T, TierError>>>(
        &self,
        timeout: Duration,
        step: impl Fn() -> Step,
    ) -> Result<T, TierError> {
        // The time that the attempts take counts too, which the backoff's own limit would leave out.
        let deadline = Instant::now() + timeout;
        let may_pass = |error: &TierError| matches!(error, TierError::Unavailable { is_transient: true, .. });
        step.retry(BACKOFF)
            .when(|error| may_pass(error) && Instant::now() < deadline)
            .notify(|error, _| {
                tracing::debug!(%error, "a step of an upload will be tried again");
                self.note_failure(Some(error.clone()));
            })
            .await
    }
}
