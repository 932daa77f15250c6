//! Records as JSON Lines, which `replay` writes and `produce` reads back exactly.
//!
//! A key, a value and both halves of a header are each a string if they are UTF-8, `{"base64": "..."}` if they are
//! not, or null. Headers are an array, because their order counts and their keys may repeat.

mod kcat;
mod likeness;

use std::io::{self, Write};
use std::ops::Range;

use base64::Engine;
use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use kelpie_client::TopicPartition;
use kelpie_wire::batch::Record;
use kelpie_wire::{Bytes, Offset, Timestamp};
pub use likeness::Tool;
pub(crate) use likeness::{Likeness, TELLING_BYTES, began_as_dump, is_decorated_dump, likeness};
use serde_json::{Map, Value};

/// From 2001 to 2286. A shorter or longer number is more likely in another unit, or a date without its dashes.
const PLAIN_MILLISECONDS: Range<i64> = 1_000_000_000_000..10_000_000_000_000;
const PLAIN_SECONDS: Range<i64> = 1_000_000_000..10_000_000_000;

/// A record that has been read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// The record.
    pub record: Record,
    /// The partition that it names.
    pub partition: Option<i32>,
    /// The tool that took it from a topic, unless it is new.
    pub dumped_by: Option<Tool>,
}

/// Why a line is not a record. Each message continues a sentence that begins with the line's number.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum InvalidRecord {
    #[error("is not valid JSON: {0}")]
    Syntax(String),
    #[error("begins JSON that does not end, as if it had been cut short")]
    Unfinished,
    #[error("has more than the 512 MiB of JSON, or the million headers, that a record may have")]
    TooLarge,
    #[error(r#"has '{0}' in place of a record such as {{"key": "k", "value": "v"}}"#)]
    NotAnObject(String),
    #[error(r#"has the field "{0}", but a record has only {fields}"#, fields = .1.fields().join(", "))]
    UnknownField(String, Tool),
    #[error(r#"has no "{0}", which must be null if a tombstone is meant"#)]
    NoValue(&'static str),
    #[error("was decoded from Avro by kcat and has lost its bytes, so dump the topic with replay --json")]
    Decoded,
    #[error(r#"has a {0} that is not a string, null or {{"base64": "..."}}"#)]
    Contents(&'static str),
    #[error("has a {0} that is not valid base64")]
    Base64(&'static str),
    #[error(r#"has headers that are not an array of {{"key": "k", "value": "v"}}"#)]
    Headers,
    #[error("has a timestamp that is not a number of milliseconds since 1970")]
    Timestamp,
    #[error("has the timestamp {0}, which is January 1970 in milliseconds; did you mean {0}000?")]
    Seconds(i64),
    #[error("has the timestamp {0}, which is not plainly a time; write the 13 digits of milliseconds since 1970")]
    DoubtfulTime(i64),
    #[error("has a partition that is not a number from 0")]
    Partition,
}

/// Writes a record without the newline after it. No topic's name needs escaping.
pub fn write(line: &mut impl Write, source: &TopicPartition, record: &Record) -> io::Result<()> {
    let TopicPartition { topic, partition } = source;
    let Record { offset, timestamp, key, value, headers } = record;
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

/// Reads a record of ours or of kcat's. Only the value is required, and the time is `now` by default.
///
/// Unless the input is known to be a dump, a record is taken to be from one if it says where in a log it was.
pub(crate) fn read(text: &str, now: Timestamp, is_dump: bool) -> Result<Entry, InvalidRecord> {
    let mut fields: Map<String, Value> = serde_json::from_str(text).map_err(syntax_error)?;
    let tool = Tool::of(&fields);
    let has = |name| fields.contains_key(name);
    let is_dumped = is_dump || tool == Tool::Kcat || has("offset") || has("topic") && has("headers");
    kcat::refuse_decoded(&fields)?;
    // A misspelt field would otherwise be lost without a word.
    if let Some(name) = fields.keys().find(|name| !tool.fields().contains(&name.as_str())) {
        return Err(InvalidRecord::UnknownField(name.clone(), tool));
    } else if tool == Tool::Kcat {
        kcat::translate(&mut fields)?;
    }
    let value_field = tool.value_field();
    let value = contents(value_field, fields.remove(value_field).ok_or(InvalidRecord::NoValue(value_field))?)?;
    let mut optional = |name| fields.remove(name).filter(|value| !value.is_null());
    let key = contents("key", optional("key").unwrap_or_default())?;
    let headers = match optional("headers") {
        None => Vec::new(),
        Some(Value::Array(headers)) => headers.into_iter().map(header).collect::<Result<_, _>>()?,
        Some(_) => return Err(InvalidRecord::Headers),
    };
    let timestamp = optional("timestamp").map_or(Ok(now), |number| timestamp(&number, is_dumped))?;
    let partition = |number: Value| number.as_u64().and_then(|n| n.try_into().ok()).ok_or(InvalidRecord::Partition);
    let partition = optional("partition").map(partition).transpose()?;
    let record = Record { offset: Offset::default(), timestamp, key, value, headers };
    Ok(Entry { record, partition, dumped_by: is_dumped.then_some(tool) })
}

fn syntax_error(error: serde_json::Error) -> InvalidRecord {
    // The parser counts lines from the start of the record, and not of the input.
    let message = error.to_string();
    InvalidRecord::Syntax(message.split(" at line ").next().unwrap_or_default().to_owned())
}

/// A dump has the number that the log had, whatever it is. From a person, 0 and -1 are the same in any unit.
fn timestamp(number: &Value, is_dumped: bool) -> Result<Timestamp, InvalidRecord> {
    match number.as_i64().ok_or(InvalidRecord::Timestamp)? {
        millis if is_dumped || PLAIN_MILLISECONDS.contains(&millis) || matches!(millis, -1 | 0) => {
            Ok(Timestamp(millis))
        }
        seconds if PLAIN_SECONDS.contains(&seconds) => Err(InvalidRecord::Seconds(seconds)),
        other => Err(InvalidRecord::DoubtfulTime(other)),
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
                timestamp: Timestamp(random.i64(..) >> random.u32(..64)),
                key: contents(random),
                value: contents(random),
                headers: (0..seed % 4).map(|_| (contents(random).unwrap_or_default(), contents(random))).collect(),
            };
            let mut line = Vec::new();
            write(&mut line, &TopicPartition { topic: "orders".into(), partition: 3 }, &record).unwrap();
            let line = String::from_utf8(line).unwrap();
            assert!(likeness(&line) == Likeness::Dumped(Tool::Replay) && !line.contains(['\n', '\r']), "{line}");
            let expected = Entry { record, partition: Some(3), dumped_by: Some(Tool::Replay) };
            assert_eq!(read(&line, Timestamp(0), false), Ok(expected), "{line}");
        }
    }

    #[test]
    fn kcats_envelope_gives_the_same_record_as_ours() {
        let ours = r#"{"partition":2,"timestamp":5,"key":null,"value":"v",
            "headers":[{"key":"h","value":"1"},{"key":"h","value":null}]}"#;
        let expected = Entry { dumped_by: Some(Tool::Kcat), ..read(ours, Timestamp(0), true).unwrap() };
        for headers in [r#"["h","1","h",null]"#, r#"{"h":["1",null]}"#] {
            let place = r#""topic":"t","partition":2,"offset":7,"tstype":"create","ts":5,"broker":1"#;
            let line = format!(r#"{{{place},"headers":{headers},"key":null,"payload":"v"}}"#);
            assert_eq!(read(&line, Timestamp(0), false).as_ref(), Ok(&expected), "{line}");
        }
    }

    #[test]
    fn a_line_that_could_be_misread_is_refused() {
        for (line, expected) in [
            ("{value: 1}", InvalidRecord::Syntax("key must be a string".into())),
            (r#"{"kye": "k", "value": "v"}"#, InvalidRecord::UnknownField("kye".into(), Tool::Replay)),
            (r#"{"key": "k"}"#, InvalidRecord::NoValue("value")),
            (r#"{"value": {"id": 7}}"#, InvalidRecord::Contents("value")),
            (r#"{"value": "v", "key": {"base64": "!"}}"#, InvalidRecord::Base64("key")),
            (r#"{"value": "v", "headers": [{"key": null, "value": "v"}]}"#, InvalidRecord::Headers),
            (r#"{"value": "v", "timestamp": "14:05"}"#, InvalidRecord::Timestamp),
            (r#"{"value": "v", "timestamp": 640}"#, InvalidRecord::DoubtfulTime(640)),
            (r#"{"value": "v", "timestamp": 20260704140500}"#, InvalidRecord::DoubtfulTime(20_260_704_140_500)),
            (r#"{"value": "v", "timestamp": 1798207500}"#, InvalidRecord::Seconds(1_798_207_500)),
            (r#"{"payload": "v", "headers": ["h"]}"#, InvalidRecord::Headers),
            (r#"{"payload": {"id": 7}, "value_schema_id": 1}"#, InvalidRecord::Decoded),
            (r#"{"value": "v", "partition": -1}"#, InvalidRecord::Partition),
        ] {
            assert_eq!(read(line, Timestamp(0), false), Err(expected), "{line}");
        }
    }
}
