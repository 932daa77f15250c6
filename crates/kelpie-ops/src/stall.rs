//! Waiting out fetches that give nothing although the log goes on.
//!
//! A leader answers so while tiered storage is slow, or while it is new and its high watermark trails. It would answer
//! the same if compaction had removed the rest, but only a later batch can prove that.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use kelpie_client::Client;
use tokio::time::Instant;

/// How long a leader may hold a fetch of records that are known to exist. One that has them answers at once.
pub(crate) const MAX_WAIT: Duration = Duration::from_millis(500);

const LONGEST_PAUSE: Duration = Duration::from_millis(200);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(1))
    .with_max_delay(LONGEST_PAUSE)
    .without_max_times();
/// One fetch that was throttled can outlast the timeout by itself.
const FEWEST_TRIES: u32 = 5;

/// The fetches in a row that gave nothing.
#[derive(Debug, Default)]
pub(crate) struct Stall {
    since: Option<Instant>,
    tries: u32,
    delays: Option<ExponentialBackoff>,
}

impl Stall {
    pub(crate) fn has_begun(&self) -> bool {
        self.since.is_some()
    }

    /// Notes one more, and says how long to wait before the next.
    pub(crate) fn note(&mut self) -> Duration {
        self.since.get_or_insert_with(Instant::now);
        self.tries += 1;
        self.delays.get_or_insert_with(|| BACKOFF.build()).next().unwrap_or(LONGEST_PAUSE)
    }

    /// Whether it is time to give up, which it is after twice the client's `request.timeout.ms`.
    pub(crate) fn is_hopeless(&self, client: &Client) -> bool {
        let timeout = client.settings().timeouts().request.saturating_mul(2);
        self.tries >= FEWEST_TRIES && self.since.is_some_and(|since| since.elapsed() >= timeout)
    }
}
