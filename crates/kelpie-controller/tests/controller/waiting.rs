//! Waiting for conditions, so that a slow machine makes a test slow and does not make it fail.

use std::time::Duration;

use tokio::time::{interval, timeout};

/// Only a test that fails waits this long.
const TIMEOUT: Duration = Duration::from_secs(40);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub(crate) async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> T {
    timeout(TIMEOUT, work).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// The first value that `attempt` gives.
pub(crate) async fn eventually<T>(what: &str, attempt: impl AsyncFnMut() -> Option<T>) -> T {
    in_time(what, poll(attempt)).await
}

pub(crate) async fn until(what: &str, condition: impl Fn() -> bool) {
    eventually(what, async || condition().then_some(())).await;
}

/// Watches for a while, and fails if `condition` ever holds.
pub(crate) async fn never(what: &str, watched: Duration, condition: impl Fn() -> bool) {
    assert!(timeout(watched, poll(async || condition().then_some(()))).await.is_err(), "{what}");
}

async fn poll<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let mut ticks = interval(POLL_INTERVAL);
    loop {
        ticks.tick().await;
        if let Some(value) = attempt().await {
            return value;
        }
    }
}
