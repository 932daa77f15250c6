//! The messages that stand for something simpler: a time, a decimal, a scalar that may be absent, or JSON itself.

use super::schema::Schema;
use super::wire::{self, Occurrence, Raw, WRONG_TYPE};
use crate::binary::Malformed;
use crate::json;
use crate::readable::{self, Precision};

const NANOSECONDS: i128 = 1_000_000_000;

#[derive(Debug, Clone, Copy)]
pub(super) enum Style {
    Object,
    Scalar(fn(&mut Vec<u8>, &[Occurrence<'_>]) -> Result<(), Malformed>),
    /// As its one field.
    Wrapper,
    /// As whichever of its fields is set. The first stands for null.
    Value,
    /// As the message inside, if the schema has that.
    Any,
}

impl Style {
    pub(super) fn of(name: &str) -> Self {
        match name.strip_prefix("google.protobuf.") {
            Some("Timestamp") => Self::Scalar(timestamp),
            Some("Duration") => Self::Scalar(duration),
            Some("Value") => Self::Value,
            Some("Any") => Self::Any,
            Some(name) if name == "Struct" || name.ends_with("Value") => Self::Wrapper,
            _ if name == "confluent.type.Decimal" => Self::Scalar(decimal),
            _ if name == "google.type.Date" => Self::Scalar(date),
            _ => Self::Object,
        }
    }
}

/// The message in an `Any`, and its bytes.
pub(super) fn unpack<'a>(schema: &Schema, fields: &[Occurrence<'a>]) -> Option<(usize, &'a [u8])> {
    let url = str::from_utf8(bytes(fields, 1).ok()?).ok()?;
    Some((schema.named(url.rsplit('/').next()?)?, bytes(fields, 2).ok()?))
}

fn timestamp(out: &mut Vec<u8>, fields: &[Occurrence<'_>]) -> Result<(), Malformed> {
    let (ticks, precision) = ticks(fields)?;
    readable::timestamp(out, ticks, precision, "Z");
    Ok(())
}

fn duration(out: &mut Vec<u8>, fields: &[Occurrence<'_>]) -> Result<(), Malformed> {
    let (ticks, precision) = ticks(fields)?;
    out.push(b'"');
    readable::decimal(out, &ticks.to_be_bytes(), precision.0 as i32);
    out.extend_from_slice(b"s\"");
    Ok(())
}

fn decimal(out: &mut Vec<u8>, fields: &[Occurrence<'_>]) -> Result<(), Malformed> {
    readable::decimal(out, bytes(fields, 1)?, integer(fields, 3)? as i32);
    Ok(())
}

fn date(out: &mut Vec<u8>, fields: &[Occurrence<'_>]) -> Result<(), Malformed> {
    let (year, month, day) = (integer(fields, 1)?, integer(fields, 2)?, integer(fields, 3)?);
    json::write_display(out, format_args!("\"{year:04}-{month:02}-{day:02}\""));
    Ok(())
}

/// Seconds and nanoseconds, in the coarsest unit that holds them.
fn ticks(fields: &[Occurrence<'_>]) -> Result<(i128, Precision), Malformed> {
    let mut ticks = i128::from(integer(fields, 1)?) * NANOSECONDS + i128::from(integer(fields, 2)? as i32);
    let mut digits = 9;
    while digits > 0 && ticks % 1000 == 0 {
        ticks /= 1000;
        digits -= 3;
    }
    Ok((ticks, Precision(digits)))
}

fn integer(fields: &[Occurrence<'_>], number: u32) -> Result<i64, Malformed> {
    match wire::last(fields, number) {
        None => Ok(0),
        Some(Raw::Varint(bits)) => Ok(bits as i64),
        Some(_) => Err(WRONG_TYPE),
    }
}

fn bytes<'a>(fields: &[Occurrence<'a>], number: u32) -> Result<&'a [u8], Malformed> {
    match wire::last(fields, number) {
        None => Ok(&[]),
        Some(Raw::Bytes(bytes)) => Ok(bytes),
        Some(_) => Err(WRONG_TYPE),
    }
}
