//! AddPartitionsToTxn, v0 to v5, and AddOffsetsToTxn, v0 to v4.

use kelpie_coordinator::partition_of;
use kelpie_metadata::acl::Operation::{ClusterAction, Read, Write};
use kelpie_metadata::acl::Resource;
use kelpie_transactions::{AddPartitionsMode, Api};
use kelpie_wire::ErrorCode;
use kelpie_wire::batch::Producer;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::add_offsets_to_txn::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};
use kelpie_wire::messages::add_partitions_to_txn::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnResponse, PartitionResult, Topic, TopicResult, Transaction,
    TransactionResult,
};

use crate::TransactionCoordinator;
use crate::api::{Handle, RequestContext};
use crate::internal_topics::InternalTopic;

const SEVERAL_TRANSACTIONS_SINCE: i16 = 4;

impl Handle for AddPartitionsToTxnRequest {
    type Part = TransactionCoordinator;

    async fn handle(
        self,
        context: RequestContext<'_, Self::Part>,
        &RequestHeader { version, .. }: &RequestHeader,
    ) -> AddPartitionsToTxnResponse {
        let mut response = AddPartitionsToTxnResponse::default();
        if version < SEVERAL_TRANSACTIONS_SINCE {
            let transaction = Transaction {
                transactional_id: self.v3_and_below_transactional_id,
                producer_id: self.v3_and_below_producer_id,
                producer_epoch: self.v3_and_below_producer_epoch,
                verify_only: false,
                topics: self.v3_and_below_topics,
            };
            response.results_by_topic_v3_and_below = add_for_client(context, transaction, version).await;
            return response;
        }
        match context.require(ClusterAction, Resource::Cluster) {
            Ok(coordinator) => {
                for transaction in self.transactions {
                    response.results_by_transaction.push(add(coordinator, transaction, version).await);
                }
            }
            Err(code) => response.error_code = code,
        }
        response
    }

    fn is_between_brokers(version: i16) -> bool {
        version >= SEVERAL_TRANSACTIONS_SINCE
    }
}

/// Adds all of the partitions or none.
async fn add_for_client(
    context: RequestContext<'_, TransactionCoordinator>,
    transaction: Transaction,
    version: i16,
) -> Vec<TopicResult> {
    let admitted = context.require(Write, Resource::TransactionalId(&transaction.transactional_id));
    let denial = |topic: &Topic| admitted.and_then(|_| context.require(Write, Resource::Topic(&topic.name))).err();
    let denials: Vec<_> = transaction.topics.iter().map(denial).collect();
    if let (Ok(coordinator), true) = (admitted, denials.iter().all(Option::is_none)) {
        return add(coordinator, transaction, version).await.topic_results;
    }
    let refuse = |(Topic { name, partitions }, denial): (Topic, Option<ErrorCode>)| {
        let partition_error_code = denial.unwrap_or(ErrorCode::OPERATION_NOT_ATTEMPTED);
        let results =
            partitions.into_iter().map(|partition_index| PartitionResult { partition_index, partition_error_code });
        TopicResult { name, results_by_partition: results.collect() }
    };
    transaction.topics.into_iter().zip(denials).map(refuse).collect()
}

async fn add(coordinator: &TransactionCoordinator, transaction: Transaction, version: i16) -> TransactionResult {
    let Transaction { transactional_id, producer_id: id, producer_epoch: epoch, verify_only, topics } = transaction;
    let how = match (verify_only, version) {
        (true, _) => AddPartitionsMode::VerifyOnly,
        // Only a broker sends these versions, for a producer that is writing to it.
        (false, SEVERAL_TRANSACTIONS_SINCE..) => AddPartitionsMode::AddImplicitly,
        (false, _) => AddPartitionsMode::Add,
    };
    let partitions: Vec<_> =
        topics.iter().flat_map(|topic| topic.partitions.iter().map(|&index| (topic.name.clone(), index))).collect();
    let mut outcomes =
        coordinator.add_partitions_here(&transactional_id, Producer { id, epoch }, &partitions, how).await.into_iter();
    let result = |(partition_index, outcome): (i32, Result<_, _>)| PartitionResult {
        partition_index,
        partition_error_code: Api::AddPartitionsToTxn.code(outcome.err().unwrap_or_default(), version),
    };
    let results = |Topic { name, partitions }| TopicResult {
        name,
        results_by_partition: partitions.into_iter().zip(&mut outcomes).map(result).collect(),
    };
    TransactionResult { topic_results: topics.into_iter().map(results).collect(), transactional_id }
}

impl Handle for AddOffsetsToTxnRequest {
    type Part = TransactionCoordinator;

    async fn handle(
        self,
        context: RequestContext<'_, Self::Part>,
        &RequestHeader { version, .. }: &RequestHeader,
    ) -> AddOffsetsToTxnResponse {
        let may_transact = context.require(Write, Resource::TransactionalId(&self.transactional_id));
        let coordinator = match may_transact.and_then(|_| context.require(Read, Resource::Group(&self.group_id))) {
            Ok(coordinator) => coordinator,
            Err(error_code) => return AddOffsetsToTxnResponse { throttle_time_ms: 0, error_code },
        };
        let producer = Producer { id: self.producer_id, epoch: self.producer_epoch };
        let once_made =
            || partition_of(&self.group_id, coordinator.replicas.settings().groups.topic.partitions as usize) as i32;
        let index =
            InternalTopic::Offsets.index_of(&coordinator.replicas.catalog(), &self.group_id).unwrap_or_else(once_made);
        let outcome = coordinator.call(
            &self.transactional_id,
            |transactions, step| {
                transactions.add_offsets(&self.transactional_id, producer, index, step).err().unwrap_or_default()
            },
            |&code| code,
        );
        let (Ok(code) | Err(code)) = outcome.await;
        AddOffsetsToTxnResponse { throttle_time_ms: 0, error_code: Api::AddOffsetsToTxn.code(code, version) }
    }
}
