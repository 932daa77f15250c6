//! What compaction does to a batch: learning its keys, and then keeping some of its records.
//!
//! Both work on a stream, so no record is ever in memory whole, however much it expands.

use std::hash::Hasher;
use std::io::{self, Read};
use std::slice;

use bytes::Bytes;

use super::builder::put_zigzag;
use super::decompress::{self, Stream};
use super::record::{Fields, WRONG_LENGTH};
use super::source::Source;
use super::{Batch, BatchError, Codec, Compression, Header, MAX_DECOMPRESSED_BYTES, TimestampType};
use crate::{Offset, Timestamp};

/// What compaction needs to know of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Keyed<H> {
    /// Where it is.
    pub offset: Offset,
    /// A hasher that has been given its key, unless that is null.
    pub key: Option<H>,
    /// Whether its value is null.
    pub is_tombstone: bool,
}

impl Batch {
    /// Shows `visit` each record in turn, with its key written to a copy of `hasher`, perhaps in several pieces.
    pub fn skim_keys<H: Hasher + Clone>(&self, hasher: &H, mut visit: impl FnMut(Keyed<H>)) -> Result<(), BatchError> {
        self.streaming(|stream| {
            for _ in 0..self.header.record_count {
                let mut fields = Fields::new(stream);
                let opening = Opening::read(&mut fields)?;
                let offset = self.header.base_offset + i64::from(fields.varint()?);
                let key = fields.length()?.map(|len| hash(fields.source, len, hasher.clone())).transpose()?;
                let is_tombstone = fields.varint()? < 0;
                let rest = opening.size.checked_sub(fields.consumed).ok_or(WRONG_LENGTH)?;
                stream.contents(rest)?;
                visit(Keyed { offset, key, is_tombstone });
            }
            Ok(())
        })
    }

    /// The batch with only the records for which `keep` is true, in the same codec, and with this delete horizon.
    ///
    /// It spans the same offsets and sequence numbers, and its records keep their times. If none is left, the header
    /// keeps its largest timestamp, which says when the producer was last active.
    pub fn retain(&self, keep: &[bool], delete_horizon: Option<Timestamp>) -> Result<Self, BatchError> {
        let (mut header, mut body) = (self.header, Bytes::new());
        header.record_count = keep.iter().filter(|&&kept| kept).count() as i32;
        header.attributes = header.attributes.with_delete_horizon(delete_horizon.is_some());
        let mut times = Times { base: delete_horizon, max: Timestamp::NONE };
        if header.record_count == 0 {
            header.attributes = header.attributes.with_codec(Codec::None);
        } else {
            let compression = Compression::from(header.attributes.codec()?);
            let compressed = self.streaming(|stream| {
                let (original, keep, opening) = (&self.header, keep.iter(), io::Cursor::default());
                let mut survivors = Survivors { stream, original, keep, times: &mut times, opening, rest: 0 };
                compression.compress(&mut survivors, usize::MAX).map_err(decompress::failure)
            });
            body = compressed?.into();
            if header.attributes.timestamp_type() == TimestampType::CreateTime {
                header.max_timestamp = times.max;
            }
        }
        header.base_timestamp = times.base.unwrap_or(Timestamp::NONE);
        let mut batch = Self { header, body };
        batch.seal();
        Ok(batch)
    }

    fn streaming<T>(&self, consume: impl FnOnce(&mut Stream<'_>) -> Result<T, BatchError>) -> Result<T, BatchError> {
        let limit_bytes = MAX_DECOMPRESSED_BYTES.max(self.body.len());
        decompress::streaming(self.header.attributes.codec()?, &self.body, limit_bytes, consume)
    }
}

fn hash<H: Hasher>(stream: &mut Stream<'_>, mut len: usize, mut hasher: H) -> Result<H, BatchError> {
    while len > 0 {
        let piece = stream.piece(len)?;
        hasher.write(piece);
        len -= piece.len();
    }
    Ok(hasher)
}

/// A record's first fields, which change when the batch's base timestamp does.
struct Opening {
    size: usize,
    attributes: u8,
    timestamp_delta: i64,
}

impl Opening {
    fn read(fields: &mut Fields<'_, impl Source>) -> Result<Self, BatchError> {
        Ok(Self { size: fields.record_size()?, attributes: fields.byte()?, timestamp_delta: fields.varlong()? })
    }
}

/// The times of the records that have been kept so far.
struct Times {
    /// The delete horizon, or else the first record's.
    base: Option<Timestamp>,
    max: Timestamp,
}

/// The records to keep, uncompressed.
struct Survivors<'a, 'b> {
    stream: &'a mut Stream<'b>,
    original: &'a Header,
    keep: slice::Iter<'a, bool>,
    times: &'a mut Times,
    /// The current record is this, and then `rest` bytes of the stream.
    opening: io::Cursor<Vec<u8>>,
    rest: usize,
}

impl Survivors<'_, '_> {
    /// Moves to the next record that is kept, if there is one.
    fn advance(&mut self) -> Result<(), BatchError> {
        for &kept in &mut self.keep {
            let mut fields = Fields::new(self.stream);
            let opening = Opening::read(&mut fields)?;
            let rest = opening.size.checked_sub(fields.consumed).ok_or(WRONG_LENGTH)?;
            if kept {
                self.begin(&opening, rest);
                break;
            }
            self.stream.contents(rest)?;
        }
        Ok(())
    }

