//! One fetch session (KIP-227): the partitions that a client wants, and what it has been told of each.
//!
//! A partition is *ready* from when it changes, or the client changes
//! what it wants of it, until an answer leaves nothing more to say. Requests look at ready partitions only.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use kelpie_host::collections::HashMap;
use kelpie_metadata::acl::Acls;
use kelpie_wire::messages::fetch::{FetchPartition, FetchTopic, ForgottenTopic};
use kelpie_wire::{Str, Uuid};
use parking_lot::{Mutex, MutexGuard};
use slab::Slab;
use tokio::time::Instant;

use crate::attempt::FetchAttempt;
use crate::source::{LogCatalog, LogSource, subscribing, to_watch};
use crate::watch::{Inbox, Subscription};
use crate::{Bounds, Naming, Outcome, PartitionResult, Reader, SessionError};

/// About what a session takes for itself, and for each partition besides its topic's name.
const SESSION_BYTES: usize = 512;
const ENTRY_BYTES: usize = 384;

/// One of the two is empty, according to the session's naming.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct TopicKey {
    name: Str,
    id: Uuid,
}

#[derive(Debug)]
struct Entry {
    topic: TopicKey,
    wanted: FetchPartition,
    /// What the client last heard.
    reported: Option<Bounds>,
    /// Its turn in the queue. A partition that gets records goes to the back, so that none is starved.
    turn: u64,
    subscription: Option<Arc<Subscription>>,
}

#[derive(Debug)]
pub(crate) struct Session {
    /// To any other principal it does not exist.
    pub(crate) owner: Str,
    pub(crate) naming: Naming,
    pub(crate) next_epoch: i32,
    pub(crate) last_used: Instant,
    entries: Slab<Entry>,
    numbers: HashMap<(TopicKey, i32), usize>,
    /// The turns and numbers of the ready entries.
    ready: BTreeSet<(u64, usize)>,
    turns_given: u64,
    inbox: Arc<Inbox>,
    /// The ACLs under which the entries that are not ready were last answered.
    rules: Weak<Acls>,
    /// Who they were answered for. Kafka's followers begin to fetch before they have their broker epoch.
    reader: Option<Reader>,
    /// Whether the request that is parked, or else the next, is not to wait.
    is_hurried: bool,
    /// This session's part of `total_bytes`, which all sessions share.
    pub(crate) bytes: usize,
    total_bytes: Arc<AtomicUsize>,
}

impl Session {
    pub(crate) fn new(owner: &Str, naming: Naming, now: Instant, total_bytes: &Arc<AtomicUsize>) -> Self {
        total_bytes.fetch_add(SESSION_BYTES, Ordering::Relaxed);
        Self {
            owner: owner.clone(),
            naming,
            next_epoch: 1,
            last_used: now,
            entries: Slab::new(),
            numbers: HashMap::default(),
            ready: BTreeSet::new(),
            turns_given: 0,
            inbox: Arc::default(),
            rules: Weak::new(),
            reader: None,
            is_hurried: false,
            bytes: SESSION_BYTES,
            total_bytes: Arc::clone(total_bytes),
        }
    }

