//! What is known of one transactional id, and what each change makes of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kelpie_coordinator::Now;
use kelpie_wire::batch::{Producer, TxnResult};
use kelpie_wire::{ErrorCode, ProducerId, Str, Timestamp};

/// The last epoch that a producer is given. The one above it is kept for the markers that fence this one.
pub(crate) const LAST_EPOCH: i16 = i16::MAX - 1;

/// How far the latest transaction has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    /// There has been none since InitProducerId.
    Empty,
    Ongoing,
    /// It is decided, and its markers are being written.
    Prepared(TxnResult),
    Complete(TxnResult),
}

impl State {
    /// In the order of their numbers in the log.
    pub(crate) const ALL: [Self; 6] = [
        Self::Empty,
        Self::Ongoing,
        Self::Prepared(TxnResult::Commit),
        Self::Prepared(TxnResult::Abort),
        Self::Complete(TxnResult::Commit),
        Self::Complete(TxnResult::Abort),
    ];

    /// Its name on the wire.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::Ongoing => "Ongoing",
            Self::Prepared(TxnResult::Commit) => "PrepareCommit",
            Self::Prepared(TxnResult::Abort) => "PrepareAbort",
            Self::Complete(TxnResult::Commit) => "CompleteCommit",
            Self::Complete(TxnResult::Abort) => "CompleteAbort",
        }
    }

    /// Whether readers may be waiting for a marker.
    pub(crate) fn is_open(self) -> bool {
        matches!(self, Self::Ongoing | Self::Prepared(_))
    }
}

/// The rules that a transaction runs by, numbered as the log and WriteTxnMarkers number them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    Classic = 0,
    Kip890 = 2,
}

impl Protocol {
    /// The protocol of a `transaction.version`. Level 1 changed only the format of the records.
    pub(crate) fn of_level(level: i16) -> Self {
        if level >= Self::Kip890 as i16 { Self::Kip890 } else { Self::Classic }
    }
}

/// The partitions of a transaction, by topic.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Partitions(BTreeMap<Str, BTreeSet<i32>>);

impl Partitions {
    pub(crate) fn contains(&self, topic: &str, index: i32) -> bool {
        self.0.get(topic).is_some_and(|indexes| indexes.contains(&index))
    }

    /// Copies the topic's name, which may be part of a large frame.
    pub(crate) fn insert(&mut self, topic: &str, index: i32) {
        match self.0.get_mut(topic) {
            Some(indexes) => _ = indexes.insert(index),
            None => _ = self.0.insert(topic.into(), [index].into()),
        }
    }

    pub(crate) fn by_topic(&self) -> impl Iterator<Item = (&Str, &BTreeSet<i32>)> {
        self.0.iter()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Str, i32)> {
        self.by_topic().flat_map(|(topic, indexes)| indexes.iter().map(|&index| (topic.clone(), index)))
    }
}

/// One transactional id. Each change makes a new status, which takes effect by being logged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Status {
    pub(crate) producer: Producer,
    /// The producer id before the latest change, by which a retry is known after a change of id.
    pub(crate) previous_id: Option<ProducerId>,
    /// The producer id that takes over once the prepared transaction is complete.
    pub(crate) next_id: Option<ProducerId>,
    /// The epoch before this one, if its holder may claim this one (KIP-360). The log has no field for it.
    pub(crate) previous_epoch: Option<i16>,
    pub(crate) timeout_ms: i32,
    pub(crate) state: State,
    /// Empty unless the state is open.
    pub(crate) partitions: Partitions,
    pub(crate) protocol: Protocol,
    /// When the latest transaction began.
    pub(crate) started: Option<Timestamp>,
    pub(crate) updated: Timestamp,
}

impl Status {
    /// A producer that has yet to begin a transaction.
    pub(crate) fn empty(producer: Producer, timeout_ms: i32, now: Timestamp) -> Self {
        Self {
            producer,
            previous_id: Some(producer.id),
            next_id: None,
            previous_epoch: None,
            timeout_ms,
            state: State::Empty,
            partitions: Partitions::default(),
            protocol: Protocol::Classic,
            started: None,
            updated: now,
        }
    }

    /// The identity that the producer goes on under. EndTxn gives out `next_id` before the markers are written.
    pub(crate) fn holder(&self) -> Producer {
        self.next_id.map_or(self.producer, |id| Producer { id, epoch: 0 })
    }

    /// Refuses everyone but the holder.
    pub(crate) fn check_holder(&self, producer: Producer) -> Result<(), ErrorCode> {
        if producer.id != self.producer.id && Some(producer.id) != self.next_id {
            Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING)
        } else if producer != self.holder() || producer.epoch > LAST_EPOCH {
            Err(ErrorCode::PRODUCER_FENCED)
        } else {
            Ok(())
        }
    }

    /// Whether the next epoch would be one that no producer can be given.
    pub(crate) fn is_exhausted(&self) -> bool {
        self.producer.epoch >= LAST_EPOCH
    }

    /// How long the ongoing transaction may still run. A clock that was set back does not lengthen it.
    pub(crate) fn time_left(&self, now: Now) -> Duration {
        let timeout = Duration::from_millis(self.timeout_ms.try_into().unwrap_or(0));
        timeout.saturating_sub(elapsed(self.started.unwrap_or(self.updated), now))
    }

    /// Whether it has been without a transaction for so long.
    pub(crate) fn is_idle_for(&self, duration: Duration, now: Now) -> bool {
        !self.state.is_open() && elapsed(self.updated, now) >= duration
    }

    /// With more partitions in its transaction, which begins now unless it is ongoing.
    pub(crate) fn extended(&self, partitions: &[(Str, i32)], protocol: Protocol, now: Timestamp) -> Self {
        let mut next = Self { protocol, ..self.moved_to(State::Ongoing, now) };
        partitions.iter().for_each(|(topic, index)| next.partitions.insert(topic, *index));
        next
    }

    /// With its transaction decided.
    pub(crate) fn prepared(&self, txn_result: TxnResult, protocol: Protocol, now: Timestamp) -> Self {
        let mut next = Self { protocol, ..self.moved_to(State::Prepared(txn_result), now) };
        if protocol == Protocol::Kip890 {
            next.producer.epoch = self.producer.epoch.saturating_add(1);
            next.previous_epoch = Some(self.producer.epoch);
        }
        next
    }

    /// With its transaction aborted against the producer's will, which takes a higher epoch in either protocol.
    pub(crate) fn fenced(&self, protocol: Protocol, now: Timestamp) -> Self {
        let mut next = self.prepared(TxnResult::Abort, protocol, now);
        if protocol == Protocol::Classic {
            next.producer.epoch = self.producer.epoch.saturating_add(1);
            next.previous_epoch = None;
        }
        next
    }

    /// With nothing left to do for its transaction, and under `next_id` if there is one.
    pub(crate) fn completed(&self, txn_result: TxnResult, now: Timestamp) -> Self {
        Self {
            producer: self.holder(),
            previous_id: Some(self.producer.id),
            next_id: None,
            state: State::Complete(txn_result),
            partitions: Partitions::default(),
            updated: now,
            ..*self
        }
    }

    fn moved_to(&self, state: State, now: Timestamp) -> Self {
        let started = if self.state.is_open() { self.started } else { Some(now) };
        Self { state, started, updated: now, previous_id: Some(self.producer.id), ..self.clone() }
    }
}

fn elapsed(since: Timestamp, now: Now) -> Duration {
    Duration::from_millis(now.for_expiry().0.saturating_sub(since.0).try_into().unwrap_or(0))
}
