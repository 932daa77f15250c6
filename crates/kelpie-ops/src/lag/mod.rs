//! How far behind consumer groups are, in records and in time.

mod bounds;
pub(crate) mod next_record;
mod partition_lag;
mod trend;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::BoxFuture;
use kelpie_client::{Answers, ByName, Client, Commits, Group, Listing, Member, TopicPartition};
use kelpie_wire::arrival::Neighbourhood;
use kelpie_wire::{ErrorCode, Offset, Str};
use tokio::time::Instant;

pub use self::bounds::{Bounds, bounds};
pub use self::partition_lag::{Flag, PartitionLag};
pub use self::trend::{CatchUp, Rates, Trend};
use crate::patterns::{expand, needs_list};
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
    /// The member that reads a partition.
    pub fn owner(&self, partition: &TopicPartition) -> Option<&Member> {
        self.group.members.iter().find(|member| member.assignment.contains(partition))
    }
}

/// Which groups to measure, and in which partitions.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// Names and [patterns](crate::is_pattern). None means every consumer group.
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
    Box::pin(async move { Ok(measure_with_commits(client, scope, reading_time).await?.0) })
}

/// As [`measure_within`], and gives the commits that it read, whose metadata may tell what runs a group.
pub(crate) async fn measure_with_commits(
    client: &Client,
    Scope { groups: words, targets }: &Scope,
    reading_time: fn(Duration) -> Duration,
) -> Result<(Report, ByName<Commits>), Error> {
    // An unreachable cluster or a misspelt topic is one failure, found at once, and not one for each group.
    target::resolve(client, targets).await?;
    let (listed, unlisted) = if needs_list(words) { consumer_groups(client).await? } else { Default::default() };
    let names = expand(words, listed.iter());
    let (mut groups, commits) = measure_named(client, &names, targets, reading_time).await?;
    groups.retain(|name, lag| {
        let is_shown = |lag: &GroupLag| targets.is_empty() || !lag.partitions.is_empty();
        words.contains(name) || lag.as_ref().map_or_else(|error| !is_unknown_group(error), is_shown)
    });
    Ok((Report { groups, unlisted }, commits))
}

/// Measures one group, whose name is no pattern whatever it has in it.
pub async fn measure_one(client: &Client, name: &Str) -> Result<GroupLag, Error> {
    client.metadata(&BTreeSet::new()).await?;
    Ok(sole(measure_named(client, &[name.clone()].into(), &[], |_| Duration::MAX).await?.0)?)
}

/// The groups that can have commits, and why any broker did not list its own.
pub(crate) async fn consumer_groups(client: &Client) -> Result<(BTreeSet<Str>, Vec<kelpie_client::Error>), Error> {
    let Listing { found, failures } = client.list_groups().await?;
    let consuming = found.into_iter().filter(|(_, group)| matches!(&*group.protocol_type, "consumer" | "streams" | ""));
    Ok((consuming.map(|(name, _)| name).collect(), failures))
}

pub(crate) fn is_unknown_group(error: &kelpie_client::Error) -> bool {
    error.code() == Some(ErrorCode::GROUP_ID_NOT_FOUND)
}

/// Takes the answer out of a call that asked about one group.
pub(crate) fn sole<T>(mut answers: ByName<T>) -> Result<T, kelpie_client::Error> {
    answers.pop_first().ok_or(kelpie_client::Error::Unanswered)?.1
}

type Positions = BTreeMap<TopicPartition, Option<Offset>>;

async fn measure_named(
    client: &Client,
    names: &BTreeSet<Str>,
    targets: &[Target],
    reading_time: fn(Duration) -> Duration,
) -> Result<(ByName<GroupLag>, ByName<Commits>), Error> {
    let start = Instant::now();
    // The commits are read before the bounds, so that a busy group never seems to be past the end.
    let (groups, commits) = tokio::join!(client.describe_groups(names), client.committed(names));
    let mut groups = positions(groups, &commits);
    add_uncommitted(client, groups.values_mut().flatten().map(|(_, positions)| positions).collect()).await?;
    groups.values_mut().flatten().for_each(|(_, positions)| positions.retain(|it, _| target::is_chosen(targets, it)));
    let all = || groups.values().flatten().flat_map(|(_, positions)| positions);
    let bounds = bounds(client, &all().map(|(partition, _)| partition.clone()).collect()).await;
    let cursors = all().filter_map(|(partition, &committed)| {
        let bounds = *bounds[partition].as_ref().ok()?;
        Some(((partition.clone(), bounds.resume_at(committed)), bounds))
    });
    let next_records = next_record::find(client, cursors.collect(), reading_time(start.elapsed())).await;
    let lag = |(group, positions): (Group, Positions)| {
        let partition_lags = positions.into_iter().map(|(partition, committed)| {
            let partition_lag = partition_lag(&partition, committed, &bounds, &next_records);
            (partition, partition_lag)
        });
        GroupLag { group, partitions: partition_lags.collect() }
    };
    Ok((groups.into_iter().map(|(name, group)| (name, group.map(lag))).collect(), commits))
}

/// Gives each group the other partitions of its topics. One that it has never committed in may be the furthest behind.
async fn add_uncommitted(client: &Client, groups: Vec<&mut Positions>) -> Result<(), Error> {
    let topics = |positions: &Positions| positions.keys().map(|it| it.topic.clone()).collect::<BTreeSet<_>>();
    let metadata = client.metadata(&groups.iter().flat_map(|positions| topics(positions)).collect()).await?;
    for positions in groups {
        for topic in topics(positions) {
            // A topic that cannot be described fails in the rows that it has already.
            for &partition in metadata.topics[&topic].iter().flat_map(|described| described.partitions.keys()) {
                positions.entry(TopicPartition { topic: topic.clone(), partition }).or_default();
            }
        }
    }
    Ok(())
}

fn positions(groups: ByName<Group>, commits: &ByName<Commits>) -> ByName<(Group, Positions)> {
    let combine = |group: Group, commits: &Commits| {
        let assigned = group.members.iter().flat_map(|member| &member.assignment);
        let mut positions: Positions = assigned.map(|partition| (partition.clone(), None)).collect();
        positions.extend(commits.iter().map(|(partition, commit)| (partition.clone(), Some(commit.offset))));
        (group, positions)
    };
    let pairs = groups.into_iter().zip(commits.values());
    pairs
        .map(|((name, group), commits)| {
            let combined = group.and_then(|group| match group.is_share_group() {
                true => Err(kelpie_client::Error::ShareGroup(name.to_string())),
                false => Ok(combine(group, commits.as_ref().map_err(Clone::clone)?)),
            });
            (name, combined)
        })
        .collect()
}

fn partition_lag(
    partition: &TopicPartition,
    committed: Option<Offset>,
    bounds: &Answers<Bounds>,
    next_records: &next_record::Findings,
) -> PartitionLag {
    match &bounds[partition] {
        Ok(bounds) => {
            let next = next_records.get(&(partition.clone(), bounds.resume_at(committed))).cloned();
            PartitionLag { committed, bounds: Some(*bounds), next: next.unwrap_or(Ok(Neighbourhood::default())) }
        }
        Err(error) => PartitionLag { committed, bounds: None, next: Err(error.clone().into()) },
    }
}
