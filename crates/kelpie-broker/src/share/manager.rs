//! The share partitions of the partitions that this broker leads.

use std::collections::BTreeMap;
use std::sync::Arc;

use kelpie_fetch::Naming;
use kelpie_host::clock;
use kelpie_host::collections::HashMap;
use kelpie_metadata::acl::Operation::Read;
use kelpie_replicas::{Catalog, ReplicaManager};
use kelpie_security::Authorizer;
use kelpie_share::{Rules, SharePartitionKey, check_acknowledgements};
use kelpie_wire::messages::share_acknowledge::{AcknowledgementBatch, Topic};
use kelpie_wire::{ErrorCode, LeaderEpoch};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use super::cached::{Attachment, CachedPartition, OUTDATED, Source};
use super::counts::ShareCounts;
use super::dead_letters::DeadLetterQueue;
use super::leader::Leader;
use super::persister::{Persister, WRITE_TIMEOUT};
use super::reading::{PartitionId, Reads};
use super::sessions::{MemberKey, ShareSession, ShareSessions};
use crate::{Admin, ShareCoordinator, codes};

/// A broker's side of ShareFetch and ShareAcknowledge.
pub struct SharePartitionManager {
    pub(crate) sessions: Arc<ShareSessions>,
    pub(super) leader: Leader,
    pub(super) counts: Arc<ShareCounts>,
    cache: Mutex<HashMap<SharePartitionKey, Arc<CachedPartition>>>,
}

/// Acknowledgements that have taken effect in memory. Each has its share partition, and how many changes to wait for.
#[derive(Default)]
pub(crate) struct PendingAcknowledgements(BTreeMap<PartitionId, Result<(Arc<CachedPartition>, u64), ErrorCode>>);

impl SharePartitionManager {
    /// Failed records go to their topics through `admin`, and all state to the share coordinators.
    pub fn new(reads: &Arc<Reads>, states: &Arc<ShareCoordinator>, admin: &Arc<Admin>) -> Arc<Self> {
        let counts = Arc::default();
        let leader = Leader {
            reads: Arc::clone(reads),
            persister: Persister::new("share-partitions", states, admin),
            dead_letters: DeadLetterQueue::new(reads, admin, &counts),
        };
        Arc::new(Self { sessions: ShareSessions::new(reads.source()), leader, counts, cache: Mutex::default() })
    }

    /// Drops the share partitions whose leadership has ended. Call it after each new catalog.
    pub fn follow(&self) {
        let catalog = self.replicas().catalog();
        for cached in self.cache.lock().values() {
            let (topic_id, index) = cached.id();
            match catalog.led(catalog.topic_by_id(topic_id), index, None) {
                Ok(led) if led.state.leader_epoch <= cached.leader_epoch => {}
                Ok(_) => cached.end(OUTDATED),
                Err(reason) => cached.end(codes::unavailable(reason)),
            }
        }
    }

    /// How many share sessions there are, and how many share partitions are in memory.
    pub fn usage(&self) -> (usize, usize) {
        (self.sessions.count(), self.cache.lock().len())
    }

    /// What has befallen the records.
    pub fn counts(&self) -> &ShareCounts {
        &self.counts
    }

    pub(crate) fn replicas(&self) -> &Arc<ReplicaManager> {
        self.leader.reads.source()
    }

    /// Applies a request's acknowledgements. `is_renewal` is its IsRenewAck.
    pub(crate) fn acknowledge(
        &self,
        member: &MemberKey,
        authorizer: &Authorizer,
        topics: Vec<Topic>,
        is_renewal: bool,
        rules: &Rules,
    ) -> PendingAcknowledgements {
        let mut by_partition = BTreeMap::<_, Vec<AcknowledgementBatch>>::new();
        for Topic { topic_id, partitions } in topics {
            for asked in partitions.into_iter().filter(|it| !it.acknowledgement_batches.is_empty()) {
                by_partition
                    .entry((topic_id, asked.partition_index))
                    .or_default()
                    .extend(asked.acknowledgement_batches);
            }
        }
        let catalog = self.replicas().catalog();
        let apply = |id, batches: &[AcknowledgementBatch]| {
            check_acknowledgements(batches, is_renewal)?;
            leader_epoch(&catalog, authorizer, id)?;
            // If it is not in memory, nobody has any of its records.
            let cached = self.cache.lock().get(&key(member, id)).cloned().ok_or(ErrorCode::INVALID_RECORD_STATE)?;
            let applied = cached.change(rules, |partition| {
                partition.acknowledge(&member.member_id, batches, clock::now(), rules).map(|()| partition.changes())
            });
            let changes = applied?.ok_or(ErrorCode::INVALID_RECORD_STATE)??;
            self.counts.add_acknowledged(batches);
            Ok((cached, changes))
        };
        PendingAcknowledgements(by_partition.into_iter().map(|(id, batches)| (id, apply(id, &batches))).collect())
    }

