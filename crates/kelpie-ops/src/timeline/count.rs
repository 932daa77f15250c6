//! Counting each record that a consumer can get, by its own timestamp.

use std::ops::{ControlFlow, Range};

use kelpie_client::TopicPartition;
use kelpie_wire::Offset;
use kelpie_wire::batch::{Batch, BatchError};

use super::Counts;
use super::edges::Edges;
use super::samples::Samples;
use crate::lag::Bounds;
use crate::scan::{self, Scan, View, Visitor};
use crate::survey::Each;

/// This part of the budget shows whether the rest will do.
const TRIAL_PARTS: u64 = 32;

/// Reads the logs, or gives `None` if that takes more than the budget or a right that this user lacks.
pub(super) async fn count(samples: &mut Samples<'_>, edges: &Edges, budget_bytes: u64) -> Option<Each<Counts>> {
    let scan = |(partition, log): (&TopicPartition, &Bounds)| {
        Scan::new(partition.clone(), log.earliest..log.end, Tally { edges, counts: Counts::new() })
    };
    let mut scans: Vec<_> = samples.logs.iter().map(scan).collect();
    let spent_bytes = scan::run_within(samples.client, &mut scans, View::Consumable, budget_bytes / TRIAL_PARTS).await;
    let unread = scans.iter().filter(|scan| scan.is_pending()).map(|scan| scan.unread.end - scan.unread.start);
    let read_share = 1.0 - unread.fold(0, i64::saturating_add) as f64 / samples.offsets().max(1) as f64;
    if spent_bytes as f64 <= budget_bytes as f64 * read_share {
        scan::run_within(samples.client, &mut scans, View::Consumable, budget_bytes.saturating_sub(spent_bytes)).await;
    }
    let mut counts = Each::new();
    let mut is_whole = !scans.iter().any(Scan::is_pending);
    for (partition, outcome) in scans.into_iter().map(Scan::finish) {
        match outcome {
            Ok(tally) => _ = counts.insert(partition, tally.counts),
            // One who asked for the whole to be read gets no estimate in its place.
            Err(error) if error.is_read_denied() && budget_bytes < u64::MAX => {
                samples.is_read_denied = true;
                is_whole = false;
            }
            Err(error) => samples.fail(partition, error),
        }
    }
    is_whole.then_some(counts)
}

#[derive(Debug)]
struct Tally<'a> {
    edges: &'a Edges,
    counts: Counts,
}

impl Visitor for Tally<'_> {
    fn visit(&mut self, batch: &Batch, offsets: &Range<Offset>) -> Result<ControlFlow<()>, BatchError> {
        scan::moments(batch, offsets, |record| {
            *self.counts.entry(self.edges.slot_of(record.timestamp)).or_default() += 1;
            ControlFlow::Continue(())
        })
    }
}