    fn begin(&mut self, old: &Opening, rest: usize) {
        let time = Timestamp(self.original.base_timestamp.0.wrapping_add(old.timestamp_delta));
        self.times.max = self.times.max.max(time);
        let mut fields = vec![old.attributes];
        put_zigzag(&mut fields, time.0.wrapping_sub(self.times.base.get_or_insert(time).0));
        let mut opening = Vec::new();
        put_zigzag(&mut opening, (fields.len() + rest) as i64);
        opening.append(&mut fields);
        (self.opening, self.rest) = (io::Cursor::new(opening), rest);
    }

    fn is_in_opening(&self) -> bool {
        self.opening.position() < self.opening.get_ref().len() as u64
    }
}

impl Read for Survivors<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.rest == 0 && !self.is_in_opening() {
            self.advance().map_err(io::Error::other)?;
        }
        if self.is_in_opening() || self.rest == 0 {
            return self.opening.read(buffer);
        }
        let mut piece = self.stream.piece(self.rest.min(buffer.len())).map_err(io::Error::other)?;
        self.rest -= piece.len();
        piece.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use std::hash::DefaultHasher;

    use super::*;
    use crate::batch::BatchBuilder;

    /// Its second key is longer than any buffer.
    fn batch(codec: Codec) -> Batch {
        let (mut builder, long) = (BatchBuilder::default(), vec![7; 100_000]);
        builder.push(Timestamp(900), None, Some(b"keyless"));
        builder.push(Timestamp(300), Some(&long), Some(&long));
        builder.push(Timestamp::NONE, Some(b""), None);
        builder.push(Timestamp(800), Some(b"last"), Some(b""));
        builder.finish_compressed(codec.into())
    }

    #[test]
    fn keys_are_hashed_whole_in_every_codec() {
        let hash = |key: &Bytes| {
            let mut hasher = DefaultHasher::new();
            hasher.write(key);
            hasher.finish()
        };
        for batch in Codec::ALL.map(batch) {
            let mut records = batch.records().unwrap().into_iter();
            let compare = |keyed: Keyed<DefaultHasher>| {
                let record = records.next().unwrap();
                assert_eq!((keyed.offset, keyed.is_tombstone), (record.offset, record.value.is_none()));
                assert_eq!(keyed.key.map(|hasher| hasher.finish()), record.key.as_ref().map(hash));
            };
            batch.skim_keys(&DefaultHasher::new(), compare).unwrap();
            assert_eq!(records.next(), None);
        }
    }

    #[test]
    fn survivors_are_unchanged_whatever_the_horizon() {
        for batch in Codec::ALL.map(batch) {
            for horizon in [None, Some(Timestamp(1 << 50))] {
                let trimmed = batch.retain(&[false, true, true, false], horizon).unwrap();
                trimmed.verify().unwrap();
                assert_eq!(trimmed.records().unwrap(), batch.records().unwrap()[1..3]);
                let header = trimmed.header;
                assert_eq!((header.delete_horizon(), header.max_timestamp), (horizon, Timestamp(300)));
                assert_eq!(header.last_offset(), Offset(3));
                assert_eq!(header.attributes.codec(), batch.header.attributes.codec());
            }
        }
    }

    #[test]
    fn an_emptied_batch_is_a_bare_header() {
        let emptied = batch(Codec::Gzip).retain(&[false; 4], None).unwrap();
        assert_eq!((emptied.body.len(), emptied.records()), (0, Ok(Vec::new())));
        assert_eq!((emptied.header.max_timestamp, emptied.header.newest_record()), (Timestamp(900), Timestamp::NONE));
    }
}
