//! A partition as a plain list: what each offset is known to hold, and which records may rightly be gone.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use kelpie_client::TopicPartition;
use kelpie_wire::batch::{Batch, Marker, Record, TxnResult};
use kelpie_wire::{Bytes, Offset, Timestamp};

use super::records::{RecordId, Sent};
use super::transaction::Transaction;
use crate::clock;
use crate::report::{self, Kind};
use crate::scenario::Topic;

#[derive(Debug)]
pub(crate) struct PartitionHistory {
    pub(super) name: TopicPartition,
    pub(crate) topic: Topic,
    number: u16,
    pub(super) sent: Vec<Sent>,
    /// What has been acknowledged with `acks=all`, or given to a consumer.
    pub(super) log: BTreeMap<Offset, Entry>,
    /// The timestamps that lookups have given to offsets.
    pub(super) found: BTreeSet<(Offset, Timestamp)>,
    pub(super) bounds: Bounds,
    /// The furthest that DeleteRecords has been asked to go, and the furthest that it has said it went.
    pub(super) deletable_before: Offset,
    pub(super) deleted_before: Offset,
    /// The store is known to have the records before this.
    pub(super) tiered_before: Offset,
    /// The log has been seen to start here, and the records before were checked then.
    pub(super) checked_start: Offset,
    forfeits: Vec<Forfeit>,
    /// Transactions that began by these times may show as aborted, or as committed, whatever their result.
    may_abort_until: Option<Duration>,
    may_commit_until: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) timestamp: Timestamp,
    pub(super) content: Content,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    /// By its serial number.
    Record(usize),
    Marker(Marker),
}

/// What leaders have said, in requests that named their epochs. No later leader may know less.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Bounds {
    pub(super) high_watermark: Offset,
    pub(super) last_stable: Offset,
    pub(super) deleted_before: Offset,
}

/// An operator's agreement to go on without the offsets before `end`, other than those that were `kept`.
#[derive(Debug)]
struct Forfeit {
    at: Duration,
    end: Offset,
    kept: BTreeSet<Offset>,
}

/// What may become of a transaction whose marker was given up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Doubt {
    MayAbort,
    EitherWay,
}

impl PartitionHistory {
    pub(super) fn new(name: TopicPartition, number: u16, topic: Topic) -> Self {
        Self {
            name,
            topic,
            number,
            sent: Vec::new(),
            log: BTreeMap::new(),
            found: BTreeSet::new(),
            bounds: Bounds::default(),
            deletable_before: Offset(0),
            deleted_before: Offset(0),
            tiered_before: Offset(0),
            checked_start: Offset(0),
            forfeits: Vec::new(),
            may_abort_until: None,
            may_commit_until: None,
        }
    }

    /// Makes a record that is about to be sent.
    pub(crate) fn send(
        &mut self,
        timestamp: Timestamp,
        key: Bytes,
        value: Option<Bytes>,
        transaction: Option<&Transaction>,
    ) -> Record {
        let headers = vec![self.id(self.sent.len()).to_header()];
        let record = Record { offset: Offset(0), timestamp, key: Some(key), value, headers };
        self.sent.push(Sent {
            record: record.clone(),
            at: clock::now(),
            transaction: transaction.cloned(),
            offset: None,
            is_acknowledged: false,
            copies_destroyed: 0,
        });
        record
    }

    pub(crate) fn acknowledge(&mut self, records: &[Record], base_offset: Offset) {
        for (record, distance) in records.iter().zip(0..) {
            let serial = self.serial_of(record);
            self.sent[serial].is_acknowledged = true;
            self.learn(base_offset + distance, Entry { timestamp: record.timestamp, content: Content::Record(serial) });
        }
        report::count(Kind::Work, "records acknowledged", records.len());
    }

    pub(crate) fn request_deletion(&mut self, before: Offset) {
        tracing::debug!(partition = %self.name, %before, "deleting records");
        self.deletable_before = self.deletable_before.max(before);
    }

    pub(crate) fn acknowledge_deletion(&mut self, before: Offset) {
        self.deleted_before = self.deleted_before.max(before);
    }

    /// The offsets that are known to be committed, in order.
    pub(crate) fn offsets(&self) -> impl DoubleEndedIterator<Item = Offset> {
        self.log.keys().copied()
    }

