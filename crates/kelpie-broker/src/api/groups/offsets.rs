//! OffsetCommit, TxnOffsetCommit, OffsetFetch and OffsetDelete.

use kelpie_metadata::OFFSETS_TOPIC;
use kelpie_transactions::{Api, Enlist};
use kelpie_wire::ErrorCode;
use kelpie_wire::batch::Producer;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::offset_commit::{self, OffsetCommitRequest, OffsetCommitResponse, PartitionResult};
use kelpie_wire::messages::offset_delete::{OffsetDeleteRequest, OffsetDeleteResponse};
use kelpie_wire::messages::offset_fetch::{
    self, Group, GroupQuery, OffsetFetchRequest, OffsetFetchResponse, TopicQuery,
};
use kelpie_wire::messages::txn_offset_commit::{self, TxnOffsetCommitRequest, TxnOffsetCommitResponse};

use crate::api::repeats::distinct;
use crate::api::{Caller, Handle, codes};

const GROUP_ERROR_SINCE: i16 = 2;
const SEVERAL_GROUPS_SINCE: i16 = 8;

impl Handle for OffsetCommitRequest {
    async fn handle(self, caller: &Caller, header: &RequestHeader) -> OffsetCommitResponse {
        let (broker, client) = (&caller.broker, caller.as_client(header));
        let answered =
            broker.groups.call(broker, &self.group_id, |groups, step| groups.commit_offsets(&self, client, step));
        answered.await.unwrap_or_else(|code| {
            let refuse = |offset_commit::Topic { name, topic_id, partitions }| {
                let partitions = refusals(partitions.iter().map(|partition| partition.partition_index), code);
                offset_commit::TopicResult { name, topic_id, partitions }
            };
            OffsetCommitResponse { throttle_time_ms: 0, topics: self.topics.into_iter().map(refuse).collect() }
        })
    }
}

impl Handle for TxnOffsetCommitRequest {
    async fn handle(self, caller: &Caller, header: &RequestHeader) -> TxnOffsetCommitResponse {
        commit_in_transaction(&self, caller, header).await.unwrap_or_else(|code| {
            let refuse = |txn_offset_commit::Topic { name, topic_id, partitions }| {
                let partitions = refusals(partitions.iter().map(|partition| partition.partition_index), code);
                txn_offset_commit::TopicResult { name, topic_id, partitions }
            };
            TxnOffsetCommitResponse { throttle_time_ms: 0, topics: self.topics.into_iter().map(refuse).collect() }
        })
    }
}

async fn commit_in_transaction(
    request: &TxnOffsetCommitRequest,
    caller: &Caller,
    header: &RequestHeader,
) -> Result<TxnOffsetCommitResponse, ErrorCode> {
    let (broker, client) = (&caller.broker, caller.as_client(header));
    let shard = broker.groups.of(broker, &request.group_id)?;
    let (producer, how) = (
        Producer { id: request.producer_id, epoch: request.producer_epoch },
        Enlist::for_offset_commit(header.version),
    );
    let enlisted =
        broker.enlist(&request.transactional_id, producer, &[(OFFSETS_TOPIC.into(), shard.index())], how).await;
    let verified_at = enlisted[0].map_err(|code| Api::TxnOffsetCommit.code(code, header.version))?;
    let admission = shard.admit(producer, verified_at).await.map_err(codes::coordinators_write)?;
    shard
        .call_admitted(Some(admission), |groups, step| groups.commit_transactional_offsets(request, client, step))
        .await
}

fn refusals(indexes: impl Iterator<Item = i32>, error_code: ErrorCode) -> Vec<PartitionResult> {
    indexes.map(|partition_index| PartitionResult { partition_index, error_code }).collect()
}

impl Handle for OffsetFetchRequest {
    async fn handle(self, caller: &Caller, header: &RequestHeader) -> OffsetFetchResponse {
        if header.version >= SEVERAL_GROUPS_SINCE {
            let mut response = OffsetFetchResponse::default();
            for query in distinct(self.groups, |query| &query.group_id) {
                response.groups.push(fetch(&query, self.require_stable, caller, header).await);
            }
            return response;
        }
        let query = GroupQuery { group_id: self.group_id, topics: self.topics, ..GroupQuery::default() };
        let Group { mut topics, error_code, .. } = fetch(&query, self.require_stable, caller, header).await;
        if header.version < GROUP_ERROR_SINCE && error_code != ErrorCode::NONE {
            let refusal = |partition_index| offset_fetch::Partition {
                partition_index,
                metadata: Some("".into()),
                error_code,
                ..Default::default()
            };
            let refuse = |TopicQuery { name, topic_id, partition_indexes }| offset_fetch::Topic {
                name,
                topic_id,
                partitions: partition_indexes.into_iter().map(refusal).collect(),
            };
            topics = query.topics.into_iter().flatten().map(refuse).collect();
        }
        OffsetFetchResponse { topics, error_code, ..Default::default() }
    }
}

async fn fetch(query: &GroupQuery, require_stable: bool, caller: &Caller, header: &RequestHeader) -> Group {
    let (broker, client) = (&caller.broker, caller.as_client(header));
    let answered = broker
        .groups
        .call(broker, &query.group_id, |groups, step| groups.fetch_offsets(query, require_stable, client, step));
    answered.await.unwrap_or_else(|error_code| Group {
        group_id: query.group_id.clone(),
        topics: Vec::new(),
        error_code,
    })
}

impl Handle for OffsetDeleteRequest {
    async fn handle(self, caller: &Caller, header: &RequestHeader) -> OffsetDeleteResponse {
        let (broker, client) = (&caller.broker, caller.as_client(header));
        let answered =
            broker.groups.call(broker, &self.group_id, |groups, step| groups.delete_offsets(&self, client, step));
        answered.await.unwrap_or_else(|error_code| OffsetDeleteResponse { error_code, ..Default::default() })
    }
}
