//! What a share coordinator holds for one share partition.

use kelpie_coordinator::Entry;
use kelpie_wire::messages::share_group_state::StateBatch;
use kelpie_wire::{ErrorCode, LeaderEpoch, Offset, Timestamp};

use super::records::{SNAPSHOT, ShareSnapshotValue, ShareUpdateValue, UPDATE};
use crate::SharePartitionKey;
use crate::runs::Runs;
use crate::state::{self, Stored};

/// What a state batch takes in a record.
const BATCH_BYTES: usize = 20;
/// More than a record takes besides its batches and its group's id.
const OTHER_BYTES: usize = 128;

#[derive(Debug, Default)]
pub(super) struct ShareState {
    pub(super) snapshot_epoch: i32,
    /// The group's epoch when it was initialized. It fences leaders that loaded it before that.
    pub(super) state_epoch: i32,
    /// Of the last leader to load it, which fences the earlier ones.
    pub(super) leader_epoch: Option<LeaderEpoch>,
    /// Every record before it is finished. `None` until a leader has chosen it.
    pub(super) start_offset: Option<Offset>,
    pub(super) records: Runs<Stored>,
    pub(super) updates_since_snapshot: usize,
}

impl From<ShareSnapshotValue> for ShareState {
    fn from(snapshot: ShareSnapshotValue) -> Self {
        let mut state =
            Self { snapshot_epoch: snapshot.snapshot_epoch, state_epoch: snapshot.state_epoch, ..Self::default() };
        state.merge(snapshot.leader_epoch, snapshot.start_offset, &snapshot.state_batches);
        state
    }
}

impl ShareState {
    pub(super) fn merge(&mut self, leader_epoch: Option<LeaderEpoch>, start: Option<Offset>, batches: &[StateBatch]) {
        self.leader_epoch = self.leader_epoch.max(leader_epoch);
        self.start_offset = self.start_offset.max(start);
        self.records.merge_batches(batches);
        self.records.remove_before(self.start_offset.unwrap_or_default());
    }

    pub(super) fn check_leader(&self, leader_epoch: Option<LeaderEpoch>) -> Result<(), ErrorCode> {
        if leader_epoch.is_some() && leader_epoch < self.leader_epoch {
            Err(ErrorCode::FENCED_LEADER_EPOCH)
        } else {
            Ok(())
        }
    }

    /// An upper bound on its snapshot after these batches, each of which may cut a run in three.
    pub(super) fn snapshot_bytes(&self, key: &SharePartitionKey, more: &[StateBatch]) -> usize {
        OTHER_BYTES + key.group_id.len() + BATCH_BYTES * (self.records.len() + 2 * more.len())
    }

    pub(super) fn delivery_complete_count(&self) -> i32 {
        let complete = self.records.iter().filter(|(_, stored)| stored.state.is_complete());
        self.start_offset.map_or(-1, |_| state::count(complete.map(|(run, _)| run)))
    }

    pub(super) fn next_snapshot(&mut self, key: &SharePartitionKey, now: Timestamp) -> Entry {
        self.snapshot_epoch = self.snapshot_epoch.wrapping_add(1);
        self.updates_since_snapshot = 0;
        let value = ShareSnapshotValue {
            snapshot_epoch: self.snapshot_epoch,
            state_epoch: self.state_epoch,
            leader_epoch: self.leader_epoch,
            start_offset: self.start_offset,
            delivery_complete_count: self.delivery_complete_count(),
            create_timestamp: now,
            write_timestamp: now,
            state_batches: self.records.to_batches(),
        };
        Entry::put(SNAPSHOT, key, 0, &value)
    }

    /// The record of batches that have been merged.
    pub(super) fn next_update(&mut self, key: &SharePartitionKey, batches: &[StateBatch]) -> Entry {
        self.updates_since_snapshot += 1;
        let value = ShareUpdateValue {
            snapshot_epoch: self.snapshot_epoch,
            leader_epoch: self.leader_epoch,
            start_offset: self.start_offset,
            delivery_complete_count: self.delivery_complete_count(),
            state_batches: batches.to_vec(),
        };
        Entry::put(UPDATE, key, 0, &value)
    }
}
