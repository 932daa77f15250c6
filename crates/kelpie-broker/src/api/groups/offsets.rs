//! OffsetCommit, TxnOffsetCommit, OffsetFetch and OffsetDelete.

use kelpie_fetch::{Naming, Unavailable};
use kelpie_metadata::acl::Operation::{Delete, Describe, Read, Write};
use kelpie_metadata::acl::{Operation, Resource};
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::offset_commit::{self, OffsetCommitRequest, OffsetCommitResponse, PartitionResult};
use kelpie_wire::messages::offset_delete::{self, OffsetDeleteRequest, OffsetDeleteResponse};
use kelpie_wire::messages::offset_fetch::{
    self, Group, GroupQuery, OffsetFetchRequest, OffsetFetchResponse, TopicQuery,
};
use kelpie_wire::messages::txn_offset_commit::{self, TxnOffsetCommitRequest, TxnOffsetCommitResponse};
use kelpie_wire::{ErrorCode, Str, Uuid};

use crate::api::repeats::distinct;
use crate::api::{Handle, RequestContext};
use crate::{GroupCoordinator, TransactionCoordinator};

const GROUP_ERROR_SINCE: i16 = 2;
const SEVERAL_GROUPS_SINCE: i16 = 8;

impl Handle for OffsetCommitRequest {
    type Part = GroupCoordinator;

    async fn handle(mut self, context: RequestContext<'_, Self::Part>, header: &RequestHeader) -> OffsetCommitResponse {
        let refuse = |topics: Vec<_>, code| {
            topics.into_iter().map(move |offset_commit::Topic { name, topic_id, partitions }| {
                let partitions = refusals(partitions.iter().map(|partition| partition.partition_index), code);
                offset_commit::TopicResult { name, topic_id, partitions }
            })
        };
        let coordinator = match context.require(Read, Resource::Group(&self.group_id)) {
            Ok(coordinator) => coordinator,
            Err(code) => {
                return OffsetCommitResponse { throttle_time_ms: 0, topics: refuse(self.topics, code).collect() };
            }
        };
        let denied = take_denied(context, Read, &mut self.topics, |topic| (&topic.name, topic.topic_id));
        let mut response = OffsetCommitResponse::default();
        if denied.is_empty() || !self.topics.is_empty() {
            let client = context.as_client(header);
            match coordinator.call(&self.group_id, |groups, step| groups.commit_offsets(&self, client, step)).await {
                Ok(answered) => response = answered,
                Err(code) => response.topics.extend(refuse(self.topics, code)),
            }
        }
        response.topics.extend(refuse(denied, ErrorCode::TOPIC_AUTHORIZATION_FAILED));
        response
    }
}

impl Handle for TxnOffsetCommitRequest {
    type Part = TransactionCoordinator;

    async fn handle(
        mut self,
        context: RequestContext<'_, Self::Part>,
        header: &RequestHeader,
    ) -> TxnOffsetCommitResponse {
        let refuse = |topics: Vec<_>, code| {
            topics.into_iter().map(move |txn_offset_commit::Topic { name, topic_id, partitions }| {
                let partitions = refusals(partitions.iter().map(|partition| partition.partition_index), code);
                txn_offset_commit::TopicResult { name, topic_id, partitions }
            })
        };
        let may_transact = context.require(Write, Resource::TransactionalId(&self.transactional_id));
        let coordinator = match may_transact.and_then(|_| context.require(Read, Resource::Group(&self.group_id))) {
            Ok(coordinator) => coordinator,
            Err(code) => {
                return TxnOffsetCommitResponse { throttle_time_ms: 0, topics: refuse(self.topics, code).collect() };
            }
        };
        let denied = take_denied(context, Read, &mut self.topics, |topic| (&topic.name, topic.topic_id));
        let mut response = TxnOffsetCommitResponse::default();
        if denied.is_empty() || !self.topics.is_empty() {
            match coordinator.commit_offsets(&self, context.as_client(header)).await {
                Ok(answered) => response = answered,
                Err(code) => response.topics.extend(refuse(self.topics, code)),
            }
        }
        response.topics.extend(refuse(denied, ErrorCode::TOPIC_AUTHORIZATION_FAILED));
        response
    }
}

