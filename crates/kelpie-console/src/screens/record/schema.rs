//! The schema that a key or a value names, as the registry has it.

use kelpie_records::SchemaId;
use kelpie_records::fields::cut;
use serde_json::Value;

use crate::console::Cluster;
use crate::web::text::sentence;

const MAX_CHARS: usize = 50_000;

#[derive(Debug)]
pub(super) struct Schema {
    pub(super) id: SchemaId,
    /// Its text, or why there is none to show.
    pub(super) text: Result<String, String>,
}

impl Schema {
    /// It blocks.
    pub(super) fn fetch(cluster: &Cluster, id: SchemaId) -> Self {
        Self { id, text: text(cluster, id).map_err(sentence) }
    }
}

fn text(cluster: &Cluster, id: SchemaId) -> Result<String, String> {
    let unnamed = "no registry is named; start the console with -X schema.registry.url=URL";
    let registry = cluster.registry.as_ref().ok_or(unnamed)?;
    let document = registry.get(&id.path()).map_err(|why| format!("the registry {why}"))?;
    let document: Value = serde_json::from_slice(&document.unwrap_or_default()).unwrap_or_default();
    let text = document["schema"].as_str().ok_or("the registry has no such schema")?;
    // Avro and JSON Schema come on one line.
    let text = serde_json::from_str::<Value>(text).map_or_else(|_| text.to_owned(), |json| format!("{json:#}"));
    Ok(cut(&text, MAX_CHARS))
}
