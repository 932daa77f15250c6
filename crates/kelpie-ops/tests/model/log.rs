//! A partition made from a seed, both as the batches that a broker holds and as a plain list of records.

use fastrand::Rng;
use kelpie_wire::batch::{Attributes, Batch, BatchBuilder, Codec, Marker, Producer, ProducerStamp, TxnResult};
use kelpie_wire::{LeaderEpoch, Offset, ProducerId, Timestamp};

pub(crate) const MINUTE: i64 = 60_000;
/// When the logs begin. They grow by about a minute a record.
pub(crate) const DAWN: i64 = 1_700_000_000_000;
/// Long after they end.
pub(crate) const NOW: Timestamp = Timestamp(DAWN + 100_000 * MINUTE);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Committed,
    Aborted,
    Open,
    Marker,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) offset: i64,
    pub(crate) time: i64,
    pub(crate) kind: Kind,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Log {
    pub(crate) batches: Vec<Batch>,
    /// Every record in the batches, those before the start too.
    pub(crate) entries: Vec<Entry>,
    /// Each aborted transaction's producer, first offset and marker.
    pub(crate) aborted: Vec<(i64, i64, i64)>,
    pub(crate) start: i64,
    pub(crate) end: i64,
    /// The producer of the open transaction, and its first offset.
    open: Option<(i64, i64)>,
}

impl Log {
    /// A log of plain batches with these times.
    pub(crate) fn of(batches: impl IntoIterator<Item = Vec<i64>>) -> Self {
        let mut log = Self::default();
        batches.into_iter().for_each(|times| log.append(&times));
        log
    }

    /// A log with transactions, compaction and deletion, and unless it is ordered, with odd timestamps.
    pub(crate) fn random(random: &mut Rng, is_ordered: bool) -> Self {
        let (mut log, mut clock) = (Self::default(), DAWN);
        for _ in 0..random.usize(..40) {
            // Compaction leaves a gap, or a batch without records. It always leaves the last batch.
            match random.u8(..8) {
                0 => log.end += random.i64(1..300),
                1 => log.append_emptied(),
                _ => {}
            }
            let mut time = || {
                clock += random.i64(0..3) * MINUTE;
                match random.u8(..24) {
                    _ if is_ordered => clock,
                    0 | 1 => clock - random.i64(1..600) * MINUTE,
                    2 | 3 => clock + random.i64(1..600) * MINUTE,
                    4 => NOW.0 + 600 * MINUTE,
                    5 => -1,
                    _ => clock,
                }
            };
            let mut times: Vec<_> = (0..4).map(|_| time()).collect();
            times.truncate(random.usize(1..=4));
            match (random.u8(..6), log.open) {
                (0 | 1, Some(_)) => log.close(if random.bool() { TxnResult::Commit } else { TxnResult::Abort }, clock),
                (2 | 3, _) => log.append_in_transaction(&times),
                _ => log.append(&times),
            }
        }
        if random.u8(..4) > 0 && log.open.is_some() {
            log.close(TxnResult::Commit, clock);
        }
        log.start = if random.bool() { 0 } else { random.i64(0..=log.last_stable()) };
        log
    }

    pub(crate) fn append(&mut self, times: &[i64]) {
        self.push(BatchBuilder::default(), times, Kind::Committed);
    }

    pub(crate) fn append_in_transaction(&mut self, times: &[i64]) {
        let (id, _) = *self.open.get_or_insert((self.end % 3, self.end));
        let stamp = ProducerStamp::unsequenced(Producer { id: ProducerId(id), epoch: 0 });
        self.push(BatchBuilder::new(Attributes::TRANSACTIONAL, stamp), times, Kind::Open);
    }

    pub(crate) fn close(&mut self, txn_result: TxnResult, time: i64) {
        let (id, first) = self.open.take().unwrap();
        let kind = if txn_result == TxnResult::Commit { Kind::Committed } else { Kind::Aborted };
        self.entries.iter_mut().filter(|entry| entry.kind == Kind::Open).for_each(|entry| entry.kind = kind);
        self.aborted.extend((txn_result == TxnResult::Abort).then_some((id, first, self.end)));
        self.entries.push(Entry { offset: self.end, time, kind: Kind::Marker });
        let producer = Producer { id: ProducerId(id), epoch: 0 };
        self.place(Marker { producer, txn_result, coordinator_epoch: LeaderEpoch(0) }.to_batch(Timestamp(time)));
    }

    fn append_emptied(&mut self) {
        let mut batch = BatchBuilder::default().finish();
        batch.header.last_offset_delta = 2;
        batch.seal();
        self.place(batch);
    }

    fn push(&mut self, mut builder: BatchBuilder, times: &[i64], kind: Kind) {
        for (offset, &time) in (self.end..).zip(times) {
            builder.push(Timestamp(time), None, Some(offset.to_string().as_bytes()));
            self.entries.push(Entry { offset, time, kind });
        }
        self.place(builder.finish_compressed(if self.end % 3 == 0 { Codec::Snappy } else { Codec::None }.into()));
    }

    fn place(&mut self, mut batch: Batch) {
        batch.header.base_offset = Offset(self.end);
        self.end = batch.header.next_offset().0;
        self.batches.push(batch);
    }

    pub(crate) fn last_stable(&self) -> i64 {
        self.open.map_or(self.end, |(_, first)| first)
    }

    /// The records that have not been deleted, markers too.
    pub(crate) fn live(&self) -> impl DoubleEndedIterator<Item = Entry> + Clone {
        self.entries.iter().copied().filter(|entry| entry.offset >= self.start)
    }

    /// Those that a `read_committed` consumer gets, or may yet get.
    pub(crate) fn consumable(&self) -> impl DoubleEndedIterator<Item = Entry> + Clone {
        self.live().filter(|entry| matches!(entry.kind, Kind::Committed | Kind::Open))
    }
}
