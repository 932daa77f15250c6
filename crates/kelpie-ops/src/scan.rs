//! Reading ranges of offsets, for thousands of them at once, and showing each batch to a visitor.
//!
//! Most scans want a few records, so fetches begin wide and shallow. A broker sends no part of a batch that exceeds a
//! partition's limit, so those that go on are asked again with a larger one. A scan moves only over batches that it
//! was given: see [`crate::stall`].

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use futures_util::future::BoxFuture;
use futures_util::stream::{self, StreamExt};
use kelpie_client::{Client, FetchOptions, Fetched, TopicPartition};
use kelpie_wire::batch::{self, Batch, BatchError, Header, MAX_DECOMPRESSED_BYTES, Moment, TimestampType};
use kelpie_wire::{IsolationLevel, Offset, Timestamp, Uuid};
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::committed::Committed;
use crate::stall::{self, Stall};
use crate::{Error, batches};

/// The second suits the batches of Java's producer, and the fourth those of librdkafka.
const PARTITION_BYTES: [i32; 4] = [2 << 10, 16 << 10, 128 << 10, 1 << 20];
/// Past those limits, only the first partition in a fetch is sure of a batch. So each gets a fetch of its own.
const ALONE_BYTES: i32 = 4 << 20;
/// A fetch names no more partitions than fit into this, so that none is crowded out.
const RESPONSE_BYTES: i32 = 8 << 20;
const CONCURRENT_FETCHES: usize = 4;

/// What looks at the batches of one scan, in their order.
pub(crate) trait Visitor: Send {
    /// Takes a batch, of which only the records in `offsets` belong to the scan. A break ends the scan.
    fn visit(&mut self, batch: &Batch, offsets: &Range<Offset>) -> Result<ControlFlow<()>, BatchError>;
}

/// Which batches a visitor is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum View {
    /// All that the log holds, markers and aborted records too.
    Everything,
    /// Those that a `read_committed` consumer gets, and past the last stable offset, those that it may yet get.
    Consumable,
    /// Those that a `read_uncommitted` consumer gets, which is all but the markers.
    Uncommitted,
}

/// One range of one partition. Several may name the same partition.
#[derive(Debug)]
pub(crate) struct Scan<V: ?Sized> {
    pub(crate) partition: TopicPartition,
    /// What is left of the range, after the last batch that was visited.
    pub(crate) unread: Range<Offset>,
    state: State,
    topic_id: Option<Uuid>,
    pub(crate) visitor: V,
}

/// A scan with any visitor, so that one copy of the code that fetches serves them all.
type AnyScan<'a> = &'a mut Scan<dyn Visitor + 'a>;

#[derive(Debug)]
enum State {
    /// It has yet to reach the last stable offset, if its view knows of one.
    Stable,
    /// A `read_committed` fetch gave nothing. The batch that proves a gap may be one that only another kind gives.
    SeekingProof,
    /// It is past the last stable offset.
    Open,
    Satisfied,
    Failed(Error),
}

impl<V: Visitor> Scan<V> {
    pub(crate) fn new(partition: TopicPartition, unread: Range<Offset>, visitor: V) -> Self {
        Self { partition, unread, visitor, state: State::Stable, topic_id: None }
    }

    /// Gives the visitor, unless the scan failed.
    pub(crate) fn finish(self) -> (TopicPartition, Result<V, Error>) {
        (self.partition, if let State::Failed(error) = self.state { Err(error) } else { Ok(self.visitor) })
    }
}

impl<V: Visitor + ?Sized> Scan<V> {
    /// Whether it has more to read. After a [`run_within`], that means that the budget ran out.
    pub(crate) fn is_pending(&self) -> bool {
        !matches!(self.state, State::Satisfied | State::Failed(_)) && !self.unread.is_empty()
    }

    fn isolation(&self, view: View) -> IsolationLevel {
        match (view, &self.state) {
            (View::Consumable, State::Stable) => IsolationLevel::ReadCommitted,
            _ => IsolationLevel::ReadUncommitted,
        }
    }

    /// Takes what a fetch gave. Only a partition that was alone in it was sure of a batch.
    fn take(&mut self, mut fetched: Fetched, view: View, was_alone: bool) -> Result<(), Error> {
        if fetched.topic_id.is_some_and(|id| *self.topic_id.get_or_insert(id) != id) {
            return Err(Error::Replaced(self.partition.topic.clone()));
        }
        let start = self.unread.start;
        if view != View::Consumable {
            while self.is_pending()
                && let Some(batch) = batches::next_batch(&mut fetched.records)?
            {
                if view == View::Uncommitted && batch.header.attributes.is_control() {
                    self.unread.start = self.unread.start.max(batch.header.next_offset());
                } else {
                    self.show(&batch)?;
                }
            }
        } else if matches!(self.state, State::SeekingProof) {
            let first = batches::next_batch(&mut fetched.records)?;
            self.unread.start = first.map_or(start, |batch| start.max(batch.header.base_offset));
            self.state = State::Stable;
        } else {
            let mut committed = Committed::new(fetched.records, fetched.aborted, start);
            while self.is_pending() {
                let Some(batch) = committed.next_batch()? else {
                    self.unread.start = committed.position();
                    break;
                };
                self.show(&batch)?;
            }
            if matches!(self.state, State::Stable) {
                if (fetched.last_stable..fetched.high_watermark).contains(&self.unread.start) {
                    self.state = State::Open;
                } else if was_alone && self.unread.start == start {
                    self.state = State::SeekingProof;
                }
            }
        }
        Ok(())
    }

