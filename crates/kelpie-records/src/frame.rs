//! How Confluent's serializers say which schema wrote a key or a value.
//!
//! The id is a zero byte and a 32-bit number, or a one and a GUID. It is in a header, or else before the payload. For
//! Protobuf, the indexes of a message in its file follow the id.

use std::fmt;

use kelpie_wire::batch::Record;
use kelpie_wire::messages::find_candidates::KEY_SCHEMA_HEADER;

use crate::readable;

/// The half of a record that has a format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are Kafka's")]
pub enum Part {
    Key,
    Value,
}

impl Part {
    /// Both.
    pub const BOTH: [Self; 2] = [Self::Key, Self::Value];

    /// Its bytes, unless the record has no such part.
    pub fn of(self, record: &Record) -> Option<&[u8]> {
        match self {
            Self::Key => record.key.as_deref(),
            Self::Value => record.value.as_deref(),
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == Self::Key { "key" } else { "value" })
    }
}

/// What a registry knows a schema by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "they are the registry's")]
pub enum SchemaId {
    Number(i32),
    Guid([u8; 16]),
}

impl SchemaId {
    /// Where a registry has its document.
    pub fn path(self) -> String {
        format!("/schemas/{}/{self}", if matches!(self, Self::Number(_)) { "ids" } else { "guids" })
    }
}

impl fmt::Display for SchemaId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Guid(guid) => readable::uuid(guid).fmt(formatter),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub(crate) id: SchemaId,
    /// What follows the id, in the header or the payload.
    pub(crate) after_id: &'a [u8],
    /// The payload, if the id is in a header.
    pub(crate) separate: Option<&'a [u8]>,
}

impl<'a> Frame<'a> {
    #[inline]
    pub(crate) fn of(record: &'a Record, part: Part) -> Option<Self> {
        let payload = part.of(record)?;
        let name: &[u8] = if part == Part::Key { KEY_SCHEMA_HEADER } else { b"__value_schema_id" };
        let header = record.headers.iter().rfind(|(key, _)| key == name).and_then(|(_, value)| value.as_deref());
        match header.and_then(split_id) {
            Some((id, after_id)) => Some(Self { id, after_id, separate: Some(payload) }),
            None if payload.starts_with(&[0]) => {
                split_id(payload).map(|(id, after_id)| Self { id, after_id, separate: None })
            }
            None => None,
        }
    }

    pub(crate) fn payload(&self) -> &'a [u8] {
        self.separate.unwrap_or(self.after_id)
    }
}

fn split_id(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    match bytes.split_first()? {
        (0, rest) => {
            let (number, rest) = rest.split_first_chunk()?;
            // Ids begin at 1, and a small 64-bit integer begins with five zeros.
            Some(i32::from_be_bytes(*number)).filter(|&number| number > 0).map(|it| (SchemaId::Number(it), rest))
        }
        (1, rest) => rest.split_first_chunk().map(|(guid, rest)| (SchemaId::Guid(*guid), rest)),
        _ => None,
    }
}