    /// The most memory that adding these partitions could take.
    pub(crate) fn bytes_for(topics: &[FetchTopic]) -> usize {
        topics.iter().map(|topic| topic.partitions.len() * (ENTRY_BYTES + topic.topic.len())).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Ends a request that is still parked.
    pub(crate) fn close(&mut self) {
        self.next_epoch = 0;
        self.inbox.wake();
    }

    /// See [`HURRY_EPOCH`](crate::HURRY_EPOCH).
    pub(crate) fn hurry(&mut self) {
        self.is_hurried = true;
        self.inbox.wake();
    }

    /// Adds partitions, or changes what is wanted of them.
    pub(crate) fn want(&mut self, topics: &[FetchTopic]) {
        for topic in topics {
            // A copy, or the session would keep the whole request alive.
            let key = TopicKey { name: topic.topic.to_string().into(), id: topic.topic_id };
            for &wanted in &topic.partitions {
                let number = *self.numbers.entry((key.clone(), wanted.partition)).or_insert_with(|| {
                    self.turns_given += 1;
                    self.bytes += ENTRY_BYTES + key.name.len();
                    self.total_bytes.fetch_add(ENTRY_BYTES + key.name.len(), Ordering::Relaxed);
                    let turn = self.turns_given;
                    self.entries.insert(Entry { topic: key.clone(), wanted, reported: None, turn, subscription: None })
                });
                self.entries[number].wanted = wanted;
                self.ready.insert((self.entries[number].turn, number));
            }
        }
    }

    pub(crate) fn forget(&mut self, topics: &[ForgottenTopic]) {
        for topic in topics {
            for &index in &topic.partitions {
                let key = TopicKey { name: topic.topic.clone(), id: topic.topic_id };
                if let Some(number) = self.numbers.remove(&(key, index)) {
                    self.ready.remove(&(self.entries.remove(number).turn, number));
                    self.bytes -= ENTRY_BYTES + topic.topic.len();
                    self.total_bytes.fetch_sub(ENTRY_BYTES + topic.topic.len(), Ordering::Relaxed);
                }
            }
        }
    }

    /// Makes every entry ready if the reader or the rules that bind it have changed, since that bears on idle ones too.
    fn heed(&mut self, reader: Reader, rules: Option<&Arc<Acls>>) {
        let new_rules = rules.filter(|rules| self.rules.as_ptr() != Arc::as_ptr(rules));
        if self.reader.replace(reader) != Some(reader) || new_rules.is_some() {
            self.rules = rules.map(Arc::downgrade).unwrap_or_default();
            self.ready.extend(self.entries.iter().map(|(number, entry)| (entry.turn, number)));
        }
    }

    /// Subscribes each ready entry to the partition that it means in `catalog`.
    fn subscribe<C: LogCatalog>(&mut self, catalog: &C) {
        for &(_, number) in &self.ready {
            let entry = &mut self.entries[number];
            let topic = catalog.find(self.naming, &entry.topic.name, entry.topic.id).ok();
            let partition = to_watch::<C>(topic, entry.wanted.partition);
            Subscription::renew(&mut entry.subscription, partition, &self.inbox, number);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.total_bytes.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// One request's use of a session. It lapses if a later request begins.
#[derive(Debug)]
pub(crate) struct SessionGuard {
    pub(crate) session_id: i32,
    session: Arc<Mutex<Session>>,
    pub(crate) inbox: Arc<Inbox>,
    next_epoch: i32,
    is_first: bool,
    /// The numbers of the entries that [`Self::prepare`] last gave.
    planned: Vec<usize>,
}

impl SessionGuard {
    pub(crate) fn new(session_id: i32, session: Arc<Mutex<Session>>, next_epoch: i32, is_first: bool) -> Self {
        let inbox = Arc::clone(&session.lock().inbox);
        // An earlier request may still be parked.
        inbox.wake();
        Self { session_id, session, inbox, next_epoch, is_first, planned: Vec::new() }
    }

    /// Gives `attempt` the ready partitions, in their turn. Says how many others the session has.
    pub(crate) fn prepare<S: LogSource>(
        &mut self,
        attempt: &mut FetchAttempt<S::Catalog>,
        source: &S,
    ) -> Result<usize, SessionError> {
        let mut locked = lock(&self.session, self.next_epoch)?;
        let session = &mut *locked;
        session.inbox.drain(|number| session.ready.extend(session.entries.get(number).map(|it| (it.turn, number))));
        attempt.catalog = subscribing(source, |catalog| {
            session.heed(attempt.params.reader, attempt.authorizer.is_bound().then(|| catalog.image().acls()));
            session.subscribe(catalog);
        });
        attempt.is_urgent |= std::mem::take(&mut session.is_hurried);
        self.planned.clear();
        self.planned.extend(session.ready.iter().map(|&(_, number)| number));
        let runs = self.planned.chunk_by(|&one, &next| session.entries[one].topic == session.entries[next].topic);
        let topics = runs.map(|run| {
            let TopicKey { name, id } = session.entries[run[0]].topic.clone();
            FetchTopic {
                topic: name,
                topic_id: id,
                partitions: run.iter().map(|&number| session.entries[number].wanted).collect(),
            }
        });
        attempt.topics.clear();
        attempt.topics.extend(topics);
        Ok(session.entries.len() - self.planned.len())
    }

    /// Takes note of the answers for the ready partitions, and marks those that would tell the client nothing new.
    pub(crate) fn settle(&self, results: &mut [PartitionResult]) -> Result<(), SessionError> {
        let mut locked = lock(&self.session, self.next_epoch)?;
        let session = &mut *locked;
        for (&number, result) in self.planned.iter().zip(results) {
            let (entry, bounds) =
                (&mut session.entries[number], result.outcome.as_ref().ok().map(|&(bounds, _)| bounds));
            let is_unchanged = std::mem::replace(&mut entry.reported, bounds) == bounds;
            match result.outcome {
                Ok((_, Outcome::CaughtUp)) => {
                    result.is_repeat = is_unchanged;
                    session.ready.remove(&(entry.turn, number));
                }
                Ok((_, Outcome::NoRoom)) => result.is_repeat = is_unchanged,
                // It stays ready: only the client moves its offset, and it may ask for the same records again.
                Ok((_, Outcome::Records(..))) if !self.is_first => {
                    session.ready.remove(&(entry.turn, number));
                    session.turns_given += 1;
                    entry.turn = session.turns_given;
                    session.ready.insert((entry.turn, number));
                }
                // A fetcher takes nothing else from these answers.
                Ok((_, Outcome::Diverged(_) | Outcome::Nearer(_) | Outcome::MovedToTier)) => entry.reported = None,
                Ok((_, Outcome::Records(..))) | Err(_) => {}
            }
        }
        Ok(())
    }
}

fn lock(session: &Mutex<Session>, next_epoch: i32) -> Result<MutexGuard<'_, Session>, SessionError> {
    Some(session.lock()).filter(|session| session.next_epoch == next_epoch).ok_or(SessionError::WrongEpoch)
}
