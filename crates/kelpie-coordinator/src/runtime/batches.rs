//! A coordinator's writes as record batches, and back.

use std::sync::Arc;

use kelpie_wire::batch::{Attributes, Batch, BatchBuilder, BatchError, Marker, ProducerStamp};
use kelpie_wire::{DecodeError, Offset, Timestamp};

use super::ProducerLock;
use crate::{Coordinator, Entry, Write};

/// A write on its way to the log.
#[derive(Debug)]
pub struct PendingWrite {
    pub(super) write: Write,
    /// What one in a transaction needs.
    pub(super) admission: Option<Arc<Admission>>,
}

/// The log's word that it will take a producer's write in a transaction. No marker of that producer can come first.
#[derive(Debug)]
pub struct Admission {
    /// Where the log ended before the transaction coordinator vouched for the transaction, if it was asked.
    pub verified_at: Option<Offset>,
    /// Keeps the producer's markers out until the write is appended.
    pub lock: ProducerLock,
}

/// Why a batch cannot be replayed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum ReplayError {
    #[error("the batch at offset {0} is damaged: {1}")]
    Batch(Offset, BatchError),
    #[error("the record at offset {0} cannot be read: {1}")]
    Record(Offset, DecodeError),
}

/// Applies one batch of its log to a coordinator that is loading.
pub fn replay(coordinator: &mut impl Coordinator, batch: &Batch) -> Result<(), ReplayError> {
    let damaged = |cause| ReplayError::Batch(batch.header.base_offset, cause);
    batch.verify().map_err(damaged)?;
    if batch.header.attributes.is_control() {
        if let Some(Marker { producer, txn_result, .. }) = Marker::from_batch(batch).map_err(damaged)? {
            coordinator.end_transaction(producer, txn_result);
        }
        return Ok(());
    }
    let transaction = batch.header.attributes.is_transactional().then(|| batch.header.producer.producer());
    for record in batch.records().map_err(damaged)? {
        if let Some(key) = record.key {
            let replayed = coordinator.replay(&Entry { key, value: record.value }, transaction);
            replayed.map_err(|cause| ReplayError::Record(record.offset, cause))?;
        }
    }
    Ok(())
}

/// Makes as few batches as will hold the writes. One in a transaction has a batch to itself.
pub fn pack(writes: Vec<PendingWrite>, max_bytes: usize, now: Timestamp) -> Vec<(Batch, Option<Arc<Admission>>)> {
    let mut builders: Vec<(BatchBuilder, _)> = Vec::new();
    // What is left in the last batch, if more may join it.
    let mut room = None::<usize>;
    for PendingWrite { write: Write { transaction, entries }, admission } in writes {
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
    use kelpie_wire::batch::Producer;

    use super::*;

    #[test]
    fn writes_share_a_batch_until_it_is_full_or_a_transaction_comes_between() {
        let entry = Entry { key: vec![0; 76].into(), value: None };
        let write = |count, producer: Option<i64>| {
            let transaction = producer.map(|id| Producer { id: ProducerId(id), epoch: 0 });
            PendingWrite { write: Write { transaction, entries: vec![entry.clone(); count] }, admission: None }
        };
        let writes =
            vec![write(1, None), write(2, None), write(1, None), write(1, Some(7)), write(1, Some(7)), write(1, None)];
        let batches = pack(writes, 3 * entry.size(), Timestamp(0));
        let shapes: Vec<_> =
            batches.iter().map(|(batch, _)| (batch.header.record_count, batch.header.producer.id.0)).collect();
        assert_eq!(shapes, [(3, -1), (1, -1), (1, 7), (1, 7), (1, -1)]);
    }
}