    pub(super) fn id(&self, serial: usize) -> RecordId {
        RecordId { partition: self.number, serial: serial.try_into().expect("a run is short") }
    }

    /// Fails unless the record is exactly one that was sent here.
    fn serial_of(&self, record: &Record) -> usize {
        let serial = RecordId::of(record).map(|id| usize::from(id.serial));
        let is_sent = |serial: &usize| {
            let unplaced = Record { offset: Offset(0), ..record.clone() };
            self.sent.get(*serial).is_some_and(|sent| sent.record == unplaced)
        };
        serial
            .filter(is_sent)
            .unwrap_or_else(|| panic!("{} has a record that was never sent to it: {record:?}", self.name))
    }

    pub(super) fn entries_in(&self, batch: &Batch) -> Vec<(Offset, Entry)> {
        let (name, base) = (&self.name, batch.header.base_offset);
        let contents = batch.verify().and_then(|()| Ok((Marker::from_batch(batch)?, batch.records()?)));
        let (marker, records) =
            contents.unwrap_or_else(|error| panic!("{name} gave a bad batch at offset {base}: {error}"));
        let entry = |record: Record| {
            let content = marker.map_or_else(|| Content::Record(self.serial_of(&record)), Content::Marker);
            (record.offset, Entry { timestamp: record.timestamp, content })
        };
        records.into_iter().map(entry).collect()
    }

    /// Takes in that an offset is committed with this entry.
    pub(super) fn learn(&mut self, offset: Offset, entry: Entry) {
        if !self.log.contains_key(&offset) {
            tracing::debug!(partition = %self.name, %offset, "committed: {}", self.describe(entry));
        }
        let (name, known) = (&self.name, *self.log.entry(offset).or_insert(entry));
        assert!(
            known == entry,
            "offset {offset} of {name} names two records: first {}, and now {}",
            self.describe(known),
            self.describe(entry)
        );
        let Content::Record(serial) = entry.content else { return };
        // A log that has lost records has also forgotten them, and takes a retry for a new write.
        let may_repeat = self.forfeits.last().is_some_and(|forfeit| self.sent[serial].at <= forfeit.at);
        if let Some(other) = self.sent[serial].offset.replace(offset).filter(|&other| other != offset && !may_repeat) {
            panic!("{name} has {} twice, at offsets {other} and {offset}", self.describe(entry));
        }
    }

    pub(super) fn describe(&self, entry: Entry) -> String {
        match entry.content {
            Content::Record(serial) => format!("record {serial} (sent at {:?})", self.sent[serial].at),
            Content::Marker(marker) => format!("the {:?} marker of producer {}", marker.txn_result, marker.producer.id),
        }
    }

    /// Whether retention or DeleteRecords may have taken it.
    pub(super) fn has_expired(&self, offset: Offset, timestamp: Timestamp) -> bool {
        let age = clock::latest_believed().0 - timestamp.0;
        offset < self.deletable_before || age >= self.topic.retention.as_millis() as i64
    }

    pub(super) fn is_given_up(&self, offset: Offset) -> bool {
        self.forfeits.iter().any(|forfeit| offset < forfeit.end && !forfeit.kept.contains(&offset))
    }

    /// The entries in a range that nothing can rightly have removed.
    pub(super) fn lasting(&self, offsets: Range<Offset>) -> impl Iterator<Item = (Offset, Entry)> {
        let entries = self.log.range(offsets.start..offsets.end.max(offsets.start));
        entries.map(|(&offset, &entry)| (offset, entry)).filter(|&(offset, entry)| {
            !self.has_expired(offset, entry.timestamp) && !self.is_given_up(offset) && !self.may_be_compacted(entry)
        })
    }

    /// Whether a replica that is in sync cannot be without a segment.
    pub(crate) fn needs_local_records(&self) -> bool {
        !self.topic.is_tiered && self.lasting(Offset(0)..Offset(i64::MAX)).next().is_some()
    }

    fn may_be_compacted(&self, entry: Entry) -> bool {
        if !self.topic.is_compacted {
            return false;
        }
        let Content::Record(serial) = entry.content else { return true };
        let own = &self.sent[serial];
        let may_supersede = |other: &Sent| {
            other.record.key == own.record.key && other.offset.is_none_or(|offset| Some(offset) > own.offset)
        };
        own.record.value.is_none()
            || self.result_of(own) != Some(TxnResult::Commit)
            || self.sent.iter().rev().any(may_supersede)
    }

