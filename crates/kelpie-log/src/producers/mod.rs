//! What a log remembers of each idempotent producer: its latest batches, so that a retry is not stored twice, and its
//! open transaction (KIP-98).

mod admission;
mod snapshot;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use kelpie_wire::batch::{Header, Marker, Producer, TxnResult};
use kelpie_wire::{LeaderEpoch, Offset, ProducerId, Timestamp};

use crate::AbortedTransaction;

/// How many requests a producer may have unanswered, and so how many of its batches it may retry.
const REMEMBERED_BATCHES: usize = 5;
/// What stands for a sequence number in a batch that a coordinator wrote.
const NO_SEQUENCE: i32 = -1;

/// A producer that a log knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ActiveProducer {
    /// Its id and its latest epoch.
    pub producer: Producer,
    /// The last sequence number that it has used in that epoch.
    pub last_sequence: Option<i32>,
    /// The time of its last batch or marker.
    pub last_timestamp: Timestamp,
    /// The epoch of the coordinator that wrote its last marker.
    pub coordinator_epoch: Option<LeaderEpoch>,
    /// Where its open transaction begins.
    pub transaction_start: Option<Offset>,
}

/// A batch that its producer may yet retry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Remembered {
    last_sequence: i32,
    pub(crate) last_offset: Offset,
    offset_delta: i32,
    pub(crate) timestamp: Timestamp,
}

impl Remembered {
    fn of(header: &Header) -> Self {
        let last_sequence = match header.producer.base_sequence {
            ..0 => NO_SEQUENCE,
            first => advance(first, header.last_offset_delta),
        };
        let (last_offset, offset_delta) = (header.last_offset(), header.last_offset_delta);
        Self { last_sequence, last_offset, offset_delta, timestamp: header.max_timestamp }
    }

    pub(crate) fn base_offset(&self) -> Offset {
        self.last_offset + -i64::from(self.offset_delta)
    }
}

/// Sequence numbers wrap from `i32::MAX` to 0.
fn advance(sequence: i32, by: i32) -> i32 {
    sequence.wrapping_add(by) & i32::MAX
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct State {
    epoch: i16,
    /// Its latest batches in that epoch, oldest first.
    batches: VecDeque<Remembered>,
    last_timestamp: Timestamp,
    coordinator_epoch: Option<LeaderEpoch>,
    transaction_start: Option<Offset>,
    /// No snapshot has this, because it matters only to requests that are under way.
    last_marker: Option<Offset>,
}

impl State {
    fn note_activity(&mut self, epoch: i16, timestamp: Timestamp) {
        if epoch != self.epoch {
            self.batches.clear();
        }
        (self.epoch, self.last_timestamp) = (epoch, timestamp);
    }

    fn remember(&mut self, batch: Remembered) {
        if self.batches.len() == REMEMBERED_BATCHES {
            self.batches.pop_front();
        }
        self.batches.push_back(batch);
    }
}

/// What a batch did to its producer's transaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transition {
    Began,
    Committed { first_offset: Offset },
    Aborted(AbortedTransaction),
}

impl Transition {
    /// Where the transaction began, if this is its end.
    pub(crate) fn ended(self) -> Option<Offset> {
        match self {
            Self::Began => None,
            Self::Committed { first_offset } | Self::Aborted(AbortedTransaction { first_offset, .. }) => {
                Some(first_offset)
            }
        }
    }
}

/// A log's producers, at some offset.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Producers {
    states: BTreeMap<ProducerId, State>,
    /// Where the open transactions begin.
    transaction_starts: BTreeSet<Offset>,
    /// The last marker of all the producers that have expired, which stands in for that of any unknown one.
    last_forgotten_marker: Option<Offset>,
}

impl Producers {
    /// Notes a batch that is in the log, with the marker in it if it has one.
    pub(crate) fn observe(&mut self, header: &Header, marker: Option<Marker>) -> Option<Transition> {
        if !header.producer.is_idempotent() {
            return None;
        }
        let (producer, offset) = (header.producer.id, header.base_offset);
        let state = self.states.entry(producer).or_default();
        state.note_activity(header.producer.epoch, header.max_timestamp);
        if !header.attributes.is_control() {
            state.remember(Remembered::of(header));
            if !header.attributes.is_transactional() || state.transaction_start.is_some() {
                return None;
            }
            state.transaction_start = Some(offset);
            self.transaction_starts.insert(offset);
            return Some(Transition::Began);
        }
        let marker = marker?;
        (state.coordinator_epoch, state.last_marker) = (Some(marker.coordinator_epoch), Some(offset));
        let first_offset = state.transaction_start.take()?;
        self.transaction_starts.remove(&first_offset);
        let last_stable = self.transaction_starts.first().copied().unwrap_or(offset + 1);
        Some(match marker.txn_result {
            TxnResult::Commit => Transition::Committed { first_offset },
            TxnResult::Abort => {
                Transition::Aborted(AbortedTransaction { producer, first_offset, last_offset: offset, last_stable })
            }
        })
    }

    /// Forgets the producers that have done nothing since `cutoff`, unless they have a transaction open.
    pub(crate) fn expire(&mut self, cutoff: Timestamp) {
        let is_idle = |_: &_, state: &mut State| state.transaction_start.is_none() && state.last_timestamp <= cutoff;
        for (_, state) in self.states.extract_if(.., is_idle) {
            self.last_forgotten_marker = self.last_forgotten_marker.max(state.last_marker);
        }
    }

    /// Whether the batch's header would be needed to rebuild a producer's last sequence number, or else its epoch.
    pub(crate) fn depend_on(&self, header: &Header) -> bool {
        self.states.get(&header.producer.id).is_some_and(|state| match state.batches.back() {
            Some(last) => last.last_offset == header.last_offset(),
            None => header.attributes.is_control() && header.producer.epoch == state.epoch,
        })
    }

    pub(crate) fn coordinator_epoch_of(&self, producer: ProducerId) -> Option<LeaderEpoch> {
        self.states.get(&producer)?.coordinator_epoch
    }

    /// In the order of their ids.
    pub(crate) fn active(&self) -> impl Iterator<Item = ActiveProducer> {
        self.states.iter().map(|(&id, state)| ActiveProducer {
            producer: Producer { id, epoch: state.epoch },
            last_sequence: state.batches.back().map(|last| last.last_sequence).filter(|&last| last != NO_SEQUENCE),
            last_timestamp: state.last_timestamp,
            coordinator_epoch: state.coordinator_epoch,
            transaction_start: state.transaction_start,
        })
    }
}
