//! The broker's fetch sessions, limited by their number and their memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use kelpie_host::collections::HashMap;
use kelpie_host::random;
use kelpie_wire::Str;
use kelpie_wire::messages::fetch::{FetchTopic, ForgottenTopic};
use parking_lot::{Mutex, RwLock};
use tokio::time::Instant;

use crate::session::{Session, SessionGuard};
use crate::{HURRY_EPOCH, Naming, SessionError, SessionRequest};

/// When there is no room, a session that has been unused for this long makes way. This is Kafka's figure.
const EVICTABLE_AFTER: Duration = Duration::from_secs(120);
/// A session that has been unused for this long ends anyway.
const EXPIRED_AFTER: Duration = Duration::from_secs(600);
const SEARCH_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Sessions {
    by_id: RwLock<HashMap<i32, Arc<Mutex<Session>>>>,
    total_bytes: Arc<AtomicUsize>,
    max_count: usize,
    max_bytes: usize,
    /// When a session to evict was last looked for.
    last_search: Mutex<Option<Instant>>,
}

impl Sessions {
    pub(crate) fn new(max_count: usize, max_bytes: usize) -> Self {
        Self {
            by_id: RwLock::default(),
            total_bytes: Arc::default(),
            max_count,
            max_bytes,
            last_search: Mutex::default(),
        }
    }

    /// Ends the sessions that their clients have abandoned.
    pub(crate) fn expire(&self, now: Instant) {
        self.end_unused(now, EXPIRED_AFTER);
    }

    /// How many there are, and about how much memory they take.
    pub(crate) fn usage(&self) -> (usize, usize) {
        (self.by_id.read().len(), self.bytes())
    }

    /// Applies a request to its session. `None` means that it is to be served without one.
    pub(crate) fn begin(
        &self,
        request: SessionRequest,
        principal: &Str,
        naming: Naming,
        topics: &[FetchTopic],
        forgotten: &[ForgottenTopic],
        now: Instant,
    ) -> Result<Option<SessionGuard>, SessionError> {
        match request {
            SessionRequest::None { closing } => {
                self.close(closing, principal);
                Ok(None)
            }
            SessionRequest::Open { closing, is_follower } => {
                self.close(closing, principal);
                Ok(self.open(principal, naming, topics, is_follower, now))
            }
            SessionRequest::Continue { id, epoch } => {
                let shared = self.find(id, principal).ok_or(SessionError::NotFound)?;
                let mut session = shared.lock();
                if epoch == HURRY_EPOCH {
                    session.hurry();
                }
                if session.next_epoch != epoch {
                    return Err(SessionError::WrongEpoch);
                } else if session.naming != naming {
                    return Err(SessionError::WrongNaming);
                }
                let (next_epoch, bytes_before) = (epoch.checked_add(1).unwrap_or(1), session.bytes);
                (session.next_epoch, session.last_used) = (next_epoch, now);
                session.want(topics);
                session.forget(forgotten);
                let (is_empty, is_too_large) =
                    (session.is_empty(), session.bytes > bytes_before && self.bytes() > self.max_bytes);
                drop(session);
                if is_empty || is_too_large {
                    self.close(id, principal);
                    return if is_empty { Ok(None) } else { Err(SessionError::NotFound) };
                }
                Ok(Some(SessionGuard::new(id, shared, next_epoch, false)))
            }
        }
    }

    fn open(
        &self,
        principal: &Str,
        naming: Naming,
        topics: &[FetchTopic],
        is_follower: bool,
        now: Instant,
    ) -> Option<SessionGuard> {
        // Followers have as much again to themselves, since without a session some of their partitions would starve.
        let (max_count, max_bytes) =
            if is_follower { (usize::MAX, self.max_bytes.saturating_mul(2)) } else { (self.max_count, self.max_bytes) };
        let has_room = || self.by_id.read().len() < max_count && self.bytes() + Session::bytes_for(topics) < max_bytes;
        // A full cache is asked often, and searching it takes long.
        if !has_room() && self.last_search.lock().is_none_or(|last| now - last >= SEARCH_INTERVAL) {
            *self.last_search.lock() = Some(now);
            self.end_unused(now, EVICTABLE_AFTER);
        }
        let mut session = has_room().then(|| Session::new(principal, naming, now, &self.total_bytes))?;
        session.want(topics);
        let (session, mut by_id) = (Arc::new(Mutex::new(session)), self.by_id.write());
        // Random, so that a client which outlives a restart does not walk into somebody else's session.
        let id = std::iter::repeat_with(|| random::rng().i32(1..)).find(|id| !by_id.contains_key(id))?;
        by_id.insert(id, Arc::clone(&session));
        Some(SessionGuard::new(id, session, 1, true))
    }

