//! Those who use a log: producers of keyed records, transactional ones, consumers, and the cleaner.
//!
//! A record is written as a word: `a=1`, or `a` alone for a tombstone.

use std::collections::HashSet;
use std::time::Duration;

use kelpie_log::{Append, AppendError, Appended, Compaction, Cursor, Io, Limit, View};
use kelpie_wire::batch::{Attributes, Batch, BatchBuilder, Codec, Marker, Producer, ProducerStamp, Record, TxnResult};
use kelpie_wire::{LeaderEpoch, Offset, ProducerId, Timestamp};

use crate::fixture::*;

pub(crate) const EAGER: Compaction = Compaction {
    min_dirty_ratio: 0.0,
    min_lag: Duration::ZERO,
    max_lag: None,
    delete_retention: Duration::from_millis(100),
    purge_before: Offset(i64::MAX),
    key_map_bytes: 1 << 20,
};
/// Closes the active segment too.
pub(crate) const TOTAL: Compaction = Compaction { max_lag: Some(Duration::ZERO), ..EAGER };
/// When what was compacted at [`NOW`] reaches its delete horizon.
pub(crate) const HORIZON: Timestamp = Timestamp(NOW.0 + 100);

pub(crate) fn words(attributes: Attributes, stamp: ProducerStamp, words: &str, time: i64, codec: Codec) -> Batch {
    let mut builder = BatchBuilder::new(attributes, stamp);
    for word in words.split(' ') {
        let (key, value) = word.split_once('=').map_or((word, None), |(key, value)| (key, Some(value.as_bytes())));
        builder.push(Timestamp(time), Some(key.as_bytes()), value);
    }
    builder.finish_compressed(codec.into())
}

pub(crate) fn word_of(record: &Record) -> String {
    let parts: Vec<_> = record.key.iter().chain(&record.value).map(|part| str::from_utf8(part).unwrap()).collect();
    parts.join("=")
}

/// A transactional producer, together with its coordinator.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Transactor {
    pub(crate) producer: Producer,
    pub(crate) sequence: i32,
    pub(crate) coordinator_epoch: i32,
    pub(crate) append: Append,
}

impl Transactor {
    pub(crate) fn classic(id: i64) -> Self {
        let append = Append { now: Timestamp(0), ..PLAIN };
        Self { producer: Producer { id: ProducerId(id), epoch: 0 }, sequence: 0, coordinator_epoch: 0, append }
    }

    pub(crate) fn kip_890(id: i64) -> Self {
        let classic = Self::classic(id);
        Self { append: Append { epoch_per_transaction: true, ..classic.append }, ..classic }
    }

    pub(crate) fn stamp(&self) -> ProducerStamp {
        ProducerStamp { base_sequence: self.sequence, ..ProducerStamp::unsequenced(self.producer) }
    }

    pub(crate) fn try_send(
        &self,
        log: &TestLog,
        text: &str,
        verified_at: Option<i64>,
    ) -> Result<Appended, AppendError> {
        let batch = words(Attributes::TRANSACTIONAL, self.stamp(), text, self.append.now.0, Codec::None);
        log.append(batch, Append { verified_at: verified_at.map(Offset), ..self.append }, &log.config)
    }

    /// Asks the coordinator only if a broker would.
    pub(crate) fn send(&mut self, log: &TestLog, text: &str) -> Appended {
        let view = log.view();
        let verified_at = (!view.has_open_transaction(self.producer)).then_some(view.end().offset().0);
        let appended = self.try_send(log, text, verified_at).unwrap();
        self.sequence += text.split(' ').count() as i32;
        appended
    }

    /// Writes a marker in the current epoch.
    pub(crate) fn try_mark(&self, log: &TestLog, txn_result: TxnResult) -> Result<Appended, AppendError> {
        let marker =
            Marker { producer: self.producer, txn_result, coordinator_epoch: LeaderEpoch(self.coordinator_epoch) };
        log.append_marker(marker, self.append, &log.config)
    }

    pub(crate) fn end(&mut self, log: &TestLog, txn_result: TxnResult) -> Appended {
        if self.append.epoch_per_transaction {
            (self.producer.epoch, self.sequence) = (self.producer.epoch + 1, 0);
        }
        self.try_mark(log, txn_result).unwrap()
    }

    pub(crate) fn transact(&mut self, log: &TestLog, text: &str, txn_result: TxnResult) {
        self.send(log, text);
        self.end(log, txn_result);
    }
}

impl TestLog {
    pub(crate) fn send(&self, text: &str, time: i64) {
        self.put(words(Attributes::default(), ProducerStamp::NONE, text, time, Codec::None), PLAIN);
    }

    pub(crate) fn clean(&self, settings: Compaction, now: Timestamp) {
        self.compact(&settings, &self.config, now, &|| false).unwrap();
    }

    /// Every record and marker, and `_` for an empty batch.
    pub(crate) fn story(&self) -> String {
        let tell = |batch: Batch| match Marker::from_batch(&batch).unwrap() {
            Some(marker) => vec![format!("{:?}", marker.txn_result)],
            None if batch.header.record_count == 0 => vec!["_".into()],
            None => batch.records().unwrap().iter().map(word_of).collect(),
        };
        self.view().batches(Offset(0)).map(Result::unwrap).flat_map(tell).collect::<Vec<_>>().join(" ")
    }

    /// What a `read_committed` consumer gets from an offset on.
    pub(crate) fn committed(&self, from: i64) -> String {
        let records = consume(&self.view(), Offset(from), ONE_BATCH, &mut Cursor::default());
        records.iter().map(word_of).collect::<Vec<_>>().join(" ")
    }
}

/// Fetches up to the last stable offset, and uses each fetch's aborted list as the Java client does.
pub(crate) fn consume(view: &View, mut offset: Offset, limit: Limit, cursor: &mut Cursor) -> Vec<Record> {
    let mut records = Vec::new();
    while offset < view.last_stable().offset() {
        let place = view.locate(offset, view.last_stable(), cursor, Io::Blocking).unwrap();
        let batches = batches_in(view.load(place, limit, cursor, Io::Blocking).unwrap());
        assert!(!batches.is_empty(), "a consumer is stuck at {offset}");
        let (mut listed, mut aborting) = (view.aborted(offset, cursor.offset(), Io::Blocking).unwrap(), HashSet::new());
        for batch in batches {
            let (header, producer) = (batch.header, batch.header.producer.id);
            let begun = listed.extract_if(.., |abort| abort.first_offset <= header.last_offset());
            aborting.extend(begun.map(|abort| abort.producer));
            if Marker::from_batch(&batch).unwrap().is_some_and(|marker| marker.txn_result == TxnResult::Abort) {
                aborting.remove(&producer);
            } else if !header.attributes.is_control() && !aborting.contains(&producer) {
                records.extend(batch.records().unwrap().into_iter().filter(|record| record.offset >= offset));
            }
            offset = header.next_offset();
        }
    }
    records
}
