//! What a log holds, and where a time falls in it.

mod before;

use std::collections::BTreeMap;
use std::ops::Range;

use before::Backwards;
use kelpie_client::{Bound, Client, Found, Lookup, TopicPartition};
use kelpie_wire::{Offset, Timestamp};

use crate::survey::{Each, Survey};
use crate::{Error, Target, When};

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
}

/// How to find a time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Search {
    /// Whether to find the last record at or before it, instead of the first at or after it.
    pub before: bool,
    /// Whether to read the log, instead of relying on the broker's lookup and on the order of timestamps.
    pub scan: bool,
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
}

impl Position {
    /// The offset to read from.
    pub fn offset(self) -> Option<Offset> {
        match self {
            Self::Bound(offset) | Self::Record(Found { offset, .. }) | Self::Missed(Found { offset, .. }) => {
                Some(offset)
            }
            Self::NoMatch => None,
        }
    }

    /// The time of the record at that offset.
    pub fn timestamp(self) -> Option<Timestamp> {
        match self {
            Self::Record(found) | Self::Missed(found) => Some(found.timestamp),
            Self::Bound(_) | Self::NoMatch => None,
        }
    }
}

/// Gives each partition's bounds, and the times at its two ends.
pub async fn summarize(client: &Client, targets: &[Target]) -> Result<Rows<Summary>, Error> {
    let mut survey = Survey::of(client, targets).await?;
    // Asked first, so that appends in between cannot put it past the latest offset.
    let last_stable = survey.bound(Bound::LastStable).await;
    // The same goes for these and the earliest offset, which retention moves.
    let ask_each = |lookup| last_stable.keys().map(|partition| (partition.clone(), lookup)).collect();
    let local_starts = survey.look_up(ask_each(Lookup::EarliestLocal)).await;
    let tiered_ends = survey.look_up(ask_each(Lookup::LatestTiered)).await;
    let extents = survey.extents().await;
    let firsts = first_at_or_after(&mut survey, &extents, Timestamp(0)).await;
    let lasts = survey.last_times(extents.clone()).await;
    Ok(survey.finish(|partition| {
        let Range { start: earliest, end: latest } = extents[partition];
        let latest_tiered = tiered_ends[partition].map(|end| end.offset).filter(|&end| end >= earliest);
        let local_start = local_starts[partition].map(|start| start.offset);
        Summary {
            earliest,
            last_stable: last_stable[partition],
            latest,
            first_timestamp: firsts[partition].timestamp(),
            last_timestamp: lasts.get(partition).copied().filter(|&time| time != Timestamp::NONE),
            earliest_local: local_start.filter(|&start| start > earliest || latest_tiered.is_some()),
            latest_tiered,
        }
    }))
}

/// Gives each partition's first record at or after a time, or one of its ends.
pub async fn locate(client: &Client, targets: &[Target], when: When) -> Result<Rows<Position>, Error> {
    search(client, targets, when, Search::default()).await
}

/// Gives each partition's record on one side of a time, or one of its ends. Before the latest is the last record.
pub async fn search(client: &Client, targets: &[Target], when: When, how: Search) -> Result<Rows<Position>, Error> {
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
    let extents = survey.extents().await;
    let found = match how {
        Search { before: true, scan } => last_at_or_before(&mut survey, &extents, time, scan).await,
        Search { scan: true, .. } => survey.scan(extents, time).await,
        Search { scan: false, .. } => {
            let positions = first_at_or_after(&mut survey, &extents, time).await;
            return Ok(survey.finish(|partition| positions[partition]));
        }
    };
    Ok(survey.finish(|partition| found.get(partition).map_or(Position::NoMatch, |&found| Position::Record(found))))
}

async fn last_at_or_before(
    survey: &mut Survey<'_>,
    extents: &Each<Range<Offset>>,
    time: Timestamp,
    is_exact: bool,
) -> Each<Found> {
    let later = match is_exact {
        true => Each::new(),
        false => first_at_or_after(survey, extents, Timestamp(time.0.saturating_add(1))).await,
    };
    let cursor = |partition, extent: &Range<Offset>| match later.get(partition) {
        Some(later) => Backwards::ordered(extent, time, later.offset().unwrap_or(extent.end)),
        None => Backwards::exact(extent, time),
    };
    survey
        .search(extents.iter().map(|(partition, extent)| (partition.clone(), cursor(partition, extent))).collect())
        .await
}

/// Looks a time up, and takes "no match" for an answer only if the log's last batch bears it out.
///
/// Kafka gives up early when a deleted record, a segment without timestamps or a lost index is in the way, and whoever
/// believed it would skip the rest of the log. The extents must be older than the lookup, or a record that arrived
/// between the two would look like such a miss.
pub(crate) async fn first_at_or_after(
    survey: &mut Survey<'_>,
    extents: &Each<Range<Offset>>,
    time: Timestamp,
) -> Each<Position> {
    let answers = survey.look_up_time(time).await;
    let mut doubted = extents.clone();
    doubted.retain(|partition, extent| !extent.is_empty() && answers.get(partition) == Some(&None));
    let last_times = survey.last_times(doubted.clone()).await;
    doubted.retain(|partition, _| last_times.get(partition).is_none_or(|&last| last >= time));
    narrow(survey, &mut doubted, time).await;
    let missed = survey.scan(doubted, time).await;
    let position = |partition: &TopicPartition, answer: Option<Found>| match (answer, missed.get(partition)) {
        (Some(found), _) => Position::Record(found),
        (None, Some(&found)) => Position::Missed(found),
        (None, None) => Position::NoMatch,
    };
    answers.iter().map(|(partition, &answer)| (partition.clone(), position(partition, answer))).collect()
}

/// Cuts off the start of each extent as far as the broker can vouch that no record there reaches the time.
///
/// Kafka's misses are all "no match": when it does name a record, every one before it is earlier than the time asked
/// for. So this bisects the times up to `time` for the latest that it has an answer to.
async fn narrow(survey: &mut Survey<'_>, extents: &mut Each<Range<Offset>>, time: Timestamp) {
    let middle = |times: &Range<i64>| times.start.midpoint(times.end);
    let mut untried: Each<_> = extents.keys().map(|partition| (partition.clone(), 0..time.0)).collect();
    while !untried.is_empty() {
        let lookups =
            untried.iter().map(|(partition, times)| (partition.clone(), Lookup::AtOrAfter(Timestamp(middle(times)))));
        let answers = survey.look_up(lookups.collect()).await;
        untried.retain(|partition, times| {
            let Some((answer, extent)) = answers.get(partition).zip(extents.get_mut(partition)) else { return false };
            match answer {
                Some(found) => (extent.start, times.start) = (extent.start.max(found.offset), middle(times) + 1),
                None => times.end = middle(times),
            }
            times.start < times.end
        });
    }
}
