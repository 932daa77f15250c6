//! Finding, describing, creating and changing topics.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use kelpie_client::{Alteration, Bound, ByName, Client, Config, Error, Metadata, NewTopic, Topic, TopicPartition};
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

/// How much some partitions hold. One that is missing from a map is not known, and a trouble says why.
#[derive(Debug, Default)]
pub struct Sizes {
    /// The offsets from the start of each log to its end, so markers and the gaps of compaction count.
    pub records: BTreeMap<TopicPartition, i64>,
    /// What each leader has on its disks.
    pub bytes: BTreeMap<TopicPartition, i64>,
    /// The first reason why the records of a partition with a leader are not known.
    pub records_trouble: Option<Error>,
    /// The same for bytes.
    pub bytes_trouble: Option<Error>,
}

/// Measures each partition that has a leader.
pub fn sizes<'a>(client: &'a Client, metadata: &'a Metadata) -> BoxFuture<'a, Sizes> {
    Box::pin(async move {
        let client = client.retrying_for(Duration::from_secs(1));
        let leaders: BTreeMap<_, _> = metadata.partitions().filter_map(|(name, it)| Some((name, it.leader?))).collect();
        let brokers: BTreeSet<_> = leaders.values().collect();
        let brokers: Vec<_> = brokers.into_iter().filter_map(|id| metadata.brokers.get(id)).collect();
        let (starts, ends, replicas) = tokio::join!(
            client.bound(leaders.keys().cloned(), Bound::Earliest),
            client.bound(leaders.keys().cloned(), Bound::Latest),
            join_all(brokers.iter().map(|broker| client.replica_bytes(broker))),
        );
        let mut sizes = Sizes::default();
        for ((partition, start), end) in starts.into_iter().zip(ends.into_values()) {
            match start.and_then(|start| Ok(end? - start)) {
                Ok(records) => _ = sizes.records.insert(partition, records.max(0)),
                Err(error) => _ = sizes.records_trouble.get_or_insert(error),
            }
        }
        for (broker, replicas) in brokers.into_iter().zip(replicas) {
            match replicas {
                Ok(replicas) => {
                    sizes.bytes.extend(replicas.into_iter().filter(|it| leaders.get(&it.0) == Some(&broker.id)));
                }
                Err(error) => _ = sizes.bytes_trouble.get_or_insert(error),
            }
        }
        sizes
    })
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

/// Describes each topic that the metadata has.
pub fn describe<'a>(client: &'a Client, metadata: &'a Metadata) -> BoxFuture<'a, ByName<Description>> {
    Box::pin(async move {
        let mut configs = client.topic_configs(&metadata.topics.keys().cloned().collect()).await;
        let describe = |(name, topic): (Str, Result<Topic, Error>)| {
            let configs = configs.remove(&name).unwrap_or(Err(Error::Unanswered));
            (name, topic.map(|topic| Description { topic, configs }))
        };
        metadata.topics.clone().into_iter().map(describe).collect()
    })
}

/// Changes a topic, if the cluster would accept all of the change, and gives the brokers a moment to hear of it.
pub fn alter<'a>(client: &'a Client, name: &'a Str, change: &'a Alteration) -> BoxFuture<'a, Result<(), Error>> {
    Box::pin(async move {
        let count = find(client, name).await?.partitions.len();
        // So that a command which is run again succeeds again.
        let change = Alteration { partitions: change.partitions.filter(|&it| it as usize != count), ..change.clone() };
        client.alter_topic(name, &change, true).await?;
        client.alter_topic(name, &change, false).await?;
        let names = BTreeSet::from([name.clone()]);
        if let Some(count) = change.partitions {
            await_spreading(|| are_led(client, &names, count as usize)).await;
        }
        let is_set = |now: BTreeMap<Str, Config>| {
            change.configs.iter().all(|(key, value)| now.get(key).is_none_or(|it| it.overridden == value.is_some()))
        };
        await_spreading(|| async { configs(client, name).await.map_or(true, is_set) }).await;
        Ok(())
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
        await_spreading(|| are_led(client, &created, 0)).await;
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

/// Whether topics have at least so many partitions in all, and each has a leader that answers.
async fn are_led(client: &Client, names: &BTreeSet<Str>, count: usize) -> bool {
    match client.partitions(names).await {
        Ok(partitions) if partitions.len() >= count => {
            client.bound(partitions, Bound::Latest).await.values().all(Result::is_ok)
        }
        _ => false,
    }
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
