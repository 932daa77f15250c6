//! Share sessions: which partitions a member reads from this broker.
//!
//! A session ends when its member closes it, opens another, or loses the connection that opened it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use kelpie_host::collections::HashMap;
use kelpie_replicas::ReplicaManager;
use kelpie_wire::messages::share_fetch::CLOSE;
use kelpie_wire::{ErrorCode, Str};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::cached::Attachment;
use super::policy::Policy;
use super::reading::PartitionId;

/// A member makes up a UUID, and this is the longer of its two usual forms.
const MAX_MEMBER_ID_BYTES: usize = 36;
/// A session may name so many partitions that this broker has not heard of. The rest are bounded by the cluster.
const MAX_UNKNOWN_PARTITIONS: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct MemberKey {
    pub(crate) group_id: Str,
    pub(crate) member_id: Str,
}

impl MemberKey {
    /// It copies the ids, which would otherwise keep their frame alive.
    pub(crate) fn new(group_id: Option<&str>, member_id: Option<&str>) -> Result<Self, ErrorCode> {
        let group_id = group_id.filter(|id| (1..=i16::MAX as usize).contains(&id.len()));
        let member_id = member_id.filter(|id| (1..=MAX_MEMBER_ID_BYTES).contains(&id.len()));
        let (group_id, member_id) = group_id.zip(member_id).ok_or(ErrorCode::INVALID_REQUEST)?;
        Ok(Self { group_id: group_id.to_owned().into(), member_id: member_id.to_owned().into() })
    }
}

pub(crate) struct ShareSession {
    pub(crate) member: MemberKey,
    /// Each has an attachment once it has been found here.
    pub(super) partitions: Mutex<BTreeMap<PartitionId, Option<Attachment>>>,
    /// Wakes a fetch that waits in it when it ends.
    pub(super) ending: Notify,
    /// The one that its next request must have.
    pub(super) epoch: Mutex<i32>,
    has_ended: AtomicBool,
}

impl ShareSession {
    pub(super) fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::SeqCst)
    }

    fn end(&self) {
        self.has_ended.store(true, Ordering::SeqCst);
        self.ending.notify_waiters();
    }
}

pub(crate) struct ShareSessions {
    replicas: Arc<ReplicaManager>,
    by_member: Mutex<HashMap<MemberKey, Arc<ShareSession>>>,
}

impl ShareSessions {
    pub(super) fn new(replicas: &Arc<ReplicaManager>) -> Arc<Self> {
        Arc::new(Self { replicas: Arc::clone(replicas), by_member: Mutex::default() })
    }

    pub(super) fn count(&self) -> usize {
        self.by_member.lock().len()
    }

    /// Takes the place of any that the member has. The member keeps the records that it has acquired.
    pub(crate) fn open(
        self: &Arc<Self>,
        member: MemberKey,
        own: &mut OwnSessions,
    ) -> Result<Arc<ShareSession>, ErrorCode> {
        let mut by_member = self.by_member.lock();
        if by_member.len() >= self.replicas.settings().groups.share.max_sessions && !by_member.contains_key(&member) {
            return Err(ErrorCode::SHARE_SESSION_LIMIT_REACHED);
        }
        let session = Arc::new(ShareSession {
            member: member.clone(),
            partitions: Mutex::default(),
            ending: Notify::new(),
            epoch: Mutex::new(1),
            has_ended: AtomicBool::new(false),
        });
        by_member.insert(member, Arc::clone(&session)).inspect(|earlier| earlier.end());
        own.0.retain(|(_, session)| session.strong_count() > 0);
        own.0.push((Arc::clone(self), Arc::downgrade(&session)));
        Ok(session)
    }

    /// The session of a request that does not open one. If it closes it, [`Self::close`] is to follow.
    pub(crate) fn resume(&self, member: &MemberKey, epoch: i32) -> Result<Arc<ShareSession>, ErrorCode> {
        let session = self.by_member.lock().get(member).cloned().ok_or(ErrorCode::SHARE_SESSION_NOT_FOUND)?;
        if epoch != CLOSE {
            let mut expected = session.epoch.lock();
            if epoch != *expected {
                return Err(ErrorCode::INVALID_SHARE_SESSION_EPOCH);
            }
            *expected = epoch.checked_add(1).unwrap_or(1);
        }
        Ok(session)
    }

    /// A session that would go over the limit is closed.
    pub(crate) fn update(
        &self,
        session: &Arc<ShareSession>,
        added: impl Iterator<Item = PartitionId>,
        forgotten: impl Iterator<Item = PartitionId>,
    ) -> Result<(), ErrorCode> {
        let (catalog, mut partitions) = (self.replicas.catalog(), session.partitions.lock());
        let is_unknown = |&(topic_id, index): &PartitionId| {
            catalog.topic_by_id(topic_id).ok().and_then(|it| it.state(index)).is_none()
        };
        let mut has_new_unknown = false;
        for id in added {
            partitions.entry(id).or_insert_with(|| {
                has_new_unknown |= is_unknown(&id);
                None
            });
        }
        forgotten.for_each(|id| drop(partitions.remove(&id)));
        if has_new_unknown && partitions.keys().filter(|id| is_unknown(id)).count() > MAX_UNKNOWN_PARTITIONS {
            drop(partitions);
            self.close(session);
            return Err(ErrorCode::INVALID_REQUEST);
        }
        Ok(())
    }

    /// Ends a session and releases its member's records, unless another session has taken its place.
    pub(crate) fn close(&self, session: &Arc<ShareSession>) {
        let mut by_member = self.by_member.lock();
        if !by_member.get(&session.member).is_some_and(|current| Arc::ptr_eq(current, session)) {
            return;
        }
        by_member.remove(&session.member);
        drop(by_member);
        session.end();
        let rules = Policy::of(&self.replicas, &session.member.group_id).rules;
        for attachment in std::mem::take(&mut *session.partitions.lock()).into_values().flatten() {
            // One that has been dropped has no locks.
            let _ = attachment.change(&rules, |partition| partition.release_all(&session.member.member_id, &rules));
        }
    }
}

/// The sessions that one connection has opened. They end with it.
#[derive(Default)]
pub(crate) struct OwnSessions(Vec<(Arc<ShareSessions>, Weak<ShareSession>)>);

impl Drop for OwnSessions {
    fn drop(&mut self) {
        for (sessions, session) in &self.0 {
            session.upgrade().inspect(|session| sessions.close(session));
        }
    }
}
