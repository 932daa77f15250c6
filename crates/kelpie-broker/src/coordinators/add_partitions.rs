//! Asking a transaction's coordinator, here or on another broker, whether a producer may write to some partitions.

use std::sync::Arc;
use std::time::Duration;

use kelpie_coordinator::Step;
use kelpie_coordinator::runtime::CoordinatorLog;
use kelpie_groups::Client;
use kelpie_log::AppendError;
use kelpie_metadata::OFFSETS_TOPIC;
use kelpie_replicas::Partition;
use kelpie_transactions::{AddPartitionsMode, Api, Markers, Transactions};
use kelpie_wire::batch::Producer;
use kelpie_wire::messages::add_partitions_to_txn::{AddPartitionsToTxnRequest, Topic, Transaction};
use kelpie_wire::messages::txn_offset_commit::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};
use kelpie_wire::{ErrorCode, NodeId, Offset, Str};

use super::TransactionCoordinator;
use super::partition_codes::codes_in_order;
use crate::codes;
use crate::internal_topics::InternalTopic;

const COORDINATOR_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ATTEMPTS: usize = 3;

/// For each partition that is in the transaction, where its log ended before the coordinator said so, if it is here.
/// A marker from there on means that the transaction may have ended since.
type Verifications = Vec<Result<Option<Offset>, ErrorCode>>;

impl TransactionCoordinator {
    /// Has the coordinator add partitions to a transaction, or check that they are in it.
    pub(crate) async fn add_partitions(
        &self,
        id: &str,
        producer: Producer,
        partitions: &[(Str, i32)],
        how: AddPartitionsMode,
    ) -> Verifications {
        let catalog = self.replicas.catalog();
        let coordinator = InternalTopic::Transactions.coordinator_of(&catalog, id);
        let Some(coordinator) = coordinator.filter(|&coordinator| coordinator != catalog.node) else {
            return self.add_partitions_here(id, producer, partitions, how).await;
        };
        let held: Vec<_> =
            partitions.iter().map(|(topic, index)| catalog.topic(topic).ok()?.partition(*index).cloned()).collect();
        let (held, ends) = (Arc::new(held), |held: &[Option<Arc<_>>]| held.iter().map(log_end).collect::<Vec<_>>());
        // The last transaction's marker often arrives while the coordinator is being asked about the next.
        for _ in 0..MAX_ATTEMPTS {
            let before = ends(&held);
            let codes = self.add_partitions_at(coordinator, id, producer, partitions, how).await;
            let verifications: Verifications =
                codes.into_iter().zip(&before).map(|(code, &end)| code.into_result().map(|()| end)).collect();
            let (is_quiet, held) =
                (ends(&held) == before || verifications.iter().any(Result::is_err), Arc::clone(&held));
            let is_overtaken = move || {
                let mut checks = held
                    .iter()
                    .zip(before)
                    .filter_map(|(partition, end)| Some(partition.as_ref()?.log().check_transaction(producer, end)));
                checks.any(|check| matches!(check, Err(AppendError::Unverified { .. })))
            };
            if is_quiet || !self.replicas.pools().write.run(is_overtaken).await {
                return verifications;
            }
        }
        vec![Err(ErrorCode::CONCURRENT_TRANSACTIONS); partitions.len()]
    }

    /// Commits a group's offsets in a transaction, once its coordinator has vouched for that.
    pub(crate) async fn commit_offsets(
        &self,
        request: &TxnOffsetCommitRequest,
        client: Client<'_>,
    ) -> Result<TxnOffsetCommitResponse, ErrorCode> {
        let shard = self.groups.of(&request.group_id)?;
        let producer = Producer { id: request.producer_id, epoch: request.producer_epoch };
        let partition = [(OFFSETS_TOPIC.into(), shard.log().index())];
        let mode = AddPartitionsMode::for_offset_commit(client.version);
        let verified = self.add_partitions(&request.transactional_id, producer, &partition, mode).await;
        let verified_at = verified[0].map_err(|code| Api::TxnOffsetCommit.code(code, client.version))?;
        let admission = self.groups.admit(&shard, producer, verified_at).await.map_err(codes::coordinators_write)?;
        shard
            .call_admitted(Some(admission), |groups, step| groups.commit_transactional_offsets(request, client, step))
            .await
    }

    /// Gives a code for each partition, in their order.
    async fn add_partitions_at(
        &self,
        coordinator: NodeId,
        id: &str,
        producer: Producer,
        partitions: &[(Str, i32)],
        how: AddPartitionsMode,
    ) -> Vec<ErrorCode> {
        let topics = partitions.chunk_by(|one, next| one.0 == next.0);
        let transaction = Transaction {
            transactional_id: id.into(),
            producer_id: producer.id,
            producer_epoch: producer.epoch,
            verify_only: how == AddPartitionsMode::VerifyOnly,
            topics: topics
                .map(|run| Topic { name: run[0].0.clone(), partitions: run.iter().map(|&(_, index)| index).collect() })
                .collect(),
        };
        let request = AddPartitionsToTxnRequest { transactions: vec![transaction], ..Default::default() };
        let response = self.to_coordinators.ask(coordinator, &request, COORDINATOR_TIMEOUT).await;
        let topics =
            response.iter().flat_map(|response| &response.results_by_transaction).flat_map(|it| &it.topic_results);
        let answers = topics.flat_map(|topic| {
            topic.results_by_partition.iter().map(|it| ((&topic.name, it.partition_index), it.partition_error_code))
        });
        codes_in_order(partitions, answers)
    }

    /// As [`Self::add_partitions`], if the coordinator is this broker.
    pub(crate) async fn add_partitions_here(
        &self,
        transactional_id: &str,
        producer: Producer,
        partitions: &[(Str, i32)],
        how: AddPartitionsMode,
    ) -> Verifications {
        let catalog = self.replicas.catalog();
        let log_end = |(topic, index): &(Str, i32)| {
            Some(catalog.topic(topic).ok()?.partition(*index)?.log().peek().end().offset())
        };
        let add = |transactions: &mut Transactions, step: &mut Step<'_, Markers>| -> Vec<_> {
            let codes = transactions.add_partitions(transactional_id, producer, partitions, how, step);
            codes
                .into_iter()
                .zip(partitions)
                .map(|(code, partition)| code.into_result().map(|()| log_end(partition)))
                .collect()
        };
        let first_code =
            |results: &Vec<Result<_, _>>| results.iter().find_map(|result| result.err()).unwrap_or_default();
        self.call(transactional_id, add, first_code).await.unwrap_or_else(|code| vec![Err(code); partitions.len()])
    }
}

fn log_end(partition: &Option<Arc<Partition>>) -> Option<Offset> {
    partition.as_ref().map(|partition| partition.log().peek().end().offset())
}
