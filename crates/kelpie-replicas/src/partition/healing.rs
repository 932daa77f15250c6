//! Replacing a damaged replica with a new copy of its leader's log.
//!
//! 1. The replica resigns: it has the controller take it out of the ISR and the eligible leader replicas, in a new leader
//!    epoch. A leader does so only if it has a successor, and serves what it can until then. A follower that cannot open its
//!    log first waits for [its leader's answer](crate::sources).
//! 2. Once the image shows that, and another broker leads, its folder is set aside and an empty log takes its place.
//!    The leader knows nothing of it from an earlier epoch, so it joins the ISR only when it has copied all.
//! 3. Then the old folder is removed. Not before, since the leader's copy may turn out to be damaged somewhere else,
//!    and not at all if it has records that the new copy lacks.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use kelpie_fetch::source::ReadableLog;
use kelpie_host::fs;
use kelpie_log::{Remains, StorageError};
use kelpie_wire::{LeaderEpoch, NodeId, Offset};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Partition;

/// Why a log that agrees with its leader's at its end may differ before that.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Staleness {
    /// The others [keep tombstones and markers](crate::cleaner) for a replica that is away. They cannot have kept them
    /// for a log that comes out of a backup, or from a time when this broker was last a replica. Such a log looks like
    /// any other that was away, so each is given up if it is older than `delete.retention.ms` and what follows has been
    /// compacted.
    #[error("the replica may have missed tombstones")]
    MissedTombstones,
    /// An election has given up its last records, and compaction may have removed the earlier values of their keys.
    #[error("the replica was compacted by records that the leader lacks")]
    CompactedByLostRecords,
    #[error("the replica lacks the records that a repair gave up")]
    Repaired,
}

/// The segments in which a read has failed, by their partitions' serial numbers and their base offsets.
#[derive(Debug, Default)]
pub(crate) struct Suspects {
    segments: Mutex<BTreeMap<(u64, Offset), Weak<Partition>>>,
    arrival: Notify,
}

/// How far a partition is from health.
#[derive(Debug, Default)]
pub(crate) struct Healing {
    is_damaged: AtomicBool,
    /// Whether the leader has lacked offsets that no compaction can have removed.
    has_met_gap: AtomicBool,
    /// The damaged folders that this log is to replace.
    superseded: Mutex<Option<(Vec<Superseded>, SpaceReservation)>>,
}

/// A folder that was set aside, and how far its records reach if it has any.
pub(crate) type Superseded = (PathBuf, Option<Remains>);

/// The bytes of a disk that an unfinished copy may yet take. They are promised to it until this is dropped.
pub(crate) type SpaceReservation = Arc<u64>;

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
    pub fn suspect(&self, error: &StorageError) {
        let Some(base) = error.damaged_segment().filter(|_| !self.is_damaged()) else { return };
        let damage = self.log().peek().damage_in(base);
        if let Some(damage) = damage {
            return self.found_damage(&damage);
        }
        let Suspects { segments, arrival } = &self.queues.suspects;
        segments.lock().insert((self.serial, base), Weak::clone(&self.itself));
        arrival.notify_one();
    }

    /// Whether it is damaged and about to be replaced, so that a client which tries again will find a good copy.
    pub(crate) fn is_giving_way(&self) -> bool {
        self.is_damaged() && self.leadership.lock().as_ref().is_none_or(|leadership| leadership.has_successor())
    }

    /// Reports damage that is certain, and begins the healing if there are other replicas.
    pub(crate) fn condemn(&self, error: &StorageError) {
        tracing::error!(partition = %self.log().name(), %error, "the partition is damaged");
        self.healing.is_damaged.store(true, Ordering::SeqCst);
        self.ask_for_review();
    }

    /// Begins the healing of a log that cannot be continued.
    pub(crate) fn outdate(&self, staleness: Staleness) {
        if !self.healing.is_damaged.swap(true, Ordering::SeqCst) {
            tracing::warn!(partition = %self.log().name(), "{staleness}; copying it afresh");
            self.ask_for_review();
        }
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.healing.is_damaged.load(Ordering::SeqCst)
    }

    /// Notes that the leader has given up some records, which a folder that this log replaces may have.
    pub(super) fn note_gap(&self) {
        self.healing.has_met_gap.store(true, Ordering::Relaxed);
    }

    pub(crate) fn supersede(&self, folders: Vec<Superseded>, room: SpaceReservation) {
        *self.healing.superseded.lock() = Some((folders, room));
    }

    /// Removes the folders that this log replaces, if it has caught up with a leader. Blocks.
    pub(crate) fn finish_healing(&self, node: NodeId, state: &kelpie_metadata::Partition) {
        if !state.isr.contains(&node) {
            return;
        }
        let superseded = self.healing.superseded.lock().take();
        let has_met_gap = self.healing.has_met_gap.load(Ordering::Relaxed);
        for (folder, remains) in superseded.into_iter().flat_map(|(folders, _room)| folders) {
            let is_covered = remains.is_none_or(|old| {
                let view = self.log().peek();
                covers(old, view.end().offset(), view.epochs().at(old.end + -1))
            });
            // If it leads already, that may be by an unclean election, with less than the old folder has.
            // A leader that was recovered or repaired since may have less too.
            let is_given_up = remains.is_some_and(|old| has_met_gap || state.is_before_recovery(old.end));
            let is_copied = state.leader != Some(node) && !is_given_up && self.log().checkpoint().is_ok();
            if is_copied && is_covered && fs::remove_dir_all(&folder).is_ok() {
                tracing::info!(partition = %self.log().name(), "the partition has been copied again, and is whole");
            } else {
                tracing::warn!(?folder, "a damaged copy of a partition is left; delete it if it is not wanted");
            }
        }
    }
}

