//! Writing a batch from records.

use bytes::Bytes;

use super::{Attributes, Batch, Compression, HEADER_BYTES, Header, ProducerStamp, Record};
use crate::{LeaderEpoch, Offset, Timestamp};

/// Builds a batch whose records are numbered from offset 0.
#[derive(Debug, Clone)]
pub struct BatchBuilder {
    header: Header,
    body: Vec<u8>,
    /// Where each record is put together, since its length comes first.
    record: Vec<u8>,
}

impl Default for BatchBuilder {
    fn default() -> Self {
        Self::new(Attributes::default(), ProducerStamp::NONE)
    }
}

impl BatchBuilder {
    /// An empty batch with the given flags, from the given producer.
    pub fn new(attributes: Attributes, producer: ProducerStamp) -> Self {
        let header = Header {
            base_offset: Offset(0),
            size: HEADER_BYTES,
            leader_epoch: LeaderEpoch(-1),
            checksum: 0,
            attributes,
            last_offset_delta: -1,
            base_timestamp: Timestamp::NONE,
            max_timestamp: Timestamp::NONE,
            producer,
            record_count: 0,
        };
        Self { header, body: Vec::new(), record: Vec::new() }
    }

    /// Adds a record without headers.
    pub fn push(&mut self, timestamp: Timestamp, key: Option<&[u8]>, value: Option<&[u8]>) {
        self.append(timestamp, [key, value], &[], usize::MAX);
    }

    /// Adds a record at the next offset, unless that would take the batch past `limit_bytes`. Says whether it did.
    #[must_use]
    pub fn push_within(&mut self, record: &Record, limit_bytes: usize) -> bool {
        self.append(record.timestamp, [record.key.as_deref(), record.value.as_deref()], &record.headers, limit_bytes)
    }

    fn append(
        &mut self,
        timestamp: Timestamp,
        key_and_value: [Option<&[u8]>; 2],
        headers: &[(Bytes, Option<Bytes>)],
        limit_bytes: usize,
    ) -> bool {
        let Self { header, body, record } = self;
        let base_timestamp = if header.record_count == 0 { timestamp } else { header.base_timestamp };
        record.clear();
        record.push(0);
        put_zigzag(record, timestamp.0.wrapping_sub(base_timestamp.0));
        put_zigzag(record, header.record_count.into());
        key_and_value.into_iter().for_each(|contents| put_contents(record, contents));
        put_zigzag(record, headers.len() as i64);
        for (key, value) in headers {
            put_contents(record, Some(key));
            put_contents(record, value.as_deref());
        }

        let start = body.len();
        put_zigzag(body, record.len() as i64);
        if HEADER_BYTES + body.len() + record.len() > limit_bytes {
            body.truncate(start);
            return false;
        }
        body.extend_from_slice(record);
        header.base_timestamp = base_timestamp;
        header.max_timestamp = header.max_timestamp.max(timestamp);
        header.last_offset_delta += 1;
        header.record_count += 1;
        true
    }

    /// The batch's size so far, before any compression.
    pub fn size(&self) -> usize {
        HEADER_BYTES + self.body.len()
    }

    /// The batch, uncompressed and sealed.
    pub fn finish(self) -> Batch {
        let mut batch = Batch { header: self.header, body: self.body.into() };
        batch.seal();
        batch
    }

    /// The batch, compressed and sealed.
    pub fn finish_compressed(mut self, compression: Compression) -> Batch {
        self.body = compression.compress(&mut &self.body[..], usize::MAX).expect("compressing memory cannot fail");
        self.header.attributes = self.header.attributes.with_codec(compression.codec);
        self.finish()
    }
}

fn put_contents(bytes: &mut Vec<u8>, contents: Option<&[u8]>) {
    put_zigzag(bytes, contents.map_or(-1, |contents| contents.len() as i64));
    bytes.extend_from_slice(contents.unwrap_or_default());
}

pub(super) fn put_zigzag(bytes: &mut Vec<u8>, value: i64) {
    let mut rest = (value << 1 ^ value >> 63) as u64;
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
}
