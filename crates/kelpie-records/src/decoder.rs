//! From a record's bytes to what they mean.

use std::sync::{Arc, OnceLock};

use kelpie_wire::batch::Record;
use simdutf8::basic::from_utf8;

use crate::binary::Malformed;
use crate::datum::Datum;
use crate::format::{self, Format, Kind};
use crate::frame::{Frame, Part, SchemaId};
use crate::json::{self, NotJson};
use crate::readable;
use crate::registry::{Schema, Schemas};
use crate::trouble::{Cause, Undecodable};
use crate::wanted::Wanted;

/// The members of a record as JSON, in their order.
pub const RECORD_FIELDS: [&str; 7] = ["topic", "partition", "offset", "timestamp", "key", "value", "headers"];

/// A record, and where it is from.
#[derive(Debug, Clone, Copy)]
#[expect(missing_docs, reason = "they are Kafka's")]
pub struct Entry<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub record: &'a Record,
}

/// How keys and values are decoded. Threads share one.
#[derive(Debug, Default)]
pub struct Decoder {
    formats: [Format; 2],
    schemas: Option<Schemas>,
    shown_raw: OnceLock<String>,
}

/// One thread's use of a [`Decoder`].
#[derive(Debug)]
pub struct Session<'a> {
    pub(crate) decoder: &'a Decoder,
    /// The schemas of the last key and the last value, which spare most records a lock.
    recent: [Option<(SchemaId, Arc<Schema>)>; 2],
    buffer: Vec<u8>,
}

/// Where a decoded datum is.
enum Decoded {
    InBuffer,
    AsItIs,
}

impl Decoder {
    /// Without `schemas`, a record that names a schema needs a format that is a file.
    pub fn new(key: Format, value: Format, schemas: Option<Schemas>) -> Self {
        Self { formats: [key, value], schemas, shown_raw: OnceLock::new() }
    }

    /// Begins decoding on this thread, which may then wait for the registry.
    pub fn session(&self) -> Session<'_> {
        Session { decoder: self, recent: [None, None], buffer: Vec::new() }
    }

    /// The registry's schemas, if one is named.
    pub fn schemas(&self) -> Option<&Schemas> {
        self.schemas.as_ref()
    }

    /// The id that a key or a value names, unless its format is one that has no schema.
    pub fn schema_id(&self, record: &Record, part: Part) -> Option<SchemaId> {
        let may_have_schema = !matches!(self.kind(part), Kind::Text | Kind::Hex | Kind::Integer);
        Frame::of(record, part).filter(|_| may_have_schema).map(|frame| frame.id)
    }

    /// A sentence about the first record that was shown as its bytes for want of a registry.
    pub fn shown_raw(&self) -> Option<&str> {
        self.shown_raw.get().map(String::as_str)
    }

    pub(crate) fn keys_may_be_numbers(&self) -> bool {
        self.schemas.is_some() || !matches!(self.kind(Part::Key), Kind::Auto | Kind::Text | Kind::Hex)
    }

    /// Whether a key or a value is neither text nor of any known format.
    pub(crate) fn is_opaque(&self, record: &Record, part: Part) -> bool {
        matches!(self.kind(part), Kind::Auto)
            && Frame::of(record, part).is_none()
            && part.of(record).is_some_and(|bytes| from_utf8(bytes).is_err())
    }

    pub(crate) fn kind(&self, part: Part) -> &Kind {
        &self.formats[part as usize].0
    }
}

