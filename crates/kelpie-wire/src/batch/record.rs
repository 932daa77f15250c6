//! The records inside a batch.
//!
//! A record is its length, an unused byte, a timestamp delta, an offset delta, a key, a value, and a count of headers,
//! each a key and a value. Every number is a zigzag varint, and a length of -1 is null.

use std::ops::ControlFlow;

use bytes::Bytes;

use super::source::Source;
use super::{Batch, BatchError, Codec, Header, MAX_DECOMPRESSED_BYTES, Moment, Observer, TimestampType, decompress};
use crate::{Offset, Timestamp};

pub(super) const WRONG_LENGTH: BatchError =
    BatchError::Malformed("a record's length differs from the size of its fields");

/// Two bytes of a header take 64 once decoded, so their number needs a limit of its own.
const MAX_HEADERS: usize = 1_000_000;

/// A whole record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    /// Its place in the partition.
    pub offset: Offset,
    /// Its time, as a consumer sees it.
    pub timestamp: Timestamp,
    /// Its key.
    pub key: Option<Bytes>,
    /// Its value. `None` is a tombstone.
    pub value: Option<Bytes>,
    /// Its headers' keys and values.
    pub headers: Vec<(Bytes, Option<Bytes>)>,
}

impl Record {
    /// Its offset and its time.
    pub fn moment(&self) -> Moment {
        Moment { offset: self.offset, timestamp: self.timestamp }
    }
}

/// What is known of a record whose contents were passed over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Outline {
    /// Its offset, and its time as a consumer sees it.
    pub moment: Moment,
    /// Its size, uncompressed.
    pub size: usize,
    /// Whether its key is other than null.
    pub has_key: bool,
}

pub(super) fn skim_all<T>(
    header: &Header,
    source: &mut impl Source,
    observer: &mut impl Observer,
    mut visit: impl FnMut(Outline) -> ControlFlow<T>,
) -> Result<Option<T>, BatchError> {
    for _ in 0..header.record_count {
        let Parsed { moment, size, key, .. } = parse(header, source, observer, |_, _| {})?;
        if let ControlFlow::Break(found) = visit(Outline { moment, size, has_key: key.is_some() }) {
            return Ok(Some(found));
        }
    }
    expect_end(source).map(|()| None)
}

/// A batch that has been decompressed, and whose records are decoded one at a time.
#[derive(Debug)]
pub struct Unpacked {
    header: Header,
    plain: Bytes,
    consumed: usize,
    records_left: i32,
}

impl Unpacked {
    pub(super) fn new(batch: &Batch) -> Result<Self, BatchError> {
        let plain = match batch.header.attributes.codec()? {
            Codec::None => batch.body.clone(),
            codec => decompress::whole(codec, &batch.body, MAX_DECOMPRESSED_BYTES)?.into(),
        };
        Ok(Self { records_left: batch.header.record_count, header: batch.header, plain, consumed: 0 })
    }

    /// The next record that is wanted. Those before it are passed over without being built.
    pub fn next_where(&mut self, is_wanted: impl Fn(Moment) -> bool) -> Result<Option<Record>, BatchError> {
        let Self { header, plain, consumed, records_left } = self;
        let share = |contents: Option<&[u8]>| contents.map(|contents| plain.slice_ref(contents));
        let mut source = &plain[*consumed..];
        while *records_left > 0 {
            let (mut again, mut header_count) = (source, 0);
            let Parsed { moment, key, value, .. } = parse(header, &mut source, &mut (), |_, _| header_count += 1)?;
            (*consumed, *records_left) = (plain.len() - source.len(), *records_left - 1);
            if is_wanted(moment) {
                if header_count > MAX_HEADERS {
                    return Err(BatchError::Malformed("a record has more than a million headers"));
                }
                let (Moment { offset, timestamp }, mut headers) = (moment, Vec::with_capacity(header_count));
                if header_count > 0 {
                    parse(header, &mut again, &mut (), |key, value| {
                        headers.push((plain.slice_ref(key), share(value)));
                    })?;
                }
                return Ok(Some(Record { offset, timestamp, key: share(key), value: share(value), headers }));
            }
        }
        expect_end(&mut source).map(|()| None)
    }
}

fn expect_end(source: &mut impl Source) -> Result<(), BatchError> {
    if source.is_exhausted()? { Ok(()) } else { Err(BatchError::Malformed("the batch goes on after its last record")) }
}

