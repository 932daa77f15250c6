//! Giving records in the order of their times.
//!
//! The last record in a log may be the earliest, so all are read before the first is given. A replay that follows does
//! that in waves: it reads until every partition has caught up, gives what it has, and begins again.

use std::mem;

use bytes::{Buf, BufMut};
use kelpie_wire::batch::{Codec, Record};
use kelpie_wire::{Bytes, Offset, Timestamp};

use super::fetcher::Fetcher;
use super::parallel::Parallel;
use super::{AtHand, Error, Plan};
use crate::sorter::{SortKey, Sorted, Sorter};

const BUDGET_BYTES: usize = 24 << 20;

#[derive(Debug)]
pub(super) struct Ordered {
    pub(super) parallel: Parallel,
    stage: Stage,
    /// For each reader, offsets that the wave has passed, each with the latest time before it. The first is its start.
    marks: Vec<Vec<(Offset, Timestamp)>>,
    last_given: Option<SortKey>,
}

#[derive(Debug)]
enum Stage {
    Gathering(Sorter),
    Giving { sorted: Sorted, next: Option<(SortKey, Entry)> },
}

/// A record with the index of its reader.
type Entry = (usize, Record, Codec);

impl Ordered {
    pub(super) fn new(plan: &Plan, parallel: Parallel) -> Self {
        let stage = Stage::Gathering(Sorter::new(BUDGET_BYTES));
        Self { parallel, stage, marks: starts(plan).collect(), last_given: plan.last_given }
    }

    pub(super) fn peek(&mut self) -> Result<Option<AtHand<'_>>, Error> {
        let Stage::Giving { sorted, next } = &mut self.stage else { return Ok(None) };
        if next.is_none() {
            *next = sorted.next().map_err(Error::Spill)?.map(|(key, bytes)| (key, decode(key, bytes)));
        }
        Ok(next.as_ref().map(|(_, (reader, record, codec))| (*reader, record, *codec)))
    }

    pub(super) fn advance(&mut self) {
        if let Stage::Giving { next, .. } = &mut self.stage {
            self.last_given = next.take().map(|(key, _)| key).or(self.last_given);
        }
    }

    /// Puts each reader back far enough to read all that has not been given.
    pub(super) fn rewind(&self, plan: &mut Plan) {
        plan.last_given = self.last_given;
        for (reader, marks) in plan.readers.iter_mut().zip(&self.marks) {
            reader.sorted_end = reader.sorted_end.or(self.last_given.map(|_| reader.position));
            let passed = marks.partition_point(|&(_, time)| self.last_given.is_some_and(|key| time < key.timestamp));
            reader.position = marks[passed.saturating_sub(1)].0;
        }
    }

    pub(super) async fn fill(&mut self, fetcher: &mut Fetcher) -> Result<bool, Error> {
        if matches!(self.stage, Stage::Giving { .. }) {
            self.begin_wave(fetcher);
            if fetcher.open_readers().next().is_none() {
                return Ok(false);
            }
        }
        let has_more = self.parallel.fill(fetcher).await?;
        self.gather(&fetcher.plan)?;
        while self.parallel.sift(&fetcher.plan).await {
            self.gather(&fetcher.plan)?;
        }
        let has_caught_up =
            fetcher.open_readers().all(|(reader, state)| reader.limit().is_none() && state.has_caught_up);
        if (!has_more || has_caught_up)
            && let Stage::Gathering(sorter) = &mut self.stage
        {
            let sorted = mem::replace(sorter, Sorter::new(BUDGET_BYTES)).finish().map_err(Error::Spill)?;
            self.stage = Stage::Giving { sorted, next: None };
        }
        Ok(true)
    }

    fn begin_wave(&mut self, fetcher: &mut Fetcher) {
        fetcher.plan.last_given = None;
        fetcher.plan.readers.iter_mut().for_each(|reader| reader.sorted_end = None);
        fetcher.states.iter_mut().for_each(|state| state.has_caught_up = false);
        *self = Self::new(&fetcher.plan, mem::take(&mut self.parallel));
    }

    /// Moves the records at hand into the sorter, but for those that an earlier run has given.
    fn gather(&mut self, plan: &Plan) -> Result<(), Error> {
        let Stage::Gathering(sorter) = &mut self.stage else { return Ok(()) };
        // A partition that was added has been read from offset 0.
        self.marks.resize(plan.readers.len(), vec![(Offset(0), Timestamp(i64::MIN))]);
        let mut marked = None;
        while let Some((reader, record, codec)) = self.parallel.peek(plan)? {
            let Record { timestamp, offset, .. } = *record;
            let key = SortKey { timestamp, partition: plan.readers[reader].partition.partition, offset };
            if Some(key) > self.last_given {
                sorter.push(key, |bytes| encode(bytes, reader, record, codec)).map_err(Error::Spill)?;
            }
            // Each share of a round gets one mark.
            let marks = &mut self.marks[reader];
            let latest = marks.last().map_or(timestamp, |&(_, latest)| latest.max(timestamp));
            marks.truncate(marks.len() - usize::from(marked.replace(reader) == Some(reader)));
            marks.push((offset + 1, latest));
            self.parallel.advance();
        }
        Ok(())
    }
}

fn starts(plan: &Plan) -> impl Iterator<Item = Vec<(Offset, Timestamp)>> {
    plan.readers.iter().map(|reader| vec![(reader.position, Timestamp(i64::MIN))])
}

fn encode(bytes: &mut Vec<u8>, reader: usize, record: &Record, codec: Codec) {
    bytes.put_u32(reader as u32);
    bytes.put_u8(codec as u8);
    let headers = record.headers.iter().flat_map(|(key, value)| [Some(key), value.as_ref()]);
    for part in [record.key.as_ref(), record.value.as_ref()].into_iter().chain(headers) {
        bytes.put_i32(part.map_or(-1, |part| part.len() as i32));
        bytes.put_slice(part.map_or(&[], |part| part));
    }
}

/// Reads what [`encode`] wrote, to memory or to a file that no other process can open.
fn decode(SortKey { timestamp, offset, .. }: SortKey, mut bytes: Bytes) -> Entry {
    let part = |bytes: &mut Bytes| usize::try_from(bytes.get_i32()).ok().map(|length| bytes.split_to(length));
    let reader = bytes.get_u32() as usize;
    let codec = Codec::ALL[usize::from(bytes.get_u8())];
    let key = part(&mut bytes);
    let value = part(&mut bytes);
    let mut headers = Vec::new();
    while bytes.has_remaining() {
        headers.push((part(&mut bytes).unwrap_or_default(), part(&mut bytes)));
    }
    (reader, Record { offset, timestamp, key, value, headers }, codec)
}
