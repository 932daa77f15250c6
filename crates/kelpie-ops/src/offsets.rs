//! What a log holds, and where a time falls in it.

use std::collections::BTreeMap;
use std::ops::Range;

use kelpie_client::{Bound, Client, Found, TopicPartition};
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
}

/// Where a [`When`] falls in one partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Position {
    /// At the start or the end of the log, which has no time of its own.
    Bound(Offset),
    /// At the record that the broker named.
    Record(Found),
    /// At a record that the broker's lookup missed, and reading the log found.
    Missed(Found),
    /// After every record.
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
    let extents = survey.extents().await;
    let firsts = first_at_or_after(&mut survey, &extents, Timestamp(0)).await;
    let lasts = survey.last_times(extents.clone()).await;
    Ok(survey.finish(|partition| Summary {
        earliest: extents[partition].start,
        last_stable: last_stable[partition],
        latest: extents[partition].end,
        first_timestamp: firsts[partition].timestamp(),
        last_timestamp: lasts.get(partition).copied().filter(|&time| time != Timestamp::NONE),
    }))
}

/// Gives each partition's first record at or after a time, or one of its ends.
pub async fn locate(client: &Client, targets: &[Target], when: When) -> Result<Rows<Position>, Error> {
    let mut survey = Survey::of(client, targets).await?;
    let bound = match when {
        When::Earliest => Bound::Earliest,
        When::Latest => Bound::Latest,
        When::Time(time) => {
            let extents = survey.extents().await;
            let positions = first_at_or_after(&mut survey, &extents, time).await;
            return Ok(survey.finish(|partition| positions[partition]));
        }
    };
    let offsets = survey.bound(bound).await;
    Ok(survey.finish(|partition| Position::Bound(offsets[partition])))
}

/// Looks a time up, and takes "no match" for an answer only if the log's last batch bears it out.
///
/// Kafka gives up early when a deleted record, a segment without timestamps or a lost index is in the way, and whoever
/// believed it would skip the rest of the log. The extents must be older than the lookup, or a record that arrived
/// between the two would look like such a miss.
async fn first_at_or_after(survey: &mut Survey<'_>, extents: &Each<Range<Offset>>, time: Timestamp) -> Each<Position> {
    let answers = survey.look_up_time(time).await;
    let mut doubted = extents.clone();
    doubted.retain(|partition, extent| !extent.is_empty() && answers.get(partition) == Some(&None));
    let last_times = survey.last_times(doubted.clone()).await;
    doubted.retain(|partition, _| last_times.get(partition).is_none_or(|&last| last >= time));
    let missed = survey.scan(doubted, time).await;
    let position = |partition: &TopicPartition, answer: Option<Found>| match (answer, missed.get(partition)) {
        (Some(found), _) => Position::Record(found),
        (None, Some(&found)) => Position::Missed(found),
        (None, None) => Position::NoMatch,
    };
    answers.iter().map(|(partition, &answer)| (partition.clone(), position(partition, answer))).collect()
}
