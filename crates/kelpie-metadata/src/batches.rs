//! Metadata records in record batches: those of the log, and those of a checkpoint.
//!
//! A checkpoint (KIP-630) is a run of batches numbered from 0: a control batch with a header, the records that
//! restate the image, and a control batch with a footer.

use kelpie_wire::batch::{Attributes, Batch, BatchBuilder, BatchError, ProducerStamp};
use kelpie_wire::{Bytes, DecodeError, LeaderEpoch, Message, NodeId, Offset, Timestamp};

use crate::records::{PartitionRecord, Record, SnapshotFooterRecord, SnapshotHeaderRecord, VotersRecord};
use crate::{ApplyError, Image};

/// The keys of control records: an int16 version, then an int16 type.
const HEADER_KEY: [u8; 4] = [0, 0, 0, 3];
const FOOTER_KEY: [u8; 4] = [0, 0, 0, 4];
const VOTERS_KEY: [u8; 4] = [0, 0, 0, 6];

/// Keeps a checkpoint's batches well under the 8 MiB that Kafka will read.
const CHECKPOINT_BATCH_BYTES: usize = 1 << 20;

/// Well under the size of any partition's record.
const MIN_PARTITION_BYTES: usize = 16;

/// Why batches do not build an image.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant")]
pub enum ReplayError {
    #[error(transparent)]
    Batch(#[from] BatchError),
    #[error("a record is not one that this release of Kelpie understands: {0}")]
    Decode(#[from] DecodeError),
    #[error(transparent)]
    Apply(#[from] ApplyError),
    #[error("a batch starts at offset {found}, where offset {expected} is next")]
    OutOfOrder { found: Offset, expected: Offset },
    #[error("the checkpoint ends before its footer")]
    NoFooter,
}

/// One batch for the metadata log, so that its records take effect together or not at all.
pub fn encode_batch(records: &[Record], base_offset: Offset, epoch: LeaderEpoch, now: Timestamp) -> Batch {
    let mut builder = BatchBuilder::default();
    for record in records {
        builder.push(now, None, Some(&record.encode()));
    }
    let mut batch = builder.finish();
    (batch.header.base_offset, batch.header.leader_epoch) = (base_offset, epoch);
    batch
}

/// The voters of Kafka's dynamic quorum, if this batch of its log or of a checkpoint lists them.
pub fn voters_in(batch: &Batch) -> Result<Option<Vec<NodeId>>, ReplayError> {
    if !batch.header.attributes.is_control() {
        return Ok(None);
    }
    let last = batch.records()?.into_iter().rfind(|record| record.key.as_deref() == Some(&VOTERS_KEY));
    let record = last.map(|record| VotersRecord::from_bytes(&record.value.unwrap_or_default(), 0)).transpose()?;
    Ok(record.map(|record| record.voters.iter().map(|voter| voter.voter_id).collect()))
}

impl Image {
    /// Applies the next batch of the log. After an error the image may hold a part of it, and must be dropped.
    pub fn replay(&mut self, batch: &Batch) -> Result<(), ReplayError> {
        self.replay_within(batch, &mut (batch.header.size / MIN_PARTITION_BYTES))
    }

    /// A partition that comes out of order leaves placeholders for those that it skips. So that a few bytes cannot take
    /// much memory, `may_skip` counts down from the most that the batch or the checkpoint could go on to fill in.
    fn replay_within(&mut self, batch: &Batch, may_skip: &mut usize) -> Result<(), ReplayError> {
        batch.verify()?;
        if batch.header.base_offset != self.end_offset {
            return Err(ReplayError::OutOfOrder { found: batch.header.base_offset, expected: self.end_offset });
        }
        if !batch.header.attributes.is_control() {
            for record in batch.records()? {
                let Some(record) = Record::decode(&record.value.unwrap_or_default())? else { continue };
                if let Record::Partition(PartitionRecord { topic_id: topic, partition_id: index, .. }) = record {
                    let known = self.topic_by_id(topic).map_or(usize::MAX, |topic| topic.partitions.len());
                    let skipped = usize::try_from(index).unwrap_or(0).saturating_sub(known);
                    *may_skip = may_skip.checked_sub(skipped).ok_or(ApplyError::NoPartition { topic, index })?;
                }
                self.apply(record)?;
            }
        }
        self.end_offset = batch.header.next_offset();
        Ok(())
    }

    /// The contents of a checkpoint of this image, whose last batch had the given epoch and time.
    pub fn to_checkpoint(&self, epoch: LeaderEpoch, time: Timestamp) -> Vec<u8> {
        let control = |key: [u8; 4], value: Vec<u8>| {
            let mut builder = BatchBuilder::new(Attributes::CONTROL, ProducerStamp::NONE);
            builder.push(time, Some(&key), Some(&value));
            builder
        };
        let (mut file, mut next_offset) = (Vec::new(), Offset(0));
        let mut write = |builder: BatchBuilder| {
            let mut batch = builder.finish();
            (batch.header.base_offset, batch.header.leader_epoch) = (next_offset, epoch);
            next_offset = batch.header.next_offset();
            file.extend(batch.to_vec());
        };

        write(control(HEADER_KEY, SnapshotHeaderRecord { version: 0, last_contained_log_timestamp: time }.to_bytes(0)));
        let mut records = self.records().peekable();
        while records.peek().is_some() {
            let mut builder = BatchBuilder::default();
            while let Some(record) = records.next_if(|_| builder.size() < CHECKPOINT_BATCH_BYTES) {
                builder.push(time, None, Some(&record.encode()));
            }
            write(builder);
        }
        write(control(FOOTER_KEY, SnapshotFooterRecord { version: 0 }.to_bytes(0)));
        file
    }

    /// Reads a checkpoint of the log up to `end_offset`, which its file's name gives and its contents do not.
    pub fn from_checkpoint(mut file: Bytes, end_offset: Offset) -> Result<Self, ReplayError> {
        let (mut image, mut may_skip) = (Self::default(), file.len() / MIN_PARTITION_BYTES);
        while !file.is_empty() {
            let batch = Batch::split_from(&mut file)?;
            image.replay_within(&batch, &mut may_skip)?;
            if is_footer(&batch)? {
                image.end_offset = end_offset;
                return Ok(image);
            }
        }
        Err(ReplayError::NoFooter)
    }
}

fn is_footer(batch: &Batch) -> Result<bool, BatchError> {
    Ok(batch.header.attributes.is_control()
        && batch.records()?.iter().any(|record| record.key.as_deref() == Some(&FOOTER_KEY)))
}
