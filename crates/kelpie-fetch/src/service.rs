//! The way of a fetch, and all that fetches share.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use kelpie_host::clock;
use kelpie_host::threads::ThreadPool;
use kelpie_log::Source;
use kelpie_network::MemoryPool;
use kelpie_settings::Settings;
use kelpie_tier::Wakeup;
use tokio::time::{Instant, sleep, sleep_until};

use crate::attempt::FetchAttempt;
use crate::read::Location;
use crate::replays::{Load, Replays};
use crate::scope::Scope;
use crate::sessions::Sessions;
use crate::source::{LogSource, ReadableLog};
use crate::{Cursors, Fetch, Fetched, FetchedBytes, Outcome, ReplayThrottle, SessionError, finish};

const SESSION_CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// Serves the fetches of consumers and followers from one source of logs.
#[derive(Debug)]
pub struct FetchService<S> {
    source: Arc<S>,
    memory: Arc<MemoryPool>,
    sessions: Sessions,
    replays: Replays,
    /// For the reads that a consumer is waiting for, when they need the disk or would take long.
    cold_pool: ThreadPool,
    /// The same for followers, since a replay must not hold up replication.
    follower_pool: ThreadPool,
    fetched_bytes: Option<FetchedBytes>,
}

impl<S: LogSource> FetchService<S> {
    /// The records that it copies are charged to `memory`.
    pub fn new(settings: &Settings, source: Arc<S>, memory: Arc<MemoryPool>) -> Self {
        Self {
            source,
            memory,
            sessions: Sessions::new(settings.fetch_session_slots, settings.fetch_session_cache_bytes),
            replays: Replays::new(settings),
            cold_pool: ThreadPool::new("cold", settings.fetch_cold_threads),
            follower_pool: ThreadPool::new("followers", settings.fetch_cold_threads),
            fetched_bytes: settings.metrics_listener.is_some().then(FetchedBytes::default),
        }
    }

    /// What it reads.
    pub fn source(&self) -> &Arc<S> {
        &self.source
    }

    /// For any read that a client is waiting for, when it needs the disk or would take long.
    pub fn cold_pool(&self) -> &ThreadPool {
        &self.cold_pool
    }

    /// What holds replays back. It has to be told of writes.
    pub fn replay_throttle(&self) -> &Arc<ReplayThrottle> {
        self.replays.throttle()
    }

    /// How many sessions there are, and about how much memory they take.
    pub fn session_usage(&self) -> (usize, usize) {
        self.sessions.usage()
    }

    /// They are counted only on a node that serves metrics.
    pub fn fetched_bytes(&self) -> Option<&FetchedBytes> {
        self.fetched_bytes.as_ref()
    }

    /// Ends the sessions that their clients abandon, until it is dropped.
    pub async fn run(self: Arc<Self>) {
        loop {
            sleep(SESSION_CHECK_INTERVAL).await;
            self.sessions.expire(Instant::now());
        }
    }

