//! Copying partitions from one leader, on one thread, one connection and one fetch session.
//!
//! The thread appends what it fetches itself. It has nothing else to do meanwhile, and so spares a hop to a thread pool.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kelpie_client::{Address, Peers};
use kelpie_fetch::{HURRY_EPOCH, ReplicationThrottle};
use kelpie_host::collections::HashMap;
use kelpie_wire::messages::fetch::{FetchRequest, FetchResponse, PartitionData, ReplicaState};
use kelpie_wire::messages::list_offsets::{
    EARLIEST, EARLIEST_LOCAL, LATEST, ListOffsetsRequest, PartitionQuery, TopicQuery,
};
use kelpie_wire::{ErrorCode, NodeId, Offset, Records, Uuid};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::assignment::{Assignment, Followed};
use super::session::{Key, Session};
use crate::ReplicaManager;
use crate::cluster::Membership;
use crate::partition::{CopyError, SyncTicket};

/// The first is short, because most failures only mean that the leader has yet to see the same metadata.
const FIRST_BACKOFF: Duration = Duration::from_millis(5);
const LONGEST_BACKOFF: Duration = Duration::from_secs(1);
/// How long a leader may take beyond the wait that it was asked for.
const TIMEOUT: Duration = Duration::from_secs(30);
/// How long a leader has to answer a fetch that it was asked to hurry. Apache Kafka does not know the request.
const HURRY_TIMEOUT: Duration = Duration::from_millis(25);

pub(super) struct Fetcher {
    replicas: Arc<ReplicaManager>,
    throttle: Arc<ReplicationThrottle>,
    broker_epoch: i64,
    leader: NodeId,
    peers: Peers,
    assignment: Arc<Assignment>,
    session: Session,
    /// The partitions whose place in the session is out of date.
    due: Vec<Key>,
    /// The partitions that are left out until some time.
    delayed: BTreeSet<(Instant, Key)>,
    /// The last backoff of each partition that is failing.
    backoffs: HashMap<Key, Duration>,
    /// Which of the directories were full when the leader was last told.
    are_full: Vec<bool>,
}

