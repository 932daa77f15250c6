//! The way of a fetch: `session -> plan -> (park, plan again) -> load`.
//!
//! A fetch without a session plans every partition that it names. One in a session plans only those that have changed
//! or still have something to say, so an idle partition costs it nothing.

mod cursors;
mod history;
mod pass;
mod read;
mod scope;
mod session;
mod sessions;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use cursors::Cursors;
use futures_util::future::select_all;
pub(crate) use history::HistoryRate;
use kelpie_security::Authorizer;
use kelpie_tier::Arrival;
use kelpie_wire::messages::fetch::{FetchTopic, ForgottenTopic};
use pass::Pass;
pub(crate) use pass::{Answer, Outcome};
use scope::Scope;
pub(crate) use session::SessionError;
pub(crate) use sessions::{SessionRequest, Sessions};
use tokio::time::{Instant, sleep_until};

use crate::broker::Broker;
use crate::network::Share;
use crate::replicas::{Catalog, Inbox, Naming, Reader};

/// A fetch request, in the broker's terms.
#[derive(Debug)]
pub(crate) struct Fetch {
    pub(crate) authorizer: Authorizer,
    pub(crate) terms: Terms,
    pub(crate) max_wait: Duration,
    /// A consumer's rack, if it is to be sent to a replica there.
    pub(crate) rack: Option<Box<str>>,
    pub(crate) session: SessionRequest,
    /// No partition is named twice.
    pub(crate) topics: Vec<FetchTopic>,
    pub(crate) forgotten: Vec<ForgottenTopic>,
}

/// What applies to all the partitions of a fetch.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Terms {
    pub(crate) reader: Reader,
    /// Whether a follower may answer (KIP-392).
    pub(crate) from_any_replica: bool,
    pub(crate) naming: Naming,
    pub(crate) min_bytes: u64,
    pub(crate) max_bytes: usize,
    /// If so, it gets no records, and the rest of its answer at once.
    pub(crate) is_over_quota: bool,
    pub(crate) is_encrypted: bool,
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
    /// How long the connection is to rest, if it is replaying history beside live records.
    pub(crate) rest: Duration,
}

/// Serves a fetch. It stops waiting for records once `abandoned` completes.
pub(crate) async fn fetch(
    broker: &Broker,
    request: Fetch,
    cursors: &mut Cursors,
    abandoned: impl Future<Output = ()>,
) -> Result<Fetched, SessionError> {
    let Fetch { authorizer, terms, max_wait, rack, session, topics, forgotten } = request;
    let arrived = Instant::now();
    let turn =
        broker.sessions.begin(session, &authorizer.identity().principal, terms.naming, &topics, &forgotten, arrived)?;
    drop(forgotten);
    let mut scope = turn.map_or(Scope::Request, Scope::Session);
    let mut pass = Pass::new(broker.replicas.catalog(), authorizer, terms, topics, std::mem::take(cursors));
    pass.rack = rack;
    // A replay must not hold up replication, nor take the memory that it needs.
    let is_follower = matches!(terms.reader, Reader::Replica(..));
    let pool = if is_follower { &broker.pools.followers } else { &broker.pools.cold };
    let (mut abandoned, mut may_wait, mut unknown_at_first) =
        (pin!(abandoned), !max_wait.is_zero() && !terms.is_over_quota, None);
    loop {
        let inbox = scope.inbox();
        let change = inbox.as_deref().map(Inbox::next_change);
        let left_out = scope.prepare(&mut pass, &broker.replicas)?;
        pass.is_throttled = is_follower && broker.replicas.leader_throttle.opens_at(Instant::now().into()).is_some();
        pass = crate::pools::finish(pool, pass, Pass::plan).await;
        if !may_wait || pass.is_worth_sending() {
            break;
        }
        // As in Kafka, a partition that does not exist is no reason to hurry, unless it has just gone or none does.
        if pass.unknown() > *unknown_at_first.get_or_insert(pass.unknown()) || pass.known() + left_out == 0 {
            break;
        }
        let arrivals = pass.forget_plan();
        match change {
            None => scope = Scope::Parked(Arc::default(), Vec::new()),
            Some(change) => tokio::select! {
                biased;
                () = change => may_wait = arrived.elapsed() < max_wait,
                () = first_of(arrivals) => may_wait = arrived.elapsed() < max_wait,
                () = sleep_until(arrived + max_wait) => may_wait = false,
                () = &mut abandoned => may_wait = false,
            },
        }
    }

    let wanted_bytes = pass.memory_bytes();
    let (share, granted_bytes) = broker.memory.for_response(wanted_bytes, is_follower).await;
    if granted_bytes < wanted_bytes {
        pass.make_do_with(granted_bytes);
    }
    pass = crate::pools::finish(pool, pass, Pass::load).await;
    let rest = match pass.follow_up(broker) {
        from_disk @ 1.. if !is_follower => broker.history_rate.charge(from_disk, Instant::now().into()),
        _ => Duration::ZERO,
    };
    let Pass { catalog, topics, mut answers, cursors: moved, .. } = pass;
    *cursors = moved;
    let session_id = match scope {
        Scope::Session(turn) => turn.settle(&mut answers).map(|()| Some(turn.session_id))?,
        Scope::Request | Scope::Parked(..) => None,
    };
    Ok(Fetched { session_id, topics, answers, catalog, share, rest })
}

