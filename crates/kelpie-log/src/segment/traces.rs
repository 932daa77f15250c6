//! Where the time rises inside the large batches that lookups have read: a finer index, made on demand.
//!
//! The first lookup in a batch reads it, and decompresses it if need be. Later ones do neither.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use kelpie_host::collections::HashMap;
use kelpie_wire::batch::{Header, Moment};
use kelpie_wire::{LeaderEpoch, Offset, Timestamp};
use parking_lot::RwLock;

use super::Segment;
use crate::budget::Evictable;

/// What the map, the queue, the budget and the allocator take for each trace.
const OVERHEAD_BYTES: usize = 160;

/// The records of one batch that are later than all before them. Only those can answer a lookup.
#[derive(Debug)]
pub(crate) struct Trace {
    /// The largest time that the search passed on its way to the batch.
    passed: Timestamp,
    base_offset: Offset,
    newest: Timestamp,
    leader_epoch: LeaderEpoch,
    /// Each record's distance before `newest`, and after `base_offset`.
    steps: Vec<(u32, u32)>,
}

impl Trace {
    pub(crate) fn begin(header: &Header, passed: Timestamp) -> Self {
        let (base_offset, newest, leader_epoch) = (header.base_offset, header.max_timestamp, header.leader_epoch);
        Self { passed, base_offset, newest, leader_epoch, steps: Vec::new() }
    }

    /// Takes the batch's next record. `None` if a trace cannot hold it.
    pub(crate) fn with(mut self, record: Moment) -> Option<Self> {
        let age = self.newest.0.checked_sub(record.timestamp.0)?.try_into().ok()?;
        if self.steps.last().is_none_or(|&(youngest, _)| age < youngest) {
            self.steps.push((age, (record.offset - self.base_offset).try_into().ok()?));
        }
        Some(self)
    }

    fn find(&self, time: Timestamp, log_start: Offset) -> Option<(Moment, LeaderEpoch)> {
        // A deleted record may hide a live one that is no step.
        if time <= self.passed || self.base_offset < log_start {
            return None;
        }
        let time_at = |age: u32| Timestamp(self.newest.0 - i64::from(age));
        let &(age, delta) = self.steps.get(self.steps.partition_point(|&(age, _)| time_at(age) < time))?;
        Some((Moment { offset: self.base_offset + i64::from(delta), timestamp: time_at(age) }, self.leader_epoch))
    }
}

/// A segment's traces, by the position at which the search for each began, and those positions by age.
#[derive(Debug, Default)]
pub(super) struct Traces(RwLock<(HashMap<u64, Trace>, VecDeque<u64>)>);

impl Segment {
    /// What a search from `position` would find, if an earlier one has left a trace that says.
    pub(crate) fn find_in_trace(
        &self,
        position: u64,
        time: Timestamp,
        log_start: Offset,
    ) -> Option<(Moment, LeaderEpoch)> {
        self.traces.0.read().0.get(&position)?.find(time, log_start)
    }

    pub(crate) fn leave_trace(&self, position: u64, mut trace: Trace) {
        trace.steps.shrink_to_fit();
        let (bytes, mut guard) = (size_of_val(&*trace.steps) + OVERHEAD_BYTES, self.traces.0.write());
        let (by_position, by_age) = &mut *guard;
        if let Entry::Vacant(place) = by_position.entry(position) {
            place.insert(trace);
            by_age.push_back(position);
            drop(guard);
            self.caches.indexes.charge(&self.traces, bytes);
        }
    }
}

/// Each trace is charged by itself, so the oldest goes first, and before any index that is in use.
impl Evictable for Traces {
    fn take_used(&self) -> bool {
        false
    }

    fn evict(&self) {
        let (by_position, by_age) = &mut *self.0.write();
        if let Some(oldest) = by_age.pop_front() {
            by_position.remove(&oldest);
        }
        if by_age.len() < by_age.capacity() / 4 {
            by_position.shrink_to_fit();
            by_age.shrink_to_fit();
        }
    }
}
