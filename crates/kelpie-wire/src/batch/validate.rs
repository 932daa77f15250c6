//! The one check that a produced batch gets, on its way into a log.

use std::io;
use std::ops::{ControlFlow, RangeInclusive};

use bytes::Bytes;

use super::{
    Batch, BatchError, Codec, Compression, HEADER_BYTES, Header, MAX_DECOMPRESSED_BYTES, Observer, Outline,
    TimestampType, decompress, skim_observed,
};
use crate::{Offset, Timestamp};

/// The most records that a refusal names, which bounds the size of the response.
const MAX_BAD_RECORDS: usize = 1000;

/// What a topic asks of its batches.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rules {
    /// The largest batch, as sent and as stored.
    pub max_batch_bytes: usize,
    /// The largest record in a compressed batch, once decompressed.
    pub max_record_bytes: usize,
    /// The codec to store batches in. `None` keeps the producer's.
    pub compression: Option<Compression>,
    /// The time to stamp batches with, under `LogAppendTime`.
    pub append_time: Option<Timestamp>,
    /// The times that records may carry, unless they are stamped.
    pub timestamps: RangeInclusive<Timestamp>,
    /// Whether every record needs a key, as on a compacted topic.
    pub keys_required: bool,
    /// Whether the producer's version of the protocol knows zstd.
    pub zstd_allowed: bool,
}

/// Why a produced batch is not stored.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum Refusal {
    #[error(transparent)]
    Unreadable(#[from] BatchError),
    #[error("{0}")]
    Invalid(&'static str),
    #[error("the batch is larger than max.message.bytes, {limit_bytes}")]
    TooLarge { limit_bytes: usize },
    #[error("zstd needs version 7 of Produce")]
    ZstdTooEarly,
    #[error("a producer may not set the timestamp type to LogAppendTime")]
    AppendTimeClaimed,
    /// The records at fault, each with its index in the batch.
    #[error("the batch has records that break the topic's rules")]
    Records(Vec<(i32, BadRecord)>),
}

/// What is wrong with one record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum BadRecord {
    #[error("the record's timestamp, {timestamp}, is outside the topic's range, {earliest} to {latest}")]
    Timestamp { timestamp: Timestamp, earliest: Timestamp, latest: Timestamp },
    #[error("a compacted topic takes no record without a key")]
    NoKey,
    #[error("the record's offset delta, {0}, is not its place in the batch")]
    OffsetDelta(i64),
    #[error("the record is larger than max.decompressed.message.bytes, {limit_bytes}")]
    TooLarge { limit_bytes: usize },
}

/// Checks the records that a producer sent for one partition, and gives the batch to store.
///
/// That is the batch as it came, unless the rules stamp it or name another codec, or its header's largest timestamp
/// is wrong. Lookups trust that field, so it is repaired.
pub fn validate(records: Bytes, rules: &Rules) -> Result<Batch, Refusal> {
    validate_observed(records, rules, &mut ())
}

/// As [`validate`], and shows `observer` the records as they came. So it sees their times before any stamp.
pub fn validate_observed(mut records: Bytes, rules: &Rules, observer: &mut impl Observer) -> Result<Batch, Refusal> {
    if records.is_empty() {
        return Err(Refusal::Invalid("the request has no batch for the partition"));
    }
    let mut batch = Batch::split_from(&mut records)?;
    if !records.is_empty() {
        return Err(Refusal::Invalid("a request may have only one batch for each partition"));
    }
    let (sent, codec) = (batch.header, batch.header.attributes.codec()?);
    if codec == Codec::Zstd && !rules.zstd_allowed {
        return Err(Refusal::ZstdTooEarly);
    } else if sent.size > rules.max_batch_bytes {
        return Err(Refusal::TooLarge { limit_bytes: rules.max_batch_bytes });
    }
    batch.verify()?;
    check_header(&sent, rules)?;

    let header = &mut batch.header;
    header.attributes = header.attributes.with_timestamp_type(TimestampType::CreateTime);
    header.max_timestamp = check_records(header, &batch.body, codec, rules, observer)?;
    if let Some(now) = rules.append_time {
        header.attributes = header.attributes.with_timestamp_type(TimestampType::LogAppendTime);
        header.max_timestamp = now;
    }
    if let Some(target) = rules.compression.filter(|target| target.codec != codec) {
        header.attributes = header.attributes.with_codec(target.codec);
        batch.body = recompress(&batch.body, codec, target, rules.max_batch_bytes)?.into();
    }
    if batch.header != sent {
        batch.seal();
    }
    Ok(batch)
}

fn check_header(header: &Header, rules: &Rules) -> Result<(), Refusal> {
    let require = |holds: bool, otherwise| if holds { Ok(()) } else { Err(Refusal::Invalid(otherwise)) };
    require(header.base_offset == Offset(0), "a produced batch's base offset must be 0")?;
    require(header.record_count > 0, "the batch has no records")?;
    require(header.last_offset_delta == header.record_count - 1, "the batch's last offset does not match its count")?;
    require(!header.attributes.is_control(), "a producer may not write a control batch")?;
    if header.producer.is_idempotent() {
        require(header.producer.base_sequence >= 0, "the batch has a producer id but no sequence number")?;
    }
    if rules.append_time.is_some() && header.attributes.timestamp_type() == TimestampType::LogAppendTime {
        return Err(Refusal::AppendTimeClaimed);
    }
    Ok(())
}

/// Gives the largest timestamp.
fn check_records(
    header: &Header,
    body: &[u8],
    codec: Codec,
    rules: &Rules,
    observer: &mut impl Observer,
) -> Result<Timestamp, Refusal> {
    let limit_bytes = if codec == Codec::None { usize::MAX } else { rules.max_record_bytes };
    let (earliest, latest) = (*rules.timestamps.start(), *rules.timestamps.end());
    let fault = |index: i32, Outline { moment, size, has_key }: Outline| {
        let timestamp = moment.timestamp;
        if moment.offset != Offset(index.into()) {
            Some(BadRecord::OffsetDelta(moment.offset.0))
        } else if size > limit_bytes {
            Some(BadRecord::TooLarge { limit_bytes })
        } else if rules.keys_required && !has_key {
            Some(BadRecord::NoKey)
        } else if !rules.timestamps.contains(&timestamp) && rules.append_time.is_none() && timestamp != Timestamp::NONE
        {
            Some(BadRecord::Timestamp { timestamp, earliest, latest })
        } else {
            None
        }
    };
    let (mut index, mut largest, mut faults) = (0, Timestamp::NONE, Vec::new());
    skim_observed(header, body, MAX_DECOMPRESSED_BYTES, observer, |outline| {
        if let Some(fault) = fault(index, outline) {
            faults.push((index, fault));
        }
        (index, largest) = (index + 1, largest.max(outline.moment.timestamp));
        if faults.len() < MAX_BAD_RECORDS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    if faults.is_empty() { Ok(largest) } else { Err(Refusal::Records(faults)) }
}

fn recompress(body: &[u8], from: Codec, to: Compression, limit_bytes: usize) -> Result<Vec<u8>, Refusal> {
    let compressed = decompress::streaming(from, body, MAX_DECOMPRESSED_BYTES, |stream| {
        Ok(to.compress(&mut stream.decoder(), limit_bytes - HEADER_BYTES))
    })?;
    compressed.map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => Refusal::TooLarge { limit_bytes },
        _ => decompress::failure(error).into(),
    })
}