    /// Serves a fetch. It stops waiting for records once `abandoned` completes.
    pub async fn fetch(
        &self,
        request: Fetch,
        cursors: &mut Cursors,
        abandoned: impl Future<Output = ()>,
    ) -> Result<Fetched<S::Catalog>, SessionError> {
        let Fetch { authorizer, params, max_wait, rack, session, topics, forgotten } = request;
        let arrived = Instant::now();
        let principal = &authorizer.identity().principal;
        let session = self.sessions.begin(session, principal, params.naming, &topics, &forgotten, arrived)?;
        drop(forgotten);
        let mut scope = session.map_or(Scope::Request, Scope::Session);
        let mut attempt = FetchAttempt::new(self.source.catalog(), authorizer, params, topics, std::mem::take(cursors));
        attempt.rack = rack;

        let is_follower = params.reader.is_follower();
        let pool = if is_follower { &self.follower_pool } else { &self.cold_pool };
        let mut abandoned = pin!(abandoned);
        let mut may_wait = !max_wait.is_zero() && !params.is_over_quota;
        let mut unknown_at_first = None;
        loop {
            let inbox = scope.inbox();
            let change = inbox.as_deref().map(|inbox| inbox.next_change());
            let left_out = scope.prepare(&mut attempt, &*self.source)?;
            attempt.is_throttle_closed = is_follower && self.source.leader_throttle().opens_at(clock::now()).is_some();
            attempt = finish(pool, attempt, FetchAttempt::plan).await;
            if !may_wait || attempt.is_worth_sending() {
                break;
            }
            // As in Kafka, a partition that does not exist is no reason to hurry, unless it has just gone or none does.
            let has_just_gone = attempt.unknown() > *unknown_at_first.get_or_insert(attempt.unknown());
            if has_just_gone || attempt.known() + left_out == 0 {
                break;
            }
            let downloads = attempt.forget_plan();
            match change {
                None => scope = Scope::Parked(Arc::default(), Vec::new()),
                Some(change) => tokio::select! {
                    biased;
                    () = change => may_wait = arrived.elapsed() < max_wait,
                    () = first_of(downloads) => may_wait = arrived.elapsed() < max_wait,
                    () = sleep_until(arrived + max_wait) => may_wait = false,
                    () = &mut abandoned => may_wait = false,
                },
            }
        }

        let wanted_bytes = attempt.memory_bytes();
        let (permit, granted_bytes) = self.memory.for_response(wanted_bytes, is_follower).await;
        if granted_bytes < wanted_bytes {
            attempt.make_do_with(granted_bytes);
        }
        attempt = finish(pool, attempt, FetchAttempt::load).await;
        let throttle_time = self.follow_up(&mut attempt);
        let FetchAttempt { catalog, topics, mut results, cursors: moved, .. } = attempt;
        *cursors = moved;
        let session_id = match scope {
            Scope::Session(session) => session.settle(&mut results).map(|()| Some(session.session_id))?,
            Scope::Request | Scope::Parked(..) => None,
        };
        Ok(Fetched { session_id, topics, results, catalog, permit, throttle_time })
    }

    /// Counts what was loaded, and serves the replays among it. Gives how long the fetcher's next request is to wait.
    fn follow_up(&self, attempt: &mut FetchAttempt<S::Catalog>) -> Duration {
        let count = |source, bytes| self.fetched_bytes.iter().for_each(|fetched| fetched.add(source, bytes));
        let mut throttle_time = Duration::ZERO;
        let loads = attempt.reads.iter().filter_map(|read| match &attempt.results[read.result].outcome {
            Ok((_, Outcome::Records(records, _))) => Some((read, records.len())),
            _ => None,
        });
        let mut bytes_after: usize = loads.clone().map(|(_, bytes)| bytes).sum();
        for (read, bytes) in loads {
            bytes_after -= bytes;
            let Location::Local(view, position) = &read.location else {
                count(Source::Tier, bytes);
                continue;
            };
            let cursor = attempt.cursors.of(read.log.serial());
            count(cursor.source(), bytes);
            if read.is_throttled {
                self.source.leader_throttle().charge(bytes, clock::now());
            }
            if cursor.source() != Source::Memory {
                let load = Load {
                    view,
                    position: *position,
                    bytes,
                    bytes_left: bytes + bytes_after,
                    disk_read: read.disk_read,
                };
                throttle_time = throttle_time.max(self.replays.follow_up(load, attempt.params.reader, cursor));
            }
        }
        throttle_time
    }
}

