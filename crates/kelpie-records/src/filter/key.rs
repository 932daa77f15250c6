//! `--key`.

use kelpie_wire::batch::Record;

use super::InvalidFilter;
use crate::datum::Datum;
use crate::decoder::{self, Decoder, Session};
use crate::format::Kind;
use crate::frame::Part;
use crate::trouble::{Cause, Undecodable};
use crate::wanted::Wanted;
use crate::{jq, json};

#[derive(Debug)]
pub(super) struct Key {
    text: String,
    /// The text as compact JSON, if it is JSON.
    json: Option<Vec<u8>>,
    /// The text as a number, if no format is named.
    number: Option<i64>,
}

impl Key {
    pub(super) fn new(text: &str, decoder: &Decoder) -> Result<Self, InvalidFilter> {
        let kind = decoder.kind(Part::Key);
        let text = match kind {
            Kind::Integer => text.trim().parse::<i64>().map_err(|_| InvalidFilter::Key("an integer"))?.to_string(),
            Kind::Hex => {
                let digits = text.to_ascii_lowercase().trim().trim_start_matches("0x").replace([' ', ':', '-'], "");
                let is_hex = digits.len().is_multiple_of(2) && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
                is_hex.then_some(digits).ok_or(InvalidFilter::Key("two hex digits for each byte"))?
            }
            _ => text.to_owned(),
        };
        let mut compact = Vec::new();
        let json = json::compact(&text, &Wanted::All, &mut compact).ok().map(|()| compact);
        Ok(Self { number: text.parse().ok().filter(|_| matches!(kind, Kind::Auto)), text, json })
    }

    pub(super) fn test(&self, session: &mut Session<'_>, record: &Record) -> Result<bool, Undecodable> {
        let bytes = record.key.as_deref().unwrap_or_default();
        // It is most likely the key that is sought, and to say that there is none would mislead.
        if matches!(bytes.len(), 4 | 8) && self.number.is_some() && self.number == decoder::integer(bytes) {
            let cause = Cause::Bytes(format!("is {} if it is a binary integer; add --key-format int", self.text));
            return Err(Undecodable { part: Part::Key, schema: None, cause });
        }
        let means_the_same = |own: &[u8]| self.json.as_ref().is_some_and(|json| jq::are_equal(own, json));
        Ok(match session.decode(record, Part::Key, &Wanted::All)? {
            Datum::Absent => false,
            // A key that was written as a JSON string is also found with its quotes.
            Datum::Text(own) => own == self.text || bytes.starts_with(b"\"") && bytes == self.text.as_bytes(),
            Datum::Json(own) => means_the_same(own.as_bytes()),
            binary @ Datum::Bytes(_) => {
                let mut own = Vec::new();
                binary.write_json(&mut own);
                self.json == Some(own)
            }
        })
    }
}
