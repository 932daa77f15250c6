//! Where share groups stand, and moving them.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::BoxFuture;
use kelpie_wire::messages::share_group_offsets::{
    AlterShareGroupOffsetsRequest, AlterShareGroupOffsetsResponse, DescribeShareGroupOffsetsRequest, DescribedGroup,
    GroupQuery, PartitionOffset, TopicOffsets,
};
use kelpie_wire::{ErrorCode, Offset, Str};

use super::commits::refusal;
use crate::metadata_cache::CoordinatorType;
use crate::pool::Lease;
use crate::{Answers, ByName, Client, Commit, Commits, Error, TopicPartition};

/// Where a share group stands in one partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ShareOffset {
    /// It has finished every record before this, and may have some after. `None` until one is stored.
    pub start: Option<Offset>,
    /// The offsets from there to the end that it has not finished, if the broker tells them (KIP-1226).
    pub lag: Option<i64>,
}

impl Client {
    /// Gives every partition that each share group has state for. One partition's failure leaves the others' answers.
    pub fn share_offsets<'a>(&'a self, groups: &'a BTreeSet<Str>) -> BoxFuture<'a, ByName<Answers<ShareOffset>>> {
        Box::pin(async move { self.ask_coordinators(CoordinatorType::Group, groups, describe).await })
    }

    /// Gives each share group's start offsets, unless any of its partitions fails.
    pub fn share_start_offsets<'a>(&'a self, groups: &'a BTreeSet<Str>) -> BoxFuture<'a, ByName<Commits>> {
        let ask = |lease, ids| async move {
            let described = describe(lease, ids).await?.into_iter();
            Ok(described.map(|(name, offsets)| (name, offsets.and_then(start_offsets))).collect())
        };
        Box::pin(async move { self.ask_coordinators(CoordinatorType::Group, groups, ask).await })
    }

    /// Sets a share group's start offsets, or with `None` takes them away, and makes the group if there is none.
    ///
    /// The group must have no members. It forgets every acknowledgement and delivery count in these partitions.
    pub fn alter_share_offsets<'a>(
        &'a self,
        group: &'a Str,
        offsets: &'a BTreeMap<TopicPartition, Option<Offset>>,
    ) -> BoxFuture<'a, Answers<()>> {
        Box::pin(async move {
            let ask = |partitions, attempt| async move {
                let mut coordinator = self.connect_to_coordinator(group, attempt).await?;
                altered(group, coordinator.call(&alter_request(group, offsets, partitions), ..).await?)
            };
            self.retry_each(offsets.keys().cloned().collect(), ask).await
        })
    }
}

async fn describe(mut lease: Lease, ids: Vec<Str>) -> Result<ByName<Answers<ShareOffset>>, Error> {
    let groups = ids.into_iter().map(|group_id| GroupQuery { group_id, topics: None }).collect();
    let response = lease.call(&DescribeShareGroupOffsetsRequest { groups }, ..).await?;
    Ok(response.groups.into_iter().map(|group| (group.group_id.clone(), offsets(group))).collect())
}

fn offsets(group: DescribedGroup) -> Result<Answers<ShareOffset>, Error> {
    group.error_code.into_result().map_err(|code| Error::group(&group.group_id, code))?;
    let mut offsets = Answers::new();
    for topic in &group.topics {
        for answer in &topic.partitions {
            let start = answer.start_offset.filter(|&start| start >= Offset(0));
            let offset = ShareOffset { start, lag: start.and(Some(answer.lag)).filter(|&lag| lag >= 0) };
            let outcome = match answer.error_code {
                ErrorCode::NONE => Ok(offset),
                // Kafka passes on what the partition's leader said when it was asked for the end.
                code @ (ErrorCode::LEADER_NOT_AVAILABLE | ErrorCode::NOT_LEADER_OR_FOLLOWER) => {
                    Err(Error::Partition(code))
                }
                code => Err(refusal(&group.group_id, &topic.topic_name, code)),
            };
            offsets.insert(TopicPartition::of(&topic.topic_name, answer.partition_index), outcome);
        }
    }
    Ok(offsets)
}

fn start_offsets(offsets: Answers<ShareOffset>) -> Result<Commits, Error> {
    let mut commits = Commits::new();
    for (partition, offset) in offsets {
        commits.extend(offset?.start.map(|offset| (partition, Commit { offset, metadata: Str::new() })));
    }
    Ok(commits)
}

fn alter_request(
    group: &Str,
    offsets: &BTreeMap<TopicPartition, Option<Offset>>,
    partitions: BTreeSet<TopicPartition>,
) -> AlterShareGroupOffsetsRequest {
    let mut topics = BTreeMap::<Str, Vec<_>>::new();
    for partition in partitions {
        let offset = PartitionOffset { partition_index: partition.partition, start_offset: offsets[&partition] };
        topics.entry(partition.topic).or_default().push(offset);
    }
    let topics = topics.into_iter().map(|(topic_name, partitions)| TopicOffsets { topic_name, partitions });
    AlterShareGroupOffsetsRequest { group_id: group.clone(), topics: topics.collect() }
}

fn altered(group: &str, response: AlterShareGroupOffsetsResponse) -> Result<Answers<()>, Error> {
    response.error_code.into_result().map_err(|code| Error::group(group, code))?;
    let mut answers = Answers::new();
    for topic in response.responses {
        for answer in topic.partitions {
            let outcome = answer.error_code.into_result().map_err(|code| refusal(group, &topic.topic_name, code));
            answers.insert(TopicPartition::of(&topic.topic_name, answer.partition_index), outcome);
        }
    }
    Ok(answers)
}

#[cfg(test)]
mod tests {
    use kelpie_wire::messages::share_group_offsets::{DescribedPartition, DescribedTopic};

    use super::*;

    #[test]
    fn what_the_broker_does_not_know_is_absent_and_a_failure_stays_in_its_partition() {
        let (fine, down) = (ErrorCode::NONE, ErrorCode::COORDINATOR_NOT_AVAILABLE);
        let rows = [(Some(4), 2, fine), (Some(4), -1, fine), (None, 0, fine), (Some(0), 0, down)];
        let partitions = (0..).zip(rows).map(|(partition_index, (start, lag, error_code))| DescribedPartition {
            partition_index,
            start_offset: start.map(Offset),
            lag,
            error_code,
            ..Default::default()
        });
        let topic = DescribedTopic { topic_name: "t".into(), partitions: partitions.collect(), ..Default::default() };
        let found = offsets(DescribedGroup { topics: vec![topic], ..Default::default() }).unwrap();
        let shown = found.values().map(|it| it.as_ref().ok().map(|it| (it.start.map(|start| start.0), it.lag)));
        assert_eq!(Vec::from_iter(shown), [Some((Some(4), Some(2))), Some((Some(4), None)), Some((None, None)), None]);
        assert!(start_offsets(found).is_err());
    }
}
