//! `--key`.

use kelpie_wire::Bytes;
use kelpie_wire::batch::Record;
use kelpie_wire::messages::find_candidates::{IS_NO_INTEGER, MAY_BE_JSON, MAY_HAVE_SCHEMA};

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

    /// See [`Filter::key_spellings`](super::Filter::key_spellings).
    pub(super) fn spellings(&self, decoder: &Decoder) -> Option<(Vec<Bytes>, i8)> {
        let text = Bytes::from(self.text.clone());
        let binary = |number: i64| {
            let forms = [1, 2, 4, 8].map(|len| Bytes::copy_from_slice(&number.to_be_bytes()[8 - len..]));
            forms.into_iter().filter(move |form| decoder::integer(form) == Some(number))
        };
        match decoder.kind(Part::Key) {
            // Bytes that are not UTF-8 are an object too.
            _ if self.json.as_ref().is_some_and(|json| json.starts_with(b"{")) => None,
            Kind::Auto => {
                let integers = self.number.into_iter().flat_map(binary).filter(|form| form.len() >= 4);
                Some((integers.chain([text]).collect(), MAY_HAVE_SCHEMA | MAY_BE_JSON))
            }
            Kind::Text => Some((vec![text], 0)),
            Kind::Hex => {
                let byte = |at| u8::from_str_radix(&self.text[at..at + 2], 16).ok();
                Some((vec![(0..text.len()).step_by(2).map(byte).collect::<Option<_>>()?], 0))
            }
            Kind::Integer => Some((binary(self.text.parse().ok()?).collect(), IS_NO_INTEGER)),
            Kind::Registry | Kind::Json | Kind::Local(_) => None,
        }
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
