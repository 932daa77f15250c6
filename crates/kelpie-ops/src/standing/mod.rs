//! Where a group stands, whatever its kind. Everything that measures or moves a group reads and writes it here.
//!
//! A consumer group has a commit in each partition. A share group (KIP-932) has a start offset, which takes the commit's
//! place, and has also finished some of the records past it.

mod delivery;
mod progress;
mod share;

use std::collections::{BTreeMap, BTreeSet};

use kelpie_client::{Answers, ByName, Client, Commit, Commits, Error, Group, Listing, TopicPartition};
use kelpie_wire::{ErrorCode, IsolationLevel, Str};

pub use self::delivery::Delivery;
pub use self::progress::{Finished, Progress};
use crate::scan::View;
use crate::survey::Each;

/// How a group keeps its place.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum GroupKind {
    /// It commits an offset in each partition.
    #[default]
    Consumer,
    /// It acknowledges single records.
    Share,
}

impl GroupKind {
    /// The kind of a group that has been described.
    pub fn of(group: &Group) -> Self {
        if group.is_share_group() { Self::Share } else { Self::Consumer }
    }

    /// Kafka's word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Consumer => "consumer",
            Self::Share => "share",
        }
    }
}

/// Where one group stands in each partition.
#[derive(Debug, Clone, Default)]
pub(crate) struct Standing {
    pub(crate) kind: GroupKind,
    /// Its commits, or its start offsets. It is done with everything before them.
    pub(crate) commits: Commits,
    /// The partitions in which it is not known where it stands, or whether it stands anywhere.
    pub(crate) failed: Each<Error>,
    /// How records reach it.
    pub(crate) delivery: Delivery,
    /// Every partition that a share group has state for, and that has not failed.
    progress: Each<Progress>,
}

impl Standing {
    /// That of a consumer group.
    fn at(commits: Commits) -> Self {
        Self { commits, ..Self::default() }
    }

    /// That of a group that does not exist.
    fn nowhere(kind: GroupKind) -> Self {
        Self { kind, ..Self::default() }
    }

    /// The partitions that it is known to read.
    pub(crate) fn partitions(&self) -> impl Iterator<Item = &TopicPartition> {
        self.commits.keys().chain(self.progress.keys()).chain(self.failed.keys())
    }

    /// What it has done past its start offset. A consumer group has no such thing.
    pub(crate) fn progress(&self, partition: &TopicPartition) -> Option<Progress> {
        (self.kind == GroupKind::Share).then(|| self.progress.get(partition).copied().unwrap_or_default())
    }

    /// The furthest place before which it is known to have finished everything, and what it has finished past that.
    ///
    /// Apache Kafka stores a start offset one acknowledgement late. Without any lag, the true one is the end.
    pub(crate) fn settled(&self, partition: &TopicPartition) -> (Option<Commit>, Finished) {
        let Progress { lag, finished } = self.progress(partition).unwrap_or_default();
        let passed = if lag == Some(0) { finished.at_least } else { 0 };
        let commit = self.commits.get(partition).map(|it| Commit { offset: it.offset + passed, ..it.clone() });
        (commit, Finished { at_least: finished.at_least - passed, at_most: finished.at_most - passed })
    }

    /// The records that it gets. Where a share group's isolation level is not known, that may be any of them.
    pub(crate) fn view(&self) -> View {
        match (self.kind, self.delivery.isolation) {
            (GroupKind::Consumer, _) | (_, Some(IsolationLevel::ReadCommitted)) => View::Consumable,
            (GroupKind::Share, _) => View::Uncommitted,
        }
    }

    /// Whether nothing shows that the group has moved in a partition between this look and another.
    pub(crate) fn is_same_in(&self, other: &Self, partition: &TopicPartition) -> bool {
        let finished = |standing: &Self| standing.progress(partition).unwrap_or_default().finished;
        self.commits.get(partition) == other.commits.get(partition) && finished(self).may_equal(finished(other))
    }

    /// Fails unless it is known where the group stands in all of these partitions.
    pub(crate) fn known_in<T>(self, partitions: &Each<T>) -> Result<Self, Error> {
        let failure = self.failed.iter().find(|(partition, _)| partitions.contains_key(partition));
        failure.map(|(_, error)| error.clone()).map_or(Ok(self), Err)
    }
}

/// The groups that stand somewhere, and why any broker did not list its own.
pub(crate) async fn list(client: &Client) -> Result<(BTreeMap<Str, GroupKind>, Vec<Error>), Error> {
    let Listing { found, failures } = client.list_groups().await?;
    let reading = found.into_iter().filter_map(|(name, group)| match &*group.protocol_type {
        "consumer" | "streams" | "" => Some((name, GroupKind::Consumer)),
        "share" => Some((name, GroupKind::Share)),
        _ => None,
    });
    Ok((reading.collect(), failures))
}

/// Reads groups whose kinds are known.
pub(crate) async fn read(client: &Client, groups: &BTreeMap<Str, GroupKind>) -> ByName<Standing> {
    let of_kind = |kind| groups.iter().filter(|(_, own)| **own == kind).map(|(name, _)| name.clone()).collect();
    let (consumers, sharers) = (of_kind(GroupKind::Consumer), of_kind(GroupKind::Share));
    let (mut standings, shared) = tokio::join!(committed(client, &consumers), share::read(client, &sharers));
    standings.extend(shared);
    standings
}

/// As [`read`], for one group. If it does not exist, it stands nowhere.
pub(crate) async fn read_one(client: &Client, group: &Str, kind: GroupKind) -> Result<Standing, Error> {
    match read(client, &[(group.clone(), kind)].into()).await.remove(group).ok_or(Error::Unanswered)? {
        Err(error) if error.code() == Some(ErrorCode::GROUP_ID_NOT_FOUND) => Ok(Standing::nowhere(kind)),
        outcome => outcome,
    }
}

/// Describes groups and reads them. Most are consumer groups, so their commits are asked for before that is known.
pub(crate) async fn describe(client: &Client, names: &BTreeSet<Str>) -> ByName<(Group, Standing)> {
    let (groups, mut standings) = tokio::join!(client.describe_groups(names), committed(client, names));
    let sharers = groups.iter().filter(|(_, group)| group.as_ref().is_ok_and(Group::is_share_group));
    standings.extend(share::read(client, &sharers.map(|(name, _)| name.clone()).collect()).await);
    let pairs = groups.into_iter().zip(standings.into_values());
    pairs.map(|((name, group), standing)| (name, group.and_then(|group| Ok((group, standing?))))).collect()
}

/// Puts a group that has no members at these positions. `None` takes its position away.
pub(crate) async fn write(
    client: &Client,
    group: &Str,
    kind: GroupKind,
    positions: &Each<Option<Commit>>,
) -> Answers<()> {
    match kind {
        GroupKind::Consumer => {
            let written = positions.iter().filter_map(|(it, commit)| Some((it.clone(), commit.clone()?))).collect();
            let deleted = positions.iter().filter(|(_, commit)| commit.is_none()).map(|(it, _)| it.clone()).collect();
            let mut answers = client.commit(group, &written).await;
            answers.append(&mut client.delete_commits(group, deleted).await);
            answers
        }
        GroupKind::Share => {
            let offsets = positions.iter().map(|(it, commit)| (it.clone(), commit.as_ref().map(|it| it.offset)));
            client.alter_share_offsets(group, &offsets.collect()).await
        }
    }
}

async fn committed(client: &Client, names: &BTreeSet<Str>) -> ByName<Standing> {
    client.committed(names).await.into_iter().map(|(name, commits)| (name, commits.map(Standing::at))).collect()
}
