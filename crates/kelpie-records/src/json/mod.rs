//! Compact JSON: no white space, and one spelling for each string.
//!
//! `serde_json` builds a tree, or needs types known in advance, and rounds numbers beyond 64 bits. A search must check
//! every record and keep a field or two of it, so the scanner is ours.

mod compact;
mod decimal;
mod number;
mod parts;
mod string;

use std::io::Write;

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;

pub(crate) use self::compact::{NotJson, compact};
pub use self::decimal::Decimal;
pub(crate) use self::number::has_exponent;
pub use self::parts::{items, members};
pub use self::string::unquote;

/// How deep arrays, objects and messages may lie within each other.
pub(crate) const MAX_DEPTH: usize = 256;
/// The most that Avro or Protobuf may expand to. A few bytes can stand for any number of nulls or defaults.
pub(crate) const MAX_BYTES: usize = 64 << 20;

/// Appends a string, a number or a boolean.
#[inline]
pub(crate) fn write(out: &mut Vec<u8>, value: &(impl serde::Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("a Vec takes any scalar");
}

/// Text as a JSON string.
pub fn quote(text: &str) -> Vec<u8> {
    let mut quoted = Vec::with_capacity(text.len() + 2);
    write(&mut quoted, text);
    quoted
}

/// Appends a string if the bytes are UTF-8, and otherwise `{"base64":"..."}`.
pub(crate) fn write_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    match str::from_utf8(bytes) {
        Ok(text) => write(out, text),
        Err(_) => write_display(out, format_args!(r#"{{"base64":"{}"}}"#, Base64Display::new(bytes, &BASE64_STANDARD))),
    }
}

/// Appends a float. Those that JSON has no number for are named as in Protobuf's JSON.
pub(crate) fn write_float<F: serde::Serialize + Into<f64> + Copy>(out: &mut Vec<u8>, float: F) {
    match float.into() {
        f64::INFINITY => write(out, "Infinity"),
        f64::NEG_INFINITY => write(out, "-Infinity"),
        wide if wide.is_nan() => write(out, "NaN"),
        _ => write(out, &float),
    }
}

/// Appends text that is JSON already.
pub(crate) fn write_display(out: &mut Vec<u8>, json: impl std::fmt::Display) {
    write!(out, "{json}").expect("a Vec takes any text");
}

/// Appends the comma that an item or a member needs, unless it is the first.
#[inline]
pub(crate) fn separate(out: &mut Vec<u8>) {
    if !matches!(out.last(), Some(b'[' | b'{')) {
        out.push(b',');
    }
}

/// Begins a member of an object.
#[inline]
pub(crate) fn begin_member(out: &mut Vec<u8>, quoted_name: &[u8]) {
    separate(out);
    out.extend_from_slice(quoted_name);
    out.push(b':');
}

/// Whether text is JSON as [`compact`] would write it.
pub(crate) fn is_compact(text: &str) -> bool {
    let mut out = Vec::new();
    compact(text, &crate::wanted::Wanted::All, &mut out).is_ok() && out == text.as_bytes()
}
