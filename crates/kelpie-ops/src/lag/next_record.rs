//! Reading the first record that a consumer would get from an offset, and the records around it.

use std::collections::BTreeMap;
use std::mem;
use std::ops::{ControlFlow, Range};
use std::time::Duration;

use kelpie_client::{Client, TopicPartition};
use kelpie_wire::arrival::Neighbourhood;
use kelpie_wire::batch::{Batch, BatchError};
use kelpie_wire::{ErrorCode, Offset};
use tokio::time::timeout;

use super::Bounds;
use crate::Error;
use crate::scan::{self, Scan, View, Visitor};

/// Cursors that are no further apart than this share a scan, since they mostly lie in the same batches.
const NEAR_OFFSETS: i64 = 64;

/// A place to read from. Groups that stand at the same one share its answer.
pub(crate) type Cursor = (TopicPartition, Offset);

/// What each cursor has before it. One at the end of its log is left out.
pub(crate) type Findings = BTreeMap<Cursor, Result<Neighbourhood, Error>>;

/// Finds each cursor's first record in a view.
///
/// The records of an open transaction count. They are still to come, and their age is that of the stall that they cause.
pub(crate) async fn find(
    client: &Client,
    cursors: BTreeMap<Cursor, Bounds>,
    view: View,
    time_limit: Duration,
) -> Findings {
    let mut scans = scans(cursors);
    // The scans themselves show which have ended.
    let _ = timeout(time_limit, scan::run_within(client, &mut scans, view, u64::MAX)).await;
    findings(scans)
}

/// As [`find`] for a consumer and without a limit, and gives the bytes that it read.
pub(crate) async fn find_counting(client: &Client, cursors: BTreeMap<Cursor, Bounds>) -> (Findings, u64) {
    let mut scans = scans(cursors);
    let bytes = scan::run_within(client, &mut scans, View::Consumable, u64::MAX).await;
    (findings(scans), bytes)
}

fn scans(cursors: BTreeMap<Cursor, Bounds>) -> Vec<Scan<Around>> {
    let behind = Vec::from_iter(cursors.into_iter().filter(|((_, offset), bounds)| *offset < bounds.end));
    let are_near = |(one, _): &(Cursor, _), (next, _): &(Cursor, _)| one.0 == next.0 && next.1 - one.1 <= NEAR_OFFSETS;
    let scan = |near: &[(Cursor, Bounds)]| {
        let ((partition, first), bounds) = near[0].clone();
        let places = near.iter().map(|&((_, offset), _)| (offset, Neighbourhood::default())).collect();
        Scan::new(partition, Neighbourhood::start(first).max(bounds.earliest)..bounds.end, Around { places, done: 0 })
    };
    behind.chunk_by(are_near).map(scan).collect()
}

fn findings(scans: Vec<Scan<Around>>) -> Findings {
    let of_scan = |mut scan: Scan<Around>| {
        let Around { places, done } = mem::take(&mut scan.visitor);
        let timed_out = scan.is_pending().then(|| kelpie_client::Error::Partition(ErrorCode::REQUEST_TIMED_OUT).into());
        let (partition, outcome) = scan.finish();
        let failure = outcome.err().or(timed_out);
        places.into_iter().enumerate().map(move |(index, (offset, neighbourhood))| {
            ((partition.clone(), offset), failure.clone().filter(|_| index >= done).map_or(Ok(neighbourhood), Err))
        })
    };
    scans.into_iter().flat_map(of_scan).collect()
}

#[derive(Debug, Default)]
struct Around {
    /// In order.
    places: Vec<(Offset, Neighbourhood)>,
    /// How many of them have all that they want.
    done: usize,
}

impl Visitor for Around {
    fn visit(&mut self, batch: &Batch, offsets: &Range<Offset>) -> Result<ControlFlow<()>, BatchError> {
        scan::moments(batch, offsets, |record| {
            let begun =
                self.places[self.done..].iter_mut().take_while(|it| Neighbourhood::start(it.0) <= record.offset);
            begun.for_each(|(offset, around)| self.done += usize::from(around.push(*offset, record).is_break()));
            if self.done < self.places.len() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::Timestamp;
    use kelpie_wire::batch::BatchBuilder;

    use super::*;

    #[test]
    fn cursors_that_share_a_scan_find_what_each_would_alone() {
        let mut builder = BatchBuilder::default();
        (0..300).for_each(|time| builder.push(Timestamp(time * 7919 % 300), None, None));
        let batch = builder.finish();
        let find = |offsets: &[i64]| {
            let bounds = Bounds { earliest: Offset(2), last_stable: Offset(300), end: Offset(300) };
            let cursor = |&offset| ((TopicPartition { topic: "t".into(), partition: 0 }, Offset(offset)), bounds);
            let mut scans = scans(offsets.iter().map(cursor).collect());
            for scan in &mut scans {
                _ = scan.visitor.visit(&batch, &scan.unread).unwrap();
                scan.unread.start = bounds.end;
            }
            (scans.len(), Vec::from_iter(findings(scans).into_values().map(Result::unwrap)))
        };
        let offsets = [2, 3, 9, 40, 250, 297, 299];
        assert_eq!(find(&offsets), (2, offsets.map(|offset| find(&[offset]).1).concat()));
    }
}
