//! Where share groups stand.

use std::collections::BTreeSet;

use futures_util::future::BoxFuture;
use kelpie_wire::Str;
use kelpie_wire::messages::share_group_offsets::{DescribeShareGroupOffsetsRequest, DescribedGroup, GroupQuery};

use crate::metadata_cache::CoordinatorType;
use crate::pool::Lease;
use crate::{ByName, Client, Commit, Commits, Error, TopicPartition};

impl Client {
    /// Gives each share group's start offsets. It has finished every record before them, and may have some after.
    pub fn share_start_offsets<'a>(&'a self, groups: &'a BTreeSet<Str>) -> BoxFuture<'a, ByName<Commits>> {
        Box::pin(async move { self.ask_coordinators(CoordinatorType::Group, groups, describe).await })
    }
}

async fn describe(mut lease: Lease, ids: Vec<Str>) -> Result<ByName<Commits>, Error> {
    let groups = ids.into_iter().map(|group_id| GroupQuery { group_id, topics: None }).collect();
    let response = lease.call(&DescribeShareGroupOffsetsRequest { groups }, ..).await?;
    Ok(response.groups.into_iter().map(|group| (group.group_id.clone(), start_offsets(group))).collect())
}

fn start_offsets(group: DescribedGroup) -> Result<Commits, Error> {
    let refusal = |code| Error::group(&group.group_id, code);
    group.error_code.into_result().map_err(refusal)?;
    let mut offsets = Commits::new();
    for topic in &group.topics {
        for answer in &topic.partitions {
            answer.error_code.into_result().map_err(refusal)?;
            let partition = TopicPartition::of(&topic.topic_name, answer.partition_index);
            offsets.extend(answer.start_offset.map(|offset| (partition, Commit { offset, metadata: Str::new() })));
        }
    }
    Ok(offsets)
}
