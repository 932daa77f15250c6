//! A schema, as a table of types that refer to each other by their places in it.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::json;
use crate::readable::Precision;

/// Two are equal if they give all bytes the same meaning. Documentation and defaults do not count.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Schema {
    pub(super) types: Vec<Type>,
    pub(super) root: usize,
    names: HashMap<String, usize>,
}

/// The names of fields and symbols are JSON strings, with their quotes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Type {
    Null,
    Boolean,
    Float,
    Double,
    Integer(Meaning),
    String,
    /// Of a fixed size, if it has one.
    Bytes(Option<usize>, Layout),
    Enum(Vec<Vec<u8>>),
    Array(usize),
    Map(usize),
    Union(Vec<usize>),
    Record(Vec<(Vec<u8>, usize)>),
}

/// The logical type of an `int` or a `long`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Number,
    Date,
    TimeOfDay(Precision),
    Timestamp(Precision),
    LocalTimestamp(Precision),
}

/// The logical type of `bytes` or a `fixed`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    Plain,
    Decimal { scale: i32 },
    Uuid,
    Duration,
}

impl Schema {
    /// Reads a schema, after those that define the names which it uses.
    pub(crate) fn parse<'a>(references: impl IntoIterator<Item = &'a str>, text: &'a str) -> Result<Self, String> {
        let mut schema = Self { types: Vec::new(), root: 0, names: HashMap::new() };
        for text in references.into_iter().chain([text]) {
            let document = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
            schema.root = schema.add(&document, "")?;
        }
        Ok(schema)
    }

    fn add(&mut self, declaration: &Value, namespace: &str) -> Result<usize, String> {
        match declaration {
            Value::String(name) => self.add_named(name, &Map::new(), namespace),
            Value::Array(branches) => {
                let branches = branches.iter().map(|branch| self.add(branch, namespace)).collect::<Result<_, _>>()?;
                Ok(self.push(Type::Union(branches)))
            }
            Value::Object(attributes) => match attribute(attributes, "type")? {
                Value::String(name) => self.add_named(name, attributes, namespace),
                inner => self.add(inner, namespace),
            },
            other => Err(format!("{other} is not a type")),
        }
    }

    fn add_named(&mut self, name: &str, attributes: &Map<String, Value>, namespace: &str) -> Result<usize, String> {
        let logical = attributes.get("logicalType").and_then(Value::as_str).unwrap_or_default();
        let declared = match name {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "float" => Type::Float,
            "double" => Type::Double,
            "int" | "long" => Type::Integer(meaning(name, logical)),
            "string" => Type::String,
            "bytes" => Type::Bytes(None, layout(attributes, None)),
            "array" => Type::Array(self.add(attribute(attributes, "items")?, namespace)?),
            "map" => Type::Map(self.add(attribute(attributes, "values")?, namespace)?),
            "record" | "error" | "enum" | "fixed" if !attributes.is_empty() => {
                return self.define(name, attributes, namespace);
            }
            _ => {
                let found = self.names.get(&full_name(name, namespace)).or_else(|| self.names.get(name));
                return found.copied().ok_or_else(|| format!("the type {name} is not defined"));
            }
        };
        Ok(self.push(declared))
    }

    fn define(&mut self, kind: &str, attributes: &Map<String, Value>, namespace: &str) -> Result<usize, String> {
        let namespace = attributes.get("namespace").and_then(Value::as_str).unwrap_or(namespace);
        let name = full_name(text(attribute(attributes, "name")?)?, namespace);
        // A record may refer to itself, so it has its place before it has its fields.
        let index = self.push(Type::Null);
        self.names.insert(name.clone(), index);
        let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let list = |name| attribute(attributes, name)?.as_array().ok_or_else(|| format!("\"{name}\" is not an array"));
        self.types[index] = match kind {
            "fixed" => {
                let size = attribute(attributes, "size")?.as_u64().and_then(|size| size.try_into().ok());
                let size = size.ok_or("\"size\" is not a number of bytes")?;
                Type::Bytes(Some(size), layout(attributes, Some(size)))
            }
            "enum" => {
                Type::Enum(list("symbols")?.iter().map(|it| text(it).map(json::quote)).collect::<Result<_, _>>()?)
            }
            _ => {
                let field =
                    |field: &Value| Ok((json::quote(text(&field["name"])?), self.add(&field["type"], namespace)?));
                Type::Record(list("fields")?.iter().map(field).collect::<Result<_, String>>()?)
            }
        };
        Ok(index)
    }

    fn push(&mut self, declared: Type) -> usize {
        self.types.push(declared);
        self.types.len() - 1
    }
}

fn attribute<'a>(attributes: &'a Map<String, Value>, name: &str) -> Result<&'a Value, String> {
    attributes.get(name).ok_or_else(|| format!("a type has no \"{name}\""))
}

fn text(value: &Value) -> Result<&str, String> {
    value.as_str().ok_or_else(|| format!("{value} is not a name"))
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() { name.to_owned() } else { format!("{namespace}.{name}") }
}

/// The specification has a reader ignore a logical type that it does not know, or that does not fit.
fn meaning(primitive: &str, logical: &str) -> Meaning {
    let (kind, precision) = match logical.rsplit_once('-') {
        Some((kind, "millis")) => (kind, Precision(3)),
        Some((kind, "micros")) => (kind, Precision(6)),
        Some((kind, "nanos")) => (kind, Precision(9)),
        _ => (logical, Precision(0)),
    };
    match (primitive, kind, precision) {
        ("int", "date", Precision(0)) => Meaning::Date,
        ("int", "time", Precision(3)) | ("long", "time", Precision(6)) => Meaning::TimeOfDay(precision),
        ("long", "timestamp", Precision(3..)) => Meaning::Timestamp(precision),
        ("long", "local-timestamp", Precision(3..)) => Meaning::LocalTimestamp(precision),
        _ => Meaning::Number,
    }
}

fn layout(attributes: &Map<String, Value>, size: Option<usize>) -> Layout {
    let scale = attributes.get("scale").map_or(Some(0), |scale| scale.as_i64()?.try_into().ok());
    match (attributes.get("logicalType").and_then(Value::as_str), scale, size) {
        (Some("decimal"), Some(scale), _) => Layout::Decimal { scale },
        (Some("uuid"), _, Some(16)) => Layout::Uuid,
        (Some("duration"), _, Some(12)) => Layout::Duration,
        _ => Layout::Plain,
    }
}