/// Takes out the topics that the client is not authorized for. Each has a name or an id, and an unknown id stays.
fn take_denied<P, T>(
    context: RequestContext<'_, P>,
    operation: Operation,
    topics: &mut Vec<T>,
    key: fn(&T) -> (&Str, Uuid),
) -> Vec<T> {
    let (_, authorizer) = context.item_by_item();
    if !authorizer.is_bound() {
        return Vec::new();
    }
    let catalog = context.catalog();
    let is_denied = |topic: &mut T| {
        let (name, id) = key(topic);
        let naming = if id == Uuid::ZERO { Naming::ByName } else { Naming::ById };
        matches!(catalog.find_for((authorizer, operation), naming, name, id), Err(Unavailable::Forbidden))
    };
    topics.extract_if(.., is_denied).collect()
}

fn refusals(indexes: impl Iterator<Item = i32>, error_code: ErrorCode) -> Vec<PartitionResult> {
    indexes.map(|partition_index| PartitionResult { partition_index, error_code }).collect()
}

impl Handle for OffsetFetchRequest {
    type Part = GroupCoordinator;

    async fn handle(self, context: RequestContext<'_, Self::Part>, header: &RequestHeader) -> OffsetFetchResponse {
        if header.version >= SEVERAL_GROUPS_SINCE {
            let mut response = OffsetFetchResponse::default();
            for query in distinct(self.groups, |query| &query.group_id) {
                response.groups.push(fetch(query, self.require_stable, context, header).await);
            }
            return response;
        }
        let query = GroupQuery { group_id: self.group_id, topics: self.topics, ..GroupQuery::default() };
        let Group { mut topics, error_code, .. } = fetch(query.clone(), self.require_stable, context, header).await;
        if header.version < GROUP_ERROR_SINCE && error_code != ErrorCode::NONE {
            topics = query.topics.into_iter().flatten().map(|topic| unfetched(topic, error_code)).collect();
        }
        OffsetFetchResponse { topics, error_code, ..Default::default() }
    }

    fn items(response: &Self::Response) -> usize {
        let topics = response.groups.iter().flat_map(|group| &group.topics).chain(&response.topics);
        topics.map(|topic| topic.partitions.len()).sum()
    }
}

async fn fetch(
    mut query: GroupQuery,
    require_stable: bool,
    context: RequestContext<'_, GroupCoordinator>,
    header: &RequestHeader,
) -> Group {
    let ((_, authorizer), client) = (context.item_by_item(), context.as_client(header));
    let denied =
        query.topics.as_mut().map(|topics| take_denied(context, Describe, topics, |it| (&it.name, it.topic_id)));
    let answered = context.call_group(Describe, &query.group_id, |groups, step| {
        let mut group = groups.fetch_offsets(&query, require_stable, client, step);
        let is_visible = |topic: &offset_fetch::Topic| {
            let name = step.image.topic_by_id(topic.topic_id).map_or(&topic.name, |found| &found.name);
            authorizer.may(step.image, Describe, Resource::Topic(name))
        };
        match denied {
            None => group.topics.retain(is_visible),
            Some(_) if group.error_code != ErrorCode::NONE => {}
            Some(denied) => {
                group.topics.extend(denied.into_iter().map(|it| unfetched(it, ErrorCode::TOPIC_AUTHORIZATION_FAILED)));
            }
        }
        group
    });
    answered.await.unwrap_or_else(|error_code| Group {
        group_id: query.group_id.clone(),
        topics: Vec::new(),
        error_code,
    })
}

fn unfetched(
    TopicQuery { name, topic_id, partition_indexes }: TopicQuery,
    error_code: ErrorCode,
) -> offset_fetch::Topic {
    let refusal = |partition_index| offset_fetch::Partition {
        partition_index,
        metadata: Some("".into()),
        error_code,
        ..Default::default()
    };
    offset_fetch::Topic { name, topic_id, partitions: partition_indexes.into_iter().map(refusal).collect() }
}

impl Handle for OffsetDeleteRequest {
    type Part = GroupCoordinator;

    async fn handle(mut self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> OffsetDeleteResponse {
        let denied = take_denied(context, Read, &mut self.topics, |topic| (&topic.name, Uuid::ZERO));
        let answered = context.call_group(Delete, &self.group_id, |groups, step| groups.delete_offsets(&self, step));
        let mut response =
            answered.await.unwrap_or_else(|error_code| OffsetDeleteResponse { error_code, ..Default::default() });
        let refuse = |offset_delete::Topic { name, partitions }| {
            let indexes = partitions.iter().map(|partition| partition.partition_index);
            offset_delete::TopicResult { name, partitions: refusals(indexes, ErrorCode::TOPIC_AUTHORIZATION_FAILED) }
        };
        if response.error_code == ErrorCode::NONE {
            response.topics.extend(denied.into_iter().map(refuse));
        }
        response
    }
}
