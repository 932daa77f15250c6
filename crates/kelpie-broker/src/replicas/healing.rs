//! Replacing a damaged replica with a new copy of its leader's log.
//!
//! 1. The replica resigns: it has the controller take it out of the in-sync and the eligible replicas, in a new leader
//!    epoch. A leader does so only if it has an heir, and serves what it can until then. A follower that cannot open its
//!    log first waits for [its leader's answer](super::sources).
//! 2. Once the image shows that, and another broker leads, its folder is set aside and an empty log takes its place.
//!    The leader knows nothing of it from an earlier epoch, so it joins the ISR only when it has copied all.
//! 3. Then the old folder is removed. Not before, since the leader's copy may turn out to be damaged somewhere else,
//!    and not at all if it has records that the new copy lacks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use kelpie_host::fs;
use kelpie_log::{DataDir, PartitionName, Remains, StorageError};
use kelpie_wire::messages::alter_partition::BrokerState;
use kelpie_wire::{LeaderEpoch, NodeId, Offset};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::catalog::Replica;
use super::{Catalog, HostedTopic, Partition, Proposal, Sources};

/// The segments in which a read has failed, by their partitions' serial numbers and their base offsets.
#[derive(Debug, Default)]
pub(crate) struct Suspects {
    segments: Mutex<BTreeMap<(u64, Offset), Weak<Partition>>>,
    arrival: Notify,
}

/// How far a partition is from health.
#[derive(Debug, Default)]
pub(super) struct Healing {
    is_damaged: AtomicBool,
    /// The damaged folders that this log is to replace.
    superseded: Mutex<Option<(Vec<Superseded>, Room)>>,
}

/// A folder that was set aside, and how far its records reach if it has any.
pub(super) type Superseded = (PathBuf, Option<Remains>);

/// The bytes of the disks that the unfinished copies may yet take.
#[derive(Debug, Default)]
pub(super) struct Copies(Mutex<Vec<Weak<u64>>>);

/// One copy's part of that, until it is dropped.
pub(super) type Room = Arc<u64>;

impl Suspects {
    /// Waits for one whose partition is not known to be damaged.
    pub(crate) async fn next(&self) -> (Arc<Partition>, Offset) {
        loop {
            let first = self.segments.lock().pop_first();
            match first.map(|((_, base), partition)| (partition.upgrade(), base)) {
                Some((Some(partition), base)) if !partition.is_damaged() => return (partition, base),
                Some(_) => {}
                None => self.arrival.notified().await,
            }
        }
    }
}

impl Partition {
    /// Begins the healing if a batch has failed its check. Has its segment checked if the error only suggests damage.
    pub(crate) fn suspect(&self, error: &StorageError) {
        let Some(base) = error.damaged_segment().filter(|_| !self.is_damaged()) else { return };
        let damage = self.log().peek().damage_in(base);
        if let Some(damage) = damage {
            return self.condemn_once(&damage);
        }
        let Suspects { segments, arrival } = &self.agenda.suspects;
        segments.lock().insert((self.serial, base), Weak::clone(&self.itself));
        arrival.notify_one();
    }

    /// As [`Self::condemn`], for readers, who meet the same damage again and again.
    pub(crate) fn condemn_once(&self, error: &StorageError) {
        if !self.is_damaged() {
            self.condemn(error);
        }
    }

    /// Whether it is damaged and about to be replaced, so that a client which tries again will find a good copy.
    pub(super) fn is_giving_way(&self) -> bool {
        self.is_damaged() && self.leadership.lock().as_ref().is_none_or(|leadership| leadership.has_heir())
    }

    /// Reports damage that is certain, and begins the healing if there are other replicas.
    pub(crate) fn condemn(&self, error: &StorageError) {
        tracing::error!(partition = %self.log().name(), %error, "the partition is damaged");
        self.healing.is_damaged.store(true, Ordering::SeqCst);
        self.ask_for_review();
    }

    /// Begins the healing of a log that is [too old to be continued](super::staleness).
    pub(crate) fn outdate(&self) {
        if !self.healing.is_damaged.swap(true, Ordering::SeqCst) {
            tracing::warn!(partition = %self.log().name(), "the replica may have missed tombstones; copying it afresh");
            self.ask_for_review();
        }
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.healing.is_damaged.load(Ordering::SeqCst)
    }

    pub(super) fn supersede(&self, folders: Vec<Superseded>, room: Room) {
        *self.healing.superseded.lock() = Some((folders, room));
    }

    /// Removes the folders that this log replaces, if it has caught up with a leader. Blocks.
    pub(super) fn finish_healing(&self, node: NodeId, state: &kelpie_metadata::Partition) {
        if !state.isr.contains(&node) {
            return;
        }
        let superseded = self.healing.superseded.lock().take();
        for (folder, remains) in superseded.into_iter().flat_map(|(folders, _room)| folders) {
            let is_covered = remains.is_none_or(|old| {
                let view = self.log().peek();
                covers(old, view.end().offset(), view.epochs().at(old.end + -1))
            });
            // If it leads already, that may be by an unclean election, with less than the old folder has.
            // A leader that was recovered since may have less too.
            let is_given_up = remains.is_some_and(|old| state.is_before_recovery(old.end));
            let is_copied = state.leader != Some(node) && !is_given_up && self.log().checkpoint().is_ok();
            if is_copied && is_covered && fs::remove_dir_all(&folder).is_ok() {
                tracing::info!(partition = %self.log().name(), "the partition has been copied again, and is whole");
            } else {
                tracing::warn!(?folder, "a damaged copy of a partition is left; delete it if it is not wanted");
            }
        }
    }
}