    fn show(&mut self, batch: &Batch) -> Result<(), BatchError> {
        let overlaps = batch.header.next_offset() > self.unread.start && batch.header.base_offset < self.unread.end;
        if overlaps && self.visitor.visit(batch, &self.unread)?.is_break() {
            self.state = State::Satisfied;
        }
        self.unread.start = self.unread.start.max(batch.header.next_offset());
        Ok(())
    }
}

/// Whether a batch may hold a record with one of these times. A header gives the latest, and seldom the earliest.
pub(crate) fn may_hold(header: &Header, times: &Range<Timestamp>) -> bool {
    let has_one_time = header.record_count == 1 || header.attributes.timestamp_type() == TimestampType::LogAppendTime;
    header.max_timestamp >= times.start && (header.max_timestamp < times.end || !has_one_time)
}

/// Shows `visit` the offset and the time of each of a batch's records that is in `offsets`.
pub(crate) fn moments(
    Batch { header, body }: &Batch,
    offsets: &Range<Offset>,
    mut visit: impl FnMut(Moment) -> ControlFlow<()>,
) -> Result<ControlFlow<()>, BatchError> {
    let stop = batch::skim(header, body, MAX_DECOMPRESSED_BYTES, |record| match record.moment {
        moment if offsets.contains(&moment.offset) => visit(moment),
        _ => ControlFlow::Continue(()),
    })?;
    Ok(stop.map_or(ControlFlow::Continue(()), ControlFlow::Break))
}

/// Fetches until every scan has reached its end, satisfied its visitor, or failed.
pub(crate) async fn run<V: Visitor>(client: &Client, scans: &mut [Scan<V>], view: View) {
    run_within(client, scans, view, u64::MAX).await;
}

