//! Which offsets hold the records between two times.

use std::collections::BTreeMap;
use std::ops::Range;
use std::{fmt, slice};

use futures_util::future::BoxFuture;
use kelpie_client::{Bound, Client, Commits, TopicPartition};
use kelpie_wire::{Offset, Str, Timestamp};

use super::{Error, PartitionReader, SortKey};
use crate::offsets::{self, Position};
use crate::survey::{Each, Survey};
use crate::{Target, When, lag, target};

/// What to replay.
#[derive(Debug, Clone)]
pub struct Query {
    /// The topic, or one of its partitions.
    pub target: Target,
    /// Where to start.
    pub from: When,
    /// What to stop before.
    pub until: When,
    /// Only these offsets, in each partition.
    pub offsets: Option<Range<Offset>>,
    /// The offset that each of some partitions starts at.
    pub starts: BTreeMap<i32, Offset>,
    /// Only these partitions, each up to an offset that its log must have reached. It is not for a query that follows.
    pub ends: Option<BTreeMap<i32, Offset>>,
    /// Only what this group has yet to read.
    pub group: Option<Str>,
    /// Whether to trust no lookup, and read the whole log.
    pub scan: bool,
    /// Whether to wait for new records.
    pub follow: bool,
}

impl Query {
    /// All that a target holds now.
    pub fn of(target: Target) -> Self {
        Self {
            target,
            from: When::Earliest,
            until: When::Latest,
            offsets: None,
            starts: BTreeMap::new(),
            ends: None,
            group: None,
            scan: false,
            follow: false,
        }
    }

    /// A survey of the partitions that are to be read.
    async fn survey<'a>(&self, client: &'a Client) -> Result<Survey<'a>, Error> {
        let mut partitions = target::resolve(client, slice::from_ref(&self.target)).await?;
        if let Some(ends) = &self.ends {
            let listed = |(&partition, &end)| (TopicPartition { topic: self.target.topic().clone(), partition }, end);
            let is_gone = |(it, _): &(TopicPartition, _)| self.target.covers(it) && !partitions.contains(it);
            if let Some((partition, end)) = ends.iter().map(listed).find(is_gone) {
                return Err(Error::Truncated(partition, end));
            }
            partitions.retain(|it| ends.contains_key(&it.partition));
        }
        Ok(Survey::new(client, partitions))
    }

    /// Where each log ends for this query.
    fn ends(&self, extents: &Each<Range<Offset>>) -> Result<Each<Offset>, Error> {
        let end = |(partition, extent): (&TopicPartition, &Range<Offset>)| match self
            .ends
            .as_ref()
            .map_or(extent.end, |ends| ends[&partition.partition])
        {
            end if end > extent.end => Err(Error::Truncated(partition.clone(), end)),
            end => Ok((partition.clone(), end)),
        };
        extents.iter().map(end).collect()
    }

    /// The offset that each partition is to start at, if the query or its group names one.
    async fn starts(
        &self,
        client: &Client,
        partitions: impl Iterator<Item = &TopicPartition>,
    ) -> Result<Each<Offset>, Error> {
        let mut commits = Commits::new();
        if let Some(group) = &self.group {
            commits = lag::sole(client.committed(&[group.clone()].into()).await).map_err(crate::Error::from)?;
            if !commits.keys().any(|partition| partition.topic == *self.target.topic()) {
                return Err(Error::NoCommits(group.clone(), self.target.topic().clone()));
            }
        }
        let start = |partition: &TopicPartition| {
            let named = self.starts.get(&partition.partition).max(self.offsets.as_ref().map(|it| &it.start));
            commits.get(partition).map(|it| it.offset).max(named.copied())
        };
        Ok(partitions.filter_map(|partition| Some((partition.clone(), start(partition)?))).collect())
    }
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
    /// The log starts, at this offset, after the time or the offset that was asked for.
    Deleted(TopicPartition, Offset),
    /// The group has no commit here.
    NoCommit(TopicPartition),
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
            Self::NoCommit(partition) => {
                write!(formatter, "The group has no commit in {partition}, so that is read from its start.")
            }
        }
    }
}

