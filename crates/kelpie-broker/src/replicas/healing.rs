//! Replacing a damaged replica with a new copy of its leader's log.
//!
//! 1. The replica resigns: it has the controller take it out of the in-sync and the eligible replicas, in a new leader
//!    epoch. A leader does so only if it has an heir, and serves what it can until then.
//! 2. Once the image shows that, and another broker leads, its folder is set aside and an empty log takes its place.
//!    The leader knows nothing of it from an earlier epoch, so it joins the in-sync set only when it has copied all.
//! 3. Then the old folder is removed. Not before, since the leader's copy may turn out to be damaged somewhere else.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use kelpie_log::{DataDir, PartitionName, StorageError};
use kelpie_wire::messages::alter_partition::BrokerState;
use kelpie_wire::{NodeId, Offset};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::catalog::Replica;
use super::{Catalog, HostedTopic, Partition, Proposal};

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
    superseded: Mutex<Vec<PathBuf>>,
}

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
    /// Has a segment checked, if the error suggests that it is damaged.
    pub(crate) fn suspect(&self, error: &StorageError) {
        if let Some(base) = error.damaged_segment().filter(|_| !self.is_damaged()) {
            let Suspects { segments, arrival } = &self.agenda.suspects;
            segments.lock().insert((self.serial, base), Weak::clone(&self.itself));
            arrival.notify_one();
        }
    }

    /// Reports damage that is certain, and begins the healing if there are other replicas.
    pub(crate) fn condemn(&self, error: &StorageError) {
        tracing::error!(partition = %self.log().name(), %error, "the partition is damaged");
        self.healing.is_damaged.store(true, Ordering::SeqCst);
        self.ask_for_review();
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.healing.is_damaged.load(Ordering::SeqCst)
    }

    pub(super) fn supersede(&self, folders: Vec<PathBuf>) {
        *self.healing.superseded.lock() = folders;
    }

    /// Removes the folders that this log replaces, if it has caught up with a leader. Blocks.
    pub(super) fn finish_healing(&self, node: NodeId, state: &kelpie_metadata::Partition) {
        if !state.isr.contains(&node) {
            return;
        }
        for folder in std::mem::take(&mut *self.healing.superseded.lock()) {
            // If it leads already, that may be by an unclean election, with less than the old folder has.
            let is_copied = state.leader != Some(node) && self.log().checkpoint().is_ok();
            if is_copied && fs::remove_dir_all(&folder).is_ok() {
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
    pub(crate) fn resignation(&self, topic: &HostedTopic, index: usize, is_under_kafka: bool) -> Option<Proposal> {
        let (state, node) = (&topic.metadata.partitions[index], self.node);
        let is_leader = state.leader? == node;
        let should = match &topic.replicas[index] {
            _ if is_leader && topic.is_offline(index) => true,
            _ if is_under_kafka => false,
            // Even if it is in no set, since the leader may be about to add it.
            Replica::Open(partition) => partition.is_damaged(),
            Replica::Damaged => !is_released(node, state),
            Replica::Elsewhere | Replica::Failed | Replica::Lost | Replica::Refused => false,
        };
        let others = state.isr.iter().filter(|&&id| should && id != node);
        let isr: Vec<_> = others.map(|&broker_id| BrokerState { broker_id, broker_epoch: -1 }).collect();
        let has_heir = || !isr.is_empty() || state.elr.iter().any(|&id| self.image.live_broker(id).is_some());
        (should && has_heir()).then_some(Proposal {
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

/// Whether another broker leads, and nobody counts on this one's copy.
pub(super) fn is_released(node: NodeId, state: &kelpie_metadata::Partition) -> bool {
    state.leader.is_some_and(|leader| leader != node) && !state.isr.contains(&node) && !state.elr.contains(&node)
}

/// Fails unless the disk can take a second copy of the folder. A full one would stop the writes to every partition.
pub(super) fn check_room_for_copy(directory: &DataDir, name: &PartitionName) -> Result<(), StorageError> {
    let has_room = size_of_folder(&directory.folder(name)) < directory.space()?.usable_bytes;
    if has_room { Ok(()) } else { Err(StorageError::Full { directory: directory.path().to_owned() }) }
}

fn size_of_folder(folder: &Path) -> u64 {
    fs::read_dir(folder).into_iter().flatten().filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum()
}
