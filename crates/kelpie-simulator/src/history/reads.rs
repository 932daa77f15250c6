//! Checks of what was read: from a leader, from the replicas' disks, and from the start of a partition to its end.

use std::collections::{BTreeMap, BTreeSet};

use kelpie_wire::batch::{Batch, Marker, TxnResult};
use kelpie_wire::messages::fetch::{AbortedTransaction, PartitionData};
use kelpie_wire::{Bytes, ErrorCode, IsolationLevel, NodeId, Offset, Records};

use super::partition::{Bounds, Content, Entry, PartitionHistory};
use super::records::{RecordId, Sent};
use crate::report::{self, Kind};

/// A fetch that is about to be sent, with the latest epoch that any client has heard of.
#[derive(Debug)]
pub(crate) struct Fetch {
    offset: Offset,
    isolation: IsolationLevel,
    known: Bounds,
}

/// What one reader has been given.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    pub(crate) position: Offset,
    /// The offset of each key's last committed record, if it was read with `read_committed`.
    latest: BTreeMap<Option<Bytes>, Offset>,
}

impl Reading {
    pub(crate) fn starting_at(position: Offset) -> Self {
        Self { position, latest: BTreeMap::new() }
    }
}

impl PartitionHistory {
    pub(crate) fn begin_fetch(&self, reading: &Reading, isolation: IsolationLevel) -> Fetch {
        Fetch { offset: reading.position, isolation, known: self.bounds }
    }

    /// Checks a leader's answer, and moves the reader past it.
    pub(crate) fn end_fetch(
        &mut self,
        fetch: &Fetch,
        answer: PartitionData,
        reading: &mut Reading,
    ) -> Result<(), ErrorCode> {
        if answer.error_code == ErrorCode::OFFSET_OUT_OF_RANGE {
            self.require_none_lost(
                fetch.offset,
                (fetch.offset + 1).min(fetch.known.high_watermark),
                "it is out of range",
            );
        }
        answer.error_code.into_result()?;
        self.note_bounds(&answer);
        let mut bytes = answer.records.and_then(Records::into_bytes).unwrap_or_default();
        let mut aborted = answer.aborted_transactions.unwrap_or_default();
        // The last batch may be cut short.
        while let Ok(batch) = Batch::split_from(&mut bytes) {
            let result =
                (fetch.isolation == IsolationLevel::ReadCommitted).then(|| result_for_reader(&batch, &mut aborted));
            for (offset, entry) in self.entries_in(&batch) {
                self.learn(offset, entry);
                if offset < reading.position {
                    continue;
                }
                self.require_none_lost(reading.position, offset, "a fetch passed over it");
                assert!(offset >= fetch.known.deleted_before, "{} gave offset {offset}, which was deleted", self.name);
                reading.position = offset + 1;
                if let (Content::Record(serial), Some(result)) = (entry.content, result) {
                    self.note_result(serial, offset, result, reading);
                }
                report::count(Kind::Work, "records and markers fetched", 1);
            }
            self.require_none_lost(reading.position, batch.header.next_offset(), "a fetch passed over it");
            reading.position = reading.position.max(batch.header.next_offset());
        }
        Ok(())
    }

    fn note_bounds(&mut self, answer: &PartitionData) {
        let log_start = answer.log_start_offset.unwrap_or_default();
        self.note_log_start(log_start);
        let bounds = &mut self.bounds;
        bounds.high_watermark = bounds.high_watermark.max(answer.high_watermark.unwrap_or_default());
        bounds.last_stable = bounds.last_stable.max(answer.last_stable_offset.unwrap_or_default());
        bounds.deleted_before = bounds.deleted_before.max(log_start.min(self.deleted_before));
    }

    pub(super) fn note_log_start(&mut self, log_start: Offset) {
        self.require_none_lost(self.checked_start, log_start, "the log starts after it");
        self.checked_start = self.checked_start.max(log_start);
    }

    fn note_result(&self, serial: usize, offset: Offset, result: TxnResult, reading: &mut Reading) {
        let Sent { record, transaction, .. } = &self.sent[serial];
        if result == TxnResult::Commit {
            reading.latest.insert(record.key.clone(), offset);
        }
        if let Some(transaction) = transaction.as_ref().filter(|it| !self.may_show_falsely(it, result)) {
            let verb = if result == TxnResult::Commit { "got" } else { "was told to drop" };
            transaction.ended(result, format_args!("read_committed {verb} offset {offset} of {}", self.name));
        }
    }

    fn require_none_lost(&self, start: Offset, end: Offset, symptom: &str) {
        if let Some((offset, entry)) = self.lasting(start..end).next() {
            panic!("{} has lost offset {offset}, {}: {symptom}", self.name, self.describe(entry));
        }
    }

    /// Checks a `read_committed` reading from the log's start to its end, once all is quiet.
    pub(crate) fn conclude_reading(&mut self, start: Offset, reading: &Reading) {
        let name = self.name.clone();
        self.require_none_lost(Offset(0), start, "the log starts after it");
        assert!(
            start >= self.deleted_before,
            "{name} starts at {start}, and was deleted up to {}",
            self.deleted_before
        );
        for &(offset, timestamp) in &self.found {
            let stored = self.log.get(&offset).map_or(timestamp, |entry| entry.timestamp);
            assert!(stored == timestamp, "a lookup gave offset {offset} of {name} the time {timestamp}, not {stored}");
        }
        self.require_latest_values(&reading.latest, "a reader");
    }

