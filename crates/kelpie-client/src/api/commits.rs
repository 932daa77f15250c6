//! The offsets that groups have committed.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::BoxFuture;
use kelpie_wire::messages::offset_commit::{self, OffsetCommitRequest};
use kelpie_wire::messages::offset_fetch::{self, GroupQuery, OffsetFetchRequest};
use kelpie_wire::{ErrorCode, Offset, Str};

use super::offset_batches::write_in_batches;
use crate::metadata_cache::CoordinatorType;
use crate::pool::Lease;
use crate::routing::Attempt;
use crate::{Answers, ByName, Client, Error, TopicPartition};

/// From this version of OffsetFetch on, a request can ask for all of a group's partitions.
const ALL_PARTITIONS: i16 = 2;
/// From this version of OffsetFetch on, a request can name many groups (KIP-709).
const BATCHED: i16 = 8;
/// Later versions of both requests differ only in naming a topic by its id.
const LAST_VERSION_WITH_NAMES: i16 = 9;

/// Where a group will go on reading one partition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    /// The next offset to read.
    pub offset: Offset,
    /// What the consumer stored beside it. Kafka Streams keeps its stream time here.
    pub metadata: Str,
}

/// One group's commits. A partition without one is left out, and any negative offset is none, as it is to a consumer.
pub type Commits = BTreeMap<TopicPartition, Commit>;

impl Client {
    /// Gives everything that each group has committed. A group that does not exist has no commits.
    pub fn committed<'a>(&'a self, groups: &'a BTreeSet<Str>) -> BoxFuture<'a, ByName<Commits>> {
        Box::pin(async move { self.ask_coordinators(CoordinatorType::Group, groups, fetch).await })
    }

    /// Commits offsets from outside the group, which its coordinator allows only while it has no members.
    ///
    /// Thousands of partitions take several requests, so some may be stored and others not.
    pub fn commit<'a>(&'a self, group: &'a Str, commits: &'a Commits) -> BoxFuture<'a, Answers<()>> {
        self.commit_from(OffsetCommitRequest { group_id: group.clone(), ..Default::default() }, commits)
    }

    /// `sender` is a request without topics, which says who commits.
    pub(super) fn commit_from<'a>(
        &'a self,
        sender: OffsetCommitRequest,
        commits: &'a Commits,
    ) -> BoxFuture<'a, Answers<()>> {
        Box::pin(async move {
            let ask = |partitions, attempt| self.commit_once(&sender, commits, partitions, attempt);
            let records =
                commits.iter().map(|(partition, commit)| (partition.clone(), commit.metadata.len())).collect();
            write_in_batches(&sender.group_id, records, |partitions| self.retry_each(partitions, ask)).await
        })
    }

    async fn commit_once(
        &self,
        sender: &OffsetCommitRequest,
        commits: &Commits,
        partitions: BTreeSet<TopicPartition>,
        attempt: Attempt,
    ) -> Result<Answers<()>, Error> {
        let group = &sender.group_id;
        let mut coordinator = self.connect_to_coordinator(group, attempt).await?;
        let request = commit_request(sender, commits, partitions);
        let response = coordinator.call(&request, ..=LAST_VERSION_WITH_NAMES).await?;
        let mut answers = Answers::new();
        for topic in response.topics {
            for answer in topic.partitions {
                let outcome = answer.error_code.into_result().map_err(|code| refusal(group, &topic.name, code));
                answers.insert(TopicPartition::of(&topic.name, answer.partition_index), outcome);
            }
        }
        Ok(answers)
    }
}

fn commit_request(
    sender: &OffsetCommitRequest,
    commits: &Commits,
    partitions: BTreeSet<TopicPartition>,
) -> OffsetCommitRequest {
    let mut topics = BTreeMap::<Str, Vec<_>>::new();
    for partition in partitions {
        let Commit { offset, metadata } = commits[&partition].clone();
        topics.entry(partition.topic).or_default().push(offset_commit::Partition {
            partition_index: partition.partition,
            committed_offset: offset,
            committed_leader_epoch: None,
            committed_metadata: Some(metadata),
        });
    }
    let topic = |(name, partitions)| offset_commit::Topic { name, partitions, ..Default::default() };
    OffsetCommitRequest { topics: topics.into_iter().map(topic).collect(), ..sender.clone() }
}

async fn fetch(mut lease: Lease, ids: Vec<Str>) -> Result<ByName<Commits>, Error> {
    let mut groups = vec![];
    if lease.serves::<OffsetFetchRequest>(BATCHED..) {
        let query = |group_id| GroupQuery { group_id, topics: None, ..Default::default() };
        let request = OffsetFetchRequest { groups: ids.into_iter().map(query).collect(), ..Default::default() };
        groups = lease.call(&request, BATCHED..=LAST_VERSION_WITH_NAMES).await?.groups;
    } else {
        for group_id in ids {
            let request = OffsetFetchRequest { group_id: group_id.clone(), topics: None, ..Default::default() };
            let response = lease.call(&request, ALL_PARTITIONS..BATCHED).await?;
            groups.push(offset_fetch::Group { group_id, topics: response.topics, error_code: response.error_code });
        }
    }
    Ok(groups.into_iter().map(|group| (group.group_id.clone(), commits(group))).collect())
}

fn commits(group: offset_fetch::Group) -> Result<Commits, Error> {
    if !matches!(group.error_code, ErrorCode::NONE | ErrorCode::GROUP_ID_NOT_FOUND) {
        return Err(Error::group(&group.group_id, group.error_code));
    }
    let mut commits = Commits::new();
    for topic in group.topics {
        for answer in topic.partitions {
            answer.error_code.into_result().map_err(|code| refusal(&group.group_id, &topic.name, code))?;
            if let Some(offset) = answer.committed_offset.filter(|&offset| offset >= Offset(0)) {
                let commit = Commit { offset, metadata: answer.metadata.unwrap_or_default() };
                commits.insert(TopicPartition::of(&topic.name, answer.partition_index), commit);
            }
        }
    }
    Ok(commits)
}

/// A partition's code is usually about its group.
pub(super) fn refusal(group: &str, topic: &str, code: ErrorCode) -> Error {
    match code {
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => Error::Partition(code),
        ErrorCode::TOPIC_AUTHORIZATION_FAILED => Error::topic(topic, code),
        _ => Error::group(group, code),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_negative_commit_is_none() {
        let partitions = (0..).zip([None, Some(-2), Some(i64::MIN), Some(0)]).map(|(partition_index, offset)| {
            offset_fetch::Partition { partition_index, committed_offset: offset.map(Offset), ..Default::default() }
        });
        let topic = offset_fetch::Topic { name: "t".into(), partitions: partitions.collect(), ..Default::default() };
        let found = commits(offset_fetch::Group { topics: vec![topic], ..Default::default() }).unwrap();
        assert_eq!(found.into_keys().map(|it| it.partition).collect::<Vec<_>>(), [3]);
    }
}
