//! Finding, describing and creating topics.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::BoxFuture;
use kelpie_client::{Bound, ByName, Client, Config, Error, NewTopic, Topic};
use kelpie_wire::Str;
use tokio::time::{sleep, timeout};

/// How long the brokers get to hear of a change that the controller has made.
const SPREADING: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(20);

/// All that there is to say of a topic.
#[derive(Debug)]
pub struct Description {
    /// Its partitions and their replicas.
    pub topic: Topic,
    /// Its settings, which take a right of their own to read.
    pub configs: Result<BTreeMap<Str, Config>, Error>,
}

/// Gives one topic as the cluster has it now.
pub fn find<'a>(client: &'a Client, name: &'a Str) -> BoxFuture<'a, Result<Topic, Error>> {
    Box::pin(async move {
        client.metadata(&BTreeSet::from([name.clone()])).await?.topics.remove(name).unwrap_or(Err(Error::Unanswered))
    })
}

pub(crate) async fn configs(client: &Client, name: &Str) -> Result<BTreeMap<Str, Config>, Error> {
    client.topic_configs(&BTreeSet::from([name.clone()])).await.remove(name).unwrap_or(Err(Error::Unanswered))
}

/// Describes each topic.
pub fn describe<'a>(client: &'a Client, names: &'a BTreeSet<Str>) -> BoxFuture<'a, Result<ByName<Description>, Error>> {
    Box::pin(async move {
        let topics = client.metadata(names).await?.topics;
        let mut configs = client.topic_configs(names).await;
        let describe = |(name, topic): (Str, Result<Topic, Error>)| {
            let configs = configs.remove(&name).unwrap_or(Err(Error::Unanswered));
            (name, topic.map(|topic| Description { topic, configs }))
        };
        Ok(topics.into_iter().map(describe).collect())
    })
}

/// Creates topics, and gives their leaders a moment to take them up, so that the next command finds them.
pub fn create<'a>(
    client: &'a Client,
    names: &'a BTreeSet<Str>,
    wanted: &'a NewTopic,
) -> BoxFuture<'a, Result<ByName<()>, Error>> {
    Box::pin(async move {
        // An unreachable cluster is one failure, and not one for each topic.
        client.metadata(&BTreeSet::new()).await?;
        let outcomes = client.create_topics(&names.iter().map(|name| (name.clone(), wanted.clone())).collect()).await;
        let created = succeeded(&outcomes);
        await_spreading(|| async {
            match client.partitions(&created).await {
                Ok(partitions) => client.bound(partitions, Bound::Latest).await.values().all(Result::is_ok),
                Err(_) => false,
            }
        })
        .await;
        Ok(outcomes)
    })
}

/// Deletes topics, and gives the brokers a moment to forget them.
pub fn delete<'a>(client: &'a Client, names: &'a BTreeSet<Str>) -> BoxFuture<'a, Result<ByName<()>, Error>> {
    Box::pin(async move {
        client.metadata(&BTreeSet::new()).await?;
        let outcomes = client.delete_topics(names).await;
        let deleted = succeeded(&outcomes);
        await_spreading(|| async {
            client.metadata(&deleted).await.is_ok_and(|now| now.topics.values().all(Result::is_err))
        })
        .await;
        Ok(outcomes)
    })
}

fn succeeded(outcomes: &ByName<()>) -> BTreeSet<Str> {
    outcomes.iter().filter(|(_, outcome)| outcome.is_ok()).map(|(name, _)| name.clone()).collect()
}

async fn await_spreading<F: Future<Output = bool>>(has_spread: impl Fn() -> F) {
    // The change has been made in any case, so a slow broker is no failure.
    let _ = timeout(SPREADING, async {
        while !has_spread().await {
            sleep(PAUSE).await;
        }
    })
    .await;
}