    fn find(&self, id: i32, principal: &Str) -> Option<Arc<Mutex<Session>>> {
        let session = self.by_id.read().get(&id).cloned();
        session.filter(|session| session.lock().owner == *principal)
    }

    fn close(&self, id: i32, principal: &Str) {
        if id != 0
            && let Some(session) = self.find(id, principal)
        {
            self.by_id.write().remove(&id);
            session.lock().close();
        }
    }

    fn end_unused(&self, now: Instant, timeout: Duration) {
        let is_unused = |session: &Arc<Mutex<Session>>| {
            Arc::strong_count(session) == 1 && now - session.lock().last_used >= timeout
        };
        let _ended: Vec<_> = self.by_id.write().extract_if(|_, session| is_unused(session)).collect();
    }

    fn bytes(&self) -> usize {
        self.total_bytes.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::messages::fetch::FetchPartition;

    use super::*;

    static ALICE: Str = Str::from_static("User:alice");

    fn partitions(indexes: std::ops::Range<i32>) -> [FetchTopic; 1] {
        let partitions = indexes.map(|partition| FetchPartition { partition, ..Default::default() }).collect();
        [FetchTopic { partitions, ..Default::default() }]
    }

    fn open(sessions: &Sessions, count: i32, now: Instant) -> Option<i32> {
        let request = SessionRequest::Open { closing: 0, is_follower: false };
        let guard = sessions.begin(request, &ALICE, Naming::ById, &partitions(0..count), &[], now);
        guard.unwrap().map(|guard| guard.session_id)
    }

    #[test]
    fn a_session_makes_way_only_once_it_is_stale() {
        let (sessions, start) = (Sessions::new(usize::MAX, 60_000), Instant::now());
        assert!(open(&sessions, 100, start).is_some());
        assert!(open(&sessions, 100, start + EVICTABLE_AFTER / 2).is_none(), "the memory is taken");
        assert!(open(&sessions, 100, start + EVICTABLE_AFTER).is_some());
        sessions.expire(start + EVICTABLE_AFTER + EXPIRED_AFTER);
        assert_eq!(sessions.bytes(), 0);
    }

    #[test]
    fn a_session_that_outgrows_the_memory_is_ended() {
        let (sessions, now) = (Sessions::new(usize::MAX, 60_000), Instant::now());
        let id = open(&sessions, 100, now).unwrap();
        let next = |epoch, wanted| {
            sessions
                .begin(SessionRequest::Continue { id, epoch }, &ALICE, Naming::ById, &partitions(wanted), &[], now)
                .err()
        };
        assert_eq!(next(1, 0..100), None, "changing partitions takes no more");
        assert_eq!(next(2, 100..200), Some(SessionError::NotFound));
        assert_eq!(sessions.bytes(), 0);
    }

    #[test]
    fn a_request_loses_its_turn_to_the_next() {
        let (sessions, now) = (Sessions::new(1, usize::MAX), Instant::now());
        let id = open(&sessions, 1, now).unwrap();
        let guard = |epoch| {
            sessions
                .begin(SessionRequest::Continue { id, epoch }, &ALICE, Naming::ById, &[], &[], now)
                .unwrap()
                .unwrap()
        };
        let (parked, next) = (guard(1), guard(2));
        assert_eq!((parked.settle(&mut []), next.settle(&mut [])), (Err(SessionError::WrongEpoch), Ok(())));
        sessions.close(id, &ALICE);
        assert_eq!(next.settle(&mut []), Err(SessionError::WrongEpoch));
    }

    #[test]
    fn another_principal_can_neither_use_a_session_nor_end_it() {
        let (sessions, now) = (Sessions::new(1, usize::MAX), Instant::now());
        let id = open(&sessions, 1, now).unwrap();
        let ask = |request, principal| sessions.begin(request, principal, Naming::ById, &[], &[], now).err();
        let (next, bob) = (SessionRequest::Continue { id, epoch: 1 }, "User:bob".into());
        assert_eq!(ask(next, &bob), Some(SessionError::NotFound));
        assert_eq!(ask(SessionRequest::None { closing: id }, &bob), None);
        assert_eq!(ask(next, &ALICE), None);
    }

    #[test]
    fn consumers_cannot_take_a_followers_room() {
        let (sessions, now) = (Sessions::new(1, 60_000), Instant::now());
        assert!(open(&sessions, 100, now).is_some());
        let request = SessionRequest::Open { closing: 0, is_follower: true };
        assert!(sessions.begin(request, &ALICE, Naming::ById, &partitions(0..100), &[], now).unwrap().is_some());
    }
}
