//! Waiting for a change that the controller has made to reach the brokers, so that the next command sees it.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_client::{Broker, Client, Error};
use tokio::time::{sleep, timeout};

/// The change is made whether or not a slow broker has heard of it by then.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(20);

/// Waits until each broker shows a change. One that cannot be asked is not waited for.
pub(crate) async fn everywhere<F>(client: &Client, shows_it: impl Fn(Broker) -> F)
where
    F: Future<Output = Result<bool, Error>>,
{
    let Ok(metadata) = client.metadata(&BTreeSet::new()).await else { return };
    let shows_it = &shows_it;
    let waits = metadata.brokers.into_values().map(|broker| async move {
        while shows_it(broker.clone()).await == Ok(false) {
            sleep(PAUSE).await;
        }
    });
    let _ = timeout(LONGEST_WAIT, join_all(waits)).await;
}
