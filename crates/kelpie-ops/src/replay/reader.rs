//! One partition's part in a replay.

use std::collections::VecDeque;
use std::ops::Range;

use kelpie_client::{Fetched, TopicPartition};
use kelpie_wire::batch::{Batch, BatchError, Codec, Moment, Record, Unpacked};
use kelpie_wire::{Offset, Timestamp};

use crate::committed::Committed;
use crate::cutoff::{Cutoff, Outlook};
use crate::scan;

/// How far a replay has read one partition, and where it is to stop.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionReader {
    /// The partition.
    pub partition: TopicPartition,
    /// The next offset to read.
    pub position: Offset,
    /// The offset to stop before, if new records are not waited for.
    pub end: Option<Offset>,
    /// Where the range is expected to end, for showing progress.
    pub likely_end: Offset,
    /// The end of what was sorted together with [`Plan::last_given`](super::Plan::last_given).
    pub sorted_end: Option<Offset>,
}

impl PartitionReader {
    /// Whether nothing is left.
    pub fn is_finished(&self) -> bool {
        self.end.is_some_and(|end| self.position >= end)
    }

    /// The offsets that it has yet to read, apart from those that were written after a plan that follows was made.
    pub fn backlog(&self) -> Range<Offset> {
        self.position..self.end.unwrap_or(self.likely_end)
    }

    /// The offset to stop before for now.
    pub(super) fn limit(&self) -> Option<Offset> {
        self.end.into_iter().chain(self.sorted_end).min()
    }

    pub(super) fn is_at_limit(&self) -> bool {
        self.limit().is_some_and(|limit| self.position >= limit)
    }

    /// Picks the committed batches out of a fetch from the position, which stays where it is.
    ///
    /// The reader ends early if the cutoff says that it may. The outlook is that after the last batch.
    pub(super) fn sift(
        &mut self,
        fetched: Fetched,
        cutoff: &mut Cutoff,
    ) -> Result<(FetchedRecords, Outlook), BatchError> {
        let mut committed = Committed::new(fetched.records, fetched.aborted, self.position);
        let mut batches = VecDeque::new();
        let mut outlook = Outlook::Within;
        while self.limit().is_none_or(|limit| committed.position() < limit)
            && let Some(batch) = committed.next_batch()?
        {
            outlook = cutoff.observe(&batch.header);
            if outlook == Outlook::Past {
                self.end = self.end.into_iter().chain([committed.position()]).min();
            }
            batches.push_back(batch);
        }
        let reached = self.limit().map_or(committed.position(), |limit| limit.min(committed.position()));
        let offsets = self.position..reached.max(self.position);
        Ok((FetchedRecords { untaken: offsets.start, offsets, batches, front: None, next: None }, outlook))
    }
}

/// The committed records in a range of offsets. Only one batch at a time is decompressed.
#[derive(Debug)]
pub(super) struct FetchedRecords {
    pub(super) offsets: Range<Offset>,
    batches: VecDeque<Batch>,
    /// The rest of the first batch, once it has been opened.
    front: Option<Unpacked>,
    next: Option<(Record, Codec)>,
    /// The offset after the last record that was taken.
    untaken: Offset,
}

impl FetchedRecords {
    /// Decodes batches until there is a record to take whose time is wanted, and says whether there is.
    pub(super) fn decode(&mut self, times: &Range<Timestamp>) -> Result<bool, BatchError> {
        let is_wanted = |Moment { offset, timestamp }| self.offsets.contains(&offset) && times.contains(&timestamp);
        while self.next.is_none()
            && let Some(batch) = self.batches.front()
        {
            if self.front.is_none() && scan::may_hold(&batch.header, times) {
                self.front = Some(batch.unpack()?);
            }
            match self.front.as_mut().map_or(Ok(None), |front| front.next_where(is_wanted))? {
                Some(record) => self.next = Some((record, batch.header.attributes.codec()?)),
                None => {
                    self.front = None;
                    self.batches.pop_front();
                }
            }
        }
        Ok(self.next.is_some())
    }

    pub(super) fn peek(&self) -> Option<&(Record, Codec)> {
        self.next.as_ref()
    }

    pub(super) fn advance(&mut self) {
        if let Some((record, _)) = self.next.take() {
            self.untaken = record.offset + 1;
        }
    }

    /// Takes the next record whose time is wanted.
    pub(super) fn take(&mut self, times: &Range<Timestamp>) -> Result<Option<(Record, Codec)>, BatchError> {
        self.decode(times)?;
        Ok(self.next.take().inspect(|(record, _)| self.untaken = record.offset + 1))
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.batches.is_empty()
    }

    /// Splits off the first batch, and those after it that fit into so many bytes. None may have been opened.
    pub(super) fn split_front(&mut self, max_bytes: usize) -> Option<Self> {
        let mut bytes = self.batches.front()?.header.size;
        let fits = |batch: &&Batch| {
            bytes += batch.header.size;
            bytes <= max_bytes
        };
        let count = 1 + self.batches.iter().skip(1).take_while(fits).count();
        let batches = self.batches.drain(..count).collect();
        let offsets = self.untaken..self.position();
        self.untaken = offsets.end;
        Some(Self { untaken: offsets.start, offsets, batches, front: None, next: None })
    }

    /// Where to fetch from to get all that has not been taken.
    pub(super) fn position(&self) -> Offset {
        let next = self.next.as_ref().map(|(record, _)| record.offset);
        let next = next.or_else(|| self.batches.front().map(|batch| batch.header.base_offset));
        next.map_or(self.offsets.end, |offset| offset.clamp(self.untaken, self.offsets.end))
    }
}
