//! One partition's records, gathered into numbered batches.

use std::collections::VecDeque;
use std::mem;

use kelpie_client::{ProducerIdentity, TopicPartition};
use kelpie_wire::batch::{Attributes, Batch, BatchBuilder, Codec, ProducerStamp, Record};

/// Larger batches would save little, and every reader has to take a batch whole.
const USUAL_BATCH_BYTES: usize = 512 << 10;

#[derive(Debug)]
pub(super) struct Outbox {
    partition: TopicPartition,
    /// The stamp of the open batch, or of the next.
    stamp: ProducerStamp,
    open: Option<BatchBuilder>,
    closed: VecDeque<Batch>,
}

impl Outbox {
    pub(super) fn new(partition: TopicPartition, ProducerIdentity { id, epoch }: ProducerIdentity) -> Self {
        Self { partition, stamp: ProducerStamp { id, epoch, base_sequence: 0 }, open: None, closed: VecDeque::new() }
    }

    /// Adds a record and gives the bytes that it took, or `None` if even a batch of its own would pass the limit.
    pub(super) fn push(&mut self, record: &Record, limit_bytes: usize) -> Option<usize> {
        if let Some(open) = &mut self.open {
            let before = open.size();
            if open.push_within(record, limit_bytes.min(USUAL_BATCH_BYTES)) {
                return Some(open.size() - before);
            }
        }
        self.close();
        let mut builder = BatchBuilder::new(Attributes::default(), self.stamp);
        builder.push_within(record, limit_bytes).then(|| self.open.insert(builder).size())
    }

    /// As [`Self::push`], but in a compressed batch of its own.
    pub(super) fn push_compressed(&mut self, record: &Record, limit_bytes: usize) -> Option<usize> {
        self.close();
        let mut builder = BatchBuilder::new(Attributes::default(), self.stamp);
        let batch = builder.push_within(record, usize::MAX).then(|| builder.finish_compressed(Codec::Zstd.into()))?;
        let size = batch.header.size;
        (size <= limit_bytes).then(|| self.enqueue(batch)).map(|()| size)
    }

    /// Takes the batches out, if there are any.
    pub(super) fn take(&mut self) -> Option<(TopicPartition, VecDeque<Batch>)> {
        self.close();
        (!self.closed.is_empty()).then(|| (self.partition.clone(), mem::take(&mut self.closed)))
    }

    fn close(&mut self) {
        if let Some(open) = self.open.take() {
            self.enqueue(open.finish());
        }
    }

    fn enqueue(&mut self, batch: Batch) {
        // Sequence numbers wrap to 0.
        self.stamp.base_sequence = self.stamp.base_sequence.wrapping_add(batch.header.record_count) & i32::MAX;
        self.closed.push_back(batch);
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use kelpie_wire::{Bytes, Offset, ProducerId, Timestamp};

    use super::*;

    #[test]
    fn batches_keep_to_the_limit_and_number_every_record_that_fits() {
        const LIMIT_BYTES: usize = 300;
        let mut random = Rng::with_seed(1);
        let partition = TopicPartition { topic: "orders".into(), partition: 0 };
        let mut outbox = Outbox::new(partition, ProducerIdentity { id: ProducerId(7), epoch: 0 });
        let mut pushed = Vec::new();
        for _ in 0..500 {
            let value = Bytes::from(vec![b'x'; random.usize(..LIMIT_BYTES)]);
            let (timestamp, is_small) = (Timestamp(random.i64(0..)), value.len() < 200);
            let headers = vec![("h".into(), None), ("h".into(), Some(Bytes::new()))];
            let record =
                Record { offset: Offset(pushed.len() as i64), timestamp, key: None, value: Some(value), headers };
            let push = if random.u8(..8) == 0 { Outbox::push_compressed } else { Outbox::push };
            match push(&mut outbox, &record, LIMIT_BYTES) {
                Some(_) => pushed.push(record),
                None => assert!(!is_small),
            }
        }
        let mut read = Vec::new();
        for mut batch in outbox.take().unwrap().1 {
            assert!(batch.header.size <= LIMIT_BYTES);
            batch.header.base_offset = Offset(batch.header.producer.base_sequence.into());
            read.extend(batch.records().unwrap());
        }
        assert_eq!(read, pushed);
    }
}
