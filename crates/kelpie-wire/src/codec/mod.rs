//! How values are written on the wire.
//!
//! A message's *flexible* versions (KIP-482) write lengths as varints, and end each struct with its tagged fields.

mod reader;
mod types;
mod values;
mod writer;

use std::ops::RangeInclusive;

use bytes::Bytes;
pub use reader::{DecodeError, Reader};
pub use types::{Field, Type};
pub use values::{Float, Records};
pub use writer::{Encoded, Gap, Writer};

/// A value that can be a field of a message.
pub trait Wire: Sized {
    /// Reads the value, in the reader's version.
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError>;

    /// Writes the value, in the writer's version. Fields that the version lacks are left out.
    fn encode(&self, writer: &mut Writer);

    /// The value's type in the terms of Kafka's specs.
    fn schema() -> Type;
}

/// A value whose absence the wire can express, so that an `Option` of it can be a field.
pub trait Nullable: Wire {
    /// Reads the value or its absence.
    fn decode_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError>;

    /// Writes the value or its absence.
    fn encode_nullable(value: Option<&Self>, writer: &mut Writer);

    /// The type of an `Option` of the value, in the terms of Kafka's specs.
    fn nullable_schema() -> Type {
        Type::Nullable(Box::new(Self::schema()))
    }
}

/// A struct with `#[derive(Message)]`, whole or nested.
pub trait Struct: Wire + Default {}

/// A struct that is sent or stored by itself, and so has versions of its own.
pub trait Message: Struct {
    /// Its name in Kafka's specs.
    const NAME: &'static str;
    /// The versions that the declaration covers.
    const VERSIONS: RangeInclusive<i16>;
    /// The first flexible version.
    const FLEXIBLE_SINCE: Option<i16>;

    /// Whether `version` has varint lengths and tagged fields.
    fn is_flexible(version: i16) -> bool {
        Self::FLEXIBLE_SINCE.is_some_and(|since| version >= since)
    }

    /// Where a response tells its client how long to hold back (KIP-124), if it has such a field.
    fn throttle_time_ms(&mut self) -> Option<&mut i32> {
        None
    }

    /// Reads the message from the start of `bytes`. As in Kafka, bytes after its end are ignored.
    fn from_bytes(bytes: &Bytes, version: i16) -> Result<Self, DecodeError> {
        Reader::new(bytes).message(version)
    }

    /// The message alone, without a header or a size.
    fn to_bytes(&self, version: i16) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.message(self, version);
        writer.finish().bytes
    }
}
