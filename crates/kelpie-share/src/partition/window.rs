//! The records that are in flight: from the oldest that is unfinished to the newest that has been delivered.

use std::ops::Range;
use std::time::{Duration, Instant};

use kelpie_settings::ShareGroupSettings;
use kelpie_wire::messages::share_group_state::{StateBatch, WritePartition};
use kelpie_wire::{Offset, Str};

use crate::runs::Runs;
use crate::state::{self, RecordState, Stored};

/// The settings of its group that a share partition follows. They may differ from one call to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rules {
    /// How long a member has a record.
    pub lock_duration: Duration,
    /// How many times a record is delivered at most.
    pub delivery_count_limit: i16,
    /// No new batch is delivered while this many offsets are in flight.
    pub max_record_locks: i64,
    /// Whether a member may ask for more time.
    pub may_renew: bool,
    /// Whether a record that fails goes to a dead-letter topic.
    pub has_dead_letters: bool,
}

impl Rules {
    /// For a cluster that has `share.version` at this level.
    pub fn new(settings: &ShareGroupSettings, share_version: i16) -> Self {
        Self {
            lock_duration: settings.lock_duration,
            delivery_count_limit: settings.delivery_count_limit.max(1),
            max_record_locks: settings.max_record_locks.clamp(1, MAX_RECORD_LOCKS),
            may_renew: settings.may_renew,
            has_dead_letters: share_version >= 2 && settings.dead_letter_topic.is_some(),
        }
    }
}

/// The most that `share.partition.max.record.locks` can be.
const MAX_RECORD_LOCKS: i64 = 10_000;

/// Why a record goes to the dead-letter topic.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// A member rejected it.
    Rejected,
    /// It was delivered as often as it may be.
    DeliveryCountExceeded,
}

