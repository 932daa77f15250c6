//! How far behind groups are, in records and in time.

mod bounds;
pub(crate) mod next_record;
mod partition_lag;
mod trend;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::BoxFuture;
use kelpie_client::{Answers, ByName, Client, Group, Member, TopicPartition};
use kelpie_wire::arrival::Neighbourhood;
use kelpie_wire::{ErrorCode, Str};
use tokio::time::Instant;

pub use self::bounds::{Bounds, bounds};
pub use self::partition_lag::{Flag, PartitionLag};
pub use self::trend::{CatchUp, Rates, Trend};
use crate::patterns::{expand, needs_list};
use crate::scan::View;
use crate::standing::{self, GroupKind, Standing};
use crate::{Error, Target, target};

/// The lag of some groups at one moment.
#[derive(Debug)]
pub struct Report {
    /// Each group's lag, or why it has none to show.
    pub groups: ByName<GroupLag>,
    /// Why some brokers did not list their groups, which are missing above.
    pub unlisted: Vec<kelpie_client::Error>,
}

/// One group's lag.
#[derive(Debug, Clone)]
pub struct GroupLag {
    /// Its state and its members.
    pub group: Group,
    /// Every partition of the topics in which it has a commit or a member.
    pub partitions: BTreeMap<TopicPartition, PartitionLag>,
}

impl GroupLag {
    /// The members that read a partition. Only a share group has more than one.
    pub fn readers(&self, partition: &TopicPartition) -> impl Iterator<Item = &Member> {
        self.group.members.iter().filter(move |member| member.assignment.contains(partition))
    }

    /// How the group keeps its place.
    pub fn kind(&self) -> GroupKind {
        GroupKind::of(&self.group)
    }
}

/// Which groups to measure, and in which partitions.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// Names and [patterns](crate::is_pattern). None means every consumer group and share group.
    pub groups: BTreeSet<Str>,
    /// None means all. A group that was not named, and reads none of these, is left out.
    pub targets: Vec<Target>,
}

/// Measures groups.
pub async fn measure(client: &Client, scope: &Scope) -> Result<Report, Error> {
    measure_within(client, scope, |_| Duration::MAX).await
}

/// As [`measure`], but gives up on the records that it has not read in time. Their rows keep their offsets, and fail.
///
/// `reading_time` is told how long the offsets took, which says how large and how far away the cluster is.
pub fn measure_within<'a>(
    client: &'a Client,
    scope: &'a Scope,
    reading_time: fn(Duration) -> Duration,
) -> BoxFuture<'a, Result<Report, Error>> {
    Box::pin(async move { Ok(measure_with_standings(client, scope, reading_time).await?.0) })
}

/// As [`measure_within`], and gives the standings that it read, which may tell what runs a group.
pub(crate) async fn measure_with_standings(
    client: &Client,
    Scope { groups: words, targets }: &Scope,
    reading_time: fn(Duration) -> Duration,
) -> Result<(Report, Standings), Error> {
    // An unreachable cluster or a misspelt topic is one failure, found at once, and not one for each group.
    target::resolve(client, targets).await?;
    let (listed, unlisted) = if needs_list(words) { standing::list(client).await? } else { Default::default() };
    let names = expand(words, listed.keys());
    let (mut groups, standings) = measure_named(client, &names, targets, reading_time).await?;
    explain_undescribed(client, &listed, &mut groups).await;
    groups.retain(|name, lag| {
        let is_shown = |lag: &GroupLag| targets.is_empty() || !lag.partitions.is_empty();
        words.contains(name) || lag.as_ref().map_or_else(|error| !is_unknown_group(error), is_shown)
    });
    Ok((Report { groups, unlisted }, standings))
}

/// Measures one group, whose name is no pattern whatever it has in it.
pub async fn measure_one(client: &Client, name: &Str) -> Result<GroupLag, Error> {
    client.metadata(&BTreeSet::new()).await?;
    Ok(sole(measure_named(client, &[name.clone()].into(), &[], |_| Duration::MAX).await?.0)?)
}

/// A broker may list a share group and be too old to describe it. That group has not been deleted meanwhile.
async fn explain_undescribed(client: &Client, listed: &BTreeMap<Str, GroupKind>, groups: &mut ByName<GroupLag>) {
    let undescribed = groups.iter().filter(|(name, lag)| {
        listed.get(*name) == Some(&GroupKind::Share) && lag.as_ref().is_err_and(is_unknown_group)
    });
    let undescribed = undescribed.map(|(name, _)| name.clone()).collect();
    for (name, offsets) in client.share_offsets(&undescribed).await {
        groups.extend(offsets.err().map(|error| (name, Err(error))));
    }
}

pub(crate) fn is_unknown_group(error: &kelpie_client::Error) -> bool {
    error.code() == Some(ErrorCode::GROUP_ID_NOT_FOUND)
}

/// Takes the answer out of a call that asked about one group.
pub(crate) fn sole<T>(mut answers: ByName<T>) -> Result<T, kelpie_client::Error> {
    answers.pop_first().ok_or(kelpie_client::Error::Unanswered)?.1
}