impl Session<'_> {
    /// Decodes a key or a value for display. Without a registry, bytes that seem to name a schema stay bytes.
    pub fn show<'a>(&'a mut self, entry: Entry<'a>, part: Part) -> Result<Datum<'a>, Undecodable> {
        let Entry { topic, partition, record } = entry;
        let shown_raw = &self.decoder.shown_raw;
        match self.decode(record, part, &Wanted::All) {
            Err(why) if why.lacks_registry() => {
                shown_raw.get_or_init(|| format!("offset {} of {topic}:{partition}: {why}", record.offset));
                Ok(Datum::plain(part.of(record)))
            }
            outcome => outcome,
        }
    }

    /// Appends a record as a JSON object, for display.
    pub fn write_json(&mut self, entry: Entry<'_>, out: &mut Vec<u8>) -> Result<(), Undecodable> {
        write_record(entry, &Wanted::All, out, |part, _, out| self.show(entry, part).map(|datum| datum.write_json(out)))
    }

    /// Appends the wanted parts of a record as a JSON object.
    pub(crate) fn write_wanted(
        &mut self,
        entry: Entry<'_>,
        wanted: &Wanted,
        out: &mut Vec<u8>,
    ) -> Result<(), Undecodable> {
        write_record(entry, wanted, out, |part, wanted, out| {
            self.decode(entry.record, part, wanted).map(|datum| datum.write_json(out))
        })
    }

    pub(crate) fn decode<'a>(
        &'a mut self,
        record: &'a Record,
        part: Part,
        wanted: &Wanted,
    ) -> Result<Datum<'a>, Undecodable> {
        let Some(bytes) = part.of(record) else { return Ok(Datum::Absent) };
        let frame = Frame::of(record, part);
        self.buffer.clear();
        match self.decode_bytes(bytes, frame, part, wanted) {
            Ok(Decoded::InBuffer) => Ok(Datum::of_json(&self.buffer)),
            Ok(Decoded::AsItIs) => Ok(Datum::plain(Some(bytes))),
            Err(cause) => Err(Undecodable { part, schema: self.decoder.schema_id(record, part), cause }),
        }
    }

    fn decode_bytes(
        &mut self,
        bytes: &[u8],
        frame: Option<Frame<'_>>,
        part: Part,
        wanted: &Wanted,
    ) -> Result<Decoded, Cause> {
        let out = &mut self.buffer;
        match (self.decoder.kind(part), frame) {
            (Kind::Text, _) => return Ok(Decoded::AsItIs),
            (Kind::Hex, _) => json::write(out, &readable::hex(bytes)),
            (Kind::Integer, _) => {
                json::write(out, &integer(bytes).ok_or(Malformed::Other("is not 1, 2, 4 or 8 bytes long"))?);
            }
            (Kind::Json, _) => strict_json(frame.map_or(bytes, |frame| frame.payload()), wanted, out)?,
            (Kind::Local(local), _) => local.decode(bytes, frame, wanted, out)?,
            (Kind::Auto | Kind::Registry, Some(frame)) => self.decode_framed(frame, part, wanted)?,
            (Kind::Registry, None) => return Err(Malformed::Other("names no schema").into()),
            (Kind::Auto, None) => {
                // A key such as 4515 or true is a name, whatever else it could be.
                let is_bare = |text: &&str| part == Part::Key && !text.trim_start().starts_with(['{', '[', '"']);
                let text = from_utf8(bytes).ok().filter(|text| !is_bare(text));
                match text.map_or(Err(NotJson::Syntax), |text| json::compact(text, wanted, out)) {
                    Ok(()) => {}
                    Err(NotJson::Syntax) => return Ok(Decoded::AsItIs),
                    Err(NotJson::TooDeep) => return Err(Malformed::TooDeep.into()),
                }
            }
        }
        Ok(Decoded::InBuffer)
    }

    fn decode_framed(&mut self, frame: Frame<'_>, part: Part, wanted: &Wanted) -> Result<(), Cause> {
        let (_, schema) = match &mut self.recent[part as usize] {
            Some(recent) if recent.0 == frame.id => recent,
            other => {
                let schemas = self.decoder.schemas.as_ref().ok_or(Cause::NoRegistry)?;
                other.insert((frame.id, schemas.get(frame.id).map_err(Cause::Schema)?))
            }
        };
        let out = &mut self.buffer;
        match &**schema {
            Schema::Avro(schema) if schema.is_plain_bytes() => json::write_bytes(out, frame.payload()),
            Schema::Avro(schema) => schema.decode(frame.payload(), wanted, out)?,
            Schema::Protobuf(schema) => format::decode_indexed(schema, None, frame, wanted, out)?,
            Schema::Json(_) => strict_json(frame.payload(), wanted, out)?,
        }
        Ok(())
    }
}

impl From<Malformed> for Cause {
    fn from(malformed: Malformed) -> Self {
        Self::Bytes(malformed.to_string())
    }
}

fn strict_json(bytes: &[u8], wanted: &Wanted, out: &mut Vec<u8>) -> Result<(), Malformed> {
    match from_utf8(bytes).map_or(Err(NotJson::Syntax), |text| json::compact(text, wanted, out)) {
        Ok(()) => Ok(()),
        Err(NotJson::Syntax) => Err(Malformed::Other("is not JSON")),
        Err(NotJson::TooDeep) => Err(Malformed::TooDeep),
    }
}

pub(crate) fn integer(bytes: &[u8]) -> Option<i64> {
    let (&first, rest) = bytes.split_first().filter(|_| matches!(bytes.len(), 1 | 2 | 4 | 8))?;
    Some(rest.iter().fold(i64::from(first as i8), |number, &byte| number << 8 | i64::from(byte)))
}

