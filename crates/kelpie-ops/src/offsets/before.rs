//! The last record at or before a time. Kafka has no such lookup, and that record may be the last of all, so the log is
//! read backwards.

use std::ops::{ControlFlow, Range};

use kelpie_client::{Found, TopicPartition};
use kelpie_wire::batch::{Batch, BatchError, Moment};
use kelpie_wire::{Offset, Timestamp};

use crate::cutoff::{Cutoff, Lateness, Outlook};
use crate::scan::{self, Scan, View, Visitor};
use crate::survey::{Each, Survey};

const FIRST_WINDOW_OFFSETS: i64 = 16;

/// A fetch only reads forwards, so this reads ever larger windows, each before the last, until one has a match.
pub(super) async fn last_at_or_before(
    survey: &mut Survey<'_>,
    mut unread: Each<Range<Offset>>,
    time: Timestamp,
) -> Each<Found> {
    let mut found = Each::new();
    let mut window_offsets = FIRST_WINDOW_OFFSETS;
    while !unread.is_empty() {
        let window = |(partition, unread): (&TopicPartition, &mut Range<Offset>)| {
            let window = (unread.end + -window_offsets).max(unread.start)..unread.end;
            unread.end = window.start;
            Scan::new(partition.clone(), window, Last { time, found: None })
        };
        let lasts = survey.scan(unread.iter_mut().map(window), View::Everything).await;
        unread.retain(|partition, rest| !rest.is_empty() && lasts.get(partition).is_some_and(|it| it.found.is_none()));
        found.extend(lasts.into_iter().filter_map(|(partition, last)| Some((partition, last.found?))));
        window_offsets = window_offsets.saturating_mul(2);
    }
    found
}

/// Cuts off the end of each extent where it is known that no record there is at or before the time.
pub(super) async fn cut_off(
    survey: &mut Survey<'_>,
    extents: &mut Each<Range<Offset>>,
    time: Timestamp,
    lateness: Option<Lateness>,
) {
    let until = Timestamp(time.0.saturating_add(1));
    let last_batches = survey.last_appended(extents).await;
    let later = survey.look_up_time(lateness.map_or(until, |lateness| lateness.horizon(until))).await;
    let scans = later.into_iter().filter_map(|(partition, later)| {
        let cutoff = Some(Cutoff::new(until, lateness, last_batches.get(&partition)));
        let extent = &extents[&partition];
        let end = End { cutoff: cutoff.filter(Cutoff::may_end_early)?, found: None };
        Some(Scan::new(partition, later?.offset.max(extent.start)..extent.end, end))
    });
    for (partition, End { found, .. }) in survey.scan(scans, View::Everything).await {
        extents.entry(partition).and_modify(|extent| extent.end = found.unwrap_or(extent.end).min(extent.end));
    }
}

#[derive(Debug)]
struct Last {
    time: Timestamp,
    found: Option<Found>,
}

impl Visitor for Last {
    fn visit(&mut self, batch: &Batch, offsets: &Range<Offset>) -> Result<ControlFlow<()>, BatchError> {
        let times = Timestamp(0)..Timestamp(self.time.0.saturating_add(1));
        if batch.header.attributes.is_control() || !scan::may_hold(&batch.header, &times) {
            return Ok(ControlFlow::Continue(()));
        }
        scan::moments(batch, offsets, |Moment { offset, timestamp }| {
            if (Timestamp(0)..=self.time).contains(&timestamp) {
                self.found = Some(Found { offset, timestamp });
            }
            ControlFlow::Continue(())
        })
    }
}

#[derive(Debug)]
struct End {
    cutoff: Cutoff,
    found: Option<Offset>,
}

impl Visitor for End {
    fn visit(&mut self, batch: &Batch, _: &Range<Offset>) -> Result<ControlFlow<()>, BatchError> {
        self.found = (self.cutoff.observe(&batch.header) == Outlook::Past).then(|| batch.header.next_offset());
        Ok(if self.found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}