/// Neighbouring records that wait to be written to the dead-letter topic.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeadLetters {
    /// Their offsets.
    pub offsets: Range<Offset>,
    /// How often each was delivered.
    pub delivery_count: i16,
    /// Why they failed.
    pub cause: Cause,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum State {
    Available,
    Acquired { member_id: Str, until: Instant },
    Acknowledged,
    Archiving(Cause),
    Archived,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Delivery {
    pub(super) state: State,
    pub(super) count: i16,
}

impl Delivery {
    pub(super) const NEW: Self = Self { state: State::Available, count: 0 };

    fn is_complete(&self) -> bool {
        matches!(self.state, State::Acknowledged | State::Archived)
    }

    fn stored(&self) -> Option<Stored> {
        let state = match self.state {
            State::Acquired { .. } => return None,
            State::Available => RecordState::Available,
            State::Acknowledged => RecordState::Acknowledged,
            State::Archiving(_) => RecordState::Archiving,
            State::Archived => RecordState::Archived,
        };
        Some(Stored { state, delivery_count: self.count })
    }

    /// The cause of a failure is not stored, so it is told from the count.
    fn loaded(&Stored { state, delivery_count: count }: &Stored, rules: &Rules) -> Self {
        let state = match state {
            RecordState::Available => State::Available,
            RecordState::Acknowledged => State::Acknowledged,
            RecordState::Archiving if count < rules.delivery_count_limit => State::Archiving(Cause::Rejected),
            RecordState::Archiving => State::Archiving(Cause::DeliveryCountExceeded),
            RecordState::Archived => State::Archived,
        };
        Self { state, count }
    }

    pub(super) fn failed(&self, cause: Cause, rules: &Rules) -> Self {
        Self { state: if rules.has_dead_letters { State::Archiving(cause) } else { State::Archived }, ..*self }
    }

    pub(super) fn released(&self, rules: &Rules) -> Self {
        match self.count < rules.delivery_count_limit {
            true => Self { state: State::Available, ..*self },
            false => self.failed(Cause::DeliveryCountExceeded, rules),
        }
    }
}

/// The delivery of one partition to one share group.
#[derive(Debug)]
pub struct SharePartition {
    /// Every record before it is finished.
    pub(super) start: Offset,
    /// No record from here on has been delivered.
    pub(super) end: Offset,
    /// Has every offset between the two.
    pub(super) in_flight: Runs<Delivery>,
    /// The changes that no write has been made of yet.
    unwritten: Runs<Stored>,
    changes: u64,
}

impl SharePartition {
    /// Goes on from what the share coordinator has.
    pub fn new(start: Offset, batches: &[StateBatch], rules: &Rules) -> Self {
        let (mut stored, mut in_flight) = (Runs::default(), Runs::default());
        stored.merge_batches(batches);
        stored.remove_before(start);
        let end = stored.iter().next_back().map_or(start, |(run, _)| run.end);
        // The last leader may have delivered what lies between the batches, and nobody has finished it.
        in_flight.set(start..end, Delivery::NEW);
        stored.iter().for_each(|(run, stored)| in_flight.set(run, Delivery::loaded(stored, rules)));
        let mut partition = Self { start, end, in_flight, unwritten: Runs::default(), changes: 0 };
        partition.advance();
        partition
    }

    /// Rises with each change that has to be stored.
    pub fn changes(&self) -> u64 {
        self.changes
    }

    /// A write of all the changes since the last one. The caller says whose it is, and repeats it until it succeeds.
    pub fn take_write(&mut self) -> WritePartition {
        let complete = self.in_flight.iter().filter(|(_, delivery)| delivery.is_complete());
        WritePartition {
            start_offset: Some(self.start),
            delivery_complete_count: state::count(complete.map(|(run, _)| run)),
            state_batches: std::mem::take(&mut self.unwritten).to_batches(),
            ..WritePartition::default()
        }
    }

    /// When the first lock runs out.
    pub fn next_deadline(&self) -> Option<Instant> {
        let until = |(_, delivery): (_, &Delivery)| match delivery.state {
            State::Acquired { until, .. } => Some(until),
            _ => None,
        };
        self.in_flight.iter().filter_map(until).min()
    }

    /// Releases the records whose locks have run out.
    pub fn expire(&mut self, now: Instant, rules: &Rules) {
        self.change(self.start..self.end, |delivery| {
            matches!(delivery.state, State::Acquired { until, .. } if until <= now).then(|| delivery.released(rules))
        });
    }

    /// Releases all that a member has, since its session has ended.
    pub fn release_all(&mut self, member: &str, rules: &Rules) {
        self.change(self.start..self.end, |delivery| {
            matches!(&delivery.state, State::Acquired { member_id, .. } if member_id == member)
                .then(|| delivery.released(rules))
        });
    }

    /// Gives up on the records that the log no longer has. A member that has one may still acknowledge it.
    pub fn skip_to(&mut self, log_start: Offset) {
        self.extend_to(log_start);
        self.archive(self.start..log_start);
    }

    /// The oldest records that wait for the dead-letter topic.
    pub fn dead_letters(&self) -> Option<DeadLetters> {
        self.in_flight.iter().find_map(|(offsets, delivery)| match delivery.state {
            State::Archiving(cause) => Some(DeadLetters { offsets, delivery_count: delivery.count, cause }),
            _ => None,
        })
    }

    /// The dead-letter topic has these records.
    pub fn finish_dead_letters(&mut self, offsets: Range<Offset>) {
        self.change(offsets, |delivery| {
            matches!(delivery.state, State::Archiving(_)).then_some(Delivery { state: State::Archived, ..*delivery })
        });
    }

    pub(super) fn extend_to(&mut self, end: Offset) {
        self.in_flight.set(self.end..end, Delivery::NEW);
        self.end = self.end.max(end);
    }

    /// Finishes offsets that have nothing to deliver.
    pub(super) fn archive(&mut self, offsets: Range<Offset>) {
        self.change(offsets, |delivery| {
            (delivery.state == State::Available).then_some(Delivery { state: State::Archived, ..*delivery })
        });
    }

    pub(super) fn change(&mut self, offsets: Range<Offset>, change: impl Fn(&Delivery) -> Option<Delivery>) {
        let changed = self.in_flight.within(offsets).filter_map(|(run, delivery)| Some((run, change(delivery)?)));
        for (run, delivery) in Vec::from_iter(changed) {
            if let Some(stored) = delivery.stored() {
                self.unwritten.set(run.clone(), stored);
                self.changes += 1;
            }
            self.in_flight.set(run, delivery);
        }
        self.advance();
    }

    fn advance(&mut self) {
        let unfinished = self.in_flight.iter().find(|(_, delivery)| !delivery.is_complete());
        self.start = unfinished.map_or(self.end, |(run, _)| run.start);
        self.in_flight.remove_before(self.start);
        self.unwritten.remove_before(self.start);
    }
}
