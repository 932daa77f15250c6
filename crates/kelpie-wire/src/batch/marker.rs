//! The control batch that ends a transaction in a partition.
//!
//! It has one record. The key is an int16 version, 0, and an int16 type: 0 aborts and 1 commits. The value is an int16
//! version, 0, and the int32 epoch of the coordinator that wrote it.

use super::{Attributes, Batch, BatchBuilder, BatchError, Producer, ProducerStamp};
use crate::{LeaderEpoch, Timestamp};

/// How a transaction ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TxnResult {
    /// Its records are never to be seen by `read_committed` consumers.
    Abort = 0,
    /// They are.
    Commit = 1,
}

/// The end of a producer's transaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Marker {
    /// Whose transaction.
    pub producer: Producer,
    /// How it ends.
    pub txn_result: TxnResult,
    /// The leader epoch of the coordinator's partition, which fences a coordinator that has been replaced.
    pub coordinator_epoch: LeaderEpoch,
}

impl Marker {
    /// The marker as a batch.
    pub fn to_batch(self, now: Timestamp) -> Batch {
        let attributes = Attributes(Attributes::CONTROL.0 | Attributes::TRANSACTIONAL.0);
        let mut builder = BatchBuilder::new(attributes, ProducerStamp::unsequenced(self.producer));
        let [a, b, c, d] = self.coordinator_epoch.0.to_be_bytes();
        builder.push(now, Some(&[0, 0, 0, self.txn_result as u8]), Some(&[0, 0, a, b, c, d]));
        builder.finish()
    }

    /// The marker in a batch. `None` for any other batch, and for one whose record compaction has removed.
    pub fn from_batch(batch: &Batch) -> Result<Option<Self>, BatchError> {
        if !batch.header.attributes.is_control() {
            return Ok(None);
        }
        let records = batch.records()?;
        let Some(record) = records.first() else { return Ok(None) };
        let txn_result = match record.key.as_deref() {
            Some([_, _, 0, 0, ..]) => TxnResult::Abort,
            Some([_, _, 0, 1, ..]) => TxnResult::Commit,
            _ => return Ok(None),
        };
        let Some(&[_, _, a, b, c, d, ..]) = record.value.as_deref() else {
            return Err(BatchError::Malformed("a transaction's marker lacks its coordinator's epoch"));
        };
        let coordinator_epoch = LeaderEpoch(i32::from_be_bytes([a, b, c, d]));
        Ok(Some(Self { producer: batch.header.producer.producer(), txn_result, coordinator_epoch }))
    }
}
