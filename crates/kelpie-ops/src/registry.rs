//! Joining the client's way to a schema registry to the decoder, which opens no socket itself.

use std::sync::Arc;

use kelpie_client::SchemaRegistry;
use kelpie_records::{Registry, Schemas};

#[derive(Debug)]
struct Http(Arc<SchemaRegistry>);

impl Registry for Http {
    fn get(&self, path: &str) -> Result<Option<Vec<u8>>, String> {
        self.0.get(path)
    }
}

/// A registry's schemas, of which none has been fetched yet.
pub fn schemas(registry: impl Into<Arc<SchemaRegistry>>) -> Schemas {
    Schemas::new(Http(registry.into()))
}