/// Whether another broker leads, and nobody counts on this one's copy, not even to show how far the partition went.
pub(crate) fn is_released(node: NodeId, state: &kelpie_metadata::Partition) -> bool {
    let is_counted_on = [&state.isr, &state.elr, &state.last_known_elr].iter().any(|set| set.contains(&node));
    state.leader.is_some_and(|leader| leader != node) && !is_counted_on
}

/// Whether a copy that ends at `end`, and has the offset of an old log's last record in `epoch`, has that log's records.
fn covers(old: Remains, end: Offset, epoch: Option<LeaderEpoch>) -> bool {
    // Compaction can make an epoch seem to start late, but never early.
    end >= old.end && old.epoch.is_none_or(|own| epoch <= Some(own))
}

#[cfg(test)]
mod tests {
    use kelpie_wire::Records;
    use kelpie_wire::batch::BatchBuilder;
    use kelpie_wire::messages::fetch::PartitionData;

    use super::*;
    use crate::clock;
    use crate::fixture::{NODE, TestReplicas, following};

    #[test]
    fn an_old_folder_stays_if_the_copy_is_short_or_went_another_way() {
        let old = Remains { end: Offset(200), epoch: Some(LeaderEpoch(3)) };
        for (end, epoch, expected) in [(200, 3, true), (900, 3, true), (100, 3, false), (900, 4, false)] {
            assert_eq!(covers(old, Offset(end), Some(LeaderEpoch(epoch))), expected, "to {end}, in epoch {epoch}");
        }
    }

    #[tokio::test]
    async fn an_old_folder_stays_if_the_leader_has_a_gap_that_is_not_compactions() {
        for (policy, next, stays) in [("delete", 3, false), ("delete", 4, true), ("compact", 4, false)] {
            let (broker, old) =
                (TestReplicas::with_orders(&[("cleanup.policy", policy)]).await, tempfile::tempdir().unwrap());
            let topic = broker.orders();
            let following = following(&topic);
            let remains = Remains { end: Offset(next + 1), epoch: None };
            following.partition.supersede(vec![(old.path().to_owned(), Some(remains))], Arc::new(0));

            let mut batch = BatchBuilder::default();
            batch.push(clock::now(), Some(b"key"), None);
            let mut batch = batch.finish();
            (batch.header.base_offset, batch.header.leader_epoch) = (Offset(next), LeaderEpoch(0));
            let records = Some(Records::Bytes(batch.to_vec().into()));
            following.copy(PartitionData { records, ..Default::default() }, clock::now()).unwrap();
            let state = kelpie_metadata::Partition { leader: Some(NodeId(2)), ..following.state.clone() };
            following.partition.finish_healing(NODE, &state);
            assert_eq!(old.path().exists(), stays, "{policy}, at {next}");
        }
    }
}
