//! How long a client may take over a request or a response.
//!
//! A slow client is welcome while it harms nobody, and only one that stops is closed. But memory that others are waiting
//! for must keep moving, or a few clients that send a byte a second would hold it for good.

use std::io;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::poll_immediate;
use tokio::time::{self, Instant};

use crate::{Hangup, MemoryPermit};

/// A client is slow if it is waited for this long before it has moved so many bytes. The node's own delays do not count.
const TURN: Duration = Duration::from_secs(1);
const MIN_BYTES_PER_TURN: usize = 64 << 10;

/// The progress of one request or response.
#[derive(Debug)]
pub(crate) struct Pace {
    stall: Duration,
    /// Whether it holds memory that the budget had no room for.
    is_over_budget: bool,
    /// In this turn.
    waited: Duration,
    moved_bytes: usize,
}

impl Pace {
    pub(crate) fn new(stall: Duration, is_over_budget: bool) -> Self {
        Self { stall, is_over_budget, waited: Duration::ZERO, moved_bytes: 0 }
    }

    #[inline]
    pub(crate) fn note(&mut self, moved_bytes: usize) {
        self.moved_bytes += moved_bytes;
        if self.moved_bytes >= MIN_BYTES_PER_TURN {
            (self.waited, self.moved_bytes) = (Duration::ZERO, 0);
        }
    }

    /// Waits for something that is up to the client, which holds `permit` meanwhile.
    pub(crate) async fn wait<T>(
        &mut self,
        permit: &MemoryPermit,
        io: impl Future<Output = io::Result<T>>,
    ) -> Result<T, Hangup> {
        let (mut io, mut timeout) = (pin!(io), self.stall);
        if let Some(outcome) = poll_immediate(&mut io).await {
            return Ok(outcome?);
        }
        while !timeout.is_zero() {
            if self.waited >= TURN {
                if self.is_over_budget || permit.is_wanted() {
                    return Err(Hangup::Slow);
                }
                (self.waited, self.moved_bytes) = (Duration::ZERO, 0);
            }
            let (start, outcome) = (Instant::now(), time::timeout(timeout.min(TURN - self.waited), &mut io).await);
            let waited = start.elapsed();
            (self.waited, timeout) = (self.waited + waited, timeout.saturating_sub(waited));
            if let Ok(outcome) = outcome {
                return Ok(outcome?);
            }
        }
        Err(Hangup::Stalled)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::time::sleep;

    use super::super::MemoryPool;
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_slow_client_is_dropped_only_if_its_memory_is_wanted_and_a_silent_one_always() {
        for (bytes, every_millis, is_wanted, expected) in [
            (1, 900, false, "Ok(())"),
            (1, 900, true, "Err(Slow)"),
            (100, 10, true, "Err(Slow)"),
            (1000, 10, true, "Ok(())"),
            (1 << 20, 31_000, false, "Err(Stalled)"),
            (1 << 20, 31_000, true, "Err(Slow)"),
        ] {
            let (memory, mut pace) = (MemoryPool::with_bytes(0, 1 << 20), Pace::new(Duration::from_secs(30), false));
            let (permit, _) = memory.for_response(1 << 20, false).await;
            let mut rival = pin!(memory.for_response(1 << 20, false));
            assert!(!is_wanted || poll_immediate(&mut rival).await.is_none());
            let transfer = async {
                for _ in 0..500 {
                    pace.wait(&permit, sleep(Duration::from_millis(every_millis)).map(Ok)).await?;
                    pace.note(bytes);
                }
                Ok::<_, Hangup>(())
            };
            assert_eq!(format!("{:?}", transfer.await), expected, "{bytes} bytes every {every_millis} ms");
        }
    }
}
