//! Copying partitions from one leader, on one thread, one connection and one fetch session.
//!
//! The thread appends what it fetches itself. It has nothing else to do meanwhile, and so spares a hop to a thread pool.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kelpie_client::{Address, Peers};
use kelpie_host::collections::HashMap;
use kelpie_wire::messages::fetch::{FetchRequest, PartitionData, ReplicaState};
use kelpie_wire::messages::list_offsets::{
    EARLIEST, EARLIEST_LOCAL, LATEST, ListOffsetsRequest, PartitionQuery, TopicQuery,
};
use kelpie_wire::{ErrorCode, NodeId, Offset, Records, Uuid};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::fetchers::{Assignment, Source};
use super::session::{Key, Session};
use crate::broker::Broker;
use crate::replicas::{CopyError, SyncTicket};

/// The first is short, because most failures only mean that the leader has yet to see the same metadata.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How long a leader may take beyond the wait that it was asked for.
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Fetcher {
    broker: Arc<Broker>,
    leader: NodeId,
    peers: Peers,
    assignment: Arc<Assignment>,
    session: Session,
    /// The partitions whose place in the session is out of date.
    due: Vec<Key>,
    /// The partitions that are left out until some time.
    resting: BTreeSet<(Instant, Key)>,
    /// The last pause of each partition that is failing.
    pauses: HashMap<Key, Duration>,
    /// Which of the directories were full when the leader was last told.
    are_full: Vec<bool>,
}

