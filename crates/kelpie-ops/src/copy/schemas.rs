//! Whether the schema ids in a copy's records mean the same to those who read its destination.

use std::collections::HashSet;
use std::sync::Arc;

use kelpie_records::{Decoder, Disagreement, Part, SchemaId, Schemas};
use kelpie_wire::batch::Record;
use parking_lot::Mutex;

/// Bytes that only look as if they named schemas may name any number of them.
const MAX_REMEMBERED: usize = 10_000;

/// A key or a value that the destination's readers would misread. It continues a sentence that names the record.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("has a {part} with schema id {id}, and {why}")]
pub struct Foreign {
    part: Part,
    id: SchemaId,
    why: Disagreement,
}

/// Holds records to the registry of another cluster.
#[derive(Debug)]
pub struct SchemaCheck {
    source: Arc<Decoder>,
    destination: Schemas,
    agreed: Mutex<HashSet<SchemaId>>,
}

impl SchemaCheck {
    /// The source's registry is its decoder's.
    pub fn new(source: Arc<Decoder>, destination: Schemas) -> Self {
        Self { source, destination, agreed: Mutex::default() }
    }

    /// Waits for both registries, the first time that it meets an id.
    pub fn judge(&self, record: &Record) -> Result<(), Foreign> {
        for (part, id) in Part::BOTH.into_iter().filter_map(|part| Some((part, self.source.schema_id(record, part)?))) {
            let mut agreed = self.agreed.lock();
            if !agreed.contains(&id) {
                self.destination.agrees_with(self.source.schemas(), id).map_err(|why| Foreign { part, id, why })?;
                if agreed.len() < MAX_REMEMBERED {
                    agreed.insert(id);
                }
            }
        }
        Ok(())
    }
}
