//! One partition's part in a replay.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use kelpie_client::{Fetched, TopicPartition};
use kelpie_wire::batch::{self, Batch, BatchError, MAX_DECOMPRESSED_BYTES, Moment, Record, Unpacked};
use kelpie_wire::{Offset, Timestamp};

use crate::committed::Committed;

/// The offsets of one partition that are left to read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lane {
    /// The partition.
    pub partition: TopicPartition,
    /// The first of them.
    pub position: Offset,
    /// The one to stop before, if new records are not waited for. A record that is too late brings it forward.
    pub end: Option<Offset>,
    /// Where the end is expected to be, for showing progress.
    pub likely_end: Offset,
    /// Whether a transaction was open at the end, and hid records that may be wanted.
    pub ends_at_open_transaction: bool,
}

impl Lane {
    /// Whether nothing is left.
    pub fn is_finished(&self) -> bool {
        self.end.is_some_and(|end| self.position >= end)
    }

    /// Picks the committed batches out of a fetch from the position, which stays where it is.
    ///
    /// The lane ends at the first committed record whose time is at or after `too_late`.
    pub(super) fn sift(&mut self, fetched: Fetched, too_late: Option<Timestamp>) -> Result<Stretch, BatchError> {
        let mut committed = Committed::new(fetched.records, fetched.aborted, self.position);
        let mut batches = VecDeque::new();
        while self.holds(committed.position())
            && let Some(batch) = committed.next_batch()?
        {
            if let Some(time) = too_late.filter(|&time| batch.header.max_timestamp >= time)
                && let Some(offset) = self.first_at_or_after(&batch, time)?
            {
                (self.end, self.ends_at_open_transaction) = (Some(offset), false);
            }
            batches.push_back(batch);
        }
        let reached = self.end.map_or(committed.position(), |end| end.min(committed.position()));
        let offsets = self.position..reached.max(self.position);
        Ok(Stretch { untaken: offsets.start, offsets, batches, front: None, next: None })
    }

    fn holds(&self, offset: Offset) -> bool {
        offset >= self.position && self.end.is_none_or(|end| offset < end)
    }

    fn first_at_or_after(&self, batch: &Batch, time: Timestamp) -> Result<Option<Offset>, BatchError> {
        batch::skim(&batch.header, &batch.body, MAX_DECOMPRESSED_BYTES, |record| match record.moment {
            Moment { offset, timestamp } if timestamp >= time && self.holds(offset) => ControlFlow::Break(offset),
            _ => ControlFlow::Continue(()),
        })
    }
}

/// The committed records in a range of offsets. Only one batch at a time is decompressed.
#[derive(Debug)]
pub(super) struct Stretch {
    pub(super) offsets: Range<Offset>,
    batches: VecDeque<Batch>,
    /// The rest of the first batch, once it has been opened.
    front: Option<Unpacked>,
    next: Option<Record>,
    /// The offset after the last record that was taken.
    untaken: Offset,
}

impl Stretch {
    /// Decodes batches until there is a record to take whose time is wanted, and says whether there is.
    pub(super) fn decode(&mut self, times: &Range<Timestamp>) -> Result<bool, BatchError> {
        let is_wanted = |Moment { offset, timestamp }| self.offsets.contains(&offset) && times.contains(&timestamp);
        while self.next.is_none()
            && let Some(batch) = self.batches.front()
        {
            if self.front.is_none() && batch.header.max_timestamp >= times.start {
                self.front = Some(batch.unpack()?);
            }
            self.next = self.front.as_mut().map_or(Ok(None), |front| front.next_where(is_wanted))?;
            if self.next.is_none() {
                self.front = None;
                self.batches.pop_front();
            }
        }
        Ok(self.next.is_some())
    }

    pub(super) fn peek(&self) -> Option<&Record> {
        self.next.as_ref()
    }

    pub(super) fn take(&mut self) -> Option<Record> {
        self.next.take().inspect(|record| self.untaken = record.offset + 1)
    }

    /// Where to fetch from to get all that has not been taken.
    pub(super) fn position(&self) -> Offset {
        let next = self.next.as_ref().map(|record| record.offset);
        let next = next.or_else(|| self.batches.front().map(|batch| batch.header.base_offset));
        next.map_or(self.offsets.end, |offset| offset.clamp(self.untaken, self.offsets.end))
    }

    /// The size of its largest batch, as fetched.
    pub(super) fn largest_batch_bytes(&self) -> usize {
        self.batches.iter().map(|batch| batch.header.size).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use kelpie_wire::batch::{Attributes, BatchBuilder, Codec, ProducerStamp};

    use super::*;

    /// Batches with gaps and markers between them, and the offset and time of each record that is no marker.
    fn log(random: &mut Rng) -> (Vec<Batch>, Vec<(i64, i64)>) {
        let (mut batches, mut records, mut offset) = (Vec::new(), Vec::new(), 0);
        for _ in 0..12 {
            let attributes = if random.u8(..4) == 0 { Attributes::CONTROL } else { Attributes::default() };
            let mut builder = BatchBuilder::new(attributes, ProducerStamp::NONE);
            let base_offset = offset + random.i64(0..2);
            offset = base_offset + random.i64(1..5);
            for offset in base_offset..offset {
                let time = offset + random.i64(0..8);
                builder.push(Timestamp(time), None, None);
                records.extend((!attributes.is_control()).then_some((offset, time)));
            }
            let mut batch = builder.finish_compressed(random.choice([Codec::None, Codec::Lz4]).unwrap().into());
            batch.header.base_offset = Offset(base_offset);
            batches.push(batch);
        }
        (batches, records)
    }

    #[test]
    fn each_wanted_record_comes_once_wherever_fetches_and_reading_break_off() {
        for seed in 0..500 {
            let random = &mut Rng::with_seed(seed);
            let (batches, records) = log(random);
            let (start, end, scan) =
                (random.i64(0..10), random.i64(0..=batches[11].header.next_offset().0), random.bool());
            let times = Timestamp(random.i64(0..20))..Timestamp(random.i64(10..50));
            let mut lane = Lane {
                partition: TopicPartition { topic: "orders".into(), partition: 0 },
                position: Offset(start),
                end: Some(Offset(end)),
                likely_end: Offset(end),
                ends_at_open_transaction: false,
            };
            let mut given = Vec::new();
            while !lane.is_finished() {
                let unread = batches.iter().filter(|batch| batch.header.next_offset() > lane.position);
                let records = unread.flat_map(Batch::to_vec).take(random.usize(..400)).collect();
                let fetched = Fetched { records, ..Fetched::default() };
                let mut stretch = lane.sift(fetched, (!scan).then_some(times.end)).unwrap();
                while random.u8(..5) > 0 && stretch.decode(&times).unwrap() {
                    given.extend(stretch.take().map(|record| (record.offset.0, record.timestamp.0)));
                }
                lane.position = stretch.position();
            }
            let expected = records.into_iter().filter(|(offset, _)| (start..end).contains(offset));
            let expected = expected.take_while(|&(_, time)| scan || time < times.end.0);
            let expected: Vec<_> = expected.filter(|&(_, time)| times.contains(&Timestamp(time))).collect();
            assert_eq!(given, expected, "seed {seed}");
        }
    }
}
