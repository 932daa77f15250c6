//! Reading the first record that a consumer would get from an offset, and the records around it.

use std::collections::BTreeMap;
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

/// A place to read from. Groups that stand at the same one share its answer.
pub(crate) type Cursor = (TopicPartition, Offset);

/// What each cursor has before it. One at the end of its log is left out.
pub(crate) type Findings = BTreeMap<Cursor, Result<Neighbourhood, Error>>;

/// Finds each cursor's first record that is neither a marker nor aborted.
///
/// The records of an open transaction count. They are still to come, and their age is that of the stall that they cause.
pub(crate) async fn find(client: &Client, cursors: BTreeMap<Cursor, Bounds>, time_limit: Duration) -> Findings {
    let mut scans = scans(cursors);
    // The scans themselves show which have ended.
    let _ = timeout(time_limit, scan::run_within(client, &mut scans, View::Consumable, u64::MAX)).await;
    findings(scans)
}

/// As [`find`] without a limit, and gives the bytes that it read.
pub(crate) async fn find_counting(client: &Client, cursors: BTreeMap<Cursor, Bounds>) -> (Findings, u64) {
    let mut scans = scans(cursors);
    let bytes = scan::run_within(client, &mut scans, View::Consumable, u64::MAX).await;
    (findings(scans), bytes)
}

fn scans(cursors: BTreeMap<Cursor, Bounds>) -> Vec<Scan<Around>> {
    let behind = cursors.into_iter().filter(|((_, offset), bounds)| *offset < bounds.end);
    let scan = |((partition, offset), bounds): (Cursor, Bounds)| {
        let around = Around { offset, neighbourhood: Neighbourhood::default() };
        Scan::new(partition, Neighbourhood::start(offset).max(bounds.earliest)..bounds.end, around)
    };
    behind.map(scan).collect()
}

fn findings(scans: Vec<Scan<Around>>) -> Findings {
    let finding = |scan: Scan<Around>| {
        let offset = scan.visitor.offset;
        let is_cut_short = scan.is_pending();
        let (partition, outcome) = scan.finish();
        let timed_out = || Err(kelpie_client::Error::Partition(ErrorCode::REQUEST_TIMED_OUT).into());
        ((partition, offset), if is_cut_short { timed_out() } else { outcome.map(|around| around.neighbourhood) })
    };
    scans.into_iter().map(finding).collect()
}

#[derive(Debug)]
struct Around {
    offset: Offset,
    neighbourhood: Neighbourhood,
}

impl Visitor for Around {
    fn visit(&mut self, batch: &Batch, offsets: &Range<Offset>) -> Result<ControlFlow<()>, BatchError> {
        scan::moments(batch, offsets, |record| self.neighbourhood.push(self.offset, record))
    }
}