struct Parsed<Contents> {
    moment: Moment,
    size: usize,
    key: Option<Contents>,
    value: Option<Contents>,
}

#[inline(always)]
fn parse<S: Source, O: Observer>(
    header: &Header,
    source: &mut S,
    observer: &mut O,
    mut visit_header: impl FnMut(S::Contents, Option<S::Contents>),
) -> Result<Parsed<S::Contents>, BatchError> {
    let mut fields = Fields::new(source);
    let size = fields.record_size()?;
    let _attributes = fields.byte()?;
    let (timestamp_delta, offset_delta) = (fields.varlong()?, fields.varint()?);
    let (key, value) = (fields.shown_contents(observer, O::key)?, fields.contents()?);
    for _ in 0..fields.count()? {
        let Some(key) = fields.shown_contents(observer, O::header)? else {
            return Err(BatchError::Malformed("a record header's key is null"));
        };
        visit_header(key, fields.contents()?);
    }
    if fields.consumed != size {
        return Err(WRONG_LENGTH);
    }
    let timestamp = match header.attributes.timestamp_type() {
        TimestampType::CreateTime => Timestamp(header.base_timestamp.0.wrapping_add(timestamp_delta)),
        TimestampType::LogAppendTime => header.max_timestamp,
    };
    observer.time(timestamp);
    Ok(Parsed { moment: Moment { offset: header.base_offset + i64::from(offset_delta), timestamp }, size, key, value })
}

/// Reads one record's fields, and counts their bytes.
pub(super) struct Fields<'a, S> {
    pub(super) source: &'a mut S,
    pub(super) consumed: usize,
}

impl<'a, S: Source> Fields<'a, S> {
    #[inline(always)]
    pub(super) fn new(source: &'a mut S) -> Self {
        Self { source, consumed: 0 }
    }

    /// The first field, which does not count itself.
    #[inline(always)]
    pub(super) fn record_size(&mut self) -> Result<usize, BatchError> {
        let size = self.count()?;
        self.consumed = 0;
        Ok(size)
    }

    #[inline(always)]
    pub(super) fn byte(&mut self) -> Result<u8, BatchError> {
        self.consumed += 1;
        self.source.byte()
    }

    #[inline(always)]
    fn zigzag<const BITS: u32>(&mut self) -> Result<i64, BatchError> {
        let (mut value, mut shift) = (0_u64, 0);
        while shift < BITS {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((value >> 1) as i64 ^ -((value & 1) as i64));
            }
            shift += 7;
        }
        Err(BatchError::Malformed("a varint in a record is too long"))
    }

    #[inline(always)]
    pub(super) fn varlong(&mut self) -> Result<i64, BatchError> {
        self.zigzag::<64>()
    }

    #[inline(always)]
    pub(super) fn varint(&mut self) -> Result<i32, BatchError> {
        self.zigzag::<32>()?.try_into().map_err(|_| BatchError::Malformed("a varint in a record is too large"))
    }

    #[inline(always)]
    fn count(&mut self) -> Result<usize, BatchError> {
        self.varint()?.try_into().map_err(|_| BatchError::Malformed("a record has a negative length or header count"))
    }

    /// The length of a key or a value that is not null. Its bytes are counted, and the caller must consume them.
    #[inline(always)]
    pub(super) fn length(&mut self) -> Result<Option<usize>, BatchError> {
        let Ok(len) = usize::try_from(self.varint()?) else { return Ok(None) };
        self.consumed += len;
        Ok(Some(len))
    }

    #[inline(always)]
    fn contents(&mut self) -> Result<Option<S::Contents>, BatchError> {
        let Some(len) = self.length()? else { return Ok(None) };
        self.source.contents(len).map(Some)
    }

    #[inline(always)]
    fn shown_contents<O: Observer>(
        &mut self,
        observer: &mut O,
        show: impl FnOnce(&mut O, &[u8]),
    ) -> Result<Option<S::Contents>, BatchError> {
        if !O::LOOKS_AT_CONTENTS {
            return self.contents();
        }
        let Some(len) = self.length()? else { return Ok(None) };
        let look = |contents: Option<&[u8]>| match contents {
            Some(contents) => show(observer, contents),
            None => observer.overlook(),
        };
        self.source.shown_contents(len, look).map(Some)
    }
}