    /// Compaction leaves each key's last value, and brings no deleted key back.
    fn require_latest_values(&self, latest: &BTreeMap<Option<Bytes>, Offset>, who: &str) {
        if !self.topic.is_compacted {
            return;
        }
        let committed = self.sent.iter().filter(|sent| self.result_of(sent) == Some(TxnResult::Commit));
        for (sent, offset) in
            committed.filter_map(|sent| Some((sent, sent.offset.filter(|&it| !self.is_given_up(it))?)))
        {
            let key = &sent.record.key;
            let may_delete = |other: &Sent| {
                (&other.record.key, &other.record.value) == (key, &None)
                    && other.offset.is_none_or(|other| other >= offset)
                    && self.result_of(other) != Some(TxnResult::Abort)
            };
            let found = latest.get(key);
            assert!(
                found.map_or_else(|| self.sent.iter().any(may_delete), |&found| found >= offset),
                "for {who} of {}, the key {key:?} is at offset {found:?}, but it was set to {:?} at {offset}",
                self.name,
                sent.record.value
            );
        }
    }

    /// Checks the local log of a replica that is in sync, once all is quiet.
    pub(crate) fn check_replica(&mut self, node: NodeId, batches: &[Batch]) {
        let entries = BTreeMap::from_iter(batches.iter().flat_map(|batch| self.entries_in(batch)));
        let name = self.name.clone();
        for (offset, entry) in &entries {
            if let Some(&known) = self.log.get(offset).filter(|&known| known != entry) {
                let (own, known) = (self.describe(*entry), self.describe(known));
                panic!("at offset {offset} of {name}, broker {node} has {own} in place of {known}");
            }
        }
        let local_start = entries.keys().next().copied().filter(|_| self.topic.is_tiered);
        let start = if self.topic.is_tiered { local_start.unwrap_or(Offset(i64::MAX)) } else { Offset(0) };
        if let Some((offset, entry)) = self.lasting(start..Offset(i64::MAX)).find(|(it, _)| !entries.contains_key(it)) {
            panic!("broker {node} is in sync, and lacks offset {offset} of {name}, {}", self.describe(entry));
        }
        self.require_abort_markers(node, &entries, batches);
        let mut latest = BTreeMap::new();
        for (&offset, entry) in &entries {
            if let Content::Record(serial) = entry.content
                && self.result_of(&self.sent[serial]) != Some(TxnResult::Abort)
            {
                latest.insert(self.sent[serial].record.key.clone(), offset);
            }
        }
        if !self.may_have_lost_markers() {
            self.require_latest_values(&latest, &format!("broker {node}'s replica"));
        }
    }

    /// A replica that has an aborted record and lacks its marker would show it to `read_committed`.
    fn require_abort_markers(&self, node: NodeId, entries: &BTreeMap<Offset, Entry>, batches: &[Batch]) {
        for batch in batches.iter().filter(|batch| batch.header.attributes.is_transactional()) {
            let offsets = batch.header.base_offset..batch.header.next_offset();
            let Some((offset, Entry { content: Content::Record(serial), .. })) = entries.range(offsets).next() else {
                continue;
            };
            let marker = entries.range(offset..).find_map(|(_, entry)| match entry.content {
                Content::Marker(marker) if marker.producer.id == batch.header.producer.id => Some(marker.txn_result),
                _ => None,
            });
            assert!(
                self.result_of(&self.sent[*serial]) != Some(TxnResult::Abort) || marker == Some(TxnResult::Abort),
                "offset {offset} of {} was aborted, but its marker on broker {node} is {marker:?}",
                self.name
            );
        }
    }

    /// An operator may give up an acknowledged record, but only faults may destroy it. `copies` are all that exist.
    pub(crate) fn require_last_copies(&self, copies: &BTreeSet<RecordId>) {
        let is_kept_for_good = |sent: &Sent| {
            // One whose offset was forgotten may have been anywhere.
            !self.topic.is_compacted && !self.has_expired(sent.offset.unwrap_or_default(), sent.record.timestamp)
        };
        for (serial, sent) in self.sent.iter().enumerate().filter(|(_, it)| it.is_acknowledged && is_kept_for_good(it))
        {
            assert!(
                copies.contains(&self.id(serial)) || sent.copies_destroyed >= self.topic.min_insync_replicas(),
                "record {serial} of {} (sent at {:?}, offset {:?}) is on no disk, though faults destroyed only {} of its copies",
                self.name,
                sent.at,
                sent.offset,
                sent.copies_destroyed
            );
        }
    }
}

/// What a `read_committed` consumer makes of a batch. `aborted` loses each transaction whose marker goes by.
fn result_for_reader(batch: &Batch, aborted: &mut Vec<AbortedTransaction>) -> TxnResult {
    let header = &batch.header;
    let covers =
        |it: &AbortedTransaction| it.producer_id == header.producer.id && it.first_offset <= header.last_offset();
    if let Ok(Some(Marker { txn_result: TxnResult::Abort, .. })) = Marker::from_batch(batch) {
        aborted.retain(|it| !covers(it));
    }
    if header.attributes.is_transactional() && aborted.iter().any(covers) {
        TxnResult::Abort
    } else {
        TxnResult::Commit
    }
}
