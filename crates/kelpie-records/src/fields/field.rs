//! A field as a person sees it, with the filter that finds more of its kind.

use serde::{Deserialize, Serialize};

use super::{MAX_OPERAND_BYTES, Path, cut};

const MAX_CHARS: usize = 80;

/// Something that a record has.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// Such as `items[0].sku`, `header cause`, `key` or `partition`. It is cut to 80 characters.
    pub label: String,
    /// Compact JSON or a header's text, cut likewise. A difference may have words, such as `missing` or `over 500`.
    pub value: String,
    /// `None` if no filter of a sensible length finds it.
    pub filter: Option<Filter>,
}

/// One of the ways to narrow a search.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Filter {
    /// The operand of `--where`.
    Where(String),
    /// The operand of `--header`.
    Header(String),
    /// The operand of `--key`.
    Key(String),
    /// The `P` of `TOPIC:P`.
    Partition(i32),
}

impl Field {
    /// One of the [leaves](super::leaves).
    pub fn of_leaf(path: &Path, compact: &str) -> Self {
        Self::new(&path.label(), compact, path.condition(compact).map(Filter::Where))
    }

    /// A key that was decoded to this text.
    pub fn of_key(text: &str) -> Self {
        Self::new("key", text, operand(text.as_bytes()).map(|key| Filter::Key(key.to_owned())))
    }

    /// A header.
    pub fn of_header(name: &[u8], value: Option<&[u8]>) -> Self {
        let operands = operand(name).filter(|name| !name.contains('=')).zip(value.and_then(operand));
        let filter = operands.map(|(name, value)| Filter::Header(format!("{name}={value}")));
        Self::new(&header_label(name), &value.map_or("null".into(), String::from_utf8_lossy), filter)
    }

    pub(super) fn new(label: &str, value: &str, filter: Option<Filter>) -> Self {
        Self { label: cut(label, MAX_CHARS), value: cut(value, MAX_CHARS), filter }
    }
}

pub(super) fn header_label(name: &[u8]) -> String {
    format!("header {}", String::from_utf8_lossy(name))
}

/// Bytes that can stand in a filter as they are.
pub(super) fn operand(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(Some(bytes).filter(|bytes| bytes.len() <= MAX_OPERAND_BYTES)?).ok()
}
