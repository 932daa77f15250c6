//! Offsets in the JSON that Kelpie's commands print: an array, or its objects one after another as jq gives them.

use serde_json::{Deserializer, Value};

use super::{InvalidFile, InvalidRow, Listed, Location, Row, Rows, offset};

/// The field that holds the offset for `rewind`, `lag` and `offsets --at`, and what a null means there. A time without a
/// match names no place: it may lie at either end of the log, and the log may have grown since.
const OFFSET_FIELDS: [(&str, Option<Listed>); 3] =
    [("to", Some(Listed::NoCommit)), ("committed", Some(Listed::NoCommit)), ("offset", None)];

pub(super) fn read(text: &str, rows: &mut Rows<'_>) -> Result<(), InvalidFile> {
    let documents: Result<Vec<Value>, _> = Deserializer::from_str(text).into_iter().collect();
    let documents = documents.map_err(|error| InvalidFile::Syntax(format!("it is not valid JSON: {error}")))?;
    let entries = documents.iter().flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
    for (location, entry) in (1..).map(Location::Entry).zip(entries) {
        add(entry, location, rows).map_err(|error| InvalidFile::Row(location, error))?;
    }
    Ok(())
}

fn add(entry: &Value, location: Location, rows: &mut Rows<'_>) -> Result<(), InvalidRow> {
    let field = |name| scalar(&entry[name]).ok_or(InvalidRow::Missing(name));
    let Some((name, if_null)) = OFFSET_FIELDS.into_iter().find(|&(name, _)| entry.get(name).is_some()) else {
        return Err(field("error").map_or(InvalidRow::Missing("field to, committed or offset"), InvalidRow::Failed));
    };
    // A share group's row also has a null where its start offset could not be read.
    if let (Value::Null, Ok(error), true) = (&entry[name], field("error"), entry["type"] == "share") {
        return Err(InvalidRow::Failed(error));
    }
    let listed = scalar(&entry[name]).map_or(if_null.ok_or(InvalidRow::NoMatch), |text| offset(&text))?;
    let group = field("group").ok();
    let topic = field("topic")?;
    let partition = field("partition")?;
    rows.add(location, Row { group: group.as_deref(), topic: &topic, partition: &partition, listed })
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
