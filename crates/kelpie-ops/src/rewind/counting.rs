//! Reading the log to count the records that moves pass over.

use std::ops::{ControlFlow, Range};

use kelpie_client::{Client, TopicPartition};
use kelpie_wire::batch::{Batch, BatchError, Header, Moment};
use kelpie_wire::{Offset, Timestamp};
use tokio::time::timeout;

use super::{Budget, Caveat, Count, Cut, Disorder, Move, Uncounted};
use crate::scan::{self, Scan, View, Visitor};

/// Producers' clocks always put a few records on the wrong side of a time. One in so many is worth a warning.
const NOTABLE_DISORDER: i64 = 10;

/// Reads as much of the uncounted moves as the budget allows. `time` is the one that they lead to, if any.
///
/// A group must be movable while its old records are out of reach, so a failure only leaves a count inexact.
pub(super) async fn count<'a>(
    client: &Client,
    moves: impl Iterator<Item = (&'a TopicPartition, &'a mut Move)>,
    time: Option<Timestamp>,
    view: View,
    budget: Budget,
) {
    let uncounted = moves.filter(|(_, step)| step.count.uncounted == Some(Uncounted::OverBudget));
    let (mut scans, steps): (Vec<_>, Vec<_>) = uncounted
        .map(|(partition, step)| {
            let (from, to) = step.offsets();
            let tally = Tally { time: time.filter(|_| to < from), ..Tally::default() };
            (Scan::new(partition.clone(), step.span(), tally), step)
        })
        .unzip();
    // The scans keep what they have seen when the time is up.
    let _ = timeout(budget.time, scan::run_within(client, &mut scans, view, budget.bytes)).await;
    for (scan, step) in scans.into_iter().zip(steps) {
        let unread = Count::unread(&scan.unread);
        match scan.finish().1 {
            Ok(tally) => {
                step.caveat = tally.is_notably_disordered().then_some(Caveat::OutOfOrder).or(step.caveat);
                step.count = tally.with(unread);
            }
            Err(error) if error.is_read_denied() => step.count.uncounted = Some(Uncounted::ReadDenied),
            Err(error) => step.count.uncounted = Some(Uncounted::Failed(error.to_string())),
        }
    }
}

/// How many records a batch has, if its header proves them all to be among these offsets.
pub(super) fn records_within(header: &Header, offsets: &Range<Offset>) -> Option<i64> {
    (offsets.start <= header.base_offset && header.next_offset() <= offsets.end).then_some(header.record_count.into())
}

#[derive(Debug, Default)]
struct Tally {
    time: Option<Timestamp>,
    older: i64,
    others: i64,
    /// By how many the older records have ever outnumbered the others, and where.
    best_lead: i64,
    cut: Option<Cut>,
}

impl Tally {
    fn is_older(&self, timestamp: Timestamp) -> bool {
        timestamp > Timestamp::NONE && self.time.is_some_and(|time| timestamp < time)
    }

    /// Takes records that are all on one side of the time, and end before `next`.
    fn add(&mut self, records: i64, are_older: bool, next: Offset) {
        *(if are_older { &mut self.older } else { &mut self.others }) += records;
        if self.older - self.others > self.best_lead {
            self.best_lead = self.older - self.others;
            self.cut = Some(Cut { offset: next, left_out: self.others });
        }
    }

    fn is_notably_disordered(&self) -> bool {
        self.older > 0 && self.older * NOTABLE_DISORDER >= self.older + self.others
    }

    fn with(self, unread: Count) -> Count {
        let disorder = Disorder { older: self.older, cut: self.cut.filter(|_| unread.is_exact()) };
        let records = self.older + self.others + unread.records;
        Count { records, disorder: (self.older > 0).then_some(disorder), ..unread }
    }
}

impl Visitor for Tally {
    fn visit(&mut self, batch: &Batch, offsets: &Range<Offset>) -> Result<ControlFlow<()>, BatchError> {
        let header = &batch.header;
        let has_no_older = self.time.is_none_or(|time| !scan::may_hold(header, &(Timestamp(0)..time)));
        if let Some(records) = records_within(header, offsets).filter(|_| has_no_older) {
            self.add(records, false, header.next_offset());
            return Ok(ControlFlow::Continue(()));
        }
        scan::moments(batch, offsets, |Moment { offset, timestamp }| {
            self.add(1, self.is_older(timestamp), offset + 1);
            ControlFlow::Continue(())
        })
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::batch::BatchBuilder;

    use super::*;

    /// Shows a tally the offsets of a log whose batches have these times. The move is back to time 50.
    fn tally(batches: &[&[i64]], offsets: Range<i64>) -> Tally {
        let (mut tally, mut next) = (Tally { time: Some(Timestamp(50)), ..Tally::default() }, Offset(0));
        for times in batches {
            let mut builder = BatchBuilder::default();
            times.iter().for_each(|&time| builder.push(Timestamp(time), None, None));
            let mut batch = builder.finish();
            batch.header.base_offset = next;
            next = batch.header.next_offset();
            assert!(tally.visit(&batch, &(Offset(offsets.start)..Offset(offsets.end))).unwrap().is_continue());
        }
        tally
    }

    #[test]
    fn one_record_from_the_future_shows_as_the_old_ones_behind_it() {
        let tally = tally(&[&[1, 999, 2], &[3, 4], &[5, 50, 60], &[70, 80]], 1..9);
        assert!(tally.is_notably_disordered());
        let disorder = Some(Disorder { older: 4, cut: Some(Cut { offset: Offset(6), left_out: 1 }) });
        assert_eq!(tally.with(Count::default()), Count { records: 8, uncounted: None, disorder });
    }

    #[test]
    fn a_late_record_among_many_is_counted_and_no_offset_avoids_it() {
        let tally = tally(&[&[60; 20], &[7], &[-1, 70]], 0..23);
        assert!(!tally.is_notably_disordered());
        assert_eq!(tally.with(Count::default()).disorder, Some(Disorder { older: 1, cut: None }));
    }

    #[test]
    fn what_was_not_read_makes_an_upper_bound_and_no_advice() {
        let count = tally(&[&[999, 1, 2]], 0..100).with(Count::unread(&(Offset(3)..Offset(100))));
        let disorder = Some(Disorder { older: 2, cut: None });
        assert_eq!(count, Count { records: 100, uncounted: Some(Uncounted::OverBudget), disorder });
    }
}
