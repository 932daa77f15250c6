//! The records at which a group is stuck, decoded.

use std::collections::BTreeMap;

use kelpie_client::TopicPartition;
use kelpie_records::{Decoder, Entry, Part, Session};
use kelpie_wire::batch::Record;
use serde_json::{Value, json};

/// A longer key or value would bury the fix. The JSON has all of it.
const MAX_CHARS: usize = 400;

/// A record, for a person and for a script.
#[derive(Debug)]
pub struct Shown {
    /// A sentence for the evidence.
    pub fact: String,
    /// As `search --json` has it, or with an error in place of its contents.
    pub json: Value,
}

/// Decodes each record. One that cannot be decoded says why.
pub fn decode(records: &BTreeMap<TopicPartition, Record>, decoder: &Decoder) -> BTreeMap<TopicPartition, Shown> {
    let mut session = decoder.session();
    let mut show = |source: &TopicPartition, record| {
        let entry = Entry { topic: &source.topic, partition: source.partition, record };
        let [key, value] = Part::BOTH.map(|part| describe(&mut session, entry, part));
        let mut line = Vec::new();
        let whole = session.write_json(entry, &mut line).map_err(|why| why.to_string());
        let json = whole.and_then(|()| serde_json::from_slice(&line).map_err(|error| error.to_string()));
        let place = |error| json!({ "topic": entry.topic, "partition": entry.partition, "offset": record.offset.0, "error": error });
        Shown {
            fact: format!("Record {} of {source} is next: {key}, and {value}", record.offset),
            json: json.unwrap_or_else(place),
        }
    };
    records.iter().map(|(source, record)| (source.clone(), show(source, record))).collect()
}

fn describe(session: &mut Session<'_>, entry: Entry<'_>, part: Part) -> String {
    let datum = match session.show(entry, part) {
        Ok(datum) => datum,
        Err(why) => return format!("{why}, so it cannot be decoded"),
    };
    let Some(bytes) = datum.as_bytes() else { return format!("it has no {part}") };
    let text = str::from_utf8(bytes)
        .map_or_else(|_| bytes.escape_ascii().take(MAX_CHARS + 1).map(char::from).collect(), String::from);
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("its {part} begins {}…", &text[..end]),
        None if text.is_empty() => format!("its {part} is empty"),
        None => format!("its {part} is {text}"),
    }
}
