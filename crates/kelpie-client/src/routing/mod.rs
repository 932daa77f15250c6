//! Taking each question to the broker that can answer it, and asking again while that role moves.

pub(crate) mod coordinators;
pub(crate) mod leaders;
mod metadata;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::future::join_all;
use kelpie_wire::Str;
use tokio::time::{Instant, sleep};

use crate::answers::Outcomes;
use crate::pool::Lease;
use crate::{Client, Error, Listing};

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(20))
    .with_max_delay(Duration::from_millis(500))
    .without_max_times();
/// How long a question may be turned away for its quota. Kafka never serves a batch that is larger than a whole window
/// of the quota.
const LONGEST_THROTTLING: Duration = Duration::from_secs(30 * 60);

/// Whether what is known of the cluster has just proved wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attempt {
    First,
    Repeated,
}

impl Client {
    /// Asks until every key has an answer that time would not change, or the time to retry is up.
    ///
    /// An attempt that fails as a whole fails for each of its keys. Throttles use up none of the time.
    pub(crate) async fn retry_each<Key: Ord + Clone, T, F>(
        &self,
        mut keys: BTreeSet<Key>,
        ask: impl Fn(BTreeSet<Key>, Attempt) -> F,
    ) -> Outcomes<Key, T>
    where
        F: Future<Output = Result<Outcomes<Key, T>, Error>>,
    {
        let start = Instant::now();
        let mut retrying = self.stopwatch();
        let mut attempt = Attempt::First;
        let mut delays = BACKOFF.build();
        let mut answers = Outcomes::new();
        while !keys.is_empty()
            && let Some(delay) = delays.next()
        {
            let outcome = ask(keys.clone(), attempt).await;
            answers.extend(complete(keys.iter(), outcome));
            let may_retry = retrying.elapsed() + delay < self.timeout();
            let may_wait = start.elapsed() < LONGEST_THROTTLING;
            let is_open = |error: &Error| if error.is_throttle() { may_wait } else { may_retry && error.may_pass() };
            keys.retain(|key| answers[key].as_ref().is_err_and(is_open));
            if keys.is_empty() {
                break;
            }
            sleep(delay).await;
            // A broker that throttles is the right one to ask.
            if keys.iter().all(|key| answers[key].as_ref().is_err_and(Error::is_throttle)) {
                attempt = Attempt::First;
                retrying = self.stopwatch();
            } else {
                attempt = Attempt::Repeated;
            }
        }
        answers
    }

    /// Asks until there is an answer that time would not change, or the time to retry is up.
    pub(crate) async fn retry_one<T, F>(&self, ask: impl Fn(Attempt) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let ask = &ask;
        let mut answers =
            self.retry_each([()].into(), |_, attempt| async move { Ok([((), ask(attempt).await)].into()) }).await;
        answers.remove(&()).unwrap_or(Err(Error::Unanswered))
    }

    /// Collects every broker's part of a list.
    pub(crate) async fn ask_every_broker<T, F>(&self, ask: impl Fn(Lease) -> F) -> Result<Listing<T>, Error>
    where
        F: Future<Output = Result<Vec<(Str, T)>, Error>>,
    {
        let ask = &ask;
        let brokers = self.metadata(&BTreeSet::new()).await?.brokers.into_values();
        let parts = brokers
            .map(|broker| async move { self.retry_one(|_| async { ask(self.connect(&broker).await?).await }).await });
        let mut listing = Listing { found: BTreeMap::new(), failures: vec![] };
        for part in join_all(parts).await {
            match part {
                Ok(part) => listing.found.extend(part),
                Err(error) => listing.failures.push(error),
            }
        }
        Ok(listing)
    }

    /// Lends a connection to the controller. Where clients cannot reach it, the cluster names a broker that forwards.
    pub(crate) async fn connect_to_controller(&self) -> Result<Lease, Error> {
        let metadata = self.metadata(&BTreeSet::new()).await?;
        match metadata.controller.and_then(|id| metadata.brokers.get(&id)) {
            Some(controller) => self.connect(controller).await,
            None => self.connect_to_any().await,
        }
    }
}

/// Makes an outcome hold an answer for exactly these keys, whatever the broker left out or added.
fn complete<'a, Key: Ord + Clone + 'a, T>(
    keys: impl Iterator<Item = &'a Key>,
    outcome: Result<Outcomes<Key, T>, Error>,
) -> Outcomes<Key, T> {
    let (mut given, otherwise) = match outcome {
        Ok(given) => (given, Error::Unanswered),
        Err(error) => (Outcomes::new(), error),
    };
    let mut answers = Outcomes::new();
    for key in keys {
        answers.insert(key.clone(), given.remove(key).unwrap_or_else(|| Err(otherwise.clone())));
    }
    answers
}
