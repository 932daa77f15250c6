//! A limit on the bytes a second that go to the store, or come from it (KIP-956).

use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout_at};

/// Transfers start in turn, each once those before it are paid for.
#[derive(Debug, Default)]
pub(crate) struct Throttle {
    bytes_per_second: watch::Sender<Option<u64>>,
    /// When the last transfer began, and its size.
    last: Mutex<Option<(Instant, usize)>>,
}

impl Throttle {
    /// It applies at once, also to those who wait.
    pub(crate) fn set_rate(&self, rate: Option<u64>) {
        self.bytes_per_second.send_if_modified(|present| std::mem::replace(present, rate) != rate);
    }

    /// Waits until a transfer of this size may begin.
    pub(crate) async fn admit(&self, bytes: usize) {
        if self.bytes_per_second.borrow().is_none() {
            return;
        }
        let (mut last, mut rates) = (self.last.lock().await, self.bytes_per_second.subscribe());
        loop {
            let Some(((began, size), rate)) = last.zip(*rates.borrow_and_update()) else { break };
            let paid_at = began + Duration::from_secs_f64(size as f64 / rate.max(1) as f64);
            if paid_at <= Instant::now() || timeout_at(paid_at, rates.changed()).await.is_err() {
                break;
            }
        }
        *last = Some((Instant::now(), bytes));
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_new_rate_reaches_a_transfer_that_waits() {
        for (rate, seconds) in [(Some(1), 1000), (Some(100), 10), (None, 5)] {
            let (throttle, start) = (Throttle::default(), Instant::now());
            throttle.set_rate(Some(2));
            throttle.admit(1000).await;
            tokio::join!(throttle.admit(1), async {
                sleep(Duration::from_secs(5)).await;
                throttle.set_rate(rate);
            });
            assert_eq!(start.elapsed().as_secs(), seconds, "{rate:?}");
        }
    }
}
