//! What a log has promised, and holding a node that has just started to that.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use kelpie_log::{Cursor, Io, View};
use kelpie_wire::batch::{Batch, Record};
use kelpie_wire::{Bytes, Offset, Timestamp, Uuid};

use super::node::Node;
use crate::clients::consume;
use crate::fixture::EVERYTHING;
use crate::model::plain::Model;

#[derive(Clone)]
pub(super) struct Promise {
    pub(super) topic_id: Uuid,
    /// Only its batches count: all that were written and not truncated, deleted and compacted ones too.
    pub(super) written: Model,
    /// From the start that was acknowledged to the one that was asked for.
    pub(super) start: RangeInclusive<Offset>,
    /// From the end of what was acknowledged as synced to the end of what was written.
    pub(super) end: RangeInclusive<Offset>,
    /// Records before this may be in tiered storage alone.
    pub(super) offloaded: Offset,
    /// What the other replicas are known to have.
    pub(super) committed: Option<Offset>,
    /// The records that compaction may have removed.
    pub(super) compacted: BTreeSet<Offset>,
    /// Whether the log may be gone, or half way to being emptied, so that it need not know its producers.
    pub(super) is_doomed: bool,
    /// Whether the last topic of this name may still be there.
    pub(super) may_find_other_topic: bool,
}

impl Promise {
    /// That of an empty log.
    pub(super) fn new(topic: u8) -> Self {
        Self {
            topic_id: Uuid([topic; 16]),
            written: Model::new(),
            start: Offset(0)..=Offset(0),
            end: Offset(0)..=Offset(0),
            offloaded: Offset(0),
            committed: None,
            compacted: BTreeSet::new(),
            is_doomed: false,
            may_find_other_topic: false,
        }
    }

    /// What holds on the way from this to `after`.
    pub(super) fn until(self, after: &Self) -> Self {
        let span = |one: &RangeInclusive<Offset>, other: &RangeInclusive<Offset>| {
            *one.start().min(other.start())..=*one.end().max(other.end())
        };
        Self {
            start: span(&self.start, &after.start),
            end: span(&self.end, &after.end),
            committed: self.committed.max(after.committed),
            written: if self.written.batches.len() > after.written.batches.len() { &self } else { after }
                .written
                .clone(),
            ..after.clone()
        }
    }

    /// Gives what the node promises from here on.
    pub(super) fn check(&self, node: &Node) -> Self {
        assert!(self.may_find_other_topic || !node.found_other_topic, "a deleted topic is back");
        let view = node.log.view();
        let (start, end) = (view.start(), view.end().offset());
        if node.is_new {
            assert!(self.is_doomed || self.end.start().0 == 0, "the partition is lost");
            assert_eq!((start, end), (Offset(0), Offset(0)));
            return Self { topic_id: self.topic_id, ..Self::new(0) };
        }
        assert!(self.start.contains(&start), "it starts at {start}, outside {:?}", self.start);
        assert!(self.end.contains(&end), "it ends at {end}, outside {:?}", self.end);
        assert!(view.local_start() <= start.max(self.offloaded), "it lacks what is before {}", view.local_start());
        let high_watermark = view.high_watermark().offset();
        assert!(
            high_watermark <= self.committed.unwrap_or(end).max(view.local_start()),
            "it shows uncommitted records"
        );

        let mut kept = self.written.clone();
        (kept.start, kept.high_watermark, kept.end) = (view.local_start(), high_watermark, end);
        kept.batches.retain(|stored| stored.batch.header.next_offset() <= end);
        let producers = node.log.producers().unwrap();
        // Deleted batches may be lost like any others, and then only the producers tell how many were.
        while kept.producers() != producers
            && kept.start == end
            && kept
                .batches
                .pop_if(|last| self.is_doomed || last.batch.header.base_offset >= *self.end.start())
                .is_some()
        {}
        assert_eq!(producers, kept.producers());
        assert_eq!(view.last_stable().offset().max(kept.start), kept.last_stable());
        self.check_records(&view, &kept);
        self.check_committed(&view, &kept);

        let (start, end) = (*self.start.start()..=start, *self.end.start()..=end);
        let committed = self.committed.map(|committed| committed.min(kept.end));
        let compacted = self.compacted.iter().copied().filter(|&offset| offset < kept.end).collect();
        let mut found = Self { written: kept, start, end, committed, compacted, is_doomed: false, ..self.clone() };
        // It is being served, so it must outlast the next cut.
        found.note_synced();
        found
    }

