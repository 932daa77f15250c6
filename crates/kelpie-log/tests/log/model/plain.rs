//! A log as a list, which answers every question by walking it.

use std::rc::Rc;

use kelpie_log::{EpochEnd, Found, Limit, Retention};
use kelpie_wire::batch::Batch;
use kelpie_wire::{LeaderEpoch, Offset, Timestamp};

use crate::fixture::NOW;

pub(super) struct Stored {
    pub(super) batch: Batch,
    times: Vec<Timestamp>,
    segment: Offset,
}

#[derive(Clone, Default)]
pub(super) struct Model {
    /// Deleted ones too.
    pub(super) batches: Vec<Rc<Stored>>,
    pub(super) segments: Vec<Offset>,
    /// Every epoch that there has been, and where it began.
    epochs: Vec<(LeaderEpoch, Offset)>,
    pub(super) start: Offset,
    pub(super) high_watermark: Offset,
    pub(super) synced: Offset,
    pub(super) end: Offset,
    /// The end of the last batch that had to wait for a sync.
    pub(super) held: Offset,
}

impl Model {
    pub(super) fn new() -> Self {
        Self::starting_at(Offset(0))
    }

    pub(super) fn starting_at(start: Offset) -> Self {
        Self { segments: vec![start], start, high_watermark: start, end: start, ..Self::default() }
    }

    pub(super) fn active(&self) -> Offset {
        *self.segments.last().unwrap()
    }

    pub(super) fn batches_of(&self, segment: Offset) -> impl Iterator<Item = &Batch> {
        self.batches.iter().filter(move |stored| stored.segment == segment).map(|stored| &stored.batch)
    }

    fn size_of(&self, segment: Offset) -> u64 {
        self.batches_of(segment).map(|batch| batch.header.size as u64).sum()
    }

    pub(super) fn begin_epoch(&mut self, epoch: LeaderEpoch) {
        if self.epochs.last().is_none_or(|&(latest, _)| latest < epoch) {
            self.epochs.retain(|&(_, start)| start < self.end);
            self.epochs.push((epoch, self.end));
        }
    }

    /// Says whether the batch waits for a sync.
    pub(super) fn append(&mut self, mut batch: Batch, epoch: LeaderEpoch, sync_every: Option<u64>, limit: u64) -> bool {
        if self.size_of(self.active()) + batch.header.size as u64 > limit {
            self.roll();
        }
        (batch.header.base_offset, batch.header.leader_epoch) = (self.end, epoch);
        self.store(batch);
        if sync_every.is_some_and(|records| (self.end - self.synced) as u64 >= records) {
            self.held = self.end;
        } else if self.held <= self.synced {
            self.high_watermark = self.end;
        }
        self.held > self.synced
    }

    /// Takes a leader's batch, which may come after a gap.
    pub(super) fn copy(&mut self, batch: Batch, limit: u64) {
        self.end = batch.header.base_offset;
        if self.size_of(self.active()) + batch.header.size as u64 > limit {
            self.segments.push(self.end);
        }
        self.store(batch);
    }

    fn store(&mut self, batch: Batch) {
        self.begin_epoch(batch.header.leader_epoch);
        self.end = batch.header.next_offset();
        let times = batch.records().unwrap().iter().map(|record| record.timestamp).collect();
        self.batches.push(Rc::new(Stored { batch, times, segment: self.active() }));
    }

    pub(super) fn forget_empty_epochs(&mut self) {
        self.epochs.retain(|&(_, begun)| begun.max(self.start) < self.end);
    }

    /// Where the batch that holds `offset` begins, or `offset` itself if none does.
    pub(super) fn batch_boundary(&self, offset: Offset) -> Offset {
        let mut headers = self.batches.iter().map(|stored| stored.batch.header);
        headers.find(|header| header.last_offset() >= offset).map_or(offset, |header| header.base_offset.min(offset))
    }

    pub(super) fn truncate(&mut self, offset: Offset) {
        if offset >= self.end {
            return;
        } else if offset <= self.start {
            return *self = Self::starting_at(offset);
        }
        self.batches.retain(|stored| stored.batch.header.last_offset() < offset);
        self.segments.retain(|&base| base <= offset);
        let end = self.batches_of(self.active()).last().map_or(self.active(), |batch| batch.header.next_offset());
        let high_watermark = self.high_watermark;
        self.restart(self.start, end);
        self.high_watermark = high_watermark.min(self.end);
    }