impl Catalog {
    /// What to ask the controller for, if this broker should give up its part in a partition and can.
    ///
    /// Kafka's controller takes no such request for a replica that `is_damaged` alone.
    pub(crate) fn resignation(
        &self,
        topic: &HostedTopic,
        index: usize,
        sources: &Sources,
        is_under_kafka: bool,
    ) -> Option<Proposal> {
        let (state, node) = (&topic.metadata.partitions[index], self.node);
        let is_leader = state.leader? == node;
        let should = match &topic.replicas[index] {
            _ if is_leader && topic.is_offline(index) => true,
            _ if is_under_kafka => false,
            // Even if it is in no set, since the leader may be about to add it.
            Replica::Open(partition) => partition.is_damaged(),
            Replica::Damaged | Replica::Missing(_) => {
                !is_released(node, state) && sources.has(&self.image, (topic.metadata.id, index as i32), state)
            }
            Replica::Elsewhere | Replica::Failed | Replica::Obsolete | Replica::Lost | Replica::Refused => false,
        };
        let others = state.isr.iter().filter(|&&id| should && id != node);
        let isr: Vec<_> = others.map(|&broker_id| BrokerState { broker_id, broker_epoch: -1 }).collect();
        let is_live = |id| self.image.live_broker(id).is_some();
        (should && has_heir(node, state, !topic.is_offline(index), is_live)).then_some(Proposal {
            leader_epoch: state.leader_epoch,
            partition_epoch: state.partition_epoch,
            isr,
        })
    }

    /// How many of the replicas that are open have been found damaged.
    pub(crate) fn damaged_partitions(&self) -> usize {
        self.partitions().filter(|(_, partition)| partition.is_damaged()).count()
    }
}

/// Whether another broker leads, and nobody counts on this one's copy, not even to show how far the partition went.
pub(super) fn is_released(node: NodeId, state: &kelpie_metadata::Partition) -> bool {
    let is_counted_on = [&state.isr, &state.elr, &state.last_known_elr].iter().any(|set| set.contains(&node));
    state.leader.is_some_and(|leader| leader != node) && !is_counted_on
}

/// Whether a copy that ends at `end`, and has the offset of an old log's last record in `epoch`, has that log's records.
fn covers(old: Remains, end: Offset, epoch: Option<LeaderEpoch>) -> bool {
    // Compaction can make an epoch seem to start late, but never early.
    end >= old.end && old.epoch.is_none_or(|own| epoch <= Some(own))
}

/// Whether the others can do without a replica. One that still serves may have records that no eligible replica has.
fn has_heir(node: NodeId, state: &kelpie_metadata::Partition, serves: bool, is_live: impl Fn(NodeId) -> bool) -> bool {
    state.isr.iter().any(|&id| id != node) || !serves && state.elr.iter().copied().any(is_live)
}

impl Copies {
    /// Fails unless the disk can take a second copy of the folder. A full one would stop the writes to every partition.
    pub(super) fn reserve(&self, directory: &DataDir, name: &PartitionName) -> Result<Room, StorageError> {
        self.take(size_of_folder(&directory.folder(name)), directory.space()?.usable_bytes)
            .ok_or_else(|| StorageError::Full { directory: directory.path().to_owned() })
    }

    fn take(&self, bytes: u64, free_bytes: u64) -> Option<Room> {
        let rooms = &mut *self.0.lock();
        rooms.retain(|room| room.strong_count() > 0);
        let promised: u64 = rooms.iter().filter_map(Weak::upgrade).map(|bytes| *bytes).sum();
        (promised + bytes < free_bytes).then(|| Arc::new(bytes)).inspect(|room| rooms.push(Arc::downgrade(room)))
    }
}

fn size_of_folder(folder: &Path) -> u64 {
    fs::read_dir(folder).into_iter().flatten().filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_folder_stays_if_the_copy_is_short_or_went_another_way() {
        let old = Remains { end: Offset(200), epoch: Some(LeaderEpoch(3)) };
        for (end, epoch, expected) in [(200, 3, true), (900, 3, true), (100, 3, false), (900, 4, false)] {
            assert_eq!(covers(old, Offset(end), Some(LeaderEpoch(epoch))), expected, "to {end}, in epoch {epoch}");
        }
    }

    #[test]
    fn a_leader_that_serves_resigns_only_to_a_replica_in_sync() {
        let (node, other) = (NodeId(1), NodeId(2));
        let state = |isr: &[NodeId], elr: &[NodeId]| kelpie_metadata::Partition {
            isr: isr.to_vec(),
            elr: elr.to_vec(),
            ..Default::default()
        };
        assert!(has_heir(node, &state(&[node, other], &[]), true, |_| true));
        assert!(!has_heir(node, &state(&[node], &[other]), true, |_| true));
        assert!(has_heir(node, &state(&[node], &[other]), false, |_| true));
        assert!(!has_heir(node, &state(&[node], &[other]), false, |_| false));
    }

    #[test]
    fn room_for_one_copy_is_not_promised_to_two() {
        let copies = Copies::default();
        let first = copies.take(50, 60).unwrap();
        assert!(copies.take(50, 60).is_none());
        drop(first);
        assert!(copies.take(50, 60).is_some());
    }
}
