//! Kafka's description of one message, read from its JSON.

use std::ops::RangeInclusive;

use serde_json::Value;

pub(crate) type Versions = RangeInclusive<i16>;

pub(crate) struct Spec {
    pub(crate) name: String,
    pub(crate) versions: Versions,
    pub(crate) flexible: Versions,
    pub(crate) fields: Vec<SpecField>,
}

pub(crate) struct SpecField {
    pub(crate) name: String,
    /// As the spec writes it, except that every struct is called `struct`.
    pub(crate) ty: String,
    pub(crate) versions: Versions,
    pub(crate) nullable: Versions,
    pub(crate) tagged: Versions,
    pub(crate) tag: Option<u32>,
    /// Empty if the spec leaves it to the type.
    default: String,
    /// Those of the struct, or of the array's structs.
    pub(crate) fields: Vec<SpecField>,
}

impl Spec {
    pub(crate) fn parse(text: &str) -> Self {
        let json: String = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        let message: Value = serde_json::from_str(&json).expect("a spec is JSON with comment lines");
        Self {
            name: scalar(&message["name"]),
            versions: versions(&message["validVersions"]),
            flexible: versions(&message["flexibleVersions"]),
            fields: fields(&message, &message),
        }
    }
}

impl SpecField {
    fn parse(field: &Value, message: &Value) -> Self {
        let written = scalar(&field["type"]);
        let element = written.trim_start_matches("[]");
        let is_struct = element.starts_with(char::is_uppercase);
        let shared = items(&message["commonStructs"]).find(|common| common["name"] == element);
        Self {
            name: scalar(&field["name"]),
            ty: if is_struct { written.replace(element, "struct") } else { written.clone() },
            // A tagged field need not say it twice.
            versions: versions(field.get("versions").unwrap_or(&field["taggedVersions"])),
            nullable: versions(&field["nullableVersions"]),
            tagged: versions(&field["taggedVersions"]),
            tag: scalar(&field["tag"]).parse().ok(),
            default: scalar(&field["default"]),
            fields: fields(shared.unwrap_or(field), message),
        }
    }

    /// The default as a flexible version encodes it. `None` for a struct that takes the defaults of its fields.
    pub(crate) fn encoded_default(&self) -> Option<Vec<u8>> {
        let integer = |width: usize| {
            let value = match self.default.strip_prefix("0x") {
                Some(digits) => i64::from_str_radix(digits, 16),
                None if self.default.is_empty() => Ok(0),
                None => self.default.parse(),
            };
            value.expect("an integer's default is a number").to_be_bytes()[8 - width..].to_vec()
        };
        Some(match (self.ty.as_str(), self.default.as_str()) {
            ("int8", _) => integer(1),
            ("int16" | "uint16", _) => integer(2),
            ("int32" | "uint32", _) => integer(4),
            ("int64", _) => integer(8),
            ("bool", default) => vec![u8::from(default == "true")],
            ("uuid", "") => vec![0; 16],
            ("struct", "null") => vec![0xff],
            ("struct", _) => return None,
            ("records", _) | (_, "null") => vec![0],
            // A string, bytes or an array: the length plus one, then the contents.
            (_, text) => [&[text.len() as u8 + 1], text.as_bytes()].concat(),
        })
    }
}

fn fields(owner: &Value, message: &Value) -> Vec<SpecField> {
    items(&owner["fields"]).map(|field| SpecField::parse(field, message)).collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The specs write numbers and booleans with or without quotes.
fn scalar(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Reads `3`, `3-7`, `3+` or `none`.
fn versions(value: &Value) -> Versions {
    let text = scalar(value).replace('+', &format!("-{}", i16::MAX));
    let number = |text: &str| text.parse().expect("a version is a number");
    match text.split_once('-') {
        Some((first, last)) => number(first)..=number(last),
        None if text.is_empty() || text == "none" => RangeInclusive::new(0, -1),
        None => number(&text)..=number(&text),
    }
}