/// Why a partition got no further.
#[derive(Debug, thiserror::Error)]
enum Setback {
    #[error("the leader answered {0}")]
    Refused(ErrorCode),
    #[error("the replica is too old to be continued, and is waiting to be copied afresh")]
    Stale,
    #[error(transparent)]
    Unreachable(#[from] kelpie_client::Error),
    #[error(transparent)]
    Copy(#[from] CopyError),
}

impl Fetcher {
    pub(super) fn new(broker: &Arc<Broker>, leader: NodeId) -> Self {
        Self {
            broker: Arc::clone(broker),
            leader,
            peers: Peers::new(format!("broker-{}-fetcher", broker.settings.node_id), broker.security.to_brokers()),
            assignment: Arc::default(),
            session: Session::default(),
            due: Vec::new(),
            resting: BTreeSet::new(),
            pauses: HashMap::default(),
            are_full: Vec::new(),
        }
    }

    pub(super) async fn run(mut self, mut assignments: watch::Receiver<Arc<Assignment>>) {
        let (mut pause, mut retry_at) = (FIRST_PAUSE, Instant::now());
        while assignments.has_changed().is_ok() {
            let latest = Arc::clone(&assignments.borrow_and_update());
            if self.adopt(latest) {
                (pause, retry_at) = (FIRST_PAUSE, Instant::now());
            }
            while let Some(&(_, key)) = self.resting.first().filter(|(until, _)| *until <= Instant::now()) {
                self.resting.pop_first();
                self.due.push(key);
            }
            self.tell_of_room();
            self.ask_for_due().await;
            let (assignment, wakes_at) = (Arc::clone(&self.assignment), self.resting.first().map(|&(until, _)| until));
            // A fetch that is waiting is given up only for a partition that it lacks.
            let outdated = assignments.wait_for(|next| {
                next.adds_to(&assignment) || next.partitions.is_empty() != assignment.partitions.is_empty()
            });
            let Some(address) =
                assignment.address.as_ref().filter(|_| !self.session.is_empty() && retry_at <= Instant::now())
            else {
                let until =
                    if self.session.is_empty() || assignment.address.is_none() { wakes_at } else { Some(retry_at) };
                drop(outdated);
                tokio::select! {
                    _ = assignments.changed() => {}
                    () = sleep_until(until.unwrap_or_else(Instant::now)), if until.is_some() => {}
                }
                continue;
            };
            let request = self.next_request(wakes_at);
            let response = tokio::select! {
                biased;
                response = self.peers.call(address, &request, self.broker.settings.cluster.fetch_wait + TIMEOUT) => response,
                _ = outdated => continue,
            };
            match response
                .map_err(Setback::from)
                .and_then(|it| it.error_code.into_result().map(|()| it).map_err(Setback::Refused))
            {
                Ok(response) => {
                    self.session.confirm(request.session_epoch, response.session_id);
                    let answers = response
                        .responses
                        .into_iter()
                        .flat_map(|topic| topic.partitions.into_iter().map(move |it| (topic.topic_id, it)));
                    self.take_in(answers, address).await;
                    pause = FIRST_PAUSE;
                }
                Err(cause) => {
                    if is_last_step(pause) {
                        tracing::warn!(leader = self.leader.0, %cause, "cannot fetch from a leader");
                    }
                    (retry_at, pause) = (Instant::now() + pause, LONGEST_PAUSE.min(pause * 2));
                }
            }
        }
    }

    /// Says whether there is anything new to fetch.
    fn adopt(&mut self, next: Arc<Assignment>) -> bool {
        if Arc::ptr_eq(&next, &self.assignment) {
            return false;
        }
        let before = std::mem::replace(&mut self.assignment, Arc::clone(&next));
        let differs = |key: &&Key| {
            !before.partitions.get(key).zip(next.partitions.get(key)).is_some_and(|(old, new)| old.is_same_as(new))
        };
        let changed: BTreeSet<Key> =
            before.partitions.keys().chain(next.partitions.keys()).filter(differs).copied().collect();
        self.resting.retain(|(_, key)| !changed.contains(key));
        for key in changed {
            self.pauses.remove(&key);
            self.due.push(key);
        }
        next.adds_to(&before)
    }

    /// The leader acknowledges writes and deletions on the word of a fetch, so what that says must be on disk first.
    async fn ask_for_due(&mut self) {
        let assignment = Arc::clone(&self.assignment);
        let needs_sync = |key: &Key| assignment.partitions.get(key).is_some_and(|it| it.following().needs_sync());
        let (unsynced, mut ready): (Vec<_>, Vec<_>) = self.due.drain(..).partition(needs_sync);
        let partitions = unsynced.iter().map(|key| Arc::clone(&assignment.partitions[key].partition));
        let tickets = SyncTicket::for_each(partitions, &self.broker.pools.sync);
        for (key, ticket) in unsynced.into_iter().zip(tickets) {
            match ticket.wait().await {
                Ok(()) => ready.push(key),
                Err(cause) => self.back_off(key, &cause),
            }
        }
        for key in ready {
            match assignment.partitions.get(&key).map_or(Ok(()), |source| source.following().save_start()) {
                Ok(()) => self.ask_for(key),
                Err(cause) => self.back_off(key, &cause),
            }
        }
    }

    /// Asks for every partition again if a disk has filled or has room, since an idle one is in no request.
    fn tell_of_room(&mut self) {
        let are_full = || self.broker.replicas.directories().iter().map(|directory| directory.is_full());
        if !are_full().eq(self.are_full.iter().copied()) {
            self.are_full = are_full().collect();
            self.resting.clear();
            self.due = self.assignment.partitions.keys().copied().collect();
        }
    }

    fn ask_for(&mut self, key: Key) {
        let (source, max_bytes) =
            (self.assignment.partitions.get(&key), self.broker.settings.cluster.fetch_partition_bytes);
        match source
            .and_then(|source| source.rate)
            .and_then(|_| self.broker.replicas.follower_throttle.opens_at(Instant::now().into()))
        {
            Some(opens_at) => self.rest(key, opens_at.into()),
            None => self.session.set(key, source.map(|source| source.following().wanted(max_bytes))),
        }
    }

    fn rest(&mut self, key: Key, until: Instant) {
        self.session.set(key, None);
        self.resting.insert((until, key));
    }

    fn next_request(&mut self, wakes_at: Option<Instant>) -> FetchRequest {
        let (settings, membership) = (&self.broker.settings.cluster, &self.broker.membership);
        let wait = wakes_at.map_or(settings.fetch_wait, |until| settings.fetch_wait.min(until - Instant::now()));
        FetchRequest {
            replica_state: ReplicaState { replica_id: membership.broker_id.0, replica_epoch: membership.broker_epoch },
            max_wait_ms: wait.as_micros().div_ceil(1000) as i32,
            min_bytes: 1,
            max_bytes: settings.fetch_response_bytes,
            ..self.session.next_request()
        }
    }

    async fn take_in(&mut self, answers: impl Iterator<Item = (Uuid, PartitionData)>, address: &Address) {
        let assignment = Arc::clone(&self.assignment);
        for (topic_id, answer) in answers {
            let key = (topic_id, answer.partition_index);
            let Some(source) = assignment.partitions.get(&key) else { continue };
            match self.copy(source, answer, address).await {
                Ok(()) => {
                    self.pauses.remove(&key);
                    self.due.push(key);
                }
                Err(cause) => self.back_off(key, &cause),
            }
        }
    }

    async fn copy(&self, source: &Source, answer: PartitionData, address: &Address) -> Result<(), Setback> {
        if let (Some(rate), Some(Records::Bytes(records))) = (source.rate, &answer.records) {
            self.broker.replicas.follower_throttle.charge(records.len(), rate, Instant::now().into());
        }
        let (replicas, now) = (&self.broker.replicas, self.broker.replicas.clock.now());
        match answer.error_code {
            // Kafka's controllers do not let a replica resign, which is how a new copy begins.
            ErrorCode::NONE if !replicas.is_under_kafka && source.following().is_stale(&answer, now) => {
                source.partition.outdate();
                Err(Setback::Stale)
            }
            ErrorCode::NONE => Ok(source.following().copy(answer, now.for_stamps())?),
            ErrorCode::OFFSET_OUT_OF_RANGE => {
                let (end, start) = (
                    self.list_offset(source, LATEST, address).await?,
                    self.list_offset(source, EARLIEST, address).await?,
                );
                let before = source.partition.log().peek().end();
                let state = &source.topic.metadata.partitions[source.partition.log().name().index as usize];
                source.following().come_into_range(start..end, state, now.for_stamps())?;
                if source.partition.log().peek().end() == before {
                    Err(Setback::Refused(answer.error_code))
                } else {
                    Ok(())
                }
            }
            code @ ErrorCode::OFFSET_MOVED_TO_TIERED_STORAGE => {
                if let Some((tiered, start)) = source.partition.tiered.get().zip(answer.log_start_offset) {
                    tiered.ask_to_skip(source.epoch, start..self.list_offset(source, EARLIEST_LOCAL, address).await?);
                }
                Err(Setback::Refused(code))
            }
            code => Err(Setback::Refused(code)),
        }
    }

    async fn list_offset(&self, source: &Source, timestamp: i64, address: &Address) -> Result<Offset, Setback> {
        let query = PartitionQuery {
            partition_index: source.partition.log().name().index,
            current_leader_epoch: Some(source.epoch),
            timestamp,
        };
        let topics = vec![TopicQuery { name: source.topic.metadata.name.clone(), partitions: vec![query] }];
        let request = ListOffsetsRequest { replica_id: self.broker.settings.node_id.0, topics, ..Default::default() };
        let response = self.peers.call(address, &request, 5 * LONGEST_PAUSE).await?;
        let answer = response.topics.into_iter().flat_map(|topic| topic.partitions).next().unwrap_or_default();
        answer.offset.ok_or(Setback::Refused(answer.error_code))
    }

    fn back_off(&mut self, key: Key, cause: &dyn std::error::Error) {
        let pause =
            *self.pauses.entry(key).and_modify(|pause| *pause = LONGEST_PAUSE.min(*pause * 2)).or_insert(FIRST_PAUSE);
        if let Some(source) = self.assignment.partitions.get(&key).filter(|_| is_last_step(pause)) {
            tracing::warn!(partition = %source.partition.log().name(), leader = self.leader.0, %cause, "cannot copy a partition");
        }
        self.rest(key, Instant::now() + pause);
    }
}

/// A failure is logged once, when it has lasted so long that the pauses are about to stop growing.
fn is_last_step(pause: Duration) -> bool {
    pause < LONGEST_PAUSE && pause * 2 >= LONGEST_PAUSE
}
