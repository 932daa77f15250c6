//! Handing records that have been read from the log to a member.

use std::ops::Range;
use std::time::Instant;

use kelpie_wire::messages::share_fetch::AcquiredRecords;
use kelpie_wire::{Offset, Str};

use super::batches::FetchedBatch;
use super::window::{Delivery, Rules, SharePartition, State};

/// How far past its limits a fetch may go to finish a batch. It keeps a state small enough to be stored.
const MAX_OVERSHOOT: i64 = 2_000;

/// What one member asks for, and how much of it is left.
#[derive(Debug, Clone)]
pub struct Acquisition {
    /// The member. It is kept, so it must not share a frame's memory.
    pub member_id: Str,
    /// How many more records it wants.
    pub max_records: i64,
    /// Whether it wants no more than that even if a batch has to be cut (KIP-1206).
    pub is_strict: bool,
}

impl SharePartition {
    /// Where to read the log for the next delivery. `None` while too much is in flight.
    pub fn next_offset(&self, rules: &Rules) -> Option<Offset> {
        let available = self.in_flight.iter().find(|(_, delivery)| delivery.state == State::Available);
        available.map(|(run, _)| run.start).or((self.end - self.start < rules.max_record_locks).then_some(self.end))
    }

    /// Locks records for a member. `batches` are what the log gave from `from` on, which [`Self::next_offset`] named.
    pub fn acquire(
        &mut self,
        acquisition: &mut Acquisition,
        from: Offset,
        batches: &[FetchedBatch],
        now: Instant,
        rules: &Rules,
    ) -> Vec<AcquiredRecords> {
        let (mut acquired, mut read_to) = (Vec::new(), from);
        let lock = State::Acquired { member_id: acquisition.member_id.clone(), until: now + rules.lock_duration };
        for FetchedBatch { offsets, is_deliverable, .. } in batches {
            let is_full = offsets.start >= self.end && self.end - self.start >= rules.max_record_locks;
            if acquisition.max_records <= 0 || is_full || read_to > self.end {
                break;
            }
            // The log has passed over what lies before the batch, so compaction has removed that.
            let first = if *is_deliverable { offsets.start } else { offsets.end };
            self.extend_to(first);
            self.archive(read_to..first);
            read_to = read_to.max(offsets.end);

            let overshoot = if acquisition.is_strict { 0 } else { MAX_OVERSHOOT };
            self.extend_to(offsets.end.min(self.start + rules.max_record_locks + overshoot));
            for (run, count) in self.choose(first..offsets.end, acquisition, acquired.is_empty(), rules) {
                self.in_flight.set(run.clone(), Delivery { state: lock.clone(), count });
                list(&mut acquired, run, count);
            }
        }
        acquired
    }

    /// Picks among one batch's offsets, and gives the delivery count that each run comes to.
    fn choose(
        &self,
        offsets: Range<Offset>,
        Acquisition { max_records, is_strict, .. }: &mut Acquisition,
        is_first: bool,
        rules: &Rules,
    ) -> Vec<(Range<Offset>, i16)> {
        let mut chosen = Vec::new();
        for (mut run, delivery) in self.in_flight.within(offsets).filter(|(_, it)| it.state == State::Available) {
            let count = delivery.count.saturating_add(1);
            // A last delivery goes alone, so that one record which kills its consumer takes no others with it.
            if count >= rules.delivery_count_limit && rules.delivery_count_limit > 2 {
                chosen.extend((is_first && chosen.is_empty()).then_some((run.start..run.start + 1, count)));
                *max_records = 0;
                break;
            } else if *is_strict {
                run.end = run.end.min(run.start + *max_records);
            }
            *max_records -= run.end - run.start;
            chosen.extend((!run.is_empty()).then_some((run, count)));
        }
        chosen
    }
}

fn list(acquired: &mut Vec<AcquiredRecords>, run: Range<Offset>, delivery_count: i16) {
    let last_offset = run.end + -1;
    match acquired.last_mut() {
        Some(last) if (last.last_offset + 1, last.delivery_count) == (run.start, delivery_count) => {
            last.last_offset = last_offset;
        }
        _ => acquired.push(AcquiredRecords { first_offset: run.start, last_offset, delivery_count }),
    }
}