async fn first_of(mut downloads: Vec<Wakeup>) {
    if downloads.is_empty() {
        return std::future::pending().await;
    }
    select_all(downloads.iter_mut().map(|download| Box::pin(download.wait()))).await;
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use kelpie_wire::IsolationLevel::{self, ReadCommitted, ReadUncommitted};
    use kelpie_wire::messages::fetch::{FetchPartition, FetchTopic};
    use kelpie_wire::{LeaderEpoch, Offset};

    use super::*;
    use crate::fixture::{ORDERS, Orders};
    use crate::{FetchParams, Naming, PartitionResult, Reader, SessionRequest};

    const OPEN: SessionRequest = SessionRequest::Open { closing: 0, is_follower: false };

    /// Names the partition only if there is an offset.
    fn request(session: SessionRequest, isolation: IsolationLevel, offset: Option<i64>) -> Fetch {
        let params = FetchParams {
            reader: Reader::Consumer(isolation),
            from_any_replica: false,
            naming: Naming::ByName,
            min_bytes: 1,
            max_bytes: 1,
            is_over_quota: false,
            is_encrypted: false,
            is_inspected: false,
        };
        let last_fetched_epoch = Some(LeaderEpoch(0));
        let wanted = |offset| FetchPartition { fetch_offset: Offset(offset), last_fetched_epoch, ..Default::default() };
        let partitions = Vec::from_iter(offset.map(wanted));
        let topics = vec![FetchTopic { topic: ORDERS.into(), partitions, ..Default::default() }];
        let (authorizer, max_wait, rack, forgotten) = Default::default();
        Fetch { authorizer, params, max_wait, rack, session, topics, forgotten }
    }

    async fn ask(service: &FetchService<Arc<Orders>>, request: Fetch) -> Fetched<Orders> {
        service.fetch(request, &mut Cursors::default(), std::future::pending()).await.unwrap()
    }

    #[tokio::test]
    async fn a_session_says_the_bounds_again_after_a_divergence() {
        let service = Orders::served_with(3);
        let diverged = ask(&service, request(OPEN, ReadUncommitted, Some(9))).await;
        assert!(matches!(diverged.results[0].outcome, Ok((_, Outcome::Diverged(_)))));
        let next = SessionRequest::Continue { id: diverged.session_id.unwrap(), epoch: 1 };
        let truncated = ask(&service, request(next, ReadUncommitted, Some(3))).await;
        assert!(matches!(
            truncated.results[0],
            PartitionResult { outcome: Ok((_, Outcome::CaughtUp)), is_repeat: false }
        ));
    }

    #[tokio::test]
    async fn an_idle_partition_is_looked_at_again_only_when_its_reader_changes() {
        let service = Orders::served_with(3);
        let id = ask(&service, request(OPEN, ReadUncommitted, Some(3))).await.session_id.unwrap();
        for (epoch, isolation, looks) in [(1, ReadUncommitted, 0), (2, ReadCommitted, 1), (3, ReadCommitted, 0)] {
            let fetched = ask(&service, request(SessionRequest::Continue { id, epoch }, isolation, None)).await;
            assert_eq!(fetched.results.len(), looks);
        }
    }

    #[tokio::test]
    async fn an_append_wakes_a_parked_fetch_with_or_without_a_session() {
        for session in [OPEN, SessionRequest::None { closing: 0 }] {
            let service = Orders::served_with(3);
            let patient = Fetch { max_wait: Duration::from_hours(1), ..request(session, ReadUncommitted, Some(3)) };
            let mut parked = pin!(ask(&service, patient));
            assert!(parked.as_mut().now_or_never().is_none());
            service.source().append();
            assert!(matches!(parked.await.results[0].outcome, Ok((_, Outcome::Records(..)))));
        }
    }

    #[tokio::test]
    async fn a_fetch_that_is_hurried_is_answered_and_its_session_goes_on() {
        let service = Orders::served_with(3);
        let id = ask(&service, request(OPEN, ReadUncommitted, Some(3))).await.session_id.unwrap();
        let next = |epoch| request(SessionRequest::Continue { id, epoch }, ReadUncommitted, None);
        let patient = |epoch| Fetch { max_wait: Duration::from_hours(1), ..next(epoch) };
        let mut parked = pin!(ask(&service, patient(1)));
        assert!(parked.as_mut().now_or_never().is_none());

        let hurry = service.fetch(next(crate::HURRY_EPOCH), &mut Cursors::default(), std::future::pending()).await;
        assert_eq!(hurry.err(), Some(SessionError::WrongEpoch));
        assert_eq!(parked.await.session_id, Some(id));
        assert!(ask(&service, patient(2)).now_or_never().is_none(), "the next one waits again");
    }
}
