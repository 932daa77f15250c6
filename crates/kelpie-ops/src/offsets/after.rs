//! The first record at or after a time.
//!
//! Kafka says "no match" too soon when a deleted record, a segment without timestamps or a lost index is in the way, and
//! whoever believed it would skip the rest of the log. When it does name a record, every one before that is earlier than
//! the time asked for. So a match is taken as it is, and the lack of one is proved by reading.

use std::ops::{ControlFlow, Range};

use kelpie_client::{Found, Lookup, TopicPartition};
use kelpie_wire::batch::{Batch, BatchError, Header, Moment};
use kelpie_wire::{Offset, Timestamp};

use super::Position;
use crate::scan::{self, Scan, View, Visitor};
use crate::survey::{Each, Survey};

/// So few offsets are quicker to read than to narrow down further.
const FEW_OFFSETS: i64 = 256;

/// Looks a time up, and reads as much of each extent as it takes to be sure of the answer.
///
/// The extents must be older than the lookup, or a record that arrived between the two would look like a miss.
pub(crate) async fn first_at_or_after(
    survey: &mut Survey<'_>,
    extents: &Each<Range<Offset>>,
    time: Timestamp,
) -> Each<Position> {
    let mut positions = look_up(survey, extents, time).await;
    let mut unconfirmed = extents.clone();
    unconfirmed.retain(|partition, _| positions.get(partition) == Some(&Position::Unconfirmed));
    let last_batches = survey.last_batches(&unconfirmed).await;
    positions.append(&mut confirm(survey, extents, &last_batches, time).await);
    positions
}

/// What the brokers say, as far as that can be taken as it is.
pub(super) async fn look_up(survey: &mut Survey<'_>, extents: &Each<Range<Offset>>, time: Timestamp) -> Each<Position> {
    let position = |(partition, answer): (TopicPartition, Option<Found>)| {
        let extent = &extents[&partition];
        let position = match answer {
            // Kafka may name a deleted record in tiered storage.
            Some(found) if found.offset >= extent.start => Position::Record(found),
            _ if extent.is_empty() => Position::NoMatch,
            _ => Position::Unconfirmed,
        };
        (partition, position)
    };
    survey.look_up_time(time).await.into_iter().map(position).collect()
}

/// Settles the partitions whose last batches are given, in which the broker saw no match.
pub(super) async fn confirm(
    survey: &mut Survey<'_>,
    extents: &Each<Range<Offset>>,
    last_batches: &Each<Option<Header>>,
    time: Timestamp,
) -> Each<Position> {
    let search = |(partition, last): (&TopicPartition, &Option<Header>)| {
        (partition.clone(), SearchRange::new(extents[partition].clone(), last.as_ref(), time))
    };
    let mut searches: Each<_> = last_batches.iter().map(search).collect();
    loop {
        let lookups = searches.iter().filter_map(|(it, search)| Some((it.clone(), Lookup::AtOrAfter(search.guess()?))));
        let answers = survey.look_up(lookups.collect()).await;
        if answers.is_empty() {
            break;
        }
        for (partition, listed) in answers {
            let found = listed.and_then(|listed| Some(Found { offset: listed.offset, timestamp: listed.timestamp? }));
            searches.entry(partition).and_modify(|search| search.learn(found));
        }
    }
    let found = read(survey, searches.into_iter().map(|(it, search)| (it, search.offsets)).collect(), time).await;
    found.into_iter().map(|(partition, found)| (partition, found.map_or(Position::NoMatch, Position::Missed))).collect()
}

/// Reads each extent from its start up to the first record at or after the time.
pub(super) async fn read(
    survey: &mut Survey<'_>,
    extents: Each<Range<Offset>>,
    time: Timestamp,
) -> Each<Option<Found>> {
    let scans =
        extents.into_iter().map(|(partition, extent)| Scan::new(partition, extent, First { time, found: None }));
    survey.scan(scans, View::Everything).await.into_iter().map(|(partition, first)| (partition, first.found)).collect()
}

/// The offsets that may hold a match, narrowed by searching for the latest time that the broker has an answer to.
#[derive(Debug)]
struct SearchRange {
    offsets: Range<Offset>,
    untried: Range<i64>,
    /// In an ordered log that is the last batch's time, and the next millisecond shows it. They are tried first.
    likely: Range<i64>,
}

impl SearchRange {
    fn new(mut offsets: Range<Offset>, last: Option<&Header>, time: Timestamp) -> Self {
        if let Some(last) = last.filter(|last| last.max_timestamp < time) {
            offsets.end = offsets.end.min(last.base_offset);
        }
        let latest = last.map_or(0, |last| last.max_timestamp.0);
        Self { offsets, untried: 0..time.0, likely: latest..latest.saturating_add(2) }
    }

    fn guess(&self) -> Option<Timestamp> {
        let mut likely = self.likely.clone().filter(|time| self.untried.contains(time));
        let guess = match likely.next() {
            _ if self.offsets.is_empty() || self.untried.is_empty() => return None,
            Some(time) if time == self.likely.start => time,
            _ if self.offsets.end - self.offsets.start <= FEW_OFFSETS => return None,
            time => time.unwrap_or(self.untried.start.midpoint(self.untried.end)),
        };
        Some(Timestamp(guess))
    }

    fn learn(&mut self, answer: Option<Found>) {
        let Some(Timestamp(guess)) = self.guess() else { return };
        match answer {
            Some(found) => {
                self.offsets.start = self.offsets.start.max(found.offset);
                self.untried.start = found.timestamp.0.max(guess).saturating_add(1);
            }
            None => self.untried.end = guess,
        }
    }
}

#[derive(Debug)]
struct First {
    time: Timestamp,
    found: Option<Found>,
}

impl Visitor for First {
    fn visit(&mut self, batch: &Batch, offsets: &Range<Offset>) -> Result<ControlFlow<()>, BatchError> {
        if batch.header.max_timestamp < self.time {
            return Ok(ControlFlow::Continue(()));
        }
        scan::moments(batch, offsets, |Moment { offset, timestamp }| {
            self.found = (timestamp >= self.time).then_some(Found { offset, timestamp });
            if self.found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    }
}
