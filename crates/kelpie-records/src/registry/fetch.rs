//! Fetching one schema, with all that it refers to.

use std::collections::{HashMap, HashSet};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::Registry;
use crate::frame::SchemaId;
use crate::{avro, protobuf};

/// The most schemas that one may refer to, directly or not.
const MAX_REFERENCES: usize = 500;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
/// What a Protobuf schema is called while it is compiled. No import has such a name.
const ROOT_FILE: &str = "(the schema)";

/// Two are equal if they give all bytes the same meaning.
#[derive(Debug, PartialEq)]
pub(crate) enum Schema {
    Avro(avro::Schema),
    Protobuf(protobuf::Schema),
    /// JSON needs no schema to be read, so these documents are only compared.
    Json(Vec<Value>),
}

#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum Unavailable {
    #[error("the registry has no such schema")]
    Missing,
    #[error("the registry {0}")]
    Registry(String),
    #[error("that schema cannot be used: {0}")]
    Invalid(String),
}

pub(super) fn schema(registry: &dyn Registry, id: SchemaId) -> Result<Schema, Unavailable> {
    let document = get(registry, &id.path())?.ok_or(Unavailable::Missing)?;
    let mut references = References { registry, seen: HashSet::new(), texts: Vec::new() };
    references.of(&document)?;
    let own = text(&document)?;
    let referred = references.texts.iter().map(|(_, text)| &**text);
    match document["schemaType"].as_str().unwrap_or("AVRO") {
        "AVRO" => avro::Schema::parse(referred, own).map(Schema::Avro),
        "JSON" => {
            let parse = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| text.into());
            Ok(Schema::Json(referred.chain([own]).map(parse).collect()))
        }
        "PROTOBUF" => {
            let files: HashMap<_, _> = references.texts.into_iter().chain([(ROOT_FILE.into(), own.into())]).collect();
            protobuf::compile(ROOT_FILE, Box::new(move |name| files.get(name).cloned())).map(Schema::Protobuf)
        }
        other => Err(format!("it is of the type {other}")),
    }
    .map_err(Unavailable::Invalid)
}

struct References<'a> {
    registry: &'a dyn Registry,
    seen: HashSet<String>,
    /// Each one's name and text, after those that it refers to.
    texts: Vec<(String, String)>,
}

impl References<'_> {
    fn of(&mut self, document: &Value) -> Result<(), Unavailable> {
        for reference in document["references"].as_array().into_iter().flatten() {
            let [name, subject] = ["name", "subject"].map(|field| reference[field].as_str().unwrap_or_default());
            if !self.seen.insert(name.to_owned()) {
                continue;
            } else if self.seen.len() > MAX_REFERENCES {
                return Err(Unavailable::Invalid(format!("it refers to more than {MAX_REFERENCES} others")));
            }
            let version = reference["version"].as_i64().unwrap_or(-1);
            let path = format!("/subjects/{}/versions/{version}", utf8_percent_encode(subject, ESCAPED));
            let referred = match get(self.registry, &path)? {
                None => get(self.registry, &format!("{path}?deleted=true"))?,
                found => found,
            };
            let missing =
                || Unavailable::Invalid(format!("it refers to version {version} of {subject}, which is gone"));
            let referred = referred.ok_or_else(missing)?;
            self.of(&referred)?;
            self.texts.push((name.to_owned(), text(&referred)?.to_owned()));
        }
        Ok(())
    }
}

fn get(registry: &dyn Registry, path: &str) -> Result<Option<Value>, Unavailable> {
    let body = registry.get(path).map_err(Unavailable::Registry)?;
    Ok(body.map(|body| serde_json::from_slice(&body).unwrap_or_default()))
}

fn text(document: &Value) -> Result<&str, Unavailable> {
    let other = || Unavailable::Registry("answered with something other than a schema; check its URL".into());
    document["schema"].as_str().ok_or_else(other)
}
