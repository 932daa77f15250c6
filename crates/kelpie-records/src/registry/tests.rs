use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::*;

/// Documents by their paths. Without any, it is down.
#[derive(Debug, Default)]
pub(crate) struct Shelf {
    documents: Vec<(&'static str, Value)>,
    requests: Arc<AtomicUsize>,
}

impl Registry for Shelf {
    fn get(&self, path: &str) -> Result<Option<Vec<u8>>, String> {
        self.requests.fetch_add(1, Ordering::Relaxed);
        let found = self.documents.iter().find(|(own, _)| *own == path);
        if self.documents.is_empty() { Err("is down".into()) } else { Ok(found.map(|(_, it)| it.to_string().into())) }
    }
}

pub(crate) fn schemas(documents: impl Into<Vec<(&'static str, Value)>>) -> Schemas {
    Schemas::new(Shelf { documents: documents.into(), ..Shelf::default() })
}

fn referring(symbols: &str, doc: &str) -> Schemas {
    let reference = json!([{"name": "E", "subject": "a/b c", "version": 2}]);
    let referred = format!(r#"{{"type":"enum","name":"E","doc":"{doc}","symbols":{symbols}}}"#);
    schemas([
        ("/schemas/ids/1", json!({"schema": r#"["null","E"]"#, "references": reference})),
        ("/subjects/a%2Fb%20c/versions/2?deleted=true", json!({"schema": referred, "references": reference})),
    ])
}

#[test]
fn registries_agree_on_meaning_and_not_on_text() {
    let (source, id) = (referring(r#"["A","B"]"#, "old"), SchemaId::Number(1));
    assert_eq!(referring(r#"[ "A", "B" ]"#, "new").agrees_with(Some(&source), id), Ok(()));
    assert_eq!(referring(r#"["B","A"]"#, "old").agrees_with(Some(&source), id), Err(Disagreement::Different));
    assert_eq!(schemas([("/", json!({}))]).agrees_with(Some(&source), id), Err(Disagreement::Missing));
    assert_eq!(source.agrees_with(None, id), Err(Disagreement::NoSource));
    assert!(source.agrees_with(Some(&schemas([("/", json!({}))])), id).is_err(), "the source may be no registry");
    assert!(matches!(source.agrees_with(Some(&schemas([])), id), Err(Disagreement::Unknown("source", _))));
}

#[test]
fn a_registry_that_is_down_is_not_asked_for_each_record() {
    let shelf = Shelf::default();
    let requests = Arc::clone(&shelf.requests);
    let schemas = Schemas::new(shelf);
    for id in [1, 2, 1] {
        assert_eq!(schemas.get(SchemaId::Number(id)).unwrap_err(), "the registry is down");
    }
    assert_eq!(requests.load(Ordering::Relaxed), 1);
}