fn write_record(
    Entry { topic, partition, record }: Entry<'_>,
    wanted: &Wanted,
    out: &mut Vec<u8>,
    mut write_part: impl FnMut(Part, &Wanted, &mut Vec<u8>) -> Result<(), Undecodable>,
) -> Result<(), Undecodable> {
    let begin = |out: &mut Vec<u8>, name: &str| {
        wanted.member(name.as_bytes()).inspect(|_| json::begin_member(out, name.as_bytes()))
    };
    out.push(b'{');
    if begin(out, r#""topic""#).is_some() {
        json::write(out, topic);
    }
    let place = [
        (r#""partition""#, partition.into()),
        (r#""offset""#, record.offset.0),
        (r#""timestamp""#, record.timestamp.0),
    ];
    for (name, number) in place {
        if begin(out, name).is_some() {
            json::write(out, &number);
        }
    }
    for (name, part) in [(r#""key""#, Part::Key), (r#""value""#, Part::Value)] {
        if let Some(wanted) = begin(out, name) {
            write_part(part, wanted, out)?;
        }
    }
    if begin(out, r#""headers""#).is_some() {
        out.push(b'[');
        for (key, value) in &record.headers {
            json::separate(out);
            out.extend_from_slice(br#"{"key":"#);
            json::write_bytes(out, key);
            out.extend_from_slice(br#","value":"#);
            Datum::plain(value.as_deref()).write_json(out);
            out.push(b'}');
        }
        out.push(b']');
    }
    out.push(b'}');
    Ok(())
}

#[cfg(test)]
mod tests {
    use kelpie_wire::{Bytes, Offset, Timestamp};
    use serde_json::json;

    use super::*;
    use crate::registry::tests::schemas;

    const PROTO: &str = "syntax = 'proto3'; message A { int32 a = 1; } message B { int32 b = 1; }";

    fn decoded(format: &str, part: Part, bytes: &[u8], header: Option<&[u8]>) -> String {
        let read = |path: &std::path::Path| Ok(if path == "f.proto" { PROTO } else { r#"["int","string"]"# }.into());
        let format = Format::parse(format, read).unwrap();
        let schemas = schemas([
            ("/schemas/ids/1", json!({"schema": r#""long""#})),
            ("/schemas/ids/2", json!({"schema": "{}", "schemaType": "JSON"})),
            ("/schemas/ids/3", json!({"schema": r#""bytes""#})),
            ("/schemas/guids/67676767-6767-6767-6767-676767676767", json!({"schema": PROTO, "schemaType": "PROTOBUF"})),
        ]);
        let bytes = Some(Bytes::copy_from_slice(bytes));
        let headers =
            header.map(|id| ("__value_schema_id".into(), Some(Bytes::copy_from_slice(id)))).into_iter().collect();
        let record = Record { offset: Offset(0), timestamp: Timestamp(0), key: bytes.clone(), value: bytes, headers };
        let mut out = Vec::new();
        match Decoder::new(format.clone(), format, Some(schemas)).session().decode(&record, part, &Wanted::All) {
            Ok(datum) => datum.write_json(&mut out),
            Err(why) => return why.to_string(),
        }
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn each_format_reads_its_bytes() {
        let cases: [(&str, &[u8], &str); _] = [
            ("auto", b" 12 ", "12"),
            ("auto", b"12 monkeys", r#""12 monkeys""#),
            ("auto", b"", r#""""#),
            ("auto", b"\xff", r#"{"base64":"/w=="}"#),
            ("auto", b"\0\0\0\0\x01\x03", "-2"),
            ("auto", b"\0\0\0\0\x01\x03\x00", "its value has schema id 1, and goes on after its last field"),
            ("auto", b"\0\0\0\0\x02{ }", "{}"),
            ("auto", b"\0\0\0\0\x02{", "its value has schema id 2, and is not JSON"),
            ("auto", b"\0\0\0\0\x03raw", r#""raw""#),
            (
                "auto",
                b"\0\0\0\0\x09",
                "its value has schema id 9, and the registry has no such schema, or its URL is wrong",
            ),
            ("registry", b"{}", "its value names no schema"),
            ("text", b"{ }", r#""{ }""#),
            ("hex", b"\0\xab", r#""00ab""#),
            ("INT", b"\xff\xff\xff\xfe", "-2"),
            ("long", b"abc", "its value is not 1, 2, 4 or 8 bytes long"),
            ("f.avsc", b"\0\0\0\0\x07\x02\x02a", r#""a""#),
            ("f.avsc", b"\0\x80\x80\x80\x01", "1048576"),
            ("f.proto", b"\0\0\0\0\x07\x02\x02\x08\x01", r#"{"b":1}"#),
            ("f.proto#B", b"\x08\x01", r#"{"b":1}"#),
            ("f.proto", b"\x08\x01", "its value may be any of the file's messages; name one, as in FILE.proto#MESSAGE"),
        ];
        for (format, bytes, expected) in cases {
            assert_eq!(decoded(format, Part::Value, bytes, None), expected, "{format}");
        }
    }

    #[test]
    fn an_id_may_be_in_a_header() {
        assert_eq!(decoded("auto", Part::Value, b"", Some(b"\x01gggggggggggggggg\x02\x02")), r#"{"b":0}"#);
        assert_eq!(decoded("auto", Part::Value, b"\0", Some(b"\0\0\0\0\x01")), "0");
    }

    #[test]
    fn a_key_is_json_only_if_it_is_plainly_so() {
        assert_eq!(decoded("auto", Part::Key, b"4515", None), r#""4515""#);
        assert_eq!(decoded("auto", Part::Key, br#"{"id": 4515}"#, None), r#"{"id":4515}"#);
    }
}
