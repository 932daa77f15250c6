//! Measuring something that may be slow, or may never answer.

use std::sync::Arc;
use std::time::Duration;

use kelpie_host::threads::spawn_blocking;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinError;
use tokio::time::{Instant, timeout_at};

use crate::{Kind, Page};

/// How long a late result may be shown. Prometheus keeps showing a sample for as long.
const MAX_AGE: Duration = Duration::from_secs(5 * 60);

/// Something that each scrape measures anew. One attempt runs at a time, so a hung disk costs one thread, and not one
/// for each scrape.
#[derive(Debug)]
pub struct Measurement<T> {
    permit: Arc<Semaphore>,
    /// When the last attempt to end began, and its result, if that came too late for its scrape.
    late: Arc<Mutex<Option<(Instant, T)>>>,
}

impl<T> Default for Measurement<T> {
    fn default() -> Self {
        Self { permit: Arc::new(Semaphore::new(1)), late: Arc::default() }
    }
}

impl<T: Send + 'static> Measurement<T> {
    /// Gives what `attempt` finds, unless the deadline comes first or an earlier attempt is still running.
    pub async fn by(&self, deadline: Instant, attempt: impl Future<Output = T> + Send + 'static) -> Option<T> {
        let permit = Arc::clone(&self.permit).try_acquire_owned().ok()?;
        let (late, start, (sender, mut result)) = (Arc::clone(&self.late), Instant::now(), oneshot::channel());
        tokio::spawn(async move {
            let found = attempt.await;
            let mut late = late.lock();
            drop(permit);
            *late = sender.send(found).err().map(|found| (start, found));
        });
        match timeout_at(deadline, &mut result).await {
            Ok(found) => found.ok(),
            Err(_) => {
                result.close();
                result.try_recv().ok()
            }
        }
    }

    /// As [`Self::by`], for an attempt that blocks its thread.
    pub async fn blocking_by(&self, deadline: Instant, attempt: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        self.by(deadline, blocking(attempt)).await
    }

    /// As [`Self::by`], but falls back on the last attempt if that was late too, so that what is too large to measure
    /// within one scrape is still seen. Also gives the result's age, which is zero if it is fresh.
    pub async fn latest_by(
        &self,
        deadline: Instant,
        attempt: impl Future<Output = T> + Send + 'static,
    ) -> Option<(Duration, T)>
    where
        T: Clone,
    {
        if let Some(fresh) = self.by(deadline, attempt).await {
            return Some((Duration::ZERO, fresh));
        }
        let (start, found) = self.late.lock().clone()?;
        Some((start.elapsed(), found)).filter(|(age, _)| *age <= MAX_AGE)
    }
}

/// Runs work that waits for a disk, or computes for long, on another thread than the one that keeps the deadlines.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The server is stopping, and is about to drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Adds the age of the oldest result of [`Measurement::latest_by`] that the page has.
pub fn write_age(page: &mut Page, age: Duration) {
    let help = "The age of the oldest figures on this page. 0 unless measuring them takes longer than a scrape may.";
    page.family("kelpie_scrape_age_seconds", Kind::Gauge, help).sample(&[], age.as_secs_f64());
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// Waits a second for an attempt that takes so many, and gives that number.
    async fn scrape(measurement: &Measurement<u32>, seconds: u32) -> Option<(Duration, u32)> {
        let attempt = async move {
            sleep(SECOND * seconds).await;
            seconds
        };
        measurement.latest_by(Instant::now() + SECOND, attempt).await
    }

    #[tokio::test(start_paused = true)]
    async fn a_stuck_attempt_is_waited_for_once_and_no_earlier_result_stands_in() {
        let (measurement, start) = (Measurement::default(), Instant::now());
        assert_eq!(scrape(&measurement, 0).await, Some((Duration::ZERO, 0)));
        assert_eq!(scrape(&measurement, 1000).await, None);
        assert_eq!(scrape(&measurement, 0).await, None);
        assert_eq!(start.elapsed(), SECOND);
    }

    #[tokio::test(start_paused = true)]
    async fn what_always_takes_too_long_is_shown_a_scrape_later_with_its_age() {
        let measurement = Measurement::default();
        assert_eq!(scrape(&measurement, 3).await, None);
        sleep(10 * SECOND).await;
        assert_eq!(scrape(&measurement, 4).await, Some((12 * SECOND, 3)));
        sleep(MAX_AGE).await;
        assert_eq!(scrape(&measurement, 5).await, None, "it is too old");
    }
}
