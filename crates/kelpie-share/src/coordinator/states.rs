//! All the share partitions of one partition of `__share_group_state`: loading them, and logging their changes.

use std::collections::BTreeMap;
use std::time::Instant;

use kelpie_coordinator::{Coordinator, Entry, Step, Write};
use kelpie_metadata::{Image, MetadataDelta};
use kelpie_wire::batch::{Producer, TxnResult};
use kelpie_wire::messages::share_group_state::StateBatch;
use kelpie_wire::{DecodeError, ErrorCode, LeaderEpoch, Offset};

use super::records::{SNAPSHOT, ShareSnapshotValue, ShareUpdateValue, UPDATE};
use super::share_state::ShareState;
use crate::SharePartitionKey;

/// The log is pruned once it has grown by this many records, and by [`GROWTH_BEFORE_PRUNING`] for each share partition.
const RECORDS_BEFORE_PRUNING: usize = 10_000;
const GROWTH_BEFORE_PRUNING: usize = 10;

/// Asks the host to note where the log ends, call [`ShareStates::snapshot_all`], and delete the log up to that place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Prune;

/// The share coordinator, over one partition of `__share_group_state`.
#[derive(Debug)]
pub struct ShareStates {
    pub(super) states: BTreeMap<SharePartitionKey, ShareState>,
    updates_per_snapshot: usize,
    records_since_pruning: usize,
}

impl ShareStates {
    /// A partition with nothing in it, ready for [`Coordinator::replay`].
    pub fn new(updates_per_snapshot: usize) -> Self {
        Self { states: BTreeMap::new(), updates_per_snapshot, records_since_pruning: 0 }
    }

    /// Logs every state whole, so that no earlier record is needed.
    pub fn snapshot_all(&mut self, step: &mut Step<'_, Prune>) {
        for (key, state) in &mut self.states {
            step.writes.push(Write { transaction: None, entries: vec![state.next_snapshot(key, step.now.wall)] });
        }
    }

    /// As in Kafka, only the group coordinator makes a share partition, so that one which was deleted stays so.
    pub(super) fn initialized(&mut self, key: &SharePartitionKey) -> Result<&mut ShareState, ErrorCode> {
        self.states.get_mut(key).ok_or(ErrorCode::INVALID_REQUEST)
    }

    pub(super) fn update(
        &mut self,
        key: &SharePartitionKey,
        leader_epoch: Option<LeaderEpoch>,
        start_offset: Option<Offset>,
        batches: &[StateBatch],
        step: &mut Step<'_, Prune>,
    ) -> Result<(), ErrorCode> {
        let updates_per_snapshot = self.updates_per_snapshot;
        let state = self.initialized(key)?;
        state.check_leader(leader_epoch)?;
        if batches.is_empty() && leader_epoch <= state.leader_epoch && start_offset <= state.start_offset {
            return Ok(());
        } else if state.snapshot_bytes(key, batches) > step.max_write_bytes {
            return Err(ErrorCode::MESSAGE_TOO_LARGE);
        }
        state.merge(leader_epoch, start_offset, batches);
        let entry = match state.updates_since_snapshot < updates_per_snapshot {
            true => state.next_update(key, batches),
            false => state.next_snapshot(key, step.now.wall),
        };
        self.log(entry, step);
        Ok(())
    }

    pub(super) fn delete(&mut self, key: &SharePartitionKey, step: &mut Step<'_, Prune>) {
        if self.states.remove(key).is_some() {
            self.log(Entry::tombstone(SNAPSHOT, key), step);
        }
    }

    pub(super) fn log(&mut self, entry: Entry, step: &mut Step<'_, Prune>) {
        step.writes.push(Write { transaction: None, entries: vec![entry] });
        self.records_since_pruning += 1;
        if self.records_since_pruning > RECORDS_BEFORE_PRUNING.max(GROWTH_BEFORE_PRUNING * self.states.len()) {
            self.records_since_pruning = 0;
            step.effects.push(Prune);
        }
    }

    fn delete_orphans(&mut self, step: &mut Step<'_, Prune>) {
        let orphans = self.states.keys().filter(|key| step.image.is_topic_deleted(key.topic_id));
        Vec::from_iter(orphans.cloned()).iter().for_each(|key| self.delete(key, step));
    }
}

impl Coordinator for ShareStates {
    type Effect = Prune;

    fn replay(&mut self, entry: &Entry, _: Option<Producer>) -> Result<(), DecodeError> {
        self.records_since_pruning += 1;
        match entry.key_type()? {
            SNAPSHOT => {
                let key = entry.key::<SharePartitionKey>()?;
                match entry.value::<ShareSnapshotValue>()? {
                    Some(snapshot) => self.states.insert(key.detached(), snapshot.into()),
                    None => self.states.remove(&key),
                };
            }
            // If its snapshot has been pruned, a later one follows.
            UPDATE => {
                if let Some((state, update)) =
                    self.states.get_mut(&entry.key()?).zip(entry.value::<ShareUpdateValue>()?)
                {
                    state.merge(update.leader_epoch, update.start_offset, &update.state_batches);
                    state.updates_since_snapshot += 1;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn end_transaction(&mut self, _: Producer, _: TxnResult) {}

    fn begin(&mut self, _: LeaderEpoch, step: &mut Step<'_, Prune>) {
        self.delete_orphans(step);
    }

    fn next_deadline(&self) -> Option<Instant> {
        None
    }

    fn tick(&mut self, _: &mut Step<'_, Prune>) {}

    fn metadata_changed(&mut self, before: &Image, step: &mut Step<'_, Prune>) {
        if !self.states.is_empty() && !MetadataDelta::between(before, step.image).removed_topics.is_empty() {
            self.delete_orphans(step);
        }
    }
}