    /// The share partition of each partition in a session. Those that are not in memory begin to load.
    pub(super) fn resolve(
        self: &Arc<Self>,
        session: &ShareSession,
        authorizer: &Authorizer,
    ) -> Vec<(PartitionId, Result<Source, ErrorCode>)> {
        let catalog = self.replicas().catalog();
        let resolve = |id, held: &mut Option<Attachment>| {
            let epoch = leader_epoch(&catalog, authorizer, id).inspect_err(|_| *held = None)?;
            held.take_if(|held| held.leader_epoch < epoch || held.look(|_| ()).is_err());
            Ok(Source::new(held.get_or_insert_with(|| self.attach(key(&session.member, id), epoch))))
        };
        session.partitions.lock().iter_mut().map(|(&id, held)| (id, resolve(id, held))).collect()
    }

    fn attach(self: &Arc<Self>, key: SharePartitionKey, leader_epoch: LeaderEpoch) -> Attachment {
        let mut cache = self.cache.lock();
        if let Some(cached) = cache.get(&key) {
            if cached.leader_epoch < leader_epoch {
                cached.end(OUTDATED);
            } else if let Some(attachment) = cached.attach() {
                return attachment;
            }
        }
        let attachment = CachedPartition::open(key.clone(), leader_epoch);
        cache.insert(key, Arc::clone(&attachment));
        tokio::spawn(Arc::clone(self).keep(Arc::clone(&attachment)));
        attachment
    }

    async fn keep(self: Arc<Self>, cached: Arc<CachedPartition>) {
        // The leadership may have ended between the caller's look at the catalog and the insertion.
        let (catalog, (topic_id, index)) = (self.replicas().catalog(), cached.id());
        match catalog.led(catalog.topic_by_id(topic_id), index, Some(cached.leader_epoch)).map(drop) {
            Ok(()) => {
                drop(catalog);
                self.leader.lead(&cached).await;
            }
            Err(_) => cached.end(OUTDATED),
        }
        let mut cache = self.cache.lock();
        if cache.get(&cached.key).is_some_and(|current| Arc::ptr_eq(current, &cached)) {
            cache.remove(&cached.key);
        }
    }
}

impl PendingAcknowledgements {
    pub(crate) fn has_failures(&self) -> bool {
        self.0.values().any(Result::is_err)
    }

    /// Gives a code for each partition, once the share coordinators have the acknowledgements.
    pub(crate) async fn stored(self) -> BTreeMap<PartitionId, ErrorCode> {
        let (deadline, mut codes) = (Instant::now() + WRITE_TIMEOUT, BTreeMap::new());
        for (id, applied) in self.0 {
            let stored = match applied {
                Ok((cached, changes)) => {
                    timeout_at(deadline, cached.stored(changes)).await.unwrap_or(Err(ErrorCode::REQUEST_TIMED_OUT))
                }
                Err(code) => Err(code),
            };
            // The member's locks went with the state that it acquired them in.
            let code = stored.map_err(|code| if code == OUTDATED { ErrorCode::INVALID_RECORD_STATE } else { code });
            codes.insert(id, code.err().unwrap_or(ErrorCode::NONE));
        }
        codes
    }
}

fn key(member: &MemberKey, (topic_id, partition): PartitionId) -> SharePartitionKey {
    SharePartitionKey { group_id: member.group_id.clone(), topic_id, partition }
}

/// The epoch in which this broker leads a partition that the client may read.
fn leader_epoch(
    catalog: &Catalog,
    authorizer: &Authorizer,
    (id, index): PartitionId,
) -> Result<LeaderEpoch, ErrorCode> {
    let led = catalog.led(catalog.find_for((authorizer, Read), Naming::ById, "", id), index, None);
    Ok(led.map_err(codes::unavailable)?.state.leader_epoch)
}
