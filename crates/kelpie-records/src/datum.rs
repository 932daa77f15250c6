//! A key or a value, decoded.

use std::borrow::Cow;

use crate::json;

/// A key, a value, or half of a header.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Datum<'a> {
    /// There is none, as in a tombstone.
    Absent,
    /// A string.
    Text(Cow<'a, str>),
    /// Any other value, as compact JSON.
    Json(&'a str),
    /// Bytes that are not UTF-8.
    Bytes(&'a [u8]),
}

impl<'a> Datum<'a> {
    /// Bytes that have no format.
    pub fn plain(bytes: Option<&'a [u8]>) -> Self {
        let Some(bytes) = bytes else { return Self::Absent };
        str::from_utf8(bytes).map_or(Self::Bytes(bytes), |text| Self::Text(text.into()))
    }

    pub(crate) fn of_json(compact: &'a [u8]) -> Self {
        let compact = str::from_utf8(compact).expect("decoders write UTF-8");
        json::unquote(compact).map_or(Self::Json(compact), Self::Text)
    }

    /// What `--text` and `--regex` look in.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Absent => None,
            Self::Text(text) => Some(text.as_bytes()),
            Self::Json(json) => Some(json.as_bytes()),
            Self::Bytes(bytes) => Some(bytes),
        }
    }

    /// It as compact JSON.
    pub fn to_json(&self) -> Cow<'_, str> {
        if let Self::Json(json) = self {
            return Cow::Borrowed(json);
        }
        let mut out = Vec::new();
        self.write_json(&mut out);
        Cow::Owned(String::from_utf8(out).expect("JSON is UTF-8"))
    }

    /// Appends it as compact JSON. Bytes that are not UTF-8 become `{"base64":"..."}`.
    pub(crate) fn write_json(&self, out: &mut Vec<u8>) {
        match self {
            Self::Absent => out.extend_from_slice(b"null"),
            Self::Text(text) => json::write(out, &**text),
            Self::Json(json) => out.extend_from_slice(json.as_bytes()),
            Self::Bytes(bytes) => json::write_bytes(out, bytes),
        }
    }
}
