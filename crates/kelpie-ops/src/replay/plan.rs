//! Which offsets hold the records between two times.

use std::ops::Range;
use std::{fmt, slice};

use futures_util::future::BoxFuture;
use kelpie_client::{Bound, Client, TopicPartition};
use kelpie_wire::{Offset, Timestamp};

use super::{Error, PartitionReader, SortKey};
use crate::offsets::{self, Position};
use crate::survey::{Each, Survey};
use crate::{Target, When};

/// What to replay.
#[derive(Debug, Clone)]
pub struct Query {
    /// The topic, or one of its partitions.
    pub target: Target,
    /// Where to start.
    pub from: When,
    /// What to stop before.
    pub until: When,
    /// Whether to trust no lookup, and read the whole log.
    pub scan: bool,
    /// Whether to wait for new records.
    pub follow: bool,
}

/// What a replay has yet to read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Plan {
    /// The timestamps that are wanted.
    pub times: Range<Timestamp>,
    /// See [`Query::scan`].
    pub scan: bool,
    /// See [`Query::follow`].
    pub follow: bool,
    /// One for each partition.
    pub readers: Vec<PartitionReader>,
    /// The last record that an ordered replay gave, while there are more that were sorted together with it.
    pub last_given: Option<SortKey>,
}

/// Something about where a partition's replay starts that its user should know.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Caveat {
    /// The broker's lookup missed the start.
    Missed(TopicPartition),
    /// The log starts, at this offset, after the time that was asked for.
    Deleted(TopicPartition, Offset),
}

impl fmt::Display for Caveat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missed(partition) => {
                write!(formatter, "The broker missed the start in {partition}, so it was found by reading the log.")
            }
            Self::Deleted(partition, offset) => {
                write!(formatter, "{partition} has lost its records before offset {offset}, which may be in the range.")
            }
        }
    }
}

impl Plan {
    /// Finds where each partition starts. Unless the query follows, it ends where its log does now.
    pub fn make<'a>(client: &'a Client, query: &'a Query) -> BoxFuture<'a, Result<(Self, Vec<Caveat>), Error>> {
        Box::pin(async move {
            let mut survey = Survey::of(client, slice::from_ref(&query.target)).await?;
            // Asked first, so that appends in between cannot put it past the latest offset.
            let last_stable = survey.bound(Bound::LastStable).await;
            let extents = survey.extents().await;
            let firsts = match query.from {
                When::Time(time) if !query.scan => offsets::first_at_or_after(&mut survey, &extents, time).await,
                _ => Each::new(),
            };
            let likely_ends = match query.until {
                When::Time(time) if !query.scan => survey.look_up_time(time).await,
                _ => Each::new(),
            };
            let bound = |when, otherwise| if let When::Time(time) = when { time } else { Timestamp(otherwise) };
            let times = bound(query.from, i64::MIN)..bound(query.until, i64::MAX);
            let reader = |partition: &TopicPartition| {
                let extent = &extents[partition];
                let position = match firsts.get(partition) {
                    Some(Position::NoMatch) => extent.end,
                    Some(first) => first.offset().unwrap_or(extent.start),
                    // A transaction that is open now has yet to show its records to anyone.
                    None if query.from == When::Latest && query.follow => last_stable[partition],
                    None if query.from == When::Latest => extent.end,
                    None => extent.start,
                };
                let end = if query.until == When::Earliest || times.is_empty() { extent.start } else { extent.end };
                let likely_end =
                    likely_ends.get(partition).copied().flatten().map_or(end, |found| found.offset.min(end));
                let end = (!query.follow).then_some(end);
                PartitionReader { partition: partition.clone(), position, end, likely_end, sorted_end: None }
            };
            let readers =
                survey.finish(reader).into_iter().map(|(it, reader)| reader.map_err(|error| Error::of(&it, error)));
            let readers = readers.collect::<Result<_, _>>()?;
            let deleted = match query.from {
                When::Time(time) => offsets::deleted_since(client, &extents, time).await,
                When::Earliest | When::Latest => Each::new(),
            };
            let missed = firsts.into_iter().filter(|(_, first)| matches!(first, Position::Missed(_)));
            let deleted = deleted.into_iter().map(|(partition, start)| Caveat::Deleted(partition, start));
            let caveats = missed.map(|(partition, _)| Caveat::Missed(partition)).chain(deleted).collect();
            Ok((Self { times, scan: query.scan, follow: query.follow, readers, last_given: None }, caveats))
        })
    }

    /// Moves a reader's end to where its log ends now, if it is among `short` or has reached a record past the range.
    pub fn extend<'a>(&'a mut self, client: &'a Client, short: &'a [i32]) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let mut survey = Survey::new(client, self.readers.iter().map(|reader| reader.partition.clone()).collect());
            let ends = survey.bound(Bound::Latest).await;
            let past = if self.scan { Each::new() } else { survey.look_up_time(self.times.end).await };
            let mut ends = survey.finish(|partition| ends[partition]);
            for reader in &mut self.readers {
                let Some((own, end)) = reader.end.zip(ends.remove(&reader.partition)) else { continue };
                let has_reached =
                    past.get(&reader.partition).copied().flatten().is_some_and(|found| found.offset <= own);
                let end = end.map_err(|error| Error::of(&reader.partition, error))?;
                if has_reached || short.contains(&reader.partition.partition) {
                    reader.end = Some(own.max(end));
                }
            }
            Ok(())
        })
    }
}
