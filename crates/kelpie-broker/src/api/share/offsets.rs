//! DescribeShareGroupOffsets, AlterShareGroupOffsets and DeleteShareGroupOffsets.

use std::collections::{BTreeMap, BTreeSet};

use kelpie_metadata::acl::Operation::{self, Delete, Describe, Read};
use kelpie_metadata::acl::Resource;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::share_group_offsets::{
    AlterShareGroupOffsetsRequest, AlterShareGroupOffsetsResponse, AlteredPartition, AlteredTopic,
    DeleteShareGroupOffsetsRequest, DeleteShareGroupOffsetsResponse, DeletedTopic, DescribeShareGroupOffsetsRequest,
    DescribeShareGroupOffsetsResponse, DescribedGroup, DescribedPartition, DescribedTopic, GroupQuery, PartitionOffset,
    TopicQuery,
};
use kelpie_wire::messages::share_group_state::by_topic;
use kelpie_wire::{ErrorCode, Offset, Str, Uuid};

use crate::ShareGroups;
use crate::api::repeats::distinct;
use crate::api::{Handle, RequestContext};
use crate::share::PartitionId;

type Context<'a> = RequestContext<'a, ShareGroups>;

/// A topic that a request names: its id and its number of partitions, or why the client cannot have it.
#[derive(Clone, Copy)]
struct Found(Result<(Uuid, usize), ErrorCode>);

impl Found {
    fn new(context: Context<'_>, operation: Operation, name: &str) -> Self {
        Self(context.require(operation, Resource::Topic(name)).and_then(|_| {
            let found = context.catalog().image.topic(name).map(|topic| (topic.id, topic.partitions.len()));
            found.ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
        }))
    }

    fn id(self) -> Uuid {
        self.0.map_or(Uuid::ZERO, |(id, _)| id)
    }

    fn partition(self, index: i32) -> Result<PartitionId, ErrorCode> {
        let (id, count) = self.0?;
        (0..count as i32).contains(&index).then_some((id, index)).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
    }
}

impl Handle for DescribeShareGroupOffsetsRequest {
    type Part = ShareGroups;

    async fn handle(self, context: Context<'_>, _: &RequestHeader) -> DescribeShareGroupOffsetsResponse {
        let mut response = DescribeShareGroupOffsetsResponse::default();
        for GroupQuery { group_id, topics } in distinct(self.groups, |group| &group.group_id) {
            response.groups.push(match describe(context, &group_id, topics).await {
                Ok(topics) => DescribedGroup { group_id, topics, ..Default::default() },
                Err(error_code) => DescribedGroup { group_id, error_code, ..Default::default() },
            });
        }
        response
    }

    fn items(response: &Self::Response) -> usize {
        response.groups.iter().flat_map(|group| &group.topics).map(|topic| topic.partitions.len()).sum()
    }
}

async fn describe(
    context: Context<'_>,
    group_id: &Str,
    topics: Option<Vec<TopicQuery>>,
) -> Result<Vec<DescribedTopic>, ErrorCode> {
    let share_groups = context.require_share_group(Describe, group_id)?;
    let known = share_groups.groups.call(group_id, |groups, _| groups.share_partitions(group_id)).await?;
    let known = known.unwrap_or_default();
    let topics = topics.unwrap_or_else(|| {
        let named = by_topic(known.iter().copied()).filter_map(|(id, partitions)| {
            Some(TopicQuery { topic_name: context.catalog().image.topic_by_id(id)?.name.clone(), partitions })
        });
        named.filter(|topic| context.may(Describe, Resource::Topic(&topic.topic_name))).collect()
    });
    let topics = Vec::from_iter(topics.into_iter().map(|it| (Found::new(context, Describe, &it.topic_name), it)));
    let mut wanted = BTreeSet::new();
    for (found, topic) in &topics {
        let asked = topic.partitions.iter().filter_map(|&index| found.partition(index).ok());
        wanted.extend(asked.filter(|id| known.binary_search(id).is_ok()));
    }
    let described = share_groups.describe_offsets(group_id, Vec::from_iter(wanted)).await;
    let answer = |found: Found, partition_index| match found.partition(partition_index).map(|id| described.get(&id)) {
        Ok(Some(described)) => described.clone(),
        // As in Kafka, a partition that does not exist merely has no offset.
        Ok(None) | Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
            DescribedPartition { partition_index, ..Default::default() }
        }
        Err(error_code) => DescribedPartition { partition_index, error_code, ..Default::default() },
    };
    let topics = topics.into_iter().map(|(found, TopicQuery { topic_name, partitions })| DescribedTopic {
        topic_name,
        topic_id: found.id(),
        partitions: partitions.into_iter().map(|index| answer(found, index)).collect(),
    });
    Ok(topics.collect())
}

