//! Getting a transaction's markers into its partitions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::future::join_all;
use kelpie_coordinator::runtime::{Host, Shard};
use kelpie_log::Origin;
use kelpie_replicas::cluster::BrokerClient;
use kelpie_transactions::{Markers, Transactions};
use kelpie_wire::batch::{Marker, TxnResult};
use kelpie_wire::messages::write_txn_markers::{self, Topic, WriteTxnMarkersRequest};
use kelpie_wire::{ErrorCode, NodeId, Str};

use super::GroupCoordinator;
use super::log::PartitionLog;
use super::marker_writer::write_markers;
use super::partition_codes::codes_in_order;

/// How long another broker has to write markers. If it has stopped, the next attempt finds its successor.
const LEADER_TIMEOUT: Duration = Duration::from_secs(5);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(10))
    .with_max_delay(Duration::from_millis(250))
    .without_max_times();
/// A marker that keeps failing is reported at this attempt, and whenever the attempts have doubled.
const FIRST_REPORTED_ATTEMPT: u64 = 16;

/// What the shards of the transaction coordinator share.
pub struct TransactionHost {
    /// Hears of the markers that end transactional offset commits.
    pub(super) groups: Arc<GroupCoordinator>,
    /// Apart from the connections to coordinators, because a question to one of those may wait for a marker.
    pub(super) to_leaders: BrokerClient,
}

impl Host for TransactionHost {
    type Coordinator = Transactions;
    type Log = PartitionLog;

    fn new_coordinator(&self) -> Transactions {
        Transactions::new(self.groups.replicas.settings().transactions.clone())
    }
}

/// Writes a decided transaction's markers, however long that takes, and then tells its coordinator.
///
/// It gives up only with the coordinator, whose successor finds the decision in the log and starts again.
pub(super) async fn deliver(shard: Arc<Shard<TransactionHost>>, markers: Markers) {
    let mut remaining = markers.partitions.clone();
    for (attempt, backoff) in (1_u64..).zip(BACKOFF.build()).take_while(|_| !shard.is_unloaded()) {
        let failures = shard.host().send_markers(&markers, remaining).await;
        let Some(((topic, index), error)) = failures.first() else {
            let complete = shard.call(|transactions, step| {
                transactions.markers_written(&markers, step);
                shard.note_progress();
            });
            // If that is not logged, the markers are written again, which does no harm.
            return complete.await.unwrap_or_default();
        };
        if attempt >= FIRST_REPORTED_ATTEMPT && attempt.is_power_of_two() {
            tracing::warn!(
                transactional_id = &*markers.transactional_id,
                partition = %format_args!("{topic}-{index}"),
                failing_partitions = failures.len(),
                attempt,
                %error,
                "cannot write a transaction's marker; its producer and read_committed consumers wait for it"
            );
        }
        remaining = failures.into_iter().map(|(partition, _)| partition).collect();
        tokio::time::sleep(backoff).await;
    }
}

impl TransactionHost {
    /// Sends a marker to each partition's leader. Gives the partitions that still need it, and why.
    async fn send_markers(&self, markers: &Markers, partitions: Vec<(Str, i32)>) -> Vec<((Str, i32), ErrorCode)> {
        let (catalog, mut by_leader) = (self.groups.replicas.catalog(), BTreeMap::<_, Vec<_>>::new());
        for (topic, index) in partitions {
            // One that has been deleted has no use for a marker.
            if let Some(state) = catalog.topic(&topic).ok().and_then(|topic| topic.state(index)) {
                by_leader.entry(state.leader).or_default().push((topic, index));
            }
        }
        let send = async |(leader, partitions): (Option<NodeId>, Vec<(Str, i32)>)| {
            let codes = match leader {
                Some(leader) if leader == catalog.node => {
                    let Markers { marker, transaction_version, .. } = *markers;
                    write_markers(&self.groups, marker, Origin::Coordinator, transaction_version, partitions.clone())
                        .await
                }
                Some(leader) => self.send_markers_to(leader, markers, &partitions).await,
                None => vec![ErrorCode::LEADER_NOT_AVAILABLE; partitions.len()],
            };
            partitions.into_iter().zip(codes)
        };
        // Where the producer has moved on, this transaction was ended by an earlier marker.
        let is_done = |code| matches!(code, ErrorCode::NONE | ErrorCode::INVALID_PRODUCER_EPOCH);
        join_all(by_leader.into_iter().map(send))
            .await
            .into_iter()
            .flatten()
            .filter(|&(_, code)| !is_done(code))
            .collect()
    }

    /// Gives a code for each partition, in their order.
    async fn send_markers_to(&self, leader: NodeId, markers: &Markers, partitions: &[(Str, i32)]) -> Vec<ErrorCode> {
        let topics = partitions.chunk_by(|one, next| one.0 == next.0);
        let topics = topics.map(|run| Topic {
            name: run[0].0.clone(),
            partition_indexes: run.iter().map(|&(_, index)| index).collect(),
        });
        let Marker { producer, txn_result, coordinator_epoch } = markers.marker;
        let marker = write_txn_markers::Marker {
            producer_id: producer.id,
            producer_epoch: producer.epoch,
            transaction_result: txn_result == TxnResult::Commit,
            topics: topics.collect(),
            coordinator_epoch,
            transaction_version: markers.transaction_version,
        };
        let response =
            self.to_leaders.ask(leader, &WriteTxnMarkersRequest { markers: vec![marker] }, LEADER_TIMEOUT).await;
        let topics = response.iter().flat_map(|response| &response.markers).flat_map(|marker| &marker.topics);
        let answers = topics
            .flat_map(|topic| topic.partitions.iter().map(|it| ((&topic.name, it.partition_index), it.error_code)));
        codes_in_order(partitions, answers)
    }
}
