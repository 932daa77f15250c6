//! Finding the offset that is so many records from another.

use std::ops::{ControlFlow, Range};

use kelpie_client::Client;
use kelpie_wire::Offset;
use kelpie_wire::batch::{Batch, BatchError};

use super::counting::records_within;
use crate::offsets::Rows;
use crate::scan::{self, Scan, View, Visitor};
use crate::survey::Each;

/// How much wider each window is than the last, for each record that is still missing.
const WIDENING: i64 = 4;

/// How a search for a record ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Nth {
    /// It is at this offset.
    At(Offset),
    /// The range has only so many records.
    Only(i64),
}

/// Finds the record that is number `n`, from 1, in each range.
pub(super) async fn nth(client: &Client, ranges: Each<(Range<Offset>, i64)>, view: View) -> Rows<Nth> {
    let scan = |(partition, (range, n))| Scan::new(partition, range, Counter { n, outcome: Nth::Only(0) });
    let mut scans: Vec<_> = ranges.into_iter().map(scan).collect();
    scan::run(client, &mut scans, view).await;
    scans.into_iter().map(Scan::finish).map(|(partition, counter)| (partition, counter.map(|it| it.outcome))).collect()
}

/// Finds the record that is number `n` from the end of each range.
///
/// A fetch only reads forwards, so this counts ever wider windows, each before the last, until one holds the record.
pub(super) async fn nth_back(client: &Client, ranges: Each<(Range<Offset>, i64)>, view: View) -> Rows<Nth> {
    let search = |(partition, (unread, n))| (partition, Backwards { unread, n, passed: 0 });
    let mut searches: Each<_> = ranges.into_iter().map(search).collect();
    let mut ended = Rows::new();
    let mut located = Each::new();
    let mut stride = 1;
    while !searches.is_empty() {
        let windows = searches.iter().map(|(partition, search)| (partition.clone(), (search.window(stride), i64::MAX)));
        let counts = nth(client, windows.collect(), view).await;
        for ((partition, mut search), count) in std::mem::take(&mut searches).into_iter().zip(counts.into_values()) {
            let Ok(Nth::Only(records)) = count else {
                ended.insert(partition, count);
                continue;
            };
            let window = search.window(stride);
            search.unread.end = window.start;
            search.passed += records;
            if search.passed >= search.n {
                located.insert(partition, (window, search.passed - search.n + 1));
            } else if search.unread.is_empty() {
                ended.insert(partition, Ok(Nth::Only(search.passed)));
            } else {
                searches.insert(partition, search);
            }
        }
        stride = stride.saturating_mul(WIDENING);
    }
    ended.extend(nth(client, located, view).await);
    ended
}

#[derive(Debug)]
struct Backwards {
    unread: Range<Offset>,
    n: i64,
    passed: i64,
}

impl Backwards {
    fn window(&self, stride: i64) -> Range<Offset> {
        let offsets = (self.n - self.passed).saturating_mul(stride);
        (self.unread.end + -offsets).max(self.unread.start)..self.unread.end
    }
}

#[derive(Debug)]
struct Counter {
    n: i64,
    outcome: Nth,
}

impl Visitor for Counter {
    fn visit(&mut self, batch: &Batch, offsets: &Range<Offset>) -> Result<ControlFlow<()>, BatchError> {
        let Nth::Only(mut passed) = self.outcome else { return Ok(ControlFlow::Break(())) };
        if let Some(records) = records_within(&batch.header, offsets).filter(|records| passed + records < self.n) {
            self.outcome = Nth::Only(passed + records);
            return Ok(ControlFlow::Continue(()));
        }
        scan::moments(batch, offsets, |record| {
            passed += 1;
            self.outcome = if passed < self.n { Nth::Only(passed) } else { Nth::At(record.offset) };
            if passed < self.n { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::Timestamp;
    use kelpie_wire::batch::BatchBuilder;

    use super::*;

    #[test]
    fn records_are_numbered_across_gaps_and_from_inside_a_batch() {
        let batches = [10, 20, 30].map(|base_offset| {
            let mut builder = BatchBuilder::default();
            (0..3).for_each(|time| builder.push(Timestamp(time), None, None));
            let mut batch = builder.finish();
            batch.header.base_offset = Offset(base_offset);
            batch
        });
        let at = |offset| Nth::At(Offset(offset));
        for (n, expected) in [(1, at(11)), (3, at(20)), (5, at(22)), (6, at(30)), (7, Nth::Only(6))] {
            let mut counter = Counter { n, outcome: Nth::Only(0) };
            let _ = batches.iter().try_for_each(|batch| counter.visit(batch, &(Offset(11)..Offset(31))).unwrap());
            assert_eq!(counter.outcome, expected, "number {n}");
        }
    }
}
