//! `<next offset>.snapshot`: an int16 version, 1, the CRC-32C of the rest, and an array of [`Entry`].
//!
//! Kafka writes one entry for a producer, for its last batch. We write one for each batch remembered, oldest first,
//! because our snapshots are frequent enough to fall among a producer's unanswered requests. Kafka keeps the last, so
//! that one has the time of the producer's last marker, if that came later.

use kelpie_wire::{Bytes, LeaderEpoch, Message, Offset, ProducerId, Reader, Timestamp, Writer, crc32c};

use super::{NO_SEQUENCE, Producers, Remembered, State};

const VERSION: [u8; 2] = 1_i16.to_be_bytes();

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
struct Entry {
    producer_id: ProducerId,
    epoch: i16,
    last_sequence: i32,
    /// `None` if the producer has only markers in this epoch.
    last_offset: Option<Offset>,
    offset_delta: i32,
    timestamp: Timestamp,
    coordinator_epoch: Option<LeaderEpoch>,
    current_txn_first_offset: Option<Offset>,
}

impl State {
    fn entries(&self, producer_id: ProducerId) -> impl Iterator<Item = Entry> {
        let entry = move |batch: Option<&Remembered>, timestamp| Entry {
            producer_id,
            epoch: self.epoch,
            last_sequence: batch.map_or(NO_SEQUENCE, |batch| batch.last_sequence),
            last_offset: batch.map(|batch| batch.last_offset),
            offset_delta: batch.map_or(0, |batch| batch.offset_delta),
            timestamp,
            coordinator_epoch: self.coordinator_epoch,
            current_txn_first_offset: self.transaction_start,
        };
        let last = self.batches.back();
        let marker = last.is_none_or(|last| last.timestamp != self.last_timestamp);
        let marker = marker.then(|| entry(last, self.last_timestamp));
        self.batches.iter().map(move |batch| entry(Some(batch), batch.timestamp)).chain(marker)
    }

    fn restore(&mut self, entry: Entry) {
        let Entry { last_sequence, offset_delta, timestamp, .. } = entry;
        self.note_activity(entry.epoch, timestamp);
        (self.coordinator_epoch, self.transaction_start) = (entry.coordinator_epoch, entry.current_txn_first_offset);
        if let Some(last_offset) = entry.last_offset
            && self.batches.back().is_none_or(|last| last.last_offset != last_offset)
        {
            self.remember(Remembered { last_sequence, last_offset, offset_delta, timestamp });
        }
    }
}

impl Producers {
    pub(crate) fn to_snapshot(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.put(&self.states.iter().flat_map(|(&id, state)| state.entries(id)).collect::<Vec<_>>());
        let entries = writer.finish().bytes;
        [&VERSION[..], &crc32c::of(&entries).to_be_bytes(), &entries].concat()
    }

    pub(crate) fn from_snapshot(contents: &Bytes) -> Option<Self> {
        let (checksum, entries) = contents.strip_prefix(&VERSION)?.split_first_chunk()?;
        if crc32c::of(entries) != u32::from_be_bytes(*checksum) {
            return None;
        }
        let (entries, mut producers) = (contents.slice_ref(entries), Self::default());
        let mut reader = Reader::new(&entries);
        for _ in 0..reader.get::<i32>().ok()? {
            let entry: Entry = reader.get().ok()?;
            producers.states.entry(entry.producer_id).or_default().restore(entry);
        }
        producers.transaction_starts = producers.states.values().filter_map(|state| state.transaction_start).collect();
        Some(producers)
    }
}
