//! Which offsets hold the records between two times.

use std::ops::Range;
use std::{fmt, slice};

use kelpie_client::{Bound, Client, TopicPartition};
use kelpie_wire::{Offset, Timestamp};

use super::{Error, Lane};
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
    /// Whether to read on past the first record that is too late, for the sake of those that arrived after it.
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
    pub lanes: Vec<Lane>,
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
    /// Finds where each partition starts, and fixes its end unless the query follows.
    pub async fn make(client: &Client, query: &Query) -> Result<(Self, Vec<Caveat>), Error> {
        let mut survey = Survey::of(client, slice::from_ref(&query.target)).await?;
        // Asked first, so that appends in between cannot put it past the latest offset.
        let last_stable = survey.bound(Bound::LastStable).await;
        let extents = survey.extents().await;
        let firsts = match query.from {
            When::Time(time) => offsets::first_at_or_after(&mut survey, &extents, time).await,
            When::Earliest | When::Latest => Each::new(),
        };
        // A lookup may name a marker or an aborted record, whose time says nothing of the committed ones after it.
        // So this is only an estimate, and a lane finds its true end as it is read.
        let too_late = match query.until {
            When::Time(time) if !query.scan => survey.look_up_time(time).await,
            _ => Each::new(),
        };
        let lane = |partition: &TopicPartition| {
            let (extent, stable) = (&extents[partition], last_stable[partition]);
            let position = match firsts.get(partition).map(|first| first.offset()) {
                Some(Some(first)) => first,
                // "No match" rests on the last batch alone, which is not enough for a scan.
                Some(None) if query.scan => extent.start,
                Some(None) => extent.end,
                None if query.from == When::Latest => stable,
                None => extent.start,
            };
            let too_late = too_late.get(partition).copied().flatten().map(|found| found.offset);
            let end = if query.until == When::Earliest { extent.start } else { stable };
            let is_cut_off =
                end == stable && position.max(stable) < extent.end && too_late != Some(position.max(stable));
            Lane {
                partition: partition.clone(),
                position,
                end: (!query.follow).then_some(end),
                likely_end: too_late.map_or(end, |offset| offset.min(end)),
                ends_at_open_transaction: is_cut_off && !query.follow,
            }
        };
        let lanes = survey.finish(lane).into_iter();
        let lanes = lanes.map(|(partition, lane)| lane.map_err(|error| Error::Partition(partition, error)));
        let bound = |when, otherwise| if let When::Time(time) = when { time } else { Timestamp(otherwise) };
        let times = bound(query.from, i64::MIN)..bound(query.until, i64::MAX);
        let caveats = firsts.iter().filter_map(|(partition, &first)| caveat(partition, first, &extents, times.start));
        let caveats = caveats.collect();
        Ok((Self { times, scan: query.scan, follow: query.follow, lanes: lanes.collect::<Result<_, _>>()? }, caveats))
    }

    /// About how many offsets are left to read, of those that the log had when the plan was made.
    pub fn likely_offsets(&self) -> u64 {
        self.lanes.iter().map(|lane| (lane.likely_end - lane.position).max(0) as u64).fold(0, u64::saturating_add)
    }
}

fn caveat(
    partition: &TopicPartition,
    first: Position,
    extents: &Each<Range<Offset>>,
    from: Timestamp,
) -> Option<Caveat> {
    match first {
        Position::Missed(_) => Some(Caveat::Missed(partition.clone())),
        Position::Record(found) if found.offset == extents[partition].start && found.timestamp > from => {
            (found.offset > Offset(0)).then(|| Caveat::Deleted(partition.clone(), found.offset))
        }
        Position::NoMatch if extents[partition].is_empty() => {
            let start = extents[partition].start;
            (start > Offset(0)).then(|| Caveat::Deleted(partition.clone(), start))
        }
        _ => None,
    }
}