/// Why a partition got no further.
#[derive(Debug, thiserror::Error)]
enum FetchError {
    #[error("the leader answered {0}")]
    Refused(ErrorCode),
    #[error(transparent)]
    Unreachable(#[from] kelpie_client::Error),
    #[error(transparent)]
    Copy(#[from] CopyError),
}

impl Fetcher {
    pub(super) fn new(
        replicas: &Arc<ReplicaManager>,
        membership: &Membership,
        throttle: &Arc<ReplicationThrottle>,
        leader: NodeId,
    ) -> Self {
        Self {
            replicas: Arc::clone(replicas),
            throttle: Arc::clone(throttle),
            broker_epoch: membership.broker_epoch,
            leader,
            peers: Peers::new(
                format!("broker-{}-fetcher", membership.broker_id),
                membership.controller.security.to_brokers(),
            ),
            assignment: Arc::default(),
            session: Session::default(),
            due: Vec::new(),
            delayed: BTreeSet::new(),
            backoffs: HashMap::default(),
            are_full: Vec::new(),
        }
    }

    pub(super) async fn run(mut self, mut assignments: watch::Receiver<Arc<Assignment>>) {
        let (mut backoff, mut retry_at) = (FIRST_BACKOFF, Instant::now());
        while assignments.has_changed().is_ok() {
            let latest = Arc::clone(&assignments.borrow_and_update());
            if self.adopt(latest) {
                (backoff, retry_at) = (FIRST_BACKOFF, Instant::now());
            }
            while let Some(&(_, key)) = self.delayed.first().filter(|(until, _)| *until <= Instant::now()) {
                self.delayed.pop_first();
                self.due.push(key);
            }
            self.tell_of_room();
            self.ask_for_due().await;
            let (assignment, wakes_at) = (Arc::clone(&self.assignment), self.delayed.first().map(|&(until, _)| until));
            // A fetch that is waiting is cut short only for a partition that it lacks.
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
            let Some(response) = self.fetch(address, &request, async { drop(outdated.await) }).await else { continue };
            match response
                .map_err(FetchError::from)
                .and_then(|it| it.error_code.into_result().map(|()| it).map_err(FetchError::Refused))
            {
                Ok(response) => {
                    self.session.confirm(request.session_epoch, response.session_id);
                    let answers = response
                        .responses
                        .into_iter()
                        .flat_map(|topic| topic.partitions.into_iter().map(move |it| (topic.topic_id, it)));
                    self.take_in(answers, address).await;
                    backoff = FIRST_BACKOFF;
                }
                Err(cause) => {
                    if is_last_step(backoff) {
                        tracing::warn!(leader = self.leader.0, %cause, "cannot fetch from a leader");
                    }
                    (retry_at, backoff) = (Instant::now() + backoff, LONGEST_BACKOFF.min(backoff * 2));
                }
            }
        }
    }

    /// Once the request is `outdated`, the leader is asked to answer it at once. It is given up if the leader does not,
    /// and then the next has to name every partition again.
    async fn fetch(
        &self,
        address: &Address,
        request: &FetchRequest,
        outdated: impl Future<Output = ()>,
    ) -> Option<Result<FetchResponse, kelpie_client::Error>> {
        let mut response =
            pin!(self.peers.call(address, request, self.replicas.settings().cluster.fetch_wait + TIMEOUT));
        tokio::select! {
            biased;
            response = &mut response => return Some(response),
            () = outdated => {}
        }
        // The request that opens a session has no id to be named by.
        if request.session_epoch == 0 {
            return None;
        }
        let hurry = FetchRequest {
            replica_state: request.replica_state,
            session_id: request.session_id,
            session_epoch: HURRY_EPOCH,
            ..FetchRequest::default()
        };
        let both = async { tokio::join!(response, self.peers.call(address, &hurry, HURRY_TIMEOUT)) };
        timeout(HURRY_TIMEOUT, both).await.ok().map(|(response, _refusal)| response)
    }

    /// Says whether there is anything new to fetch.
    fn adopt(&mut self, next: Arc<Assignment>) -> bool {
        if Arc::ptr_eq(&next, &self.assignment) {
            return false;
        }
        let before = std::mem::replace(&mut self.assignment, Arc::clone(&next));
        let changed: BTreeSet<Key> = next.changes_since(&before).collect();
        self.delayed.retain(|(_, key)| !changed.contains(key));
        for key in changed {
            self.backoffs.remove(&key);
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
        let tickets = SyncTicket::for_each(partitions, &self.replicas.pools().sync);
        for (key, ticket) in unsynced.into_iter().zip(tickets) {
            match ticket.wait().await {
                Ok(()) => ready.push(key),
                Err(cause) => self.back_off(key, &cause),
            }
        }
        for key in ready {
            match assignment.partitions.get(&key).map_or(Ok(()), |followed| followed.following().save_start()) {
                Ok(()) => self.ask_for(key),
                Err(cause) => self.back_off(key, &cause),
            }
        }
    }

    /// Asks for every partition again if a disk has filled or has room, since an idle one is in no request.
    fn tell_of_room(&mut self) {
        let are_full = || self.replicas.directories().iter().map(|directory| directory.is_full());
        if !are_full().eq(self.are_full.iter().copied()) {
            self.are_full = are_full().collect();
            self.delayed.clear();
            self.due = self.assignment.partitions.keys().copied().collect();
        }
    }

    fn ask_for(&mut self, key: Key) {
        let (followed, max_bytes) =
            (self.assignment.partitions.get(&key), self.replicas.settings().cluster.fetch_partition_bytes);
        match followed.and_then(|followed| followed.rate).and_then(|_| self.throttle.opens_at(Instant::now().into())) {
            Some(opens_at) => self.delay(key, opens_at.into()),
            None => self.session.set(key, followed.map(|followed| followed.following().wanted(max_bytes))),
        }
    }

    fn delay(&mut self, key: Key, until: Instant) {
        self.session.set(key, None);
        self.delayed.insert((until, key));
    }

    fn next_request(&mut self, wakes_at: Option<Instant>) -> FetchRequest {
        let (node, settings) = (self.replicas.settings().node_id, &self.replicas.settings().cluster);
        let wait = wakes_at.map_or(settings.fetch_wait, |until| settings.fetch_wait.min(until - Instant::now()));
        FetchRequest {
            replica_state: ReplicaState { replica_id: node.0, replica_epoch: self.broker_epoch },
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
            let Some(followed) = assignment.partitions.get(&key) else { continue };
            match self.copy(followed, answer, address).await {
                Ok(()) => {
                    self.backoffs.remove(&key);
                    self.due.push(key);
                }
                Err(cause) => self.back_off(key, &cause),
            }
        }
    }

    async fn copy(&self, followed: &Followed, answer: PartitionData, address: &Address) -> Result<(), FetchError> {
        if let (Some(_), Some(Records::Bytes(records))) = (followed.rate, &answer.records) {
            self.throttle.charge(records.len(), Instant::now().into());
        }
        let (replicas, now) = (&self.replicas, self.replicas.clock().now());
        match answer.error_code {
            ErrorCode::NONE => {
                // Kafka's controllers do not let a replica resign, which is how a new copy begins.
                if !replicas.with_image(|image| replicas.is_under_kafka(image)) {
                    followed.following().check_not_stale(&answer, now)?;
                }
                Ok(followed.following().copy(answer, now.for_stamps())?)
            }
            ErrorCode::OFFSET_OUT_OF_RANGE => {
                let (end, start) = (
                    self.list_offset(followed, LATEST, address).await?,
                    self.list_offset(followed, EARLIEST, address).await?,
                );
                let before = followed.partition.log().peek().end();
                followed.following().come_into_range(start..end, now.for_stamps())?;
                if followed.partition.log().peek().end() == before {
                    Err(FetchError::Refused(answer.error_code))
                } else {
                    Ok(())
                }
            }
            code @ ErrorCode::OFFSET_MOVED_TO_TIERED_STORAGE => {
                if let Some((tiered, start)) = followed.partition.tiered.get().zip(answer.log_start_offset) {
                    tiered
                        .ask_to_skip(followed.epoch, start..self.list_offset(followed, EARLIEST_LOCAL, address).await?);
                }
                Err(FetchError::Refused(code))
            }
            code => Err(FetchError::Refused(code)),
        }
    }

    async fn list_offset(&self, followed: &Followed, timestamp: i64, address: &Address) -> Result<Offset, FetchError> {
        let query = PartitionQuery {
            partition_index: followed.partition.log().name().index,
            current_leader_epoch: Some(followed.epoch),
            timestamp,
        };
        let topics = vec![TopicQuery { name: followed.topic.metadata.name.clone(), partitions: vec![query] }];
        let request =
            ListOffsetsRequest { replica_id: self.replicas.settings().node_id.0, topics, ..Default::default() };
        let response = self.peers.call(address, &request, 5 * LONGEST_BACKOFF).await?;
        let answer = response.topics.into_iter().flat_map(|topic| topic.partitions).next().unwrap_or_default();
        answer.offset.ok_or(FetchError::Refused(answer.error_code))
    }

    fn back_off(&mut self, key: Key, cause: &dyn std::error::Error) {
        let backoff = *self
            .backoffs
            .entry(key)
            .and_modify(|backoff| *backoff = LONGEST_BACKOFF.min(*backoff * 2))
            .or_insert(FIRST_BACKOFF);
        if let Some(followed) = self.assignment.partitions.get(&key).filter(|_| is_last_step(backoff)) {
            tracing::warn!(partition = %followed.partition.log().name(), leader = self.leader.0, %cause, "cannot copy a partition");
        }
        self.delay(key, Instant::now() + backoff);
    }
}

/// A failure is logged once, when it has lasted so long that the backoffs are about to stop growing.
fn is_last_step(backoff: Duration) -> bool {
    backoff < LONGEST_BACKOFF && backoff * 2 >= LONGEST_BACKOFF
}