impl Handle for AlterShareGroupOffsetsRequest {
    type Part = ShareGroups;

    async fn handle(self, context: Context<'_>, _: &RequestHeader) -> AlterShareGroupOffsetsResponse {
        match alter(self, context).await {
            Ok(responses) => AlterShareGroupOffsetsResponse { responses, ..Default::default() },
            Err(error_code) => AlterShareGroupOffsetsResponse { error_code, ..Default::default() },
        }
    }
}

async fn alter(request: AlterShareGroupOffsetsRequest, context: Context<'_>) -> Result<Vec<AlteredTopic>, ErrorCode> {
    let share_groups = context.require_share_group(Read, &request.group_id)?;
    let topics = Vec::from_iter(request.topics.into_iter().map(|it| (Found::new(context, Read, &it.topic_name), it)));
    let check = |found: Found, asked: &PartitionOffset| match asked.start_offset {
        Some(Offset(..0)) => Err(ErrorCode::INVALID_REQUEST),
        _ => found.partition(asked.partition_index),
    };
    let mut offsets = BTreeMap::new();
    for (found, topic) in &topics {
        offsets.extend(topic.partitions.iter().filter_map(|it| Some((check(*found, it).ok()?, it.start_offset))));
    }
    let outcomes = share_groups.alter_offsets(&request.group_id, &offsets).await?;
    let answer = |found, asked: &PartitionOffset| AlteredPartition {
        partition_index: asked.partition_index,
        error_code: check(found, asked).and_then(|id| outcomes[&id]).err().unwrap_or(ErrorCode::NONE),
        error_message: None,
    };
    let topics = topics.into_iter().map(|(found, topic)| AlteredTopic {
        partitions: topic.partitions.iter().map(|asked| answer(found, asked)).collect(),
        topic_name: topic.topic_name,
        topic_id: found.id(),
    });
    Ok(topics.collect())
}

impl Handle for DeleteShareGroupOffsetsRequest {
    type Part = ShareGroups;

    async fn handle(self, context: Context<'_>, _: &RequestHeader) -> DeleteShareGroupOffsetsResponse {
        match delete(self, context).await {
            Ok(responses) => DeleteShareGroupOffsetsResponse { responses, ..Default::default() },
            Err(error_code) => DeleteShareGroupOffsetsResponse { error_code, ..Default::default() },
        }
    }
}

async fn delete(request: DeleteShareGroupOffsetsRequest, context: Context<'_>) -> Result<Vec<DeletedTopic>, ErrorCode> {
    let share_groups = context.require_share_group(Delete, &request.group_id)?;
    let topics = request.topics.into_iter().map(|it| (Found::new(context, Read, &it.topic_name), it.topic_name));
    let topics = Vec::from_iter(topics);
    let ids = BTreeSet::from_iter(topics.iter().filter_map(|(found, _)| Some(found.0.ok()?.0)));
    let outcomes = share_groups.delete_offsets(&request.group_id, Some(&ids)).await?;
    let answer = |(found, topic_name): (Found, Str)| {
        // Kafka gives this code for a topic that the group has not read, too.
        let outcome =
            found.0.and_then(|(id, _)| *outcomes.get(&id).unwrap_or(&Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)));
        let error_code = outcome.err().unwrap_or(ErrorCode::NONE);
        DeletedTopic { topic_name, topic_id: found.id(), error_code, error_message: None }
    };
    Ok(topics.into_iter().map(answer).collect())
}
