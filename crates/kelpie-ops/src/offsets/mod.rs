//! What a log holds, and where a time falls in it.

mod after;
mod before;

use std::collections::BTreeMap;
use std::ops::Range;

use futures_util::future::BoxFuture;
use kelpie_client::{Bound, Client, Found, Lookup, TopicPartition};
use kelpie_wire::messages::find_candidates::Sought;
use kelpie_wire::{Offset, Timestamp};

pub(crate) use self::after::first_at_or_after;
use crate::survey::{Each, Survey};
use crate::{Error, Lateness, Target, When, guide};

/// A row or a failure for each partition, in the order of topics and numbers.
pub type Rows<T> = BTreeMap<TopicPartition, Result<T, Error>>;

/// One partition's bounds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Summary {
    /// See [`Bound::Earliest`].
    pub earliest: Offset,
    /// See [`Bound::LastStable`].
    pub last_stable: Offset,
    /// See [`Bound::Latest`].
    pub latest: Offset,
    /// The time of the first record that has one.
    pub first_timestamp: Option<Timestamp>,
    /// The latest time in the last batch.
    pub last_timestamp: Option<Timestamp>,
    /// The first offset on the leader's own disk, if any of the log is in tiered storage.
    pub earliest_local: Option<Offset>,
    /// The last offset in tiered storage.
    pub latest_tiered: Option<Offset>,
    /// Whether this user may describe the topic and not read it, so that the last time is not known.
    pub is_read_denied: bool,
}

/// How to find a time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Search {
    /// Whether to find the last record at or before it, instead of the first at or after it.
    pub before: bool,
    /// Whether to trust no lookup, and go by the records alone.
    pub scan: bool,
    /// How late a record can be, which spares a search for the last one the rest of the log.
    pub lateness: Option<Lateness>,
}

/// Where a [`When`] falls in one partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Position {
    /// At the start or the end of the log, which has no time of its own.
    Bound(Offset),
    /// At a record.
    Record(Found),
    /// At a record that the broker's lookup missed, and reading the log found.
    Missed(Found),
    /// No record is on the wanted side of the time.
    NoMatch,
    /// The broker sees no match. It may have missed one, and this user may not read the log to find out.
    Unconfirmed,
}

impl Position {
    /// The offset to read from.
    pub fn offset(self) -> Option<Offset> {
        match self {
            Self::Bound(offset) | Self::Record(Found { offset, .. }) | Self::Missed(Found { offset, .. }) => {
                Some(offset)
            }
            Self::NoMatch | Self::Unconfirmed => None,
        }
    }

    /// The time of the record at that offset.
    pub fn timestamp(self) -> Option<Timestamp> {
        match self {
            Self::Record(found) | Self::Missed(found) => Some(found.timestamp),
            Self::Bound(_) | Self::NoMatch | Self::Unconfirmed => None,
        }
    }
}

/// Gives each partition's bounds, and the times at its two ends.
pub fn summarize<'a>(client: &'a Client, targets: &'a [Target]) -> BoxFuture<'a, Result<Rows<Summary>, Error>> {
    Box::pin(async move {
        let mut survey = Survey::of(client, targets).await?;
        // Asked first, so that appends in between cannot put it past the latest offset.
        let last_stable = survey.bound(Bound::LastStable).await;
        // The same goes for these and the earliest offset, which retention moves.
        let ask_each = |lookup| last_stable.keys().map(|partition| (partition.clone(), lookup)).collect();
        let local_starts = survey.look_up(ask_each(Lookup::EarliestLocal)).await;
        let tiered_ends = survey.look_up(ask_each(Lookup::LatestTiered)).await;
        let extents = survey.extents().await;
        let mut firsts = after::look_up(&mut survey, &extents, Timestamp(0)).await;
        let lasts = survey.last_batches(&extents).await;
        let last_time = |partition: &TopicPartition| {
            lasts.get(partition)?.map(|last| last.max_timestamp).filter(|&time| time > Timestamp::NONE)
        };
        // A log that ends without a timestamp most likely has none, and is not read through to be sure.
        let mut missed = lasts.clone();
        missed.retain(|partition, _| firsts[partition] == Position::Unconfirmed && last_time(partition).is_some());
        firsts.append(&mut after::confirm(&mut survey, &extents, &missed, Timestamp(0)).await);
        Ok(survey.finish(|partition| {
            let Range { start: earliest, end: latest } = extents[partition];
            let latest_tiered = tiered_ends[partition].map(|end| end.offset).filter(|&end| end >= earliest);
            let local_start = local_starts[partition].map(|start| start.offset);
            Summary {
                earliest,
                last_stable: last_stable[partition],
                latest,
                first_timestamp: firsts[partition].timestamp(),
                last_timestamp: last_time(partition),
                earliest_local: local_start.filter(|&start| start > earliest || latest_tiered.is_some()),
                latest_tiered,
                is_read_denied: !lasts.contains_key(partition),
            }
        }))
    })
}

