//! OffsetCommit, TxnOffsetCommit, OffsetFetch and OffsetDelete.

use std::sync::Arc;

use kelpie_groups::Client;
use kelpie_metadata::OFFSETS_TOPIC;
use kelpie_metadata::acl::Operation::{Delete, Describe, Read, Write};
use kelpie_metadata::acl::{Operation, Resource};
use kelpie_transactions::{AddPartitionsMode, Api};
use kelpie_wire::batch::Producer;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::offset_commit::{self, OffsetCommitRequest, OffsetCommitResponse, PartitionResult};
use kelpie_wire::messages::offset_delete::{self, OffsetDeleteRequest, OffsetDeleteResponse};
use kelpie_wire::messages::offset_fetch::{
    self, Group, GroupQuery, OffsetFetchRequest, OffsetFetchResponse, TopicQuery,
};
use kelpie_wire::messages::txn_offset_commit::{self, TxnOffsetCommitRequest, TxnOffsetCommitResponse};
use kelpie_wire::{ErrorCode, Str, Uuid};

use crate::api::repeats::distinct;
use crate::api::{Asker, Handle, codes};
use crate::broker::Broker;
use crate::replicas::{Naming, Unavailable};

const GROUP_ERROR_SINCE: i16 = 2;
const SEVERAL_GROUPS_SINCE: i16 = 8;

impl Handle for OffsetCommitRequest {
    async fn handle(mut self, asker: Asker<'_>, header: &RequestHeader) -> OffsetCommitResponse {
        let refuse = |topics: Vec<_>, code| {
            topics.into_iter().map(move |offset_commit::Topic { name, topic_id, partitions }| {
                let partitions = refusals(partitions.iter().map(|partition| partition.partition_index), code);
                offset_commit::TopicResult { name, topic_id, partitions }
            })
        };
        let broker = match asker.require(Read, Resource::Group(&self.group_id)) {
            Ok(caller) => &caller.broker,
            Err(code) => {
                return OffsetCommitResponse { throttle_time_ms: 0, topics: refuse(self.topics, code).collect() };
            }
        };
        let denied = take_denied(asker, Read, &mut self.topics, |topic| (&topic.name, topic.topic_id));
        let mut response = OffsetCommitResponse::default();
        if denied.is_empty() || !self.topics.is_empty() {
            let client = asker.as_client(header);
            match broker
                .groups
                .call(broker, &self.group_id, |groups, step| groups.commit_offsets(&self, client, step))
                .await
            {
                Ok(answered) => response = answered,
                Err(code) => response.topics.extend(refuse(self.topics, code)),
            }
        }
        response.topics.extend(refuse(denied, ErrorCode::TOPIC_AUTHORIZATION_FAILED));
        response
    }
}

impl Handle for TxnOffsetCommitRequest {
    async fn handle(mut self, asker: Asker<'_>, header: &RequestHeader) -> TxnOffsetCommitResponse {
        let refuse = |topics: Vec<_>, code| {
            topics.into_iter().map(move |txn_offset_commit::Topic { name, topic_id, partitions }| {
                let partitions = refusals(partitions.iter().map(|partition| partition.partition_index), code);
                txn_offset_commit::TopicResult { name, topic_id, partitions }
            })
        };
        let may_transact = asker.require(Write, Resource::TransactionalId(&self.transactional_id));
        let broker = match may_transact.and_then(|_| asker.require(Read, Resource::Group(&self.group_id))) {
            Ok(caller) => &caller.broker,
            Err(code) => {
                return TxnOffsetCommitResponse { throttle_time_ms: 0, topics: refuse(self.topics, code).collect() };
            }
        };
        let denied = take_denied(asker, Read, &mut self.topics, |topic| (&topic.name, topic.topic_id));
        let mut response = TxnOffsetCommitResponse::default();
        if denied.is_empty() || !self.topics.is_empty() {
            match commit_in_transaction(&self, broker, asker.as_client(header)).await {
                Ok(answered) => response = answered,
                Err(code) => response.topics.extend(refuse(self.topics, code)),
            }
        }
        response.topics.extend(refuse(denied, ErrorCode::TOPIC_AUTHORIZATION_FAILED));
        response
    }
}

async fn commit_in_transaction(
    request: &TxnOffsetCommitRequest,
    broker: &Arc<Broker>,
    client: Client<'_>,
) -> Result<TxnOffsetCommitResponse, ErrorCode> {
    let shard = broker.groups.of(broker, &request.group_id)?;
    let (producer, how) = (
        Producer { id: request.producer_id, epoch: request.producer_epoch },
        AddPartitionsMode::for_offset_commit(client.version),
    );
    let enlisted =
        broker.add_partitions(&request.transactional_id, producer, &[(OFFSETS_TOPIC.into(), shard.index())], how).await;
    let verified_at = enlisted[0].map_err(|code| Api::TxnOffsetCommit.code(code, client.version))?;
    let admission = shard.admit(producer, verified_at).await.map_err(codes::coordinators_write)?;
    shard
        .call_admitted(Some(admission), |groups, step| groups.commit_transactional_offsets(request, client, step))
        .await
}

/// Takes out the topics that the client has no right to. Each has a name or an id, and an unknown id stays.
fn take_denied<T>(asker: Asker<'_>, operation: Operation, topics: &mut Vec<T>, key: fn(&T) -> (&Str, Uuid)) -> Vec<T> {
    let (caller, authorizer) = asker.item_by_item();
    if !authorizer.is_bound() {
        return Vec::new();
    }
    let catalog = caller.broker.replicas.catalog();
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
    async fn handle(self, asker: Asker<'_>, header: &RequestHeader) -> OffsetFetchResponse {
        if header.version >= SEVERAL_GROUPS_SINCE {
            let mut response = OffsetFetchResponse::default();
            for query in distinct(self.groups, |query| &query.group_id) {
                response.groups.push(fetch(query, self.require_stable, asker, header).await);
            }
            return response;
        }
        let query = GroupQuery { group_id: self.group_id, topics: self.topics, ..GroupQuery::default() };
        let Group { mut topics, error_code, .. } = fetch(query.clone(), self.require_stable, asker, header).await;
        if header.version < GROUP_ERROR_SINCE && error_code != ErrorCode::NONE {
            topics = query.topics.into_iter().flatten().map(|topic| unfetched(topic, error_code)).collect();
        }
        OffsetFetchResponse { topics, error_code, ..Default::default() }
    }
}

async fn fetch(mut query: GroupQuery, require_stable: bool, asker: Asker<'_>, header: &RequestHeader) -> Group {
    let ((_, authorizer), client) = (asker.item_by_item(), asker.as_client(header));
    let denied = query.topics.as_mut().map(|topics| take_denied(asker, Describe, topics, |it| (&it.name, it.topic_id)));
    let answered = asker.call_group(Describe, &query.group_id, |groups, step| {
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
    async fn handle(mut self, asker: Asker<'_>, _: &RequestHeader) -> OffsetDeleteResponse {
        let denied = take_denied(asker, Read, &mut self.topics, |topic| (&topic.name, Uuid::ZERO));
        let answered = asker.call_group(Delete, &self.group_id, |groups, step| groups.delete_offsets(&self, step));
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