async fn first_of(mut arrivals: Vec<Arrival>) {
    if arrivals.is_empty() {
        return std::future::pending().await;
    }
    select_all(arrivals.iter_mut().map(|arrival| Box::pin(arrival.wait()))).await;
}

#[cfg(test)]
mod tests {
    use kelpie_wire::IsolationLevel::{self, ReadCommitted, ReadUncommitted};
    use kelpie_wire::messages::fetch::FetchPartition;
    use kelpie_wire::{LeaderEpoch, Offset};

    use super::*;
    use crate::fixture::{ORDERS, TestBroker};

    const OPEN: SessionRequest = SessionRequest::Open { closing: 0, is_follower: false };

    /// Names the partition only if there is an offset.
    async fn ask(broker: &Broker, session: SessionRequest, isolation: IsolationLevel, offset: Option<i64>) -> Fetched {
        let terms = Terms {
            reader: Reader::Consumer(isolation),
            from_any_replica: false,
            naming: Naming::ByName,
            min_bytes: 0,
            max_bytes: 1,
            is_over_quota: false,
            is_encrypted: false,
        };
        let last_fetched_epoch = Some(LeaderEpoch(0));
        let wanted = |offset| FetchPartition { fetch_offset: Offset(offset), last_fetched_epoch, ..Default::default() };
        let topics = vec![FetchTopic {
            topic: ORDERS.into(),
            partitions: Vec::from_iter(offset.map(wanted)),
            ..Default::default()
        }];
        let (authorizer, max_wait, rack, forgotten) = Default::default();
        let request = Fetch { authorizer, terms, max_wait, rack, session, topics, forgotten };
        fetch(broker, request, &mut Cursors::default(), std::future::pending()).await.unwrap()
    }

    #[tokio::test]
    async fn a_session_says_the_bounds_again_after_a_divergence() {
        let broker = TestBroker::with_orders(&[]).await;
        let diverged = ask(&broker, OPEN, ReadUncommitted, Some(9)).await;
        assert!(matches!(diverged.answers[0].outcome, Ok((_, Outcome::Diverged(_)))));
        let next = SessionRequest::Continue { id: diverged.session_id.unwrap(), epoch: 1 };
        let truncated = ask(&broker, next, ReadUncommitted, Some(3)).await;
        assert!(matches!(truncated.answers[0], Answer { outcome: Ok((_, Outcome::CaughtUp)), is_repeat: false }));
    }

    #[tokio::test]
    async fn an_idle_partition_is_looked_at_again_only_when_its_reader_changes() {
        let broker = TestBroker::with_orders(&[]).await;
        let id = ask(&broker, OPEN, ReadUncommitted, Some(3)).await.session_id.unwrap();
        for (epoch, isolation, looks) in [(1, ReadUncommitted, 0), (2, ReadCommitted, 1), (3, ReadCommitted, 0)] {
            assert_eq!(
                ask(&broker, SessionRequest::Continue { id, epoch }, isolation, None).await.answers.len(),
                looks
            );
        }
    }
}