/// The logs that have deleted records and hold none as old as a time, so that the deleted ones may have been later than it.
pub(crate) async fn deleted_since(client: &Client, extents: &Each<Range<Offset>>, time: Timestamp) -> Each<Offset> {
    let mut trimmed = extents.clone();
    trimmed.retain(|_, extent| extent.start > Offset(0));
    let mut survey = Survey::new(client, trimmed.keys().cloned().collect());
    let mut firsts = survey.look_up_time(Timestamp(0)).await;
    // Kafka's lookup misses the first record if a deleted one is in the way.
    let mut missed = trimmed.clone();
    missed.retain(|partition, _| firsts.get(partition) == Some(&None));
    firsts.append(&mut after::read(&mut survey, missed, Timestamp::NONE).await);
    trimmed.retain(|it, _| firsts.get(it).is_some_and(|first| first.is_none_or(|first| time < first.timestamp)));
    trimmed.into_iter().map(|(partition, extent)| (partition, extent.start)).collect()
}

/// Gives each partition's first record at or after a time, or one of its ends.
pub async fn locate(client: &Client, targets: &[Target], when: When) -> Result<Rows<Position>, Error> {
    search(client, targets, when, Search::default()).await
}

/// Gives each partition's record on one side of a time, or one of its ends. Before the latest is the last record.
pub fn search<'a>(
    client: &'a Client,
    targets: &'a [Target],
    when: When,
    how: Search,
) -> BoxFuture<'a, Result<Rows<Position>, Error>> {
    Box::pin(async move {
        let mut survey = Survey::of(client, targets).await?;
        let time = match when {
            When::Time(time) => time,
            When::Earliest if how.before => Timestamp::NONE,
            When::Latest if how.before => Timestamp(i64::MAX),
            When::Earliest | When::Latest => {
                let offsets = survey.bound(if when == When::Earliest { Bound::Earliest } else { Bound::Latest }).await;
                return Ok(survey.finish(|partition| Position::Bound(offsets[partition])));
            }
        };
        let mut extents = survey.extents().await;
        let position = |found: Option<Found>| found.map_or(Position::NoMatch, Position::Record);
        Ok(if how.before {
            if !how.scan {
                before::cut_off(&mut survey, &mut extents, time, how.lateness).await;
            }
            if !how.scan && how.lateness.is_none() {
                let until = Timestamp(time.0.saturating_add(1));
                guide::trim_ends(client, &mut extents, &Sought { from: Timestamp(0), until, ..Sought::default() })
                    .await;
            }
            let found = before::last_at_or_before(&mut survey, extents, time).await;
            survey.finish(|partition| position(found.get(partition).copied()))
        } else if how.scan {
            let found = after::read(&mut survey, extents, time).await;
            survey.finish(|partition| position(found[partition]))
        } else {
            let positions = first_at_or_after(&mut survey, &extents, time).await;
            survey.finish(|partition| positions[partition])
        })
    })
}
