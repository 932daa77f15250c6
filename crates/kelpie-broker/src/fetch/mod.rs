//! The way of a fetch: `session -> plan -> (park, plan again) -> load`.
//!
//! A fetch without a session plans every partition that it names. One in a session plans only those that have changed
//! or still have something to say, so an idle partition costs it nothing.

mod cursors;
mod pass;
mod session;
mod sessions;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use cursors::Cursors;
use kelpie_wire::messages::fetch::{FetchTopic, ForgottenTopic};
use pass::Pass;
pub(crate) use pass::{Answer, Outcome};
pub(crate) use session::SessionError;
use session::Turn;
pub(crate) use sessions::{SessionRequest, Sessions};
use tokio::time::{Instant, sleep_until};

use crate::broker::Broker;
use crate::network::Share;
use crate::replicas::{Catalog, Inbox, Naming, Reader, Subscription};

/// A fetch request, in the broker's terms.
#[derive(Debug)]
pub(crate) struct Fetch {
    pub(crate) terms: Terms,
    pub(crate) max_wait: Duration,
    pub(crate) session: SessionRequest,
    /// No partition is named twice.
    pub(crate) topics: Vec<FetchTopic>,
    pub(crate) forgotten: Vec<ForgottenTopic>,
}

/// What applies to all the partitions of a fetch.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Terms {
    pub(crate) reader: Reader,
    pub(crate) naming: Naming,
    pub(crate) min_bytes: u64,
    pub(crate) max_bytes: usize,
}

/// What a fetch comes to.
#[derive(Debug)]
pub(crate) struct Fetched {
    /// The session that the fetch opened or continued.
    pub(crate) session_id: Option<i32>,
    /// The partitions that were looked at.
    pub(crate) topics: Vec<FetchTopic>,
    /// One for each of those, in the same order.
    pub(crate) answers: Vec<Answer>,
    /// What they were looked up in.
    pub(crate) catalog: Arc<Catalog>,
    /// Covers the records that were copied.
    pub(crate) share: Share,
}

/// Serves a fetch. It stops waiting for records once `abandoned` completes.
pub(crate) async fn fetch(
    broker: &Broker,
    request: Fetch,
    cursors: &mut Cursors,
    abandoned: impl Future<Output = ()>,
) -> Result<Fetched, SessionError> {
    let Fetch { terms, max_wait, session, mut topics, forgotten } = request;
    let arrived = Instant::now();
    let mut turn = broker.sessions.begin(session, terms.naming, &topics, &forgotten, arrived)?;
    let (mut abandoned, mut may_wait) = (pin!(abandoned), !max_wait.is_zero());
    let mut inbox = turn.as_ref().map(Turn::inbox);
    let (mut subscriptions, mut unknown_at_first) = (Vec::new(), None);

    let pass = loop {
        let watched = inbox.clone();
        let change = watched.as_deref().map(Inbox::next_change);
        let (catalog, unplanned);
        (topics, catalog, unplanned) = match &mut turn {
            Some(turn) => turn.ready(&broker.replicas)?,
            None => (topics, broker.replicas.catalog(), 0),
        };
        let pass =
            broker.lanes.cold.finish(Pass::new(catalog, terms, topics, std::mem::take(cursors)), Pass::plan).await;

        // As in Kafka, a topic that does not exist is no reason to hurry, unless it has only just gone or is all there is.
        let has_lost_one = pass.unknown() > *unknown_at_first.get_or_insert(pass.unknown());
        if !may_wait || pass.is_worth_sending() || has_lost_one || pass.known() + unplanned == 0 {
            break pass;
        }
        let catalog;
        (topics, *cursors, catalog) = pass.abandon();
        let Some(change) = change else {
            // Only a fetch that parks pays for subscribing. It must then look again, for what came meanwhile.
            subscriptions = subscribe(&catalog, terms.naming, &topics, inbox.insert(Arc::default()));
            continue;
        };
        drop(catalog);
        tokio::select! {
            biased;
            () = change => may_wait = arrived.elapsed() < max_wait,
            () = sleep_until(arrived + max_wait) => may_wait = false,
            () = &mut abandoned => may_wait = false,
        }
    };
    drop(subscriptions);

    let share = broker.memory.for_response(pass.memory_bytes()).await;
    let pass = broker.lanes.cold.finish(pass, Pass::load).await;
    let (topics, mut answers, catalog) = pass.finish(cursors, broker);
    if let Some(turn) = &turn {
        turn.settle(&mut answers)?;
    }
    Ok(Fetched { session_id: turn.map(|turn| turn.session_id), topics, answers, catalog, share })
}

fn subscribe(catalog: &Catalog, naming: Naming, topics: &[FetchTopic], inbox: &Arc<Inbox>) -> Vec<Subscription> {
    let hosted =
        topics.iter().filter_map(|wanted| Some((wanted, catalog.find(naming, &wanted.topic, wanted.topic_id).ok()?)));
    let partitions = hosted
        .flat_map(|(wanted, topic)| wanted.partitions.iter().filter_map(|wanted| topic.partition(wanted.partition)));
    partitions.map(|partition| Subscription::new(partition, inbox, 0)).collect()
}
