//! A message's fields, as far as they can be read without a schema.

use super::schema::Kind;
use crate::binary::{self, Malformed};
use crate::json;

pub(super) const WRONG_TYPE: Malformed = Malformed::Other("has a field of another type than its schema says");

const START_GROUP: u64 = 3;
const END_GROUP: u64 = 4;

#[derive(Debug, Clone, Copy)]
pub(super) enum Raw<'a> {
    Varint(u64),
    Fixed64(u64),
    Fixed32(u32),
    /// Also the fields of a group.
    Bytes(&'a [u8]),
}

/// One appearance of a field, with the field's number.
pub(super) type Occurrence<'a> = (u32, Raw<'a>);

/// Every field, in the order of the bytes.
pub(super) fn split(mut bytes: &[u8]) -> Result<Vec<Occurrence<'_>>, Malformed> {
    let mut occurrences = Vec::with_capacity(bytes.len().min(32));
    while !bytes.is_empty() {
        let tag = binary::read(&mut bytes)?;
        let number = u32::try_from(tag >> 3).ok().filter(|&number| number > 0);
        let number = number.ok_or(Malformed::Other("has an impossible field number"))?;
        let raw = if tag & 7 == START_GROUP { group(&mut bytes)? } else { read(tag & 7, &mut bytes)? };
        occurrences.push((number, raw));
    }
    Ok(occurrences)
}

pub(super) fn read<'a>(wire_type: u64, bytes: &mut &'a [u8]) -> Result<Raw<'a>, Malformed> {
    Ok(match wire_type {
        0 => Raw::Varint(binary::read(bytes)?),
        1 => Raw::Fixed64(u64::from_le_bytes(binary::take_array(bytes)?)),
        2 => Raw::Bytes(binary::read(bytes).and_then(|length| binary::take(bytes, length))?),
        5 => Raw::Fixed32(u32::from_le_bytes(binary::take_array(bytes)?)),
        _ => return Err(Malformed::Other("has a field of no known wire type")),
    })
}

fn group<'a>(bytes: &mut &'a [u8]) -> Result<Raw<'a>, Malformed> {
    let start = *bytes;
    let mut open = 1;
    loop {
        let contents = &start[..start.len() - bytes.len()];
        match binary::read(bytes)? & 7 {
            START_GROUP if open == json::MAX_DEPTH => return Err(Malformed::TooDeep),
            START_GROUP => open += 1,
            END_GROUP if open == 1 => return Ok(Raw::Bytes(contents)),
            END_GROUP => open -= 1,
            wire_type => _ = read(wire_type, bytes)?,
        }
    }
}

impl Kind {
    /// The value of a field that is absent.
    pub(super) fn zero(&self) -> Raw<'static> {
        match self {
            Self::Double | Self::Fixed64 | Self::Sfixed64 => Raw::Fixed64(0),
            Self::Float | Self::Fixed32 | Self::Sfixed32 => Raw::Fixed32(0),
            Self::Bytes | Self::Message(_) => Raw::Bytes(&[]),
            _ => Raw::Varint(0),
        }
    }

    /// The wire type of the items of a packed list, unless this kind is never packed.
    pub(super) fn packed_as(&self) -> Option<u64> {
        match self.zero() {
            Raw::Varint(_) => Some(0),
            Raw::Fixed64(_) => Some(1),
            Raw::Fixed32(_) => Some(5),
            Raw::Bytes(_) => None,
        }
    }
}

/// The last value of a field.
pub(super) fn last<'a>(occurrences: &[Occurrence<'a>], number: u32) -> Option<Raw<'a>> {
    occurrences.iter().rfind(|(own, _)| *own == number).map(|&(_, raw)| raw)
}
