//! What a log remembers of each idempotent producer, so that a retry is not stored twice (KIP-98).
//!
//! A `<next offset>.snapshot` file is an int16 version, 1, the CRC-32C of the rest, and an array of [`Entry`].
//! Kafka writes one entry for a producer, for its last batch. We write one for each batch remembered, oldest first,
//! because our snapshots are frequent enough to fall among a producer's unanswered requests. Kafka keeps the last.

use std::collections::{BTreeMap, VecDeque};

use kelpie_wire::batch::Header;
use kelpie_wire::{Bytes, Message, Offset, ProducerId, Reader, Timestamp, Writer};

use crate::AppendError;

/// How many requests a producer may have unanswered, and so how many of its batches it may retry.
const REMEMBERED_BATCHES: usize = 5;
const SNAPSHOT_VERSION: [u8; 2] = 1_i16.to_be_bytes();

/// One batch of one producer.
#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Entry {
    producer_id: ProducerId,
    epoch: i16,
    last_sequence: i32,
    pub(crate) last_offset: Offset,
    offset_delta: i32,
    pub(crate) timestamp: Timestamp,
    #[field(default = -1)]
    coordinator_epoch: i32,
    current_txn_first_offset: Option<Offset>,
}

impl Entry {
    fn of(header: &Header) -> Self {
        Self {
            producer_id: header.producer.id,
            epoch: header.producer.epoch,
            last_sequence: advance(header.producer.base_sequence, header.last_offset_delta),
            last_offset: header.last_offset(),
            offset_delta: header.last_offset_delta,
            timestamp: header.max_timestamp,
            ..Self::default()
        }
    }

    pub(crate) fn base_offset(&self) -> Offset {
        self.last_offset + -i64::from(self.offset_delta)
    }
}

/// Sequence numbers wrap from `i32::MAX` to 0.
fn advance(sequence: i32, by: i32) -> i32 {
    sequence.wrapping_add(by) & i32::MAX
}

/// Each producer's latest batches in its current epoch, oldest first.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Producers(BTreeMap<ProducerId, VecDeque<Entry>>);

impl Producers {
    /// Checks that a batch, whose offset is set, comes next. If it is a retry, gives the original.
    pub(crate) fn check(&self, header: &Header) -> Result<Option<Entry>, AppendError> {
        if !header.producer.is_idempotent() {
            return Ok(None);
        }
        let (new, producer, sent) = (Entry::of(header), header.producer.id, header.producer.base_sequence);
        let batches = self.0.get(&producer);
        let is_same = |old: &&Entry| {
            (old.epoch, old.last_sequence, old.offset_delta) == (new.epoch, new.last_sequence, new.offset_delta)
        };
        if let Some(original) = batches.and_then(|batches| batches.iter().find(is_same)) {
            return Ok(Some(*original));
        }
        let expected = match batches.and_then(VecDeque::back) {
            // A log that has had records may have known the producer once, and let it expire (KIP-360).
            None if header.base_offset > Offset(0) => sent,
            Some(last) if new.epoch < last.epoch => {
                return Err(AppendError::StaleProducerEpoch { producer, sent: new.epoch, current: last.epoch });
            }
            Some(last) if new.epoch == last.epoch => advance(last.last_sequence, 1),
            None | Some(_) => 0,
        };
        if sent == expected { Ok(None) } else { Err(AppendError::OutOfSequence { producer, sent, expected }) }
    }

    /// Notes a batch that is in the log.
    pub(crate) fn observe(&mut self, header: &Header) {
        if header.producer.is_idempotent() {
            self.remember(Entry::of(header));
        }
    }

    /// Forgets the producers whose last batch is no newer than `cutoff`.
    pub(crate) fn expire(&mut self, cutoff: Timestamp) {
        self.0.retain(|_, batches| batches.back().is_some_and(|last| last.timestamp > cutoff));
    }

    pub(crate) fn to_snapshot(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.put(&self.0.values().flatten().copied().collect::<Vec<_>>());
        let entries = writer.finish().bytes;
        [&SNAPSHOT_VERSION[..], &crc32c::crc32c(&entries).to_be_bytes(), &entries].concat()
    }

    pub(crate) fn from_snapshot(contents: &Bytes) -> Option<Self> {
        let (checksum, entries) = contents.strip_prefix(&SNAPSHOT_VERSION)?.split_first_chunk()?;
        if crc32c::crc32c(entries) != u32::from_be_bytes(*checksum) {
            return None;
        }
        let (entries, mut producers) = (contents.slice_ref(entries), Self::default());
        let mut reader = Reader::new(&entries);

        for _ in 0..reader.get::<i32>().ok()? {
            producers.remember(reader.get().ok()?);
        }
        Some(producers)
    }

    fn remember(&mut self, entry: Entry) {
        let batches = self.0.entry(entry.producer_id).or_insert_with(|| VecDeque::with_capacity(1));
        batches.retain(|old| old.epoch == entry.epoch);
        if batches.len() == REMEMBERED_BATCHES {
            batches.pop_front();
        }
        batches.push_back(entry);
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::batch::{Attributes, BatchBuilder, ProducerStamp};

    use super::*;

    /// The header of two records at `offset`.
    fn pair(offset: i64, epoch: i16, base_sequence: i32) -> Header {
        let mut builder =
            BatchBuilder::new(Attributes::default(), ProducerStamp { id: ProducerId(7), epoch, base_sequence });
        (0..2).for_each(|_| builder.push(Timestamp(100), None, None));
        Header { base_offset: Offset(offset), ..builder.finish().header }
    }

    fn verdict(producers: &Producers, header: Header) -> String {
        match producers.check(&header) {
            Ok(None) => "next".into(),
            Ok(Some(original)) => format!("retry of {}", original.base_offset()),
            Err(AppendError::OutOfSequence { expected, .. }) => format!("expected {expected}"),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn the_last_five_batches_are_recognised_also_through_a_snapshot() {
        let mut live = Producers::default();
        (0..6).for_each(|batch| live.observe(&pair(2 * batch, 1, 2 * batch as i32)));
        let restored = Producers::from_snapshot(&live.to_snapshot().into()).unwrap();
        assert_eq!(restored, live);
        for (epoch, sequence, expected) in [
            (1, 12, "next"),
            (1, 2, "retry of 2"),
            (1, 0, "expected 12"),
            (1, 11, "expected 12"),
            (2, 0, "next"),
            (2, 12, "expected 0"),
            (0, 12, "producer 7 sent epoch 0, and is at epoch 1"),
        ] {
            assert_eq!(verdict(&restored, pair(12, epoch, sequence)), expected);
        }
    }

    #[test]
    fn sequence_numbers_wrap() {
        let mut producers = Producers::default();
        producers.observe(&pair(5, 0, i32::MAX));
        assert_eq!(verdict(&producers, pair(7, 0, 1)), "next");
    }

    #[test]
    fn an_unknown_producer_starts_anywhere_unless_the_log_is_new() {
        assert_eq!(verdict(&Producers::default(), pair(1, 0, 9)), "next");
        assert_eq!(verdict(&Producers::default(), pair(0, 0, 9)), "expected 0");
    }
}
