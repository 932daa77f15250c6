//! Going on without lost records, once `kelpie recover` has put an operator's agreement in the metadata.

use std::sync::atomic::Ordering;

use kelpie_log::{Append, AppendError, LogConfig};
use kelpie_wire::batch::{Marker, TxnResult};
use kelpie_wire::{LeaderEpoch, NodeId, Offset, Timestamp};

use super::Partition;

/// Where the log is to go on, if an operator has just agreed that this broker leads it without what is lost.
pub(crate) fn agreed_offset(node: NodeId, state: &kelpie_metadata::Partition) -> Option<Offset> {
    let recovery = state.recovery.filter(|recovery| recovery.leader_epoch == state.leader_epoch)?;
    (state.leader == Some(node)).then_some(recovery.next_offset)
}

impl Partition {
    /// Takes a new leader's log past the offsets that may have been given, if that is agreed. Blocks.
    pub(crate) fn follow_recovery(
        &self,
        node: NodeId,
        state: &kelpie_metadata::Partition,
        config: &LogConfig,
        now: Timestamp,
    ) {
        let (partition, end) = (self.log().name(), self.log().peek().end().offset());
        if state.leader != Some(node) || !state.is_before_recovery(end) {
            return;
        }
        let Some(next_offset) = agreed_offset(node, state) else {
            let advice = format!("to go on from it, run: kelpie recover {}:{}", partition.topic, partition.index);
            return tracing::error!(%partition, "the log is from before the last recovery, and takes no writes; {advice}");
        };
        let skipped = self.log().skip_to(next_offset, state.leader_epoch, config, now);
        match skipped.and_then(|()| self.abort_undecided(state.leader_epoch, config, now)) {
            Ok(()) => {
                tracing::warn!(%partition, %next_offset, "the partition goes on without the records that it lost");
            }
            Err(AppendError::Storage(error)) => self.report(&error),
            Err(error) => tracing::error!(%partition, %error, "cannot recover the partition"),
        }
        self.note_change();
    }

    /// Lets followers catch up with a leader whose last offsets `kelpie repair` has given up. Blocks.
    ///
    /// No write could do that for them, since `acks=all` is refused until they have.
    pub(crate) fn follow_repair(
        &self,
        node: NodeId,
        state: &kelpie_metadata::Partition,
        config: &LogConfig,
        now: Timestamp,
    ) {
        let has_followers = state.leader == Some(node) && state.replicas.len() > 1;
        if !has_followers || state.is_before_recovery(self.log().peek().end().offset()) {
            return;
        }
        match self.log().mark_end_after_gap(state.leader_epoch, config, now) {
            Ok(false) => {}
            Ok(true) => self.note_change(),
            Err(AppendError::Storage(error)) => self.report(&error),
            Err(error) => {
                tracing::error!(partition = %self.log().name(), %error, "cannot mark the end of a repaired log");
            }
        }
    }

    /// Aborts the open transactions, if their markers may have gone with the log's end.
    ///
    /// Otherwise one would hold readers up for ever, or take the result of its producer's next transaction.
    fn abort_undecided(&self, epoch: LeaderEpoch, config: &LogConfig, now: Timestamp) -> Result<(), AppendError> {
        if self.has_kept_its_end.load(Ordering::Relaxed) {
            return Ok(());
        }
        let log = self.log();
        for open in log.producers()? {
            let Some(first) = open.transaction_start else { continue };
            let coordinator_epoch = open.coordinator_epoch.unwrap_or(LeaderEpoch(0));
            let marker = Marker { producer: open.producer, txn_result: TxnResult::Abort, coordinator_epoch };
            log.append_marker(marker, Append::new(epoch, now), config)?;
            let (partition, producer) = (log.name(), open.producer.id.0);
            tracing::warn!(%partition, producer, %first, "aborted a transaction whose verdict may have been lost");
        }
        Ok(log.checkpoint()?)
    }
}

#[cfg(test)]
mod tests {
    use kelpie_log::Origin;
    use kelpie_metadata::records::LastRecovery;
    use kelpie_wire::ProducerId;
    use kelpie_wire::batch::{Attributes, BatchBuilder, Producer, ProducerStamp};
    use kelpie_wire::messages::fetch::PartitionData;

    use super::*;
    use crate::clock;
    use crate::fixture::{TestReplicas, following};
    use crate::partition::Following;

    const NEXT: Offset = Offset(1000);

    fn recovered(broker: &TestReplicas) -> kelpie_metadata::Partition {
        let state = broker.orders().metadata.partitions[0].clone();
        kelpie_metadata::Partition {
            recovery: Some(LastRecovery { leader_epoch: state.leader_epoch, next_offset: NEXT }),
            ..state
        }
    }

    #[tokio::test]
    async fn an_open_transaction_is_aborted_only_if_its_marker_may_be_lost() {
        for (has_kept_its_end, last_stable) in [(false, NEXT + 1), (true, Offset(3))] {
            let broker = TestReplicas::with_orders(&[]).await;
            let (topic, state, now) = (broker.orders(), recovered(&broker), clock::now());
            let partition = topic.partition(0).unwrap();
            let producer = ProducerStamp::unsequenced(Producer { id: ProducerId(7), epoch: 0 });
            let mut batch = BatchBuilder::new(Attributes::TRANSACTIONAL, producer);
            batch.push(now, None, None);
            let append = Append {
                origin: Origin::Coordinator,
                verified_at: Some(Offset(3)),
                ..Append::new(state.leader_epoch, now)
            };
            partition.log().append(batch.finish(), append, &topic.rules.log).unwrap();

            partition.has_kept_its_end.store(has_kept_its_end, Ordering::Relaxed);
            partition.follow_recovery(broker.settings().node_id, &state, &topic.rules.log, now);
            assert_eq!(partition.log().peek().last_stable().offset(), last_stable);
        }
    }

    #[tokio::test]
    async fn a_follower_sets_aside_what_its_recovered_leader_starts_after() {
        for (is_recovered, overlaps) in [(false, false), (false, true), (true, false), (true, true)] {
            let broker = TestReplicas::with_orders(&[]).await;
            let (topic, size) = (broker.orders(), broker.size_of_orders());
            let state = if is_recovered { &recovered(&broker) } else { &topic.metadata.partitions[0] };
            let following = Following { state, ..following(&topic) };
            if overlaps {
                // The second move is a deletion.
                for start in [1, 2] {
                    let answer = PartitionData { log_start_offset: Some(Offset(start)), ..Default::default() };
                    following.copy(answer, clock::now()).unwrap();
                }
            } else {
                following.come_into_range(NEXT + -1..NEXT, clock::now()).unwrap();
            }
            assert_eq!(broker.size_of_orders(), if overlaps { size / 3 } else { 0 });
            assert_eq!(broker.directories()[0].dropped_folders().unwrap().len(), usize::from(is_recovered));
        }
    }
}
