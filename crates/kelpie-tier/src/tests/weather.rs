//! What goes wrong with a store's requests.

use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

const SLOW_DOWN: &str = "Server returned non-2xx status code: 503 Service Unavailable: <Code>SlowDown</Code>";

#[derive(Debug, Default)]
pub(crate) struct Weather(pub(super) Mutex<Forecast>);

#[derive(Debug, Default)]
pub(super) enum Forecast {
    #[default]
    Fair,
    Slow(Duration),
    /// One of the tier manager's requests in five fails, before it has taken effect or after.
    Changeable(Rng),
    /// So many requests succeed. The next fails, having taken effect or not, and all others have none.
    Ending {
        after: usize,
        lands: bool,
    },
    /// So many requests succeed, and then so many are answered with 503.
    Throttling {
        after: usize,
        requests: usize,
    },
}

impl Weather {
    pub(crate) async fn on<T>(
        &self,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> object_store::Result<T> {
        let (delay, lands, succeeds) = match &mut *self.0.lock() {
            Forecast::Fair | Forecast::Throttling { requests: 0, .. } => (None, true, true),
            Forecast::Slow(delay) => (Some(*delay), true, true),
            // A download ahead is a task, and runs at no fixed point in a history.
            Forecast::Changeable(_) if tokio::task::try_id().is_some() => (None, true, true),
            Forecast::Changeable(random) => Some(random.u8(..10)).map(|it| (None, it > 0, it > 1)).unwrap(),
            Forecast::Ending { after: 0, lands } => (None, std::mem::take(lands), false),
            Forecast::Throttling { after: 0, requests } => {
                *requests -= 1;
                return Err(object_store::Error::Generic { store: "test", source: SLOW_DOWN.into() });
            }
            Forecast::Ending { after, .. } | Forecast::Throttling { after, .. } => {
                *after -= 1;
                (None, true, true)
            }
        };
        if let Some(delay) = delay {
            tokio::time::sleep(delay).await;
        }
        let outcome = if lands { Some(request.await) } else { None };
        outcome
            .filter(|_| succeeds)
            .unwrap_or(Err(object_store::Error::Generic { store: "test", source: "a storm".into() }))
    }
}