    /// Every record that has been written must survive from now on.
    pub(super) fn note_synced(&mut self) {
        let last = self.written.batches.last().map(|last| last.batch.header.next_offset());
        if let Some(synced) = last.filter(|last| last > self.start.end()) {
            self.end = synced.max(*self.end.start())..=*self.end.end();
        }
    }

    fn check_records(&self, view: &View, kept: &Model) {
        let mut found = records_of(view.batches(kept.start).map(Result::unwrap), kept.start);
        let times: Vec<_> = found.values().map(|record| (record.offset, record.timestamp)).collect();
        for stored in &kept.batches {
            for (offset, record) in records_of([stored.batch.clone()], kept.start) {
                match found.remove(&offset) {
                    Some(same) => assert_eq!(same, record),
                    None => assert!(self.compacted.contains(&offset), "the record at {offset} is lost"),
                }
                assert_eq!(view.epochs().at(offset), Some(stored.batch.header.leader_epoch), "the epoch at {offset}");
            }
        }
        assert!(found.is_empty(), "these were never written, or were truncated: {found:?}");
        // A lookup does not go on to the tiered part by itself.
        for &(_, time) in times.iter().step_by(3).filter(|_| view.start() == kept.start) {
            let expected = times.iter().find(|&&(_, other): &&(Offset, Timestamp)| other >= time).copied();
            let found = view.find_time(time, view.end(), Io::Blocking).unwrap();
            assert_eq!(found.map(|found| (found.offset, found.timestamp)), expected);
        }
    }

    /// A `read_committed` consumer gets no aborted record, and ends up with the right value for each key.
    fn check_committed(&self, view: &View, kept: &Model) {
        let (stable, aborted) = (kept.last_stable(), kept.aborted(kept.start, kept.end));
        // Gaps here are anywhere. Real ones never end at the last stable offset, where a consumer would wait.
        if !kept
            .batches
            .iter()
            .any(|it| (it.batch.header.base_offset..it.batch.header.next_offset()).contains(&(stable + -1)))
        {
            return;
        }
        let is_committed = |batch: &Batch| {
            let (producer, offset) = (batch.header.producer.id, batch.header.base_offset);
            let is_aborted = aborted.iter().any(|&(id, first, last)| id == producer && (first..last).contains(&offset));
            !is_aborted && !batch.header.attributes.is_control()
        };
        let mut expected = records_of(kept.batches.iter().map(|it| it.batch.clone()).filter(is_committed), kept.start);
        expected.split_off(&stable);
        let consumed = consume(view, kept.start, EVERYTHING, &mut Cursor::default());
        assert!(consumed.iter().all(|record| expected.contains_key(&record.offset)), "an aborted record is served");
        assert!(consumed.len() == expected.len() || !self.compacted.is_empty(), "a committed record is hidden");
        assert_eq!(table_of(&consumed), table_of(expected.values()));
    }
}

pub(super) fn records_of(batches: impl IntoIterator<Item = Batch>, from: Offset) -> BTreeMap<Offset, Record> {
    let records = batches.into_iter().flat_map(|batch| batch.records().unwrap());
    records.filter(|record| record.offset >= from).map(|record| (record.offset, record)).collect()
}

fn table_of<'a>(records: impl IntoIterator<Item = &'a Record>) -> BTreeMap<&'a Option<Bytes>, &'a Option<Bytes>> {
    let mut table: BTreeMap<_, _> = records.into_iter().map(|record| (&record.key, &record.value)).collect();
    table.retain(|_, value| value.is_some());
    table
}
