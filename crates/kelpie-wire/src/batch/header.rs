//! The fixed part of a batch.
//!
//! | Bytes | Field | Bytes | Field |
//! |---|---|---|---|
//! | 0..8 | base offset | 27..35 | base timestamp |
//! | 8..12 | length of what follows | 35..43 | largest timestamp |
//! | 12..16 | leader epoch | 43..51 | producer id |
//! | 16 | format, 2 | 51..53 | producer epoch |
//! | 17..21 | CRC-32C of what follows | 53..57 | base sequence |
//! | 21..23 | attributes | 57..61 | record count |
//! | 23..27 | last offset delta | | |
//!
//! The broker sets the base offset and the leader epoch, which is why the checksum leaves them out.

use bytes::{Buf, BufMut};

use super::{BatchError, Codec};
use crate::{LeaderEpoch, Offset, ProducerId, Timestamp};

/// The size of a batch without records.
pub const HEADER_BYTES: usize = 61;

/// The base offset and the length, which the length does not count.
const PREFIX_BYTES: usize = 12;
const FORMAT_AT: usize = 16;
const FORMAT: i8 = 2;
const CHECKED_FROM: usize = 21;
/// The length of an empty message in format 0. Less is no format at all, as in a run of zeros.
const SHORTEST_LENGTH: i32 = 14;

/// The fixed part of a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    /// The offset that the records' deltas count from.
    pub base_offset: Offset,
    /// The size of the whole batch, this header included.
    pub size: usize,
    /// The epoch of the leader that appended the batch.
    pub leader_epoch: LeaderEpoch,
    /// CRC-32C of everything after it.
    pub checksum: u32,
    /// The codec and the flags.
    pub attributes: Attributes,
    /// The distance from the base offset to the last.
    pub last_offset_delta: i32,
    /// The time that the records' deltas count from.
    pub base_timestamp: Timestamp,
    /// The largest of the records' times.
    pub max_timestamp: Timestamp,
    /// Who wrote the batch.
    pub producer: ProducerStamp,
    /// How many records the body holds.
    pub record_count: i32,
}

/// One life of a producer. A higher epoch fences the lower ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Producer {
    /// Its id.
    pub id: ProducerId,
    /// Its epoch.
    pub epoch: i16,
}

/// What an idempotent producer puts on a batch, so that a retry can be recognised.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProducerStamp {
    /// Negative if the producer is not idempotent.
    pub id: ProducerId,
    /// A higher epoch fences the lower ones.
    pub epoch: i16,
    /// The producer's number for the first record, counted by partition.
    pub base_sequence: i32,
}

impl ProducerStamp {
    /// The stamp of a producer that is not idempotent.
    pub const NONE: Self = Self { id: ProducerId(-1), epoch: -1, base_sequence: -1 };

    /// The stamp of a batch that a coordinator writes for a producer, which has no sequence number.
    pub fn unsequenced(Producer { id, epoch }: Producer) -> Self {
        Self { id, epoch, base_sequence: -1 }
    }

    /// The producer that it names.
    pub fn producer(&self) -> Producer {
        Producer { id: self.id, epoch: self.epoch }
    }

    /// Whether the stamp names a producer.
    pub fn is_idempotent(&self) -> bool {
        self.id.0 >= 0
    }
}

/// Whose clock a batch's times come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimestampType {
    /// The producer's, record by record.
    CreateTime,
    /// The broker's. Every record has the header's largest timestamp.
    LogAppendTime,
}

/// A batch's codec and flags.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Attributes(pub i16);

impl Attributes {
    /// The batch holds records for brokers and clients, such as a transaction's marker, and none for applications.
    pub const CONTROL: Self = Self(1 << 5);
    /// The batch is part of a transaction.
    pub const TRANSACTIONAL: Self = Self(1 << 4);
    const CODEC: i16 = 0b111;
    const LOG_APPEND_TIME: i16 = 1 << 3;
    const DELETE_HORIZON: i16 = 1 << 6;

    /// How the records are compressed.
    pub fn codec(self) -> Result<Codec, BatchError> {
        let id = self.0 & Self::CODEC;
        Codec::ALL.get(id as usize).copied().ok_or(BatchError::UnknownCodec(id))
    }

    /// Whose clock the times come from.
    pub fn timestamp_type(self) -> TimestampType {
        if self.0 & Self::LOG_APPEND_TIME == 0 { TimestampType::CreateTime } else { TimestampType::LogAppendTime }
    }

    /// Whether the batch is part of a transaction.
    pub fn is_transactional(self) -> bool {
        self.0 & Self::TRANSACTIONAL.0 != 0
    }

    /// See [`Self::CONTROL`].
    pub fn is_control(self) -> bool {
        self.0 & Self::CONTROL.0 != 0
    }

