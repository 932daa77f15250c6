//! Carrying a plan out: throttle, move, wait, check, and remove the throttle.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use kelpie_client::{Client, Metadata, Partition, Reassignment, TopicPartition};
use kelpie_wire::{NodeId, Str};
use tokio::time::sleep;

use super::plan::destination;
use super::throttle::{self, Transfer};
use super::{Error, Move, Plan};
use crate::spreading;

/// How many partitions move at once. It keeps a topic's list of throttled replicas within a setting's 32 KiB.
const WAVE: usize = 500;
const POLL: Duration = Duration::from_millis(500);
/// A run may take hours, and must outlast the restart of a broker or of the controller.
const RETRY: Duration = Duration::from_secs(60);

/// What became of each move. One that is missing was not begun, or is still under way.
pub type Outcomes = BTreeMap<TopicPartition, Result<(), Error>>;

/// How a run is getting on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// It waits for the cluster. This is told again only when it changes.
    Waiting {
        /// How many of the plan's moves have not ended.
        left: usize,
        /// The brokers that should be copying, and are down.
        down: BTreeSet<NodeId>,
    },
    /// No throttle of a move is left.
    Unthrottled,
    /// The throttle stays, because this partition began to move meanwhile and may rely on it.
    ThrottleKept(TopicPartition),
}

type Wave<'a> = [(&'a TopicPartition, &'a Move)];

/// Returns when every move has ended. After an error, moves may be under way and throttled.
pub fn execute<'a>(
    client: &'a Client,
    plan: &'a Plan,
    outcomes: &'a mut Outcomes,
    tell: &'a dyn Fn(Event),
) -> LocalBoxFuture<'a, Result<(), Error>> {
    Box::pin(async move {
        let client = &client.retrying_for(RETRY);
        outcomes.extend(plan.moves.iter().filter_map(|(name, it)| Some((name.clone(), Err(it.obstacle()?)))));
        let mut possible = Vec::from_iter(plan.moves.iter().filter(|it| it.1.obstacle().is_none()));
        // All that are under way go in the first wave, or its throttle would leave some of them out.
        possible.sort_by_key(|it| it.1.under_way.is_none());
        let size = possible.iter().filter(|it| it.1.under_way.is_some()).count().max(WAVE);
        let mut throttled = plan.throttles.of_moves.clone();
        for wave in possible.chunks(size) {
            match plan.request.throttle {
                Some(rate) => {
                    let transfers = transfers(wave);
                    throttled.extend(transfers.iter().map(|it| it.partition.topic.clone()));
                    throttle::set(client, &transfers, rate).await?;
                }
                None => unthrottle(client, plan, &std::mem::take(&mut throttled), tell).await?,
            }
            outcomes.extend(begin(client, wave).await?);
            let begun = Vec::from_iter(wave.iter().copied().filter(|it| !outcomes.contains_key(it.0)));
            let later = plan.moves.len() - outcomes.len() - begun.len();
            wait(client, &begun, later, tell).await?;
            outcomes.extend(check(client, &begun).await?);
        }
        match client.reassignments().await?.into_keys().next() {
            Some(other) if !throttled.is_empty() => tell(Event::ThrottleKept(other)),
            _ => unthrottle(client, plan, &throttled, tell).await?,
        }
        Ok(())
    })
}

async fn unthrottle(client: &Client, plan: &Plan, topics: &BTreeSet<Str>, tell: &dyn Fn(Event)) -> Result<(), Error> {
    if !topics.is_empty() {
        throttle::remove(client, topics, !plan.throttles.standing.is_empty()).await?;
        tell(Event::Unthrottled);
    }
    Ok(())
}

/// Begins the moves of the partitions that are still as the plan found them, and gives the failures.
async fn begin(client: &Client, wave: &Wave<'_>) -> Result<Outcomes, Error> {
    let (under_way, metadata) = (client.reassignments().await?, client.metadata(&topics(wave)).await?);
    let (mut failures, mut targets, mut grows) = (Outcomes::new(), BTreeMap::new(), false);
    for &(name, planned) in wave.iter().filter(|it| !it.1.has_begun()) {
        let now = find(&metadata, name, planned).map(|partition| destination(partition, under_way.get(name)));
        if now.as_ref() == Some(planned.under_way.as_ref().unwrap_or(&planned.from)) {
            targets.insert(name.clone(), planned.to.clone());
            grows |= planned.to.len() != planned.from.len();
        } else if now.as_ref() != Some(&planned.to) {
            failures.insert(name.clone(), Err(Error::Changed));
        }
    }
    for (name, outcome) in client.reassign(&targets, grows).await {
        match outcome {
            // Without an answer it may have begun, and must stay throttled.
            Err(error) if error.may_pass() => return Err(error.into()),
            Err(error) => _ = failures.insert(name, Err(error.into())),
            Ok(()) => {}
        }
    }
    Ok(failures)
}

async fn wait(client: &Client, wave: &Wave<'_>, later: usize, tell: &dyn Fn(Event)) -> Result<(), Error> {
    let mut told = None;
    loop {
        let under_way = client.reassignments().await?;
        let ours: Vec<&Reassignment> = wave.iter().filter_map(|it| under_way.get(it.0)).collect();
        if ours.is_empty() {
            return Ok(());
        }
        let up = client.metadata(&BTreeSet::new()).await?.brokers;
        let down = ours.iter().flat_map(|it| it.target()).filter(|it| !up.contains_key(it)).collect();
        let event = Event::Waiting { left: ours.len() + later, down };
        if told.replace(event.clone()).as_ref() != Some(&event) {
            tell(event);
        }
        sleep(POLL).await;
    }
}

/// A move also leaves the controller's list when it is cancelled, so the replicas are read back.
async fn check(client: &Client, wave: &Wave<'_>) -> Result<Outcomes, Error> {
    let topics = &topics(wave);
    let has_arrived = |metadata: &Metadata, (name, planned): (&TopicPartition, &Move)| {
        find(metadata, name, planned).is_some_and(|it| it.replicas == planned.to)
    };
    let shows_it = |broker| async move {
        let metadata = client.metadata_at(&broker, topics).await?;
        Ok(wave.iter().all(|&it| has_arrived(&metadata, it)))
    };
    spreading::everywhere(client, shows_it).await;
    let metadata = client.metadata(topics).await?;
    Ok(wave.iter().map(|&it| (it.0.clone(), has_arrived(&metadata, it).then_some(()).ok_or(Error::Diverted))).collect())
}

fn transfers<'a>(wave: &Wave<'a>) -> Vec<Transfer<'a>> {
    let all =
        wave.iter().map(|&(partition, it)| Transfer { partition, senders: &it.from, receivers: it.adding().collect() });
    all.filter(|it| !it.receivers.is_empty()).collect()
}

fn topics(wave: &Wave<'_>) -> BTreeSet<Str> {
    wave.iter().map(|it| it.0.topic.clone()).collect()
}

/// The partition, unless its topic is gone or has been made again.
fn find<'a>(metadata: &'a Metadata, name: &TopicPartition, planned: &Move) -> Option<&'a Partition> {
    let topic = metadata.topics.get(&name.topic)?.as_ref().ok().filter(|it| it.id == planned.topic_id)?;
    topic.partitions.get(&name.partition)
}
