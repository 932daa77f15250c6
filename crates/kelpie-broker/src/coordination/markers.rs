//! Getting a transaction's markers into its partitions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_coordinator::Coordinator;
use kelpie_log::Origin;
use kelpie_metadata::OFFSETS_TOPIC;
use kelpie_transactions::{Markers, Transactions};
use kelpie_wire::batch::{Marker, TxnResult};
use kelpie_wire::messages::write_txn_markers::{self, Topic, WriteTxnMarkersRequest};
use kelpie_wire::{ErrorCode, NodeId, Str};

use super::{Shard, codes_in_order, journal};
use crate::api::codes;
use crate::broker::Broker;
use crate::replicas::{Receipt, WriteError};

/// How long another broker has to write markers. If it has stopped, the next attempt finds its successor.
const LEADER_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_BACKOFF: Duration = Duration::from_millis(10);
const LONGEST_BACKOFF: Duration = Duration::from_millis(250);
/// A marker that keeps failing is reported at this attempt, and whenever the attempts have doubled.
const FIRST_REPORTED_ATTEMPT: u64 = 16;

/// Writes a decided transaction's markers, however long that takes, and then tells its coordinator.
///
/// It gives up only with the coordinator, whose successor finds the decision in the log and starts again.
pub(super) async fn deliver(shard: Arc<Shard<Transactions>>, markers: Markers) {
    let (mut remaining, mut backoff) = (markers.partitions.clone(), FIRST_BACKOFF);
    for attempt in (1_u64..).take_while(|_| !shard.is_unloaded()) {
        let failures = shard.broker.send_markers(&markers, remaining).await;
        let Some(((topic, index), error)) = failures.first() else {
            let complete = shard.call(|transactions, step| {
                transactions.markers_written(&markers, step);
                shard.progress.notify_waiters();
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
        backoff = LONGEST_BACKOFF.min(backoff * 2);
    }
}

impl Broker {
    /// Sends a marker to each partition's leader. Gives the partitions that still need it, and why.
    async fn send_markers(&self, markers: &Markers, partitions: Vec<(Str, i32)>) -> Vec<((Str, i32), ErrorCode)> {
        let (catalog, mut by_leader) = (self.replicas.catalog(), BTreeMap::<_, Vec<_>>::new());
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
                    self.write_markers(marker, Origin::Coordinator, transaction_version, partitions.clone()).await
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
        let response = self
            .ask_broker(&self.to_leaders, leader, &WriteTxnMarkersRequest { markers: vec![marker] }, LEADER_TIMEOUT)
            .await;
        let topics = response.iter().flat_map(|response| &response.markers).flat_map(|marker| &marker.topics);
        let answers = topics
            .flat_map(|topic| topic.partitions.iter().map(|it| ((&topic.name, it.partition_index), it.error_code)));
        codes_in_order(partitions, answers)
    }

    /// Appends a marker to partitions that this broker leads. Each code is given once the marker is committed there.
    pub(crate) async fn write_markers(
        &self,
        marker: Marker,
        origin: Origin,
        transaction_version: i8,
        partitions: Vec<(Str, i32)>,
    ) -> Vec<ErrorCode> {
        let _turn = self.turns.take(marker.producer.id).await;
        let (catalog, now) = (self.replicas.catalog(), self.replicas.clock.now().for_stamps());
        let append = move |(topic, index): (Str, i32)| -> Result<_, WriteError> {
            let led = catalog.led(catalog.topic(&topic), index, None)?;
            Ok(led.append_marker(marker, origin, transaction_version >= 2, now)?.1)
        };
        let mut appended: Vec<_> = self.pools.write.run(move || partitions.into_iter().map(append).collect()).await;
        Receipt::start_syncs(appended.iter_mut().flatten(), &self.pools.sync);
        let settle = async |appended: Result<Receipt, WriteError>| {
            let receipt = appended?;
            let partition = Arc::clone(receipt.partition());
            receipt.redeem(self.pools.sync.clone(), journal::commit_deadline(self)).await?;
            let name = partition.log().name();
            if &*name.topic == OFFSETS_TOPIC {
                self.tell_groups(name.index, marker).await;
            }
            Ok(())
        };
        let outcomes: Vec<Result<(), WriteError>> = join_all(appended.into_iter().map(settle)).await;
        outcomes.iter().map(|outcome| outcome.as_ref().err().map(codes::write).unwrap_or_default()).collect()
    }

    /// Tells a shard of a marker that is in its log. One that is loading may have read past the place already, and is
    /// waited for. If there is none, or it has stopped, the next one finds the marker when it loads.
    async fn tell_groups(&self, index: i32, Marker { producer, txn_result, .. }: Marker) {
        let Some(shard) = self.groups.at(index) else { return };
        let tell = || shard.call(|groups, _| groups.end_transaction(producer, txn_result));
        while tell().await == Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS) {}
    }
}
