//! Writing a batch from records.

use super::{Attributes, Batch, Compression, HEADER_BYTES, Header, ProducerStamp};
use crate::{LeaderEpoch, Offset, Timestamp};

/// Builds a batch whose records are numbered from offset 0.
#[derive(Debug, Clone)]
pub struct BatchBuilder {
    header: Header,
    body: Vec<u8>,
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
        Self { header, body: Vec::new() }
    }

    /// Adds a record without headers.
    pub fn push(&mut self, timestamp: Timestamp, key: Option<&[u8]>, value: Option<&[u8]>) {
        let header = &mut self.header;
        if header.record_count == 0 {
            header.base_timestamp = timestamp;
        }
        header.max_timestamp = header.max_timestamp.max(timestamp);
        header.last_offset_delta += 1;
        header.record_count += 1;

        let mut record = vec![0];
        put_zigzag(&mut record, timestamp.0.wrapping_sub(header.base_timestamp.0));
        put_zigzag(&mut record, header.last_offset_delta.into());
        for contents in [key, value] {
            put_zigzag(&mut record, contents.map_or(-1, |contents| contents.len() as i64));
            record.extend_from_slice(contents.unwrap_or_default());
        }
        put_zigzag(&mut record, 0);
        put_zigzag(&mut self.body, record.len() as i64);
        self.body.append(&mut record);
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

fn put_zigzag(bytes: &mut Vec<u8>, value: i64) {
    let mut rest = (value << 1 ^ value >> 63) as u64;
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
}
