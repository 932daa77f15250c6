//! One partition's records, gathered into numbered batches.

use std::collections::VecDeque;
use std::mem;

use kelpie_client::{ProducerIdentity, TopicPartition};
use kelpie_wire::batch::{
    Attributes, Batch, BatchBuilder, Codec, Compression, MAX_DECOMPRESSED_BYTES, ProducerStamp, Record,
};

use super::Limits;

/// Larger batches would save little, and every reader has to take a batch whole.
const USUAL_BATCH_BYTES: usize = 512 << 10;
/// For a record that its own producer may have compressed harder than we do at first.
const LAST_RESORTS: [Compression; 3] = [
    Compression { codec: Codec::Zstd, level: None },
    Compression { codec: Codec::Gzip, level: Some(9) },
    Compression { codec: Codec::Zstd, level: Some(19) },
];

/// How a record is compressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Packing {
    /// The codec of its batch.
    pub codec: Codec,
    /// Whether to try others if it does not fit, as befits a record that some topic has held before.
    pub may_change_codec: bool,
}

impl Packing {
    /// Not at all.
    pub const PLAIN: Self = Self { codec: Codec::None, may_change_codec: false };
}

#[derive(Debug)]
pub(super) struct Outbox {
    partition: TopicPartition,
    limits: Limits,
    /// The stamp of the open batch, or of the next.
    stamp: ProducerStamp,
    open: Option<(BatchBuilder, Codec)>,
    closed: VecDeque<Batch>,
}

impl Outbox {
    pub(super) fn new(
        partition: TopicPartition,
        ProducerIdentity { id, epoch }: ProducerIdentity,
        limits: Limits,
    ) -> Self {
        let stamp = ProducerStamp { id, epoch, base_sequence: 0 };
        Self { partition, limits, stamp, open: None, closed: VecDeque::new() }
    }

    /// Adds a record and gives the bytes that it took, or `None` if even a batch of its own would pass the limit.
    pub(super) fn push(&mut self, record: &Record, packing: Packing) -> Option<usize> {
        if let Some((open, codec)) = &mut self.open {
            let before = open.size();
            if *codec == packing.codec && open.push_within(record, self.limits.max_batch_bytes.min(USUAL_BATCH_BYTES)) {
                return Some(open.size() - before);
            }
        }
        self.close();
        let mut builder = self.builder();
        if builder.push_within(record, self.limits.max_batch_bytes) {
            return Some(self.open.insert((builder, packing.codec)).0.size());
        }
        let batch = self.squeeze(record, packing)?;
        let size = batch.header.size;
        self.enqueue(batch);
        Some(size)
    }

    /// Whether [`Self::push`] would take a record.
    pub(super) fn fits(&self, record: &Record, packing: Packing) -> bool {
        self.builder().push_within(record, self.limits.max_batch_bytes) || self.squeeze(record, packing).is_some()
    }

    /// A compressed batch of just this record, if any is within the limit.
    fn squeeze(&self, record: &Record, packing: Packing) -> Option<Batch> {
        let mut builder = self.builder();
        builder.push_within(record, MAX_DECOMPRESSED_BYTES).then_some(())?;
        let attempts = match self.limits.codec {
            _ if packing == Packing::PLAIN => vec![],
            // The broker holds the batch to the limit again once it is in the topic's codec.
            Some(codec) => vec![codec.into()],
            None if packing.may_change_codec => [&[packing.codec.into()], &LAST_RESORTS[..]].concat(),
            None => vec![packing.codec.into()],
        };
        let attempts = attempts.into_iter().filter(|compression| compression.codec != Codec::None);
        let mut batches = attempts.map(|compression| builder.clone().finish_compressed(compression));
        batches.find(|batch| batch.header.size <= self.limits.max_batch_bytes)
    }

    fn builder(&self) -> BatchBuilder {
        BatchBuilder::new(Attributes::default(), self.stamp)
    }

    /// Takes the batches out, if there are any.
    pub(super) fn take(&mut self) -> Option<(TopicPartition, VecDeque<Batch>)> {
        self.close();
        (!self.closed.is_empty()).then(|| (self.partition.clone(), mem::take(&mut self.closed)))
    }

    fn close(&mut self) {
        let Some((open, codec)) = self.open.take() else { return };
        // What does not compress grows a little, which may take it past the limit.
        let compressed = (codec != Codec::None).then(|| open.clone().finish_compressed(codec.into()));
        let compressed = compressed.filter(|batch| batch.header.size <= self.limits.max_batch_bytes);
        self.enqueue(compressed.unwrap_or_else(|| open.finish()));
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

    const LIMIT_BYTES: usize = 300;

    fn outbox(codec: Option<Codec>) -> Outbox {
        let partition = TopicPartition { topic: "orders".into(), partition: 0 };
        let limits = Limits { max_batch_bytes: LIMIT_BYTES, codec, ..Limits::ASSUMED };
        Outbox::new(partition, ProducerIdentity { id: ProducerId(7), epoch: 0 }, limits)
    }

    #[test]
    fn a_record_keeps_its_codec_unless_it_fits_only_in_another() {
        for (why, value_bytes, codec, may_change_codec, topics, expected) in [
            ("small", 10, Codec::Lz4, true, None, Some(Codec::Lz4)),
            ("small and plain", 10, Codec::None, true, None, Some(Codec::None)),
            ("large", 1000, Codec::Gzip, false, None, Some(Codec::Gzip)),
            ("large and plain", 1000, Codec::None, false, None, None),
            ("from a dump", 1000, Codec::None, true, None, Some(Codec::Zstd)),
            ("too much for snappy", 100_000, Codec::Snappy, true, None, Some(Codec::Zstd)),
            ("the topic compresses", 1000, Codec::None, true, Some(Codec::Lz4), Some(Codec::Lz4)),
            ("the topic decompresses", 1000, Codec::Gzip, true, Some(Codec::None), None),
        ] {
            let value = Some(Bytes::from(vec![b'x'; value_bytes]));
            let record = Record { offset: Offset(0), timestamp: Timestamp(0), key: None, value, headers: vec![] };
            let (mut outbox, packing) = (outbox(topics), Packing { codec, may_change_codec });
            assert_eq!(outbox.fits(&record, packing), expected.is_some(), "{why}");
            outbox.push(&record, packing);
            let written = outbox.take().map(|(_, batches)| batches[0].header.attributes.codec().unwrap());
            assert_eq!(written, expected, "{why}");
        }
    }

    #[test]
    fn batches_keep_to_the_limit_and_number_every_record_that_fits() {
        let (mut random, mut outbox) = (Rng::with_seed(1), outbox(None));
        let mut pushed = Vec::new();
        for _ in 0..500 {
            let variety = random.choice([0, u8::MAX]).unwrap();
            let value: Bytes = (0..random.usize(..LIMIT_BYTES)).map(|_| random.u8(..=variety)).collect();
            let (timestamp, is_small) = (Timestamp(random.i64(0..)), value.len() < 200);
            let headers = vec![("h".into(), None), ("h".into(), Some(Bytes::new()))];
            let record =
                Record { offset: Offset(pushed.len() as i64), timestamp, key: None, value: Some(value), headers };
            let packing = Packing { codec: random.choice(Codec::ALL).unwrap(), may_change_codec: random.bool() };
            match outbox.push(&record, packing) {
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