impl Plan {
    /// Finds where each partition starts. Unless the query follows, it ends where its log does now.
    pub fn make<'a>(client: &'a Client, query: &'a Query) -> BoxFuture<'a, Result<(Self, Vec<Caveat>), Error>> {
        Box::pin(async move {
            let mut survey = query.survey(client).await?;
            // Asked before the bounds, so that a busy group never seems to be past the end.
            let starts = query.starts(client, survey.partitions()).await?;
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
            let ends = query.ends(&extents)?;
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
                let position = starts.get(partition).map_or(position, |&start| position.max(start));
                let end = if query.until == When::Earliest || times.is_empty() { extent.start } else { extent.end };
                let end = end.min(ends[partition]);
                let end = query.offsets.as_ref().map_or(end, |offsets| end.min(offsets.end));
                let likely_end =
                    likely_ends.get(partition).copied().flatten().map_or(end, |found| found.offset.min(end));
                let end = (!query.follow).then_some(end);
                PartitionReader { partition: partition.clone(), position, end, likely_end, sorted_end: None }
            };
            let readers =
                survey.finish(reader).into_iter().map(|(it, reader)| reader.map_err(|error| Error::of(&it, error)));
            let readers: Vec<_> = readers.collect::<Result<_, _>>()?;
            // A range of offsets may lie past the end of some partitions, but nothing can be followed from there.
            let must_exist = query.follow || query.offsets.is_none();
            if let Some((partition, &start)) =
                starts.iter().find(|(it, start)| must_exist && **start > extents[*it].end)
            {
                return Err(Error::Beyond(partition.clone(), start));
            }
            let mut deleted = match query.from {
                When::Time(time) => offsets::deleted_since(client, &extents, time).await,
                When::Earliest => starts.keys().map(|it| (it.clone(), extents[it].start)).collect(),
                When::Latest => Each::new(),
            };
            deleted.retain(|partition, log_start| starts.get(partition).is_none_or(|start| start < log_start));
            let missed = firsts.into_iter().filter(|(_, first)| matches!(first, Position::Missed(_)));
            let deleted = deleted.into_iter().map(|(partition, start)| Caveat::Deleted(partition, start));
            let uncommitted = readers.iter().filter(|it| query.group.is_some() && !starts.contains_key(&it.partition));
            let uncommitted =
                uncommitted.filter(|it| !it.is_finished()).map(|it| Caveat::NoCommit(it.partition.clone()));
            let caveats =
                missed.map(|(partition, _)| Caveat::Missed(partition)).chain(deleted).chain(uncommitted).collect();
            Ok((Self { times, scan: query.scan, follow: query.follow, readers, last_given: None }, caveats))
        })
    }

    /// Leaves out the times before this one, and moves each reader past the records that a lookup shows to have them.
    pub(crate) async fn skip_before(&mut self, client: &Client, time: Timestamp) {
        if time <= self.times.start {
            return;
        }
        self.times.start = time;
        // The negative times stand for other lookups.
        if self.scan || time < Timestamp(0) {
            return;
        }
        let unfinished = self.readers.iter().filter(|it| !it.is_finished()).map(|it| it.partition.clone());
        let mut survey = Survey::new(client, unfinished.collect());
        let extents = survey.extents().await;
        let firsts = offsets::first_at_or_after(&mut survey, &extents, time).await;
        // A partition that gives no answer is only read further.
        for reader in &mut self.readers {
            let start = match firsts.get(&reader.partition) {
                Some(Position::NoMatch) => reader.end,
                first => first.and_then(|first| first.offset()),
            };
            reader.position = reader.position.max(start.unwrap_or(reader.position));
        }
    }

    /// How many offsets the readers with an end have left.
    pub fn unread_offsets(&self) -> u64 {
        let unread = |reader: &PartitionReader| u64::try_from(reader.end? - reader.position).ok();
        self.readers.iter().filter_map(unread).fold(0, u64::saturating_add)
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