    pub(super) fn sync(&mut self) {
        (self.synced, self.high_watermark) = (self.end, self.end);
    }

    fn roll(&mut self) {
        self.sync();
        self.segments.push(self.end);
    }

    pub(super) fn tidy(&mut self, retention: Retention) {
        while self.size_of(self.segments[0]) > 0 {
            let (oldest, next) = (self.segments[0], self.segments.get(1).copied().unwrap_or(self.end));
            let newest = self.batches_of(oldest).map(|batch| batch.header.max_timestamp.0).max().unwrap();
            let is_old = retention.age.is_some_and(|age| newest >= 0 && NOW.0 - newest > age.as_millis() as i64);
            let rest: u64 = self.segments[1..].iter().map(|&segment| self.size_of(segment)).sum();
            let is_surplus = retention.bytes.is_some_and(|bytes| rest >= bytes);
            if next > self.high_watermark || !(next <= self.start || is_old || is_surplus) {
                return;
            } else if self.segments.len() == 1 {
                self.roll();
            }
            self.segments.remove(0);
            self.start = self.start.max(next);
        }
    }

    /// Loses the batches from `end` on, and starts again at `start`.
    pub(super) fn restart(&mut self, start: Offset, end: Offset) {
        self.batches.retain(|stored| stored.batch.header.base_offset < end);
        self.epochs.retain(|&(_, begun)| begun < end);
        if start > end {
            self.segments = vec![start];
        }
        (self.start, self.end, self.held) = (start, end.max(start), Offset(0));
        self.sync();
        self.tidy(Retention::default());
    }

    pub(super) fn size(&self) -> u64 {
        self.segments.iter().map(|&segment| self.size_of(segment)).sum()
    }

    /// The undeleted records below `bound`.
    pub(super) fn records(&self, bound: Offset) -> impl Iterator<Item = Found> {
        let all = self.batches.iter().flat_map(|stored| {
            let header = &stored.batch.header;
            let found = |(&timestamp, delta)| Found {
                offset: header.base_offset + delta,
                timestamp,
                leader_epoch: header.leader_epoch,
            };
            stored.times.iter().zip(0..).map(found)
        });
        all.filter(move |record| (self.start..bound).contains(&record.offset))
    }

    pub(super) fn find_time(&self, time: Timestamp, bound: Offset) -> Option<Found> {
        self.records(bound).find(|record| record.timestamp >= time)
    }

    pub(super) fn find_max_timestamp(&self, bound: Offset) -> Option<Found> {
        let largest = self.records(bound).map(|record| record.timestamp).max()?;
        self.find_time(largest, bound).filter(|_| largest > Timestamp::NONE)
    }

    /// The bytes available, those loaded, and the offset to fetch next.
    pub(super) fn fetch(&self, offset: Offset, bound: Offset, limit: Limit) -> (u64, Vec<u8>, Offset) {
        let is_wanted = |stored: &&Rc<Stored>| (offset..bound).contains(&stored.batch.header.last_offset());
        let wanted: Vec<_> = self.batches.iter().filter(is_wanted).collect();
        let (mut bytes, mut next) = (Vec::new(), offset);
        for stored in wanted.iter().take_while(|stored| stored.segment == wanted[0].segment) {
            if bytes.len() + stored.batch.header.size > limit.max_bytes && !(bytes.is_empty() && limit.at_least_one) {
                break;
            }
            bytes.append(&mut stored.batch.to_vec());
            next = stored.batch.header.next_offset();
        }
        (wanted.iter().map(|stored| stored.batch.header.size as u64).sum(), bytes, next)
    }

    pub(super) fn epoch_at(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.epochs.iter().rfind(|&&(_, start)| start <= offset).map(|&(epoch, _)| epoch)
    }

    pub(super) fn epoch_end(&self, asked: LeaderEpoch) -> Option<EpochEnd> {
        let first = self.epoch_at(self.start);
        let mut kept = self.epochs.iter().filter(|&&(epoch, _)| Some(epoch) >= first);
        let epoch = kept.clone().rfind(|&&(epoch, _)| epoch <= asked).map_or(asked, |&(epoch, _)| epoch);
        match kept.find(|&&(epoch, _)| epoch > asked) {
            Some(&(_, start)) => Some(EpochEnd { epoch, offset: start.max(self.start) }),
            None => (self.epoch_at(self.end) == Some(asked)).then_some(EpochEnd { epoch, offset: self.end }),
        }
    }
}