/// Where each group that could be measured stands.
pub(crate) type Standings = BTreeMap<Str, Standing>;

/// A group, where it stands, and the partitions to measure it in.
struct Subject {
    group: Group,
    standing: Standing,
    partitions: BTreeSet<TopicPartition>,
}

async fn measure_named(
    client: &Client,
    names: &BTreeSet<Str>,
    targets: &[Target],
    reading_time: fn(Duration) -> Duration,
) -> Result<(ByName<GroupLag>, Standings), Error> {
    let start = Instant::now();
    // The commits are read before the bounds, so that a busy group never seems to be past the end.
    let described = standing::describe(client, names).await.into_iter();
    let mut subjects: ByName<_> = described.map(|(name, described)| (name, described.map(Subject::new))).collect();
    add_uncommitted(client, subjects.values_mut().flatten().map(|it| &mut it.partitions).collect()).await?;
    subjects.values_mut().flatten().for_each(|subject| subject.partitions.retain(|it| target::is_chosen(targets, it)));
    let bounds = bounds(client, &subjects.values().flatten().flat_map(|it| &it.partitions).cloned().collect()).await;
    let time_limit = reading_time(start.elapsed());
    let find = |view| {
        let viewers = subjects.values().flatten().filter(|subject| subject.standing.view() == view);
        next_record::find(client, viewers.flat_map(|subject| subject.cursors(&bounds)).collect(), view, time_limit)
    };
    let (consumable, uncommitted) = tokio::join!(find(View::Consumable), find(View::Uncommitted));
    let mut standings = Standings::new();
    let mut lag = |name: &Str, Subject { group, standing, partitions }| {
        let next_records = if standing.view() == View::Consumable { &consumable } else { &uncommitted };
        let partitions = partitions.into_iter().map(|partition| {
            let partition_lag = partition_lag(&partition, &standing, &bounds, next_records);
            (partition, partition_lag)
        });
        let lag = GroupLag { group, partitions: partitions.collect() };
        standings.insert(name.clone(), standing);
        lag
    };
    let groups = subjects.into_iter().map(|(name, subject)| (name.clone(), subject.map(|it| lag(&name, it)))).collect();
    Ok((groups, standings))
}

impl Subject {
    fn new((group, standing): (Group, Standing)) -> Self {
        let assigned = group.members.iter().flat_map(|member| &member.assignment);
        Self { partitions: assigned.chain(standing.partitions()).cloned().collect(), group, standing }
    }

    /// Where its next records are. A share group without lag has none, wherever its start offset is.
    fn cursors(&self, bounds: &Answers<Bounds>) -> impl Iterator<Item = (next_record::Cursor, Bounds)> {
        let behind = self.partitions.iter().filter(|it| self.standing.progress(it).is_none_or(|it| it.lag != Some(0)));
        behind.filter_map(|partition| {
            let bounds = *bounds[partition].as_ref().ok()?;
            let committed = self.standing.commits.get(partition).map(|commit| commit.offset);
            Some(((partition.clone(), bounds.resume_at(committed)), bounds))
        })
    }
}

/// Gives each group the other partitions of its topics. One that it has never committed in may be the furthest behind.
async fn add_uncommitted(client: &Client, groups: Vec<&mut BTreeSet<TopicPartition>>) -> Result<(), Error> {
    let topics =
        |partitions: &BTreeSet<TopicPartition>| BTreeSet::from_iter(partitions.iter().map(|it| it.topic.clone()));
    let metadata = client.metadata(&groups.iter().flat_map(|partitions| topics(partitions)).collect()).await?;
    for partitions in groups {
        for topic in topics(partitions) {
            // A topic that cannot be described fails in the rows that it has already.
            for &partition in metadata.topics[&topic].iter().flat_map(|described| described.partitions.keys()) {
                partitions.insert(TopicPartition { topic: topic.clone(), partition });
            }
        }
    }
    Ok(())
}

fn partition_lag(
    partition: &TopicPartition,
    standing: &Standing,
    bounds: &Answers<Bounds>,
    next_records: &next_record::Findings,
) -> PartitionLag {
    let committed = standing.commits.get(partition).map(|commit| commit.offset);
    let progress = standing.progress(partition);
    let bounds = match (&bounds[partition], standing.failed.get(partition)) {
        (Ok(bounds), None) => bounds.seen_at(standing.delivery.isolation),
        (Err(error), _) | (_, Some(error)) => {
            return PartitionLag { committed, progress, bounds: None, next: Err(error.clone().into()) };
        }
    };
    let next = match progress.map(|progress| progress.lag) {
        Some(Some(0)) => None,
        Some(None) if committed.is_some_and(|start| start <= bounds.end) => Some(Err(Error::UnknownLag)),
        _ => next_records.get(&(partition.clone(), bounds.resume_at(committed))).cloned(),
    };
    PartitionLag { committed, progress, bounds: Some(bounds), next: next.unwrap_or(Ok(Neighbourhood::default())) }
}