    /// Whether the batch ends a transaction, or did until compaction emptied it.
    pub fn is_marker(self) -> bool {
        self.is_control() && self.is_transactional()
    }

    pub(super) fn with_codec(self, codec: Codec) -> Self {
        Self(self.0 & !Self::CODEC | codec as i16)
    }

    pub(super) fn with_delete_horizon(self, is_set: bool) -> Self {
        Self(if is_set { self.0 | Self::DELETE_HORIZON } else { self.0 & !Self::DELETE_HORIZON })
    }

    pub(super) fn with_timestamp_type(self, timestamp_type: TimestampType) -> Self {
        match timestamp_type {
            TimestampType::CreateTime => Self(self.0 & !Self::LOG_APPEND_TIME),
            TimestampType::LogAppendTime => Self(self.0 | Self::LOG_APPEND_TIME),
        }
    }
}

impl Header {
    /// Reads the header at the start of `bytes`, which need not hold the rest of the batch.
    #[inline]
    pub fn parse(mut bytes: &[u8]) -> Result<Self, BatchError> {
        let (available, format) = (bytes.len(), *bytes.get(FORMAT_AT).ok_or(BatchError::Truncated)? as i8);
        let (base_offset, length) = (Offset(bytes.get_i64()), bytes.get_i32());
        if length >= SHORTEST_LENGTH && format != FORMAT {
            return Err(BatchError::Format(format));
        } else if length < (HEADER_BYTES - PREFIX_BYTES) as i32 {
            return Err(BatchError::Length(length));
        } else if available < HEADER_BYTES {
            return Err(BatchError::Truncated);
        }
        let leader_epoch = LeaderEpoch(bytes.get_i32());
        bytes.advance(size_of_val(&format));
        Ok(Self {
            base_offset,
            size: PREFIX_BYTES + length as usize,
            leader_epoch,
            checksum: bytes.get_u32(),
            attributes: Attributes(bytes.get_i16()),
            last_offset_delta: bytes.get_i32(),
            base_timestamp: Timestamp(bytes.get_i64()),
            max_timestamp: Timestamp(bytes.get_i64()),
            producer: ProducerStamp {
                id: ProducerId(bytes.get_i64()),
                epoch: bytes.get_i16(),
                base_sequence: bytes.get_i32(),
            },
            record_count: bytes.get_i32(),
        })
    }

    /// The header as it is sent and stored.
    pub fn to_array(&self) -> [u8; HEADER_BYTES] {
        let mut array = [0; HEADER_BYTES];
        let mut bytes = &mut array[..];
        bytes.put_i64(self.base_offset.0);
        bytes.put_i32((self.size - PREFIX_BYTES) as i32);
        bytes.put_i32(self.leader_epoch.0);
        bytes.put_i8(FORMAT);
        bytes.put_u32(self.checksum);
        bytes.put_i16(self.attributes.0);
        bytes.put_i32(self.last_offset_delta);
        bytes.put_i64(self.base_timestamp.0);
        bytes.put_i64(self.max_timestamp.0);
        bytes.put_i64(self.producer.id.0);
        bytes.put_i16(self.producer.epoch);
        bytes.put_i32(self.producer.base_sequence);
        bytes.put_i32(self.record_count);
        array
    }

    /// The offset of the batch's last record, which compaction may have removed.
    #[inline]
    pub fn last_offset(&self) -> Offset {
        self.base_offset + i64::from(self.last_offset_delta)
    }

    /// The offset after the batch.
    #[inline]
    pub fn next_offset(&self) -> Offset {
        self.last_offset() + 1
    }

    /// The largest of the records' times. A batch that compaction has emptied has none, whatever its header says.
    #[inline]
    pub fn newest_record(&self) -> Timestamp {
        if self.record_count > 0 { self.max_timestamp } else { Timestamp::NONE }
    }

    /// When compaction may remove the batch's tombstones or its marker (KIP-534). It doubles as the base timestamp.
    pub fn delete_horizon(&self) -> Option<Timestamp> {
        (self.attributes.0 & Attributes::DELETE_HORIZON != 0).then_some(self.base_timestamp)
    }

    /// Checks the checksum against this header and the batch's body.
    pub fn verify(&self, body: &[u8]) -> Result<(), BatchError> {
        if self.checksum == self.checksum_with(body) { Ok(()) } else { Err(BatchError::Checksum) }
    }

    /// The checksum of this header's fields and of `body`, which `crc32c::extend` can extend with more of the body.
    pub fn checksum_with(&self, body: &[u8]) -> u32 {
        crate::crc32c::extend(crate::crc32c::of(&self.to_array()[CHECKED_FROM..]), body)
    }
}
