//! How many records a topic has in each stretch of time.
//!
//! A small log is [counted](count) record by record. A large one is [estimated](estimate) unless a scan is asked for, so
//! that it costs no more.

mod count;
mod edges;
mod estimate;
mod samples;
mod span;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use futures_util::future::BoxFuture;
use jiff::tz::TimeZone;
use kelpie_client::{Client, TopicPartition};
use kelpie_wire::{ErrorCode, Offset, Str, Timestamp};

use self::edges::Edges;
use self::samples::Samples;
use crate::survey::Each;
use crate::{Error, Target, When, lag, offsets, standing, target};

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
    /// The most that may be read to count every record. A larger log is estimated.
    pub count_bytes: u64,
}

impl Frame {
    /// The [`Self::count_bytes`] that take no noticeable time.
    pub const QUICK_BYTES: u64 = 64 << 20;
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
    /// Whether the counts are distances between offsets, which include markers and gaps, instead of records.
    pub is_estimate: bool,
    /// Whether this user may describe the topic and not read it, so that an estimate could not be checked.
    pub is_read_denied: bool,
    /// The partitions that have deleted records which may have been in the chart's range.
    pub deleted: BTreeSet<TopicPartition>,
    /// Where the groups with commits in the topic stand.
    pub groups: BTreeMap<Str, TimeSlot>,
    /// The partitions that are left out of every count.
    pub failed: BTreeMap<TopicPartition, Error>,
    /// Why some groups may be missing.
    pub unlisted: Vec<kelpie_client::Error>,
}

impl Chart {
    /// The groups that stand at a place.
    pub fn groups_at(&self, slot: TimeSlot) -> impl Iterator<Item = &Str> {
        self.groups.iter().filter(move |&(_, &at)| at == slot).map(|(group, _)| group)
    }
}

/// One stretch of time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bucket {
    /// Its start and its end.
    pub times: Range<Timestamp>,
    /// The records in it, over all partitions.
    pub records: i64,
}

/// Where a record lies, or a group's oldest unread one. The order is that of time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimeSlot {
    /// Before the first bucket.
    Earlier,
    /// In the bucket with this index.
    Bucket(usize),
    /// After the last bucket.
    Later,
    /// Nowhere, since the group has read everything.
    CaughtUp,
}

/// One partition's records at each place that has any.
type Counts = BTreeMap<TimeSlot, i64>;

/// Charts every record of a topic, or of one partition.
pub fn chart<'a>(client: &'a Client, target: &'a Target, frame: &'a Frame) -> BoxFuture<'a, Result<Chart, Error>> {
    Box::pin(async move {
        let mut canvas = Canvas::prepare(client, target, frame).await?;
        let Canvas { samples, edges: Some(edges), .. } = &mut canvas else { return canvas.finish().await };
        match count::count(samples, edges, frame.count_bytes).await {
            Some(counts) => canvas.counts = counts,
            None => {
                let (counts, cuts) = estimate::estimate(samples, edges).await;
                canvas.counts = counts;
                canvas.cuts = Some(cuts);
            }
        }
        canvas.finish().await
    })
}

/// A chart whose buckets are known, and whose records have yet to be counted.
pub struct Canvas<'a> {
    samples: Samples<'a>,
    edges: Option<Edges>,
    deleted: BTreeSet<TopicPartition>,
    counts: Each<Counts>,
    /// Where an estimate took the edges to be.
    cuts: Option<Each<estimate::Cuts>>,
}

impl<'a> Canvas<'a> {
    /// Chooses the buckets, by all the records.
    pub fn prepare(client: &'a Client, target: &'a Target, frame: &'a Frame) -> BoxFuture<'a, Result<Self, Error>> {
        Box::pin(async move {
            let partitions = target::resolve(client, std::slice::from_ref(target)).await?;
            let mut samples = Samples::new(client, lag::bounds(client, &partitions).await, frame.now);
            let extents =
                samples.logs.iter().map(|(partition, log)| (partition.clone(), log.earliest..log.end)).collect();
            let deleted = match frame.from {
                When::Time(time) => offsets::deleted_since(client, &extents, time).await.into_keys().collect(),
                When::Earliest | When::Latest => BTreeSet::new(),
            };
            let edges = span::resolve(&mut samples, frame).await.map(|span| Edges::divide(span, frame));
            Ok(Self { samples, edges, deleted, counts: Each::new(), cuts: None })
        })
    }

    /// Counts one record.
    pub fn add(&mut self, partition: TopicPartition, time: Timestamp) {
        if let Some(edges) = &self.edges {
            *self.counts.entry(partition).or_default().entry(edges.slot_of(time)).or_default() += 1;
        }
    }

    /// Adds up the counts, and finds where the groups stand.
    pub fn finish(self) -> BoxFuture<'a, Result<Chart, Error>> {
        Box::pin(async move {
            let Self { mut samples, edges, deleted, mut counts, cuts } = self;
            let Some(edges) = edges else {
                let Samples { is_read_denied, failed, .. } = samples;
                return Ok(Chart { is_read_denied, deleted, failed, ..Chart::default() });
            };
            let (commits, unlisted) = commits(samples.client, &samples).await?;
            samples
                .take(commits.values().flatten().map(|(partition, &offset)| (partition.clone(), offset)).collect())
                .await;
            let slot = |(partition, &offset): (&TopicPartition, &Offset)| match samples.time_at(partition, offset) {
                _ if samples.is_at_end(partition, offset) => Some(TimeSlot::CaughtUp),
                Some(time) => Some(edges.slot_of(time)),
                None => cuts.as_ref()?.get(partition).map(|cuts| cuts.slot_of(offset, &edges)),
            };
            // A group stands where it is furthest behind.
            let groups =
                commits.iter().filter_map(|(name, it)| Some((name.clone(), it.iter().filter_map(slot).min()?)));

            counts.retain(|partition, _| !samples.failed.contains_key(partition));
            let sum =
                |slot| counts.values().filter_map(|counts| counts.get(&slot).copied()).fold(0, i64::saturating_add);
            let bucket = |(index, times)| Bucket { times, records: sum(TimeSlot::Bucket(index)) };
            Ok(Chart {
                buckets: edges.buckets().enumerate().map(bucket).collect(),
                earlier: sum(TimeSlot::Earlier),
                later: sum(TimeSlot::Later),
                is_estimate: cuts.is_some(),
                is_read_denied: samples.is_read_denied,
                deleted,
                groups: groups.collect(),
                failed: samples.failed,
                unlisted,
            })
        })
    }
}

/// Where each group that this user may see will go on in the charted partitions, and why some may be missing.
async fn commits(
    client: &Client,
    samples: &Samples<'_>,
) -> Result<(BTreeMap<Str, Each<Offset>>, Vec<kelpie_client::Error>), Error> {
    let (listed, mut unlisted) = standing::list(client).await?;
    let mut groups = BTreeMap::new();
    for (name, standing) in standing::read(client, &listed).await {
        match standing.and_then(|standing| standing.known_in(&samples.logs)) {
            Ok(standing) => {
                let offsets = standing.commits.keys().filter_map(|partition| {
                    let log = samples.logs.get(partition)?;
                    Some((partition.clone(), log.resume_at(standing.settled(partition).0.map(|it| it.offset))))
                });
                groups.insert(name, offsets.collect());
            }
            Err(error) if error.code() == Some(ErrorCode::GROUP_AUTHORIZATION_FAILED) => {}
            Err(error) => unlisted.push(error),
        }
    }
    Ok((groups, unlisted))
}
