//! Records as JSON Lines, which `replay` writes and `produce` reads back exactly.
//!
//! A key, a value and both halves of a header are each a string if they are UTF-8, `{"base64": "..."}` if they are
//! not, or null. Headers are an array, because their order counts and their keys may repeat.

use std::io::{self, Write};

use base64::Engine;
use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use kelpie_client::TopicPartition;
use kelpie_wire::batch::Record;
use kelpie_wire::{Bytes, Offset, Timestamp};
use serde_json::{Map, Value};

const FIELDS: [&str; 7] = ["topic", "partition", "offset", "timestamp", "key", "value", "headers"];

/// Why a line is not a record. Each message continues a sentence that begins with the line's number.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum InvalidRecord {
    #[error("is not JSON from column {0} on")]
    Syntax(usize),
    #[error("ends before its JSON does, but each record must be on one line")]
    Unfinished,
    #[error(r#"is not an object such as {{"key": "k", "value": "v"}}"#)]
    NotAnObject,
    #[error(r#"has the field "{0}", but a record has only {fields}"#, fields = FIELDS.join(", "))]
    UnknownField(String),
    #[error(r#"has no "value", which must be null if a tombstone is meant"#)]
    NoValue,
    #[error(r#"has a {0} that is not a string, null or {{"base64": "..."}}"#)]
    Contents(&'static str),
    #[error("has a {0} that is not valid base64")]
    Base64(&'static str),
    #[error(r#"has headers that are not an array of {{"key": "k", "value": "v"}}"#)]
    Headers,
    #[error("has a timestamp that is not a number of milliseconds since 1970")]
    Timestamp,
    #[error("has a partition that is not a number from 0")]
    Partition,
}

/// Writes a record without the newline after it. No topic's name needs escaping.
pub fn write(line: &mut impl Write, source: &TopicPartition, record: &Record) -> io::Result<()> {
    let (TopicPartition { topic, partition }, Record { offset, timestamp, key, value, headers }) = (source, record);
    write!(line, r#"{{"topic":"{topic}","partition":{partition},"offset":{offset},"timestamp":{timestamp},"#)?;
    write_key_and_value(line, key.as_deref(), value.as_deref())?;
    line.write_all(br#","headers":["#)?;
    for (index, (key, value)) in headers.iter().enumerate() {
        line.write_all(if index == 0 { b"{" } else { b",{" })?;
        write_key_and_value(line, Some(key), value.as_deref())?;
        line.write_all(b"}")?;
    }
    line.write_all(b"]}")
}

fn write_key_and_value(line: &mut impl Write, key: Option<&[u8]>, value: Option<&[u8]>) -> io::Result<()> {
    for (name, contents) in [(r#""key":"#, key), (r#","value":"#, value)] {
        line.write_all(name.as_bytes())?;
        match contents.map(|bytes| str::from_utf8(bytes).map_err(|_| bytes)) {
            None => line.write_all(b"null")?,
            Some(Ok(text)) => serde_json::to_writer(&mut *line, text)?,
            Some(Err(bytes)) => write!(line, r#"{{"base64":"{}"}}"#, Base64Display::new(bytes, &BASE64_STANDARD))?,
        }
    }
    Ok(())
}

/// Whether a line has just the fields that [`write`] gives it, or is a damaged one that starts as those do.
pub(crate) fn is_replayed(line: &str) -> bool {
    match object(line) {
        Ok(fields) => fields.len() == FIELDS.len(),
        Err(InvalidRecord::UnknownField(_)) => false,
        Err(_) => starts_as_replayed(line),
    }
}

/// A quick look, which most text fails.
pub(crate) fn starts_as_replayed(line: &str) -> bool {
    let rest = line.trim_start_matches('[').strip_prefix(r#"{"topic":""#);
    rest.is_some_and(|rest| rest.contains(r#"","partition":"#) && rest.contains(r#","offset":"#))
}

/// Reads a record, and its partition if it names one. Only the value is required, and the time is `now` by default.
pub(crate) fn read(line: &str, now: Timestamp) -> Result<(Record, Option<i32>), InvalidRecord> {
    let mut fields = object(line)?;
    let value = contents("value", fields.remove("value").ok_or(InvalidRecord::NoValue)?)?;
    let mut optional = |name| fields.remove(name).filter(|value| !value.is_null());
    let key = contents("key", optional("key").unwrap_or_default())?;
    let headers = match optional("headers") {
        None => Vec::new(),
        Some(Value::Array(headers)) => headers.into_iter().map(header).collect::<Result<_, _>>()?,
        Some(_) => return Err(InvalidRecord::Headers),
    };
    let timestamp = optional("timestamp").map_or(Some(now), |number| number.as_i64().map(Timestamp));
    let timestamp = timestamp.filter(|&time| time >= Timestamp::NONE).ok_or(InvalidRecord::Timestamp)?;
    let partition = |number: Value| number.as_u64().and_then(|n| n.try_into().ok()).ok_or(InvalidRecord::Partition);
    let partition = optional("partition").map(partition).transpose()?;
    Ok((Record { offset: Offset::default(), timestamp, key, value, headers }, partition))
}

fn object(line: &str) -> Result<Map<String, Value>, InvalidRecord> {
    match serde_json::from_str(line) {
        // A misspelt field would otherwise be lost without a word.
        Ok(Value::Object(fields)) => match fields.keys().find(|name| !FIELDS.contains(&name.as_str())) {
            Some(name) => Err(InvalidRecord::UnknownField(name.clone())),
            None => Ok(fields),
        },
        Ok(_) => Err(InvalidRecord::NotAnObject),
        Err(error) if error.is_eof() => Err(InvalidRecord::Unfinished),
        Err(error) => Err(InvalidRecord::Syntax(error.column())),
    }
}

fn header(header: Value) -> Result<(Bytes, Option<Bytes>), InvalidRecord> {
    let Value::Object(mut fields) = header else { return Err(InvalidRecord::Headers) };
    let (key, value) = fields.remove("key").zip(fields.remove("value")).ok_or(InvalidRecord::Headers)?;
    Ok((contents("header key", key)?.ok_or(InvalidRecord::Headers)?, contents("header value", value)?))
}

fn contents(name: &'static str, contents: Value) -> Result<Option<Bytes>, InvalidRecord> {
    match contents {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.into())),
        Value::Object(fields) if fields.len() == 1 => {
            let encoded = fields.get("base64").and_then(Value::as_str).ok_or(InvalidRecord::Contents(name))?;
            Ok(Some(BASE64_STANDARD.decode(encoded).map_err(|_| InvalidRecord::Base64(name))?.into()))
        }
        _ => Err(InvalidRecord::Contents(name)),
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn contents(random: &mut Rng) -> Option<Bytes> {
        match random.usize(..3) {
            0 => None,
            1 => Some((0..random.usize(..9)).map(|_| random.u8(..)).collect()),
            _ => Some((0..random.usize(..4)).map(|_| random.char(..)).collect::<String>().into()),
        }
    }

    #[test]
    fn every_record_is_read_back_exactly() {
        for seed in 0..2000 {
            let random = &mut Rng::with_seed(seed);
            let record = Record {
                offset: Offset(0),
                timestamp: Timestamp(random.i64(-1..)),
                key: contents(random),
                value: contents(random),
                headers: (0..seed % 4).map(|_| (contents(random).unwrap_or_default(), contents(random))).collect(),
            };
            let mut line = Vec::new();
            write(&mut line, &TopicPartition { topic: "orders".into(), partition: 3 }, &record).unwrap();
            let line = String::from_utf8(line).unwrap();
            assert!(is_replayed(&line) && !line.contains(['\n', '\r']), "{line}");
            assert_eq!(read(&line, Timestamp(0)), Ok((record, Some(3))), "{line}");
        }
    }

    #[test]
    fn a_line_that_could_be_misread_is_refused() {
        for (line, expected) in [
            ("hello", InvalidRecord::Syntax(1)),
            ("{", InvalidRecord::Unfinished),
            ("[1]", InvalidRecord::NotAnObject),
            (r#"{"kye": "k", "value": "v"}"#, InvalidRecord::UnknownField("kye".into())),
            (r#"{"key": "k"}"#, InvalidRecord::NoValue),
            (r#"{"value": {"id": 7}}"#, InvalidRecord::Contents("value")),
            (r#"{"value": "v", "key": {"base64": "!"}}"#, InvalidRecord::Base64("key")),
            (r#"{"value": "v", "headers": [{"key": null, "value": "v"}]}"#, InvalidRecord::Headers),
            (r#"{"value": "v", "timestamp": "14:05"}"#, InvalidRecord::Timestamp),
            (r#"{"value": "v", "partition": -1}"#, InvalidRecord::Partition),
        ] {
            assert_eq!(read(line, Timestamp(0)), Err(expected), "{line}");
        }
    }
}