    /// What `read_committed` must make of a record, if that is certain.
    pub(super) fn result_of(&self, sent: &Sent) -> Option<TxnResult> {
        let Some(transaction) = &sent.transaction else { return Some(TxnResult::Commit) };
        let opposite = |result| if result == TxnResult::Commit { TxnResult::Abort } else { TxnResult::Commit };
        transaction.result().filter(|&result| !self.may_show_falsely(transaction, opposite(result)))
    }

    pub(super) fn may_show_falsely(&self, transaction: &Transaction, result: TxnResult) -> bool {
        Some(transaction.began) <= if result == TxnResult::Abort { self.may_abort_until } else { self.may_commit_until }
    }

    pub(crate) fn may_have_lost_markers(&self) -> bool {
        self.may_commit_until.is_some()
    }

    pub(crate) fn doubt(&mut self, doubt: Doubt, until: Duration) {
        self.may_abort_until = self.may_abort_until.max(Some(until));
        if doubt == Doubt::EitherWay {
            self.may_commit_until = self.may_commit_until.max(Some(until));
        }
    }

    /// Gives up the offsets before `end` that neither these batches nor the store have.
    pub(crate) fn give_up_all_but(&mut self, batches: &[Batch], end: Offset, doubt: Doubt) {
        let mut kept = BTreeSet::from_iter(self.log.range(..self.tiered_before).map(|(&offset, _)| offset));
        for (offset, entry) in Vec::from_iter(batches.iter().flat_map(|batch| self.entries_in(batch))) {
            // A deposed leader's last writes. With every other log gone, nothing shows that they were replaced.
            if self.log.get(&offset).is_some_and(|known| *known != entry) {
                report::count(Kind::Remedies, "offsets at which the last log had diverged", 1);
                self.forget(offset..offset + 1);
            }
            kept.insert(offset);
        }
        self.forfeits.push(Forfeit { at: clock::now(), end, kept });
        self.start_over(doubt);
    }

    /// How far a log with these batches is known to agree with the list.
    pub(crate) fn end_of_agreement(&self, batches: &[Batch]) -> Offset {
        let entries = batches.iter().flat_map(|batch| self.entries_in(batch));
        let known = entries.filter_map(|(offset, entry)| Some((offset, *self.log.get(&offset)? == entry)));
        // A retry can put the same record at the same offset in a log that has already gone another way.
        known.take_while(|&(_, agrees)| agrees).last().map_or(Offset(0), |(offset, _)| offset + 1)
    }

    /// Lets the offsets from `end` on be given out again, as after an unclean election.
    pub(crate) fn truncate(&mut self, end: Offset) {
        let end = end.max(self.tiered_before);
        self.forget(end..Offset(i64::MAX));
        self.checked_start = self.checked_start.min(end);
        self.forfeits.push(Forfeit { at: clock::now(), end: Offset(0), kept: BTreeSet::new() });
        self.start_over(Doubt::EitherWay);
    }

    fn forget(&mut self, offsets: Range<Offset>) {
        self.log.retain(|offset, _| !offsets.contains(offset));
        self.found.retain(|(offset, _)| !offsets.contains(offset));
        self.sent.iter_mut().for_each(|sent| _ = sent.offset.take_if(|offset| offsets.contains(offset)));
    }

    fn start_over(&mut self, doubt: Doubt) {
        (self.bounds, self.deleted_before) = Default::default();
        self.doubt(doubt, clock::now());
    }

    /// Notes that a copy of those that were not `readable` is destroyed. They may have been written behind older damage.
    pub(crate) fn note_unreadable(&mut self, offsets: Range<Offset>, readable: &BTreeSet<RecordId>) {
        for serial in 0..self.sent.len() {
            if self.sent[serial].offset.is_some_and(|it| offsets.contains(&it)) && !readable.contains(&self.id(serial))
            {
                self.sent[serial].copies_destroyed = self.sent[serial].copies_destroyed.max(1);
            }
        }
    }

    pub(super) fn destroy_copies(&mut self, records: &BTreeSet<RecordId>) {
        for id in records.iter().filter(|id| id.partition == self.number) {
            self.sent[usize::from(id.serial)].copies_destroyed += 1;
        }
    }
}
