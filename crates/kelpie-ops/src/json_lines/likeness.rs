//! Telling a record in a dump, which may have been edited, from an ordinary event in JSON.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

/// How much of a damaged record shows that it is one: enough for the longest name of a topic, and indentation.
pub(crate) const TELLING_BYTES: usize = 512;
/// What a field weighs that few events have besides Kafka's records, and what one weighs that many have.
const RARE: usize = 2;
const COMMON: usize = 1;

/// What wrote a dump.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    /// `kelpie replay --json`
    Replay,
    /// `kcat -J`
    Kcat,
}

impl Tool {
    pub(super) fn of(fields: &Map<String, Value>) -> Self {
        let is_kcats = fields.contains_key("payload") || fields.contains_key("tstype");
        if is_kcats && !fields.contains_key("value") { Self::Kcat } else { Self::Replay }
    }

    pub(super) fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Replay => &["topic", "partition", "offset", "timestamp", "key", "value", "headers"],
            Self::Kcat => &["topic", "partition", "offset", "tstype", "ts", "broker", "headers", "key", "payload"],
        }
    }

    pub(super) fn value_field(self) -> &'static str {
        match self {
            Self::Replay => "value",
            Self::Kcat => "payload",
        }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Replay => "replay --json",
            Self::Kcat => "kcat -J",
        })
    }
}

/// How much an object looks like a whole record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Likeness {
    /// It is one, though it may not be a valid one.
    Dumped(Tool),
    /// It has all of one but the partition, offset and headers, as a few events do too.
    Ambiguous(Tool),
    /// It could be read as one, but many an event has such fields.
    Doubtful(Tool),
    Unlike,
}

pub(crate) fn likeness(text: &str) -> Likeness {
    // Most events are spared the parser.
    if ![r#""value""#, r#""payload""#, r#""offset""#].iter().any(|name| text.contains(name)) {
        return Likeness::Unlike;
    }
    let Ok(fields) = serde_json::from_str::<Map<String, Value>>(text) else {
        return began_as_dump(text.bytes()).map_or(Likeness::Unlike, Likeness::Dumped);
    };
    let tool = Tool::of(&fields);
    let known = fields.iter().filter(|(name, _)| tool.fields().contains(&name.as_str()));
    let weights: Vec<_> = known.map(|(name, value)| weight(name, value)).collect();
    let total = weights.iter().sum::<usize>();
    let has_only_known = weights.len() == fields.len();
    // The less that an object is like an untouched record, the more of one it has to have.
    let is_dumped = match fields.contains_key(tool.value_field()) {
        true if has_only_known => total >= 4 && weights.contains(&RARE),
        true => total >= 6,
        false => total >= 8,
    };
    if is_dumped {
        Likeness::Dumped(tool)
    } else if has_only_known && fields.contains_key(tool.value_field()) && !weights.contains(&0) {
        if total >= 4 { Likeness::Ambiguous(tool) } else { Likeness::Doubtful(tool) }
    } else {
        Likeness::Unlike
    }
}

/// A field counts only if it has the type that a dump gives it.
fn weight(name: &str, value: &Value) -> usize {
    let is_header = |header: &Value| header.is_string() || header.is_null() || header.get("key").is_some();
    match (name, value) {
        ("partition" | "offset", Value::Number(number)) if number.is_u64() => RARE,
        ("headers", Value::Array(headers)) if headers.iter().all(is_header) => RARE,
        ("tstype", Value::String(_)) => RARE,
        ("topic", Value::String(_)) | ("timestamp" | "ts" | "broker", Value::Number(_)) => COMMON,
        ("key" | "value" | "payload", Value::String(_) | Value::Null) => COMMON,
        ("key" | "value", Value::Object(fields)) if fields.contains_key("base64") => COMMON,
        _ => 0,
    }
}

/// Whether a line is a record from a dump, in a terminal's colours or behind the name and the number that grep adds.
pub(crate) fn is_decorated_dump(line: &str) -> bool {
    static DECORATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]|^[^\s{\x1b]+:").expect("the pattern is valid"));
    // The prefix may itself be coloured.
    let plain = DECORATION.replace_all(line, "");
    let plain = DECORATION.replace(&plain, "");
    plain != line && matches!(likeness(&plain), Likeness::Dumped(_))
}

/// The tool whose records begin as this text does, which is no valid JSON.
pub(crate) fn began_as_dump(text: impl Iterator<Item = u8>) -> Option<Tool> {
    let start: Vec<_> = text.take(TELLING_BYTES).filter(|byte| !byte.is_ascii_whitespace()).collect();
    let start = String::from_utf8_lossy(&start);
    let rest = start.trim_start_matches('[').strip_prefix(r#"{"topic":""#)?;
    let tool =
        if rest.contains(r#","tstype":"#) || rest.contains(r#","payload":"#) { Tool::Kcat } else { Tool::Replay };
    (rest.contains(r#"","partition":"#) && rest.contains(r#","offset":"#)).then_some(tool)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_dump_is_told_from_an_event() {
        let (replayed, kcat) = (Likeness::Dumped(Tool::Replay), Likeness::Dumped(Tool::Kcat));
        for (fields, expected) in [
            (r#""topic":"t","offset":0,"timestamp":1,"key":"k","value":"v","headers":[]"#, replayed),
            (r#""key":null,"value":"v","headers":[]"#, replayed),
            (r#""partition":1,"key":"k","value":{"base64":"/w=="}"#, replayed),
            (r#""topic":"t","partition":0,"offset":0,"key":"k","value":"v","note":"mine""#, replayed),
            (r#""topic":"t","partition":0,"offset":0,"key":"k","value":{"parsed":1}"#, replayed),
            (r#""topic":"t","partition":0,"offset":0,"timestamp":1,"key":"k","headers":[]"#, replayed),
            (r#""topic":"t","partition":0,"offset":0,"key":null,"payload":"v""#, kcat),
            (r#""key":"colour","value":"red""#, Likeness::Doubtful(Tool::Replay)),
            (r#""topic":"home/door","timestamp":1,"key":"k","value":"open""#, Likeness::Ambiguous(Tool::Replay)),
            (r#""key":"cpu","value":0.7,"timestamp":1"#, Likeness::Unlike),
            (r#""sensor":"a","offset":3,"timestamp":1,"value":"21.5""#, Likeness::Unlike),
            (r#""headers":{"host":"a"},"key":"k","ts":1,"payload":"ping""#, Likeness::Unlike),
            (r#""level":"info","topic":"t","partition":0,"offset":0,"key":"k","timestamp":1"#, Likeness::Unlike),
        ] {
            assert_eq!(likeness(&format!("{{{fields}}}")), expected, "{fields}");
        }
    }
}
