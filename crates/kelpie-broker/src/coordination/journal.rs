//! A coordinator's partition as its journal: replaying it, and appending to it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kelpie_coordinator::{Coordinator, Entry, Write};
use kelpie_log::{AppendError, Log, StorageError};
use kelpie_wire::batch::{Attributes, Batch, BatchBuilder, BatchError, HEADER_BYTES, Marker, Producer, ProducerStamp};
use kelpie_wire::{DecodeError, LeaderEpoch, Offset, Timestamp};

use super::turns::Turn;
use crate::broker::Broker;
use crate::replicas::{Catalog, Partition, WriteError};

/// A write on its way to the log.
#[derive(Debug)]
pub(super) struct Pending {
    pub(super) write: Write,
    /// What one in a transaction needs.
    pub(super) admission: Option<Arc<Admission>>,
}

/// The log's word that it will take a producer's write in a transaction. No marker of that producer can come first.
#[derive(Debug)]
pub(crate) struct Admission {
    /// See [`kelpie_log::Append::verified_at`].
    verified_at: Option<Offset>,
    _turn: Turn,
}

/// Why a coordinator cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub(super) enum ReplayError {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("the batch at offset {0} is damaged: {1}")]
    Batch(Offset, BatchError),
    #[error("the record at offset {0} cannot be read: {1}")]
    Record(Offset, DecodeError),
}

/// Gives an empty coordinator all that its log holds. Blocks.
pub(super) fn replay<C: Coordinator>(log: &Log, mut coordinator: C) -> Result<C, ReplayError> {
    // What the last host appended may not be on disk yet, and nothing may be told from it until it is.
    log.sync_through(log.peek().end().offset())?;
    let view = log.view();
    for batch in view.batches(view.start()) {
        let batch = batch?;
        let (header, damaged) = (batch.header, |cause| ReplayError::Batch(batch.header.base_offset, cause));
        batch.verify().map_err(damaged)?;
        if header.attributes.is_control() {
            if let Some(Marker { producer, txn_result, .. }) = Marker::from_batch(&batch).map_err(damaged)? {
                coordinator.end_transaction(producer, txn_result);
            }
            continue;
        }
        let transaction = header.attributes.is_transactional().then(|| header.producer.producer());
        for record in batch.records().map_err(damaged)? {
            if let Some(key) = record.key {
                let replayed = coordinator.replay(&Entry { key, value: record.value }, transaction);
                replayed.map_err(|cause| ReplayError::Record(record.offset, cause))?;
            }
        }
    }
    Ok(coordinator)
}

/// See [`kelpie_coordinator::Step::max_write_bytes`].
pub(super) fn max_write_bytes(catalog: &Catalog, topic: &str) -> usize {
    catalog.topic(topic).map_or(0, |topic| topic.rules.max_batch_bytes().saturating_sub(HEADER_BYTES))
}

pub(super) async fn admit(
    broker: &Broker,
    partition: &Arc<Partition>,
    producer: Producer,
    verified_at: Option<Offset>,
) -> Result<Admission, AppendError> {
    let (turn, partition) = (broker.turns.take(producer.id).await, Arc::clone(partition));
    broker.pools.write.run(move || partition.log().check_transaction(producer, verified_at)).await?;
    Ok(Admission { verified_at, _turn: turn })
}

/// Appends the writes, and returns once they are committed.
pub(super) async fn commit(
    broker: &Arc<Broker>,
    partition: &Arc<Partition>,
    epoch: LeaderEpoch,
    writes: Vec<Pending>,
) -> Result<(), WriteError> {
    if writes.is_empty() {
        return Ok(());
    }
    let (catalog, name) = (broker.replicas.catalog(), partition.log().name().clone());
    let now = broker.replicas.clock.now().for_stamps();
    let append_all = move || {
        let led = catalog.led(catalog.topic(&name.topic), name.index, Some(epoch))?;
        let mut last = None;
        for (batch, admission) in pack(writes, max_write_bytes(&catalog, &name.topic), now) {
            last = Some(led.append_own(batch, admission.as_ref().and_then(|it| it.verified_at), now)?.1);
        }
        Ok::<_, WriteError>(last)
    };
    match broker.pools.write.run(append_all).await? {
        Some(receipt) => receipt.redeem(broker.pools.sync.clone(), commit_deadline(broker)).await,
        None => Ok(()),
    }
}

/// By then a follower that holds a write up has left the ISR.
pub(super) fn commit_deadline(broker: &Broker) -> Instant {
    kelpie_host::clock::now() + 2 * broker.settings.cluster.max_lag.min(Duration::from_secs(3600))
}

/// Makes as few batches as will hold the writes. One in a transaction has a batch to itself.
fn pack(writes: Vec<Pending>, max_bytes: usize, now: Timestamp) -> Vec<(Batch, Option<Arc<Admission>>)> {
    let mut builders: Vec<(BatchBuilder, _)> = Vec::new();
    // What is left in the last batch, if more may join it.
    let mut room = None::<usize>;
    for Pending { write: Write { transaction, entries }, admission } in writes {
        let bytes = entries.iter().map(Entry::size).sum();
        room = room.filter(|_| transaction.is_none()).and_then(|room| room.checked_sub(bytes)).or_else(|| {
            let in_transaction =
                |producer| BatchBuilder::new(Attributes::TRANSACTIONAL, ProducerStamp::unsequenced(producer));
            builders.push((transaction.map(in_transaction).unwrap_or_default(), admission));
            transaction.is_none().then(|| max_bytes.saturating_sub(bytes))
        });
        if let Some((builder, _)) = builders.last_mut() {
            entries.iter().for_each(|entry| builder.push(now, Some(&entry.key), entry.value.as_deref()));
        }
    }
    builders.into_iter().map(|(builder, admission)| (builder.finish(), admission)).collect()
}

#[cfg(test)]
mod tests {
    use kelpie_wire::ProducerId;

    use super::*;

    #[test]
    fn writes_share_a_batch_until_it_is_full_or_a_transaction_comes_between() {
        let entry = Entry { key: vec![0; 76].into(), value: None };
        let write = |count, producer: Option<i64>| {
            let transaction = producer.map(|id| Producer { id: ProducerId(id), epoch: 0 });
            Pending { write: Write { transaction, entries: vec![entry.clone(); count] }, admission: None }
        };
        let writes =
            vec![write(1, None), write(2, None), write(1, None), write(1, Some(7)), write(1, Some(7)), write(1, None)];
        let batches = pack(writes, 3 * entry.size(), Timestamp(0));
        let shapes: Vec<_> =
            batches.iter().map(|(batch, _)| (batch.header.record_count, batch.header.producer.id.0)).collect();
        assert_eq!(shapes, [(3, -1), (1, -1), (1, 7), (1, 7), (1, -1)]);
    }
}
