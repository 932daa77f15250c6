//! The five requests that a share coordinator serves, a partition at a time.

use kelpie_coordinator::Step;
use kelpie_metadata::Image;
use kelpie_wire::messages::share_group_state::{
    DeletePartition, DeleteShareGroupStateRequest, InitializePartition, InitializeShareGroupStateRequest,
    PartitionResult, ReadPartition, ReadResult, ReadShareGroupStateRequest, ReadShareGroupStateSummaryRequest,
    StateRequest, SummaryResult, WritePartition, WriteShareGroupStateRequest,
};
use kelpie_wire::{ErrorCode, LeaderEpoch, Offset};

use super::share_state::ShareState;
use super::states::{Prune, ShareStates};
use crate::SharePartitionKey;

/// In place of a state epoch: whichever is stored.
const ANY_EPOCH: i32 = -1;

/// A request that [`ShareStates`] serves.
pub trait Serve: StateRequest {
    /// Serves one of its partitions.
    fn serve(
        states: &mut ShareStates,
        key: &SharePartitionKey,
        asked: &Self::Partition,
        step: &mut Step<'_, Prune>,
    ) -> Result<Self::Result, ErrorCode>;
}

impl Serve for InitializeShareGroupStateRequest {
    fn serve(
        states: &mut ShareStates,
        key: &SharePartitionKey,
        &InitializePartition { state_epoch, start_offset, .. }: &InitializePartition,
        step: &mut Step<'_, Prune>,
    ) -> Result<PartitionResult, ErrorCode> {
        check(key, start_offset, step.image)?;
        let mut state = ShareState { state_epoch, start_offset, ..ShareState::default() };
        if let Some(known) = states.states.get(key) {
            let is_in_use = known.leader_epoch.is_some() && state_epoch != ANY_EPOCH;
            // One that nobody has read may be what a late request left of an earlier group with this id.
            if state_epoch != ANY_EPOCH && state_epoch < known.state_epoch && known.start_offset.is_some() {
                return Err(ErrorCode::FENCED_STATE_EPOCH);
            } else if state_epoch == known.state_epoch && (start_offset.is_none() || is_in_use) {
                // A repeat must not undo what has been read since.
                return Ok(done(key));
            }
            state.snapshot_epoch = known.snapshot_epoch;
        }
        if state.snapshot_bytes(key, &[]) > step.max_write_bytes {
            return Err(ErrorCode::MESSAGE_TOO_LARGE);
        }
        let entry = state.next_snapshot(key, step.now.wall);
        states.states.insert(key.detached(), state);
        states.log(entry, step);
        Ok(done(key))
    }
}

impl Serve for ReadShareGroupStateRequest {
    fn serve(
        states: &mut ShareStates,
        key: &SharePartitionKey,
        asked: &ReadPartition,
        step: &mut Step<'_, Prune>,
    ) -> Result<ReadResult, ErrorCode> {
        check(key, None, step.image)?;
        // From here on, no earlier leader can change what this one is told.
        states.update(key, asked.leader_epoch, None, &[], step)?;
        let state = states.initialized(key)?;
        Ok(ReadResult {
            partition: key.partition,
            state_epoch: state.state_epoch,
            start_offset: state.start_offset,
            state_batches: state.records.to_batches(),
            ..ReadResult::default()
        })
    }
}

impl Serve for WriteShareGroupStateRequest {
    fn serve(
        states: &mut ShareStates,
        key: &SharePartitionKey,
        asked: &WritePartition,
        step: &mut Step<'_, Prune>,
    ) -> Result<PartitionResult, ErrorCode> {
        check(key, asked.start_offset, step.image)?;
        // A group that is deleted and made again counts its epochs anew. So a higher one is stale too, and so is an
        // equal one if no leader has read this state.
        let state = states.initialized(key)?;
        let has_been_read = state.leader_epoch.is_some() || asked.leader_epoch.is_none();
        if asked.state_epoch != ANY_EPOCH && (asked.state_epoch != state.state_epoch || !has_been_read) {
            return Err(ErrorCode::FENCED_STATE_EPOCH);
        }
        states.update(key, asked.leader_epoch, asked.start_offset, &asked.state_batches, step)?;
        Ok(done(key))
    }
}

impl Serve for DeleteShareGroupStateRequest {
    fn serve(
        states: &mut ShareStates,
        key: &SharePartitionKey,
        _: &DeletePartition,
        step: &mut Step<'_, Prune>,
    ) -> Result<PartitionResult, ErrorCode> {
        states.delete(key, step);
        Ok(done(key))
    }
}

impl Serve for ReadShareGroupStateSummaryRequest {
    fn serve(
        states: &mut ShareStates,
        key: &SharePartitionKey,
        _: &ReadPartition,
        step: &mut Step<'_, Prune>,
    ) -> Result<SummaryResult, ErrorCode> {
        check(key, None, step.image)?;
        let blank = SummaryResult { partition: key.partition, ..SummaryResult::default() };
        let Some(state) = states.states.get(key) else { return Ok(blank) };
        Ok(SummaryResult {
            state_epoch: state.state_epoch,
            leader_epoch: state.leader_epoch.unwrap_or(LeaderEpoch(0)),
            start_offset: state.start_offset,
            delivery_complete_count: state.delivery_complete_count(),
            ..blank
        })
    }
}

fn check(key: &SharePartitionKey, start_offset: Option<Offset>, image: &Image) -> Result<(), ErrorCode> {
    if key.group_id.is_empty() || key.partition < 0 || start_offset.is_some_and(|start| start < Offset(0)) {
        return Err(ErrorCode::INVALID_REQUEST);
    }
    let partition = image.topic_by_id(key.topic_id).and_then(|topic| topic.partition(key.partition));
    partition.map(drop).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
}

fn done(key: &SharePartitionKey) -> PartitionResult {
    PartitionResult { partition: key.partition, ..PartitionResult::default() }
}
