//! Measuring the whole cluster over and over while anyone looks, so that no page waits for it and readers share the cost.
//!
//! A measurement that has grown old is never given. A page then says that it is waiting, and shows no figures.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
/// The pause is this many times as long as a measurement, so that a large cluster is not kept busy.
const PAUSE_FACTOR: u32 = 3;
/// How much longer than the last one a measurement may take, before that one counts as old.
const GRACE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const IDLE_AFTER: Duration = Duration::from_secs(120);
/// How long a page waits for a measurement.
const PATIENCE: Duration = Duration::from_millis(600);

/// Something to measure, which may remember the last time.
pub(crate) trait Gauge: Send + 'static {
    type Reading: Send + Sync + 'static;

    fn read(&mut self) -> impl Future<Output = Result<Self::Reading, kelpie_ops::Error>> + Send;
}

#[derive(Debug)]
pub(crate) struct Monitor<T> {
    latest: watch::Receiver<Option<Measured<T>>>,
    last_asked: watch::Sender<Instant>,
}

#[derive(Debug)]
struct Measured<T> {
    reading: Result<Arc<T>, kelpie_ops::Error>,
    good_until: Instant,
}

impl<T: Send + Sync + 'static> Monitor<T> {
    /// Measures at once, since a reader is on the way.
    pub(crate) fn start(mut gauge: impl Gauge<Reading = T>) -> Self {
        let (publisher, latest) = watch::channel(None);
        let (last_asked, mut interest) = watch::channel(Instant::now());
        tokio::spawn(async move {
            while interest.wait_for(|asked| asked.elapsed() < IDLE_AFTER).await.is_ok() {
                let start = Instant::now();
                let reading = gauge.read().await.map(Arc::new);
                let took = start.elapsed();
                // A failure may have taken a whole timeout, and says nothing of the cluster's size.
                let pause = reading.as_ref().map_or(Duration::ZERO, |_| took * PAUSE_FACTOR);
                let pause = pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                publisher.send_replace(Some(Measured { reading, good_until: Instant::now() + pause + took + GRACE }));
                sleep(pause).await;
            }
        });
        Self { latest, last_asked }
    }

    /// `None` while the cluster has yet to answer.
    pub(crate) async fn reading(&self) -> Option<Result<Arc<T>, kelpie_ops::Error>> {
        self.last_asked.send_replace(Instant::now());
        let mut latest = self.latest.clone();
        let is_fresh = |latest: &Option<Measured<T>>| latest.as_ref().is_some_and(|it| Instant::now() < it.good_until);
        let fresh = timeout(PATIENCE, latest.wait_for(is_fresh)).await.ok()?.ok()?;
        fresh.as_ref().map(|it| it.reading.clone())
    }
}

#[cfg(test)]
mod tests {
    use std::future;

    use super::*;

    /// Counts its readings, and hangs after so many.
    struct Counter(u32, u32);

    impl Gauge for Counter {
        type Reading = u32;

        async fn read(&mut self) -> Result<u32, kelpie_ops::Error> {
            self.0 += 1;
            if self.0 > self.1 { future::pending().await } else { Ok(self.0) }
        }
    }

    async fn count(monitor: &Monitor<u32>) -> Option<u32> {
        monitor.reading().await.map(|reading| *reading.unwrap())
    }

    #[tokio::test(start_paused = true)]
    async fn a_cluster_that_hangs_is_not_shown_as_it_was() {
        let monitor = Monitor::start(Counter(0, 1));
        assert_eq!(count(&monitor).await, Some(1));
        sleep(SHORTEST_PAUSE + GRACE).await;
        assert_eq!(count(&monitor).await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn it_rests_while_nobody_looks_and_then_measures_afresh() {
        let monitor = Monitor::start(Counter(0, u32::MAX));
        sleep(100 * IDLE_AFTER).await;
        let before_rest = (IDLE_AFTER.as_secs() / SHORTEST_PAUSE.as_secs()) as u32;
        assert_eq!(count(&monitor).await, Some(before_rest + 1));
    }
}
