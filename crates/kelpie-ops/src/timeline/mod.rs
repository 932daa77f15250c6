//! How many records a topic got in each stretch of time, from offset lookups alone.
//!
//! The count between two times is the distance between their offsets. So it includes markers and the gaps that
//! compaction leaves, and a record whose timestamp is out of order counts with its neighbours.

mod edges;
mod span;

use std::collections::BTreeMap;
use std::ops::Range;

use futures_util::stream::{self, StreamExt};
use jiff::tz::TimeZone;
use kelpie_client::{Client, Commits, TopicPartition};
use kelpie_wire::{Offset, Str, Timestamp};

use crate::survey::Each;
use crate::{Error, Target, When, lag, target};

const CONCURRENT_LOOKUPS: usize = 4;

/// What to chart.
#[derive(Debug, Clone)]
pub struct Frame {
    /// The start. Anything but a time means the first record.
    pub from: When,
    /// The end, which is not included. Anything but a time means just after the last record.
    pub until: When,
    /// The most buckets that there is room for.
    pub max_buckets: u16,
    /// Buckets begin at round times of this zone.
    pub zone: TimeZone,
    /// Without an `until`, records dated after this do not stretch the chart.
    pub now: Timestamp,
}

/// A topic's records over time.
#[derive(Debug, Default)]
pub struct Chart {
    /// The stretches of time, in order. There are none if no record has a time to start or end them at.
    pub buckets: Vec<Bucket>,
    /// The records before the first bucket.
    pub earlier: i64,
    /// The records after the last.
    pub later: i64,
    /// Where the groups with commits in the topic stand.
    pub groups: BTreeMap<Str, Place>,
    /// The partitions that are left out of every count.
    pub failed: BTreeMap<TopicPartition, kelpie_client::Error>,
    /// Why some groups may be missing.
    pub unlisted: Vec<kelpie_client::Error>,
}

impl Chart {
    /// The groups that stand at a place.
    pub fn groups_at(&self, place: Place) -> impl Iterator<Item = &Str> {
        self.groups.iter().filter(move |&(_, &at)| at == place).map(|(group, _)| group)
    }
}

/// One stretch of time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bucket {
    /// Its start and its end.
    pub times: Range<Timestamp>,
    /// The offsets in it, over all partitions.
    pub records: i64,
}

/// Where a group's oldest unread offset lies. The order is that of time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// Before the first bucket.
    Earlier,
    /// In the bucket with this index.
    Bucket(usize),
    /// After the last bucket.
    Later,
    /// Nowhere, since it has read everything.
    CaughtUp,
}

/// Charts a topic, or one partition.
pub async fn chart(client: &Client, target: &Target, frame: &Frame) -> Result<Chart, Error> {
    let partitions = target::resolve(client, std::slice::from_ref(target)).await?;
    let mut chart = Chart::default();
    let mut logs = Each::new();
    for (partition, bounds) in lag::bounds(client, &partitions).await {
        match bounds {
            Ok(bounds) => _ = logs.insert(partition, Log { extent: bounds.earliest..bounds.end, cuts: vec![] }),
            Err(error) => _ = chart.failed.insert(partition, error),
        }
    }
    let Some(span) = span::resolve(client, logs.keys().cloned().collect(), frame).await? else { return Ok(chart) };
    let edges = edges::divide(span, frame);
    cut(client, &mut logs, &edges, &mut chart.failed).await;

    let sum = |part: &dyn Fn(&Log) -> i64| logs.values().map(part).fold(0, i64::saturating_add);
    let bucket = |(index, edge): (usize, &[Timestamp])| Bucket {
        times: edge[0]..edge[1],
        records: sum(&|log| log.cuts[index + 1] - log.cuts[index]),
    };
    chart.buckets = edges.windows(2).enumerate().map(bucket).collect();
    chart.earlier = sum(&|log| log.cuts[0] - log.extent.start);
    chart.later = sum(&|log| log.extent.end - log.cuts[edges.len() - 1]);

    let (names, unlisted) = lag::consumer_groups(client).await?;
    chart.unlisted = unlisted;
    for (name, commits) in client.committed(&names).await {
        match commits {
            Ok(commits) => chart.groups.extend(place(&logs, &commits).map(|place| (name, place))),
            Err(error) => chart.unlisted.push(error),
        }
    }
    Ok(chart)
}

/// One partition, cut at the buckets' edges.
#[derive(Debug)]
struct Log {
    extent: Range<Offset>,
    /// The offset at each edge. They never fall.
    cuts: Vec<Offset>,
}

async fn cut(client: &Client, logs: &mut Each<Log>, edges: &[Timestamp], failed: &mut Each<kelpie_client::Error>) {
    let partitions: Vec<_> = logs.keys().cloned().collect();
    let lookups = edges.iter().map(|&edge| client.look_up_time(partitions.clone(), edge));
    let mut lookups = stream::iter(lookups).buffered(CONCURRENT_LOOKUPS);
    while let Some(answers) = lookups.next().await {
        for ((partition, answer), log) in answers.into_iter().zip(logs.values_mut()) {
            match answer {
                Ok(found) => log.push_cut(found.map(|found| found.offset)),
                Err(error) => _ = failed.insert(partition, error),
            }
        }
    }
    logs.retain(|partition, _| !failed.contains_key(partition));
}

impl Log {
    /// Adds the answer for the next edge. A match also corrects any false "no match" for an earlier time.
    fn push_cut(&mut self, found: Option<Offset>) {
        let cut = found.map_or(self.extent.end, |offset| offset.max(self.extent.start).min(self.extent.end));
        self.cuts.iter_mut().rev().take_while(|earlier| **earlier > cut).for_each(|earlier| *earlier = cut);
        self.cuts.push(cut);
    }

    fn place(&self, committed: Offset) -> Place {
        let next = committed.max(self.extent.start);
        match self.cuts.partition_point(|&cut| cut <= next) {
            _ if next >= self.extent.end => Place::CaughtUp,
            0 => Place::Earlier,
            passed if passed == self.cuts.len() => Place::Later,
            passed => Place::Bucket(passed - 1),
        }
    }
}

/// A group stands where it is furthest behind.
fn place(logs: &Each<Log>, commits: &Commits) -> Option<Place> {
    commits.iter().filter_map(|(partition, commit)| Some(logs.get(partition)?.place(commit.offset))).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(answers: &[Option<i64>]) -> Log {
        let mut log = Log { extent: Offset(5)..Offset(50), cuts: vec![] };
        answers.iter().for_each(|answer| log.push_cut(answer.map(Offset)));
        log
    }

    #[test]
    fn cuts_stay_in_order_and_within_the_log() {
        let log = log(&[None, Some(8), Some(20), Some(55), None]);
        assert_eq!(log.cuts, [8, 8, 20, 50, 50].map(Offset));
    }

    #[test]
    fn a_group_stands_in_the_bucket_of_its_next_record() {
        let log = log(&[Some(10), Some(20), Some(20), Some(40)]);
        let places = [0, 10, 19, 20, 40, 50].map(|committed| log.place(Offset(committed)));
        let (first, third) = (Place::Bucket(0), Place::Bucket(2));
        assert_eq!(places, [Place::Earlier, first, first, third, Place::Later, Place::CaughtUp]);
    }
}
