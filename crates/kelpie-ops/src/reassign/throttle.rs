//! The replication throttle (KIP-73): a rate on each broker, and on each topic the replicas that it applies to.
//!
//! The lists are set first and removed last. So while anything of a throttle is left, a list shows it to the next run.

use std::collections::{BTreeMap, BTreeSet};

use kelpie_client::{Alteration, Broker, Client, Config, Error, TopicPartition};
use kelpie_wire::{ErrorCode, NodeId, Str};

use crate::spreading;

const LISTS: [&str; 2] = ["leader.replication.throttled.replicas", "follower.replication.throttled.replicas"];
const RATES: [&str; 2] = ["leader.replication.throttled.rate", "follower.replication.throttled.rate"];
/// An answer has every setting of each topic.
const TOPICS_PER_REQUEST: usize = 500;

/// The topics that have a throttle.
#[derive(Debug, Default)]
pub struct Throttles {
    /// Those that list replicas, as a move does.
    pub of_moves: BTreeSet<Str>,
    /// Those that throttle every replica. No move does that, so they are left alone, and so are the brokers' rates.
    pub standing: BTreeSet<Str>,
}

impl Throttles {
    pub(super) async fn find(client: &Client, topics: Vec<Str>) -> Result<Self, Error> {
        let mut found = Self::default();
        for some in topics.chunks(TOPICS_PER_REQUEST) {
            for (topic, configs) in client.topic_configs(&some.iter().cloned().collect()).await {
                let configs = unless_deleted(configs)?;
                if lists(&configs).any(|list| list == "*") {
                    found.standing.insert(topic);
                } else if lists(&configs).next().is_some() {
                    found.of_moves.insert(topic);
                }
            }
        }
        Ok(found)
    }
}

fn lists(configs: &BTreeMap<Str, Config>) -> impl Iterator<Item = &str> {
    LISTS.into_iter().filter_map(|key| configs.get(key)?.value.as_deref()).map(str::trim).filter(|it| !it.is_empty())
}

/// A partition that is copied.
pub(super) struct Transfer<'a> {
    pub(super) partition: &'a TopicPartition,
    /// Any of them may lead it meanwhile.
    pub(super) senders: &'a [NodeId],
    pub(super) receivers: Vec<NodeId>,
}

/// Throttles these transfers, in place of any others of their topics.
pub(super) async fn set(client: &Client, transfers: &[Transfer<'_>], rate: u64) -> Result<(), Error> {
    let mut topics = BTreeMap::<&Str, [Vec<String>; 2]>::new();
    let mut involved = BTreeSet::<NodeId>::new();
    for Transfer { partition: name, senders, receivers } in transfers {
        let entry = |broker: &NodeId| format!("{}:{broker}", name.partition);
        let [leaders, followers] = topics.entry(&name.topic).or_default();
        leaders.extend(senders.iter().map(entry));
        followers.extend(receivers.iter().map(entry));
        involved.extend(senders.iter().chain(receivers));
    }
    for (topic, lists) in topics {
        set_lists(client, topic, lists.map(|list| Some(list.join(",").into()))).await?;
    }
    for broker in client.metadata(&BTreeSet::new()).await?.brokers.values().filter(|it| involved.contains(&it.id)) {
        set_rate(client, broker, Some(rate)).await?;
    }
    Ok(())
}

/// Removes the topics' lists and, unless `keeps_rates`, the rates of all brokers that are up.
pub(super) async fn remove(client: &Client, topics: &BTreeSet<Str>, keeps_rates: bool) -> Result<(), Error> {
    for broker in client.metadata(&BTreeSet::new()).await?.brokers.values().filter(|_| !keeps_rates) {
        set_rate(client, broker, None).await?;
    }
    for topic in topics {
        set_lists(client, topic, [None, None]).await?;
    }
    // Brokers hear of changes in order, so the last topic speaks for all.
    let Some(last) = topics.last() else { return Ok(()) };
    let shows_it = |broker| async move { Ok(lists(&client.topic_configs_at(&broker, last).await?).next().is_none()) };
    spreading::everywhere(client, shows_it).await;
    Ok(())
}

async fn set_lists(client: &Client, topic: &Str, lists: [Option<Str>; 2]) -> Result<(), Error> {
    let change = Alteration { partitions: None, configs: LISTS.map(Str::from).into_iter().zip(lists).collect() };
    unless_deleted(client.alter_topic(topic, &change, false).await)
}

async fn set_rate(client: &Client, broker: &Broker, rate: Option<u64>) -> Result<(), Error> {
    let configs = RATES.map(|key| (key.into(), rate.map(|rate| rate.to_string().into())));
    client.alter_broker_configs(broker, configs.into()).await
}

/// A topic that has been deleted has no throttle.
fn unless_deleted<T: Default>(outcome: Result<T, Error>) -> Result<T, Error> {
    match outcome {
        Err(error) if error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => Ok(T::default()),
        outcome => outcome,
    }
}
