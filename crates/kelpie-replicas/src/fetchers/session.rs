//! A follower's side of a fetch session (KIP-227). A request names only what has changed since the one before.

use kelpie_host::collections::HashMap;
use kelpie_wire::Uuid;
use kelpie_wire::messages::fetch::{FetchPartition, FetchRequest, FetchTopic, ForgottenTopic};

/// A topic's id and a partition's index.
pub(super) type Key = (Uuid, i32);

#[derive(Debug, Default)]
pub(super) struct Session {
    id: i32,
    /// Of the next request. 0 asks for a new session, in place of the one with that id.
    epoch: i32,
    wanted: HashMap<Key, FetchPartition>,
    changed: Vec<Key>,
}

impl Session {
    pub(super) fn is_empty(&self) -> bool {
        self.wanted.is_empty()
    }

    /// Changes what is wanted of a partition. `None` is nothing.
    pub(super) fn set(&mut self, key: Key, wanted: Option<FetchPartition>) {
        let before = match wanted {
            Some(wanted) => self.wanted.insert(key, wanted),
            None => self.wanted.remove(&key),
        };
        if before != wanted {
            self.changed.push(key);
        }
    }

    /// Until [`Self::confirm`] is called, it is unknown what the leader made of this, so the next would start afresh.
    pub(super) fn next_request(&mut self) -> FetchRequest {
        let mut keys = std::mem::take(&mut self.changed);
        if self.epoch == 0 {
            keys = self.wanted.keys().copied().collect();
        }
        keys.sort_unstable();
        keys.dedup();
        let mut request = FetchRequest {
            session_id: self.id,
            session_epoch: std::mem::take(&mut self.epoch),
            ..FetchRequest::default()
        };
        for run in keys.chunk_by(|one, next| one.0 == next.0) {
            let partitions: Vec<_> = run.iter().filter_map(|key| self.wanted.get(key).copied()).collect();
            let forgotten: Vec<_> =
                run.iter().filter(|key| !self.wanted.contains_key(key)).map(|&(_, index)| index).collect();
            if !partitions.is_empty() {
                request.topics.push(FetchTopic { topic_id: run[0].0, partitions, ..FetchTopic::default() });
            }
            if !forgotten.is_empty() {
                request.forgotten_topics_data.push(ForgottenTopic {
                    topic_id: run[0].0,
                    partitions: forgotten,
                    ..ForgottenTopic::default()
                });
            }
        }
        request
    }

    /// Notes that the request with this epoch was answered, in the session with this id or, for 0, in none.
    pub(super) fn confirm(&mut self, epoch: i32, id: i32) {
        (self.id, self.epoch) = (id, if id == 0 { 0 } else { epoch.checked_add(1).unwrap_or(1) });
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::Offset;

    use super::*;

    #[test]
    fn a_request_names_what_changed_unless_the_last_went_unanswered() {
        let mut session = Session::default();
        let set = |session: &mut Session, partition, offset: Option<i64>| {
            let wanted =
                offset.map(|offset| FetchPartition { partition, fetch_offset: Offset(offset), ..Default::default() });
            session.set((Uuid::ZERO, partition), wanted);
        };
        let next = |session: &mut Session| {
            let request = session.next_request();
            let named = request.topics.iter().flat_map(|topic| &topic.partitions).map(|it| it.partition).collect();
            let forgotten = request.forgotten_topics_data.into_iter().flat_map(|topic| topic.partitions).collect();
            (request.session_id, request.session_epoch, named, forgotten)
        };
        (0..3).for_each(|partition| set(&mut session, partition, Some(0)));
        assert_eq!(next(&mut session), (0, 0, vec![0, 1, 2], vec![]));
        session.confirm(0, 7);
        [Some(0), Some(5), None]
            .into_iter()
            .zip(0..)
            .for_each(|(offset, partition)| set(&mut session, partition, offset));
        assert_eq!(next(&mut session), (7, 1, vec![1], vec![2]));
        assert_eq!(next(&mut session), (7, 0, vec![0, 1], vec![]));
    }
}
