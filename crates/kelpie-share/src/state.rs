//! What is stored of a record's delivery. A lock is not, so an acquired record is stored as it was before.

use std::ops::Range;

use kelpie_wire::Offset;
use kelpie_wire::messages::share_group_state::StateBatch;

use crate::runs::Runs;

/// By Kafka's numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RecordState {
    Available = 0,
    Acknowledged = 2,
    /// It will not be delivered again, and has yet to reach the dead-letter topic.
    Archiving = 3,
    Archived = 4,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stored {
    pub(crate) state: RecordState,
    pub(crate) delivery_count: i16,
}

impl RecordState {
    pub(crate) fn is_complete(self) -> bool {
        matches!(self, Self::Acknowledged | Self::Archived)
    }
}

impl Stored {
    /// The later of two states of one record, whichever was written first.
    pub(crate) fn merge(&self, other: &Self) -> Self {
        let progress =
            |it: &Self| (it.state.is_complete(), it.state != RecordState::Available, it.delivery_count, it.state);
        std::cmp::max_by_key(*self, *other, progress)
    }

    fn of(batch: &StateBatch) -> Self {
        let state = match batch.delivery_state {
            2 => RecordState::Acknowledged,
            3 => RecordState::Archiving,
            4 => RecordState::Archived,
            // Nothing else says that the record was finished, so it is delivered again.
            _ => RecordState::Available,
        };
        Self { state, delivery_count: batch.delivery_count.max(0) }
    }
}

impl Runs<Stored> {
    pub(crate) fn merge_batches(&mut self, batches: &[StateBatch]) {
        for batch in batches {
            self.merge(batch.first_offset..batch.last_offset + 1, Stored::of(batch), Stored::merge);
        }
    }

    pub(crate) fn to_batches(&self) -> Vec<StateBatch> {
        let batch = |(run, stored): (Range<Offset>, &Stored)| StateBatch {
            first_offset: run.start,
            last_offset: run.end + -1,
            delivery_state: stored.state as i8,
            delivery_count: stored.delivery_count,
        };
        self.iter().map(batch).collect()
    }
}

/// How many offsets some runs have, as DeliveryCompleteCount gives it.
pub(crate) fn count(runs: impl Iterator<Item = Range<Offset>>) -> i32 {
    runs.fold(0_i64, |count, run| count.saturating_add(run.end - run.start)).try_into().unwrap_or(i32::MAX)
}
