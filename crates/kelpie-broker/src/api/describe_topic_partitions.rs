//! DescribeTopicPartitions, v0. Pages go through the topics in the order of their names.

use std::collections::BTreeSet;

use kelpie_metadata::acl::Operation::Describe;
use kelpie_metadata::acl::Resource;
use kelpie_metadata::is_internal_topic;
use kelpie_replicas::{Catalog, HostedTopic, ReplicaManager};
use kelpie_security::Authorizer;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::describe_topic_partitions::{
    Cursor, DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse, Partition, Topic,
};
use kelpie_wire::{ErrorCode, Str};

use super::describing::{self, missing_topic};
use super::{Handle, RequestContext};

impl Handle for DescribeTopicPartitionsRequest {
    type Part = ReplicaManager;

    async fn handle(
        self,
        context: RequestContext<'_, Self::Part>,
        _: &RequestHeader,
    ) -> DescribeTopicPartitionsResponse {
        let asked: BTreeSet<Str> = self.topics.into_iter().map(|topic| topic.name).collect();
        let is_foreign =
            |cursor: &Cursor| cursor.partition_index < 0 || !asked.is_empty() && !asked.contains(&cursor.topic_name);
        if self.cursor.as_ref().is_some_and(is_foreign) {
            let topics = asked.into_iter().map(|name| failure(name, ErrorCode::INVALID_REQUEST)).collect();
            return DescribeTopicPartitionsResponse { topics, ..Default::default() };
        }
        let (replicas, authorizer) = context.item_by_item();
        let (catalog, cursor) = (replicas.catalog(), self.cursor.unwrap_or_default());
        let limit =
            replicas.settings().max_request_partition_size_limit.min(self.response_partition_limit.max(1) as usize);
        if asked.is_empty() {
            let names = catalog.image.topics_from(&cursor.topic_name).map(|topic| &topic.name);
            page(
                &catalog,
                authorizer,
                names.filter(|name| authorizer.may(&catalog.image, Describe, Resource::Topic(name))),
                &cursor,
                limit,
            )
        } else {
            page(&catalog, authorizer, asked.iter().filter(|&name| *name >= cursor.topic_name), &cursor, limit)
        }
    }
}

fn page<'a>(
    catalog: &Catalog,
    authorizer: &Authorizer,
    names: impl Iterator<Item = &'a Str>,
    cursor: &Cursor,
    mut room: usize,
) -> DescribeTopicPartitionsResponse {
    let mut response = DescribeTopicPartitionsResponse::default();
    for name in names {
        let continue_at = |index: usize| Some(Cursor { topic_name: name.clone(), partition_index: index as i32 });
        if room == 0 {
            response.next_cursor = continue_at(0);
            break;
        }
        if let Err(code) = authorizer.require(&catalog.image, Describe, Resource::Topic(name)) {
            response.topics.push(failure(name.clone(), code));
            continue;
        }
        let Ok(topic) = catalog.topic(name) else {
            response.topics.push(failure(name.clone(), missing_topic(name)));
            continue;
        };
        let (first, count) = (
            if *name == cursor.topic_name { cursor.partition_index as usize } else { 0 },
            topic.metadata.partitions.len(),
        );
        let indexes = first..count.min(first + room);
        response.topics.push(Topic {
            error_code: ErrorCode::NONE,
            name: Some(name.clone()),
            topic_id: topic.metadata.id,
            is_internal: is_internal_topic(name),
            partitions: indexes.clone().map(|index| describe(catalog, topic, index)).collect(),
            topic_authorized_operations: authorizer.operations(&catalog.image, Resource::Topic(name)).0,
        });
        if indexes.end < count {
            response.next_cursor = continue_at(indexes.end);
            break;
        }
        room -= indexes.len();
    }
    response
}

fn describe(catalog: &Catalog, topic: &HostedTopic, index: usize) -> Partition {
    let state = &topic.metadata.partitions[index];
    Partition {
        error_code: ErrorCode::NONE,
        partition_index: index as i32,
        leader_id: topic.usable_leader(index, catalog.node),
        leader_epoch: Some(state.leader_epoch),
        replica_nodes: state.replicas.clone(),
        isr_nodes: state.isr.clone(),
        eligible_leader_replicas: Some(state.elr.clone()),
        last_known_elr: Some(if state.leader.is_none() { state.last_known_elr.clone() } else { Vec::new() }),
        offline_replicas: describing::offline_replicas(catalog, topic, index),
    }
}

fn failure(name: Str, error_code: ErrorCode) -> Topic {
    Topic { error_code, name: Some(name), ..Topic::default() }
}