/// As [`run`], but starts no fetch once so many bytes have come. Gives how many did.
pub(crate) async fn run_within<V: Visitor>(
    client: &Client,
    scans: &mut [Scan<V>],
    view: View,
    budget_bytes: u64,
) -> u64 {
    run_any(client, scans.iter_mut().map(|scan| scan as AnyScan<'_>).collect(), view, budget_bytes).await
}

fn run_any<'a>(client: &'a Client, mut scans: Vec<AnyScan<'a>>, view: View, budget_bytes: u64) -> BoxFuture<'a, u64> {
    Box::pin(async move {
        let run = Run { client, view, budget_bytes, spent_bytes: Mutex::new(0), stall: Mutex::default() };
        let mut limits = PARTITION_BYTES.into_iter();
        while run.has_budget() && scans.iter().any(|scan| scan.is_pending()) {
            let (partition_bytes, width) = match limits.next() {
                Some(bytes) => (bytes, (RESPONSE_BYTES / bytes) as usize),
                None => (ALONE_BYTES, 1),
            };
            let pending = scans.iter_mut().map(|scan| &mut **scan as AnyScan<'_>).filter(|scan| scan.is_pending());
            let (committed, others) = pending.partition(|scan| scan.isolation(view) == IsolationLevel::ReadCommitted);
            let packed = pack(committed, width).into_iter().chain(pack(others, width));
            let fetches: Vec<_> = packed.map(|scans| run.fetch(scans, partition_bytes)).collect();
            stream::iter(fetches).buffer_unordered(CONCURRENT_FETCHES).collect::<()>().await;
        }
        run.spent_bytes.into_inner()
    })
}

/// What the fetches of one run share.
struct Run<'a> {
    client: &'a Client,
    view: View,
    budget_bytes: u64,
    spent_bytes: Mutex<u64>,
    stall: Mutex<Stall>,
}

impl Run<'_> {
    fn has_budget(&self) -> bool {
        *self.spent_bytes.lock() < self.budget_bytes
    }

    async fn fetch(&self, scans: Vec<AnyScan<'_>>, partition_bytes: i32) {
        if self.stall.lock().is_hopeless(self.client) {
            return scans.into_iter().for_each(|scan| scan.state = State::Failed(Error::Stalled(scan.unread.start)));
        } else if !self.has_budget() {
            return;
        }
        let is_alone = scans.len() == 1;
        let isolation = scans[0].isolation(self.view);
        // A batch that is over a partition's limit would keep a wider fetch waiting for nothing.
        let has_stalled = is_alone && self.stall.lock().has_begun();
        let max_wait = if has_stalled { stall::MAX_WAIT } else { Default::default() };
        let options = FetchOptions { isolation, max_wait, partition_bytes, broker_bytes: RESPONSE_BYTES };
        let positions: BTreeMap<_, _> = scans.iter().map(|scan| (scan.partition.clone(), scan.unread.start)).collect();
        let mut answers = self.client.fetch_with(positions, options).await;
        let mut has_moved = false;
        for scan in scans {
            let before = scan.unread.start;
            let answer = answers.remove(&scan.partition).unwrap_or(Err(kelpie_client::Error::Unanswered));
            *self.spent_bytes.lock() += answer.as_ref().map_or(0, |it| it.records.len() as u64);
            if let Err(error) = answer.map_err(Error::from).and_then(|it| scan.take(it, self.view, is_alone)) {
                scan.state = State::Failed(error);
            }
            has_moved |= scan.unread.start > before || !scan.is_pending();
        }
        if has_moved {
            *self.stall.lock() = Stall::default();
        } else if is_alone {
            let pause = self.stall.lock().note();
            sleep(pause).await;
        }
    }
}

/// Divides scans into fetches of up to `width`, none of which names a partition twice.
fn pack<V: ?Sized>(mut scans: Vec<&mut Scan<V>>, width: usize) -> Vec<Vec<&mut Scan<V>>> {
    scans.sort_by(|a, b| a.partition.cmp(&b.partition));
    let deepest = scans.chunk_by(|a, b| a.partition == b.partition).map(<[_]>::len).max().unwrap_or(0);
    let count = scans.len().div_ceil(width).max(deepest);
    // Dealt like cards, a partition's scans, which are neighbours, all land in different fetches.
    let mut fetches: Vec<_> = (0..count).map(|_| vec![]).collect();
    for (index, scan) in scans.into_iter().enumerate() {
        fetches[index % count].push(scan);
    }
    fetches
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use kelpie_wire::batch::BatchBuilder;

    use super::*;

    impl Visitor for Vec<i64> {
        fn visit(&mut self, batch: &Batch, offsets: &Range<Offset>) -> Result<ControlFlow<()>, BatchError> {
            moments(batch, offsets, |moment| {
                self.push(moment.offset.0);
                ControlFlow::Continue(())
            })
        }
    }

    fn scan(partition: i32, unread: Range<i64>) -> Scan<Vec<i64>> {
        Scan::new(
            TopicPartition { topic: "orders".into(), partition },
            Offset(unread.start)..Offset(unread.end),
            vec![],
        )
    }

    /// A fetch that gives offsets 10 to 12, from a log that ends at 20.
    fn fetched() -> Fetched {
        let mut builder = BatchBuilder::default();
        (0..3).for_each(|time| builder.push(Timestamp(time), None, None));
        let mut batch = builder.finish();
        batch.header.base_offset = Offset(10);
        Fetched { records: batch.to_vec().into(), ..nothing() }
    }

    fn nothing() -> Fetched {
        Fetched { last_stable: Offset(20), high_watermark: Offset(20), ..Fetched::default() }
    }

    #[test]
    fn no_fetch_is_too_wide_or_names_a_partition_twice() {
        for (width, expected) in [(100, 3), (2, 4), (1, 7)] {
            let mut scans = [0, 1, 2, 0, 3, 0, 2].map(|partition| scan(partition, 0..9));
            let fetches = pack(scans.iter_mut().collect(), width);
            assert_eq!(fetches.len(), expected);
            for fetch in fetches {
                let partitions: BTreeSet<_> = fetch.iter().map(|scan| &scan.partition).collect();
                assert!(partitions.len() == fetch.len() && fetch.len() <= width, "{fetch:?}");
            }
        }
    }

    #[test]
    fn only_a_batch_proves_a_gap() {
        for view in [View::Everything, View::Consumable] {
            let mut scan = scan(0, 4..9);
            scan.take(nothing(), view, true).unwrap();
            assert_eq!(scan.unread, Offset(4)..Offset(9));
            scan.take(fetched(), view, true).unwrap();
            assert!(!scan.is_pending() && scan.visitor.is_empty());
        }
    }

    #[test]
    fn a_range_may_begin_and_end_inside_a_batch() {
        let mut scan = scan(0, 11..12);
        scan.take(fetched(), View::Consumable, false).unwrap();
        assert_eq!(scan.visitor, [11]);
    }

    #[test]
    fn a_batch_that_is_cut_short_stays_unread_and_a_damaged_one_fails() {
        let (mut scan, whole) = (scan(0, 10..13), fetched().records);
        scan.take(Fetched { records: whole.slice(..whole.len() - 1), ..nothing() }, View::Everything, true).unwrap();
        assert_eq!(scan.unread.start, Offset(10));
        let mut damaged = whole.to_vec();
        damaged[40] ^= 1;
        assert!(scan.take(Fetched { records: damaged.into(), ..nothing() }, View::Everything, true).is_err());
    }

    #[test]
    fn a_topic_that_was_made_again_is_not_read_on() {
        let mut scan = scan(0, 10..20);
        let mut random = fastrand::Rng::with_seed(1);
        let mut take = |id| scan.take(Fetched { topic_id: Some(id), ..fetched() }, View::Everything, true);
        assert!(take(Uuid::random(&mut random)).is_ok());
        assert!(matches!(take(Uuid::random(&mut random)), Err(Error::Replaced(_))));
    }
}
