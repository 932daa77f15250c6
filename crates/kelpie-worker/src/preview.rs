//! As much of a record as a list shows.

use kelpie_records::fields::{Field, Path, cut, leaves};
use kelpie_records::{Datum, Entry, Part, Session, Undecodable};
use serde::{Deserialize, Serialize};

const MAX_TEXT_CHARS: usize = 400;
const MAX_LEAVES: usize = 12;
const MAX_HEADERS: usize = 4;

/// A record in bounded space. A key or a value that cannot be decoded has the reason in its place.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preview {
    /// Its partition.
    pub partition: i32,
    /// Its offset.
    pub offset: i64,
    /// Its time, in epoch milliseconds.
    pub timestamp: i64,
    /// Its decoded key.
    pub key: Option<Field>,
    /// Its decoded value, cut to 400 characters. `None` is a tombstone.
    pub text: Option<String>,
    /// The size of its value as it is stored, uncompressed.
    pub bytes: u64,
    /// The first 12 leaves of a value that is an object or an array, and then the first 4 headers.
    pub fields: Vec<Field>,
    /// Whether its value is an object or an array, which the fields then show.
    pub has_leaves: bool,
    /// Whether it has more leaves or headers than those.
    pub has_more: bool,
}

impl Preview {
    /// Decodes a record.
    pub fn of(session: &mut Session<'_>, entry: Entry<'_>) -> Self {
        let Entry { partition, record, .. } = entry;
        let key = session.show(entry, Part::Key);
        let key = text(&key).map(|text| match key {
            Ok(_) => Field::of_key(&text),
            Err(_) => Field { filter: None, ..Field::of_key(&text) },
        });
        let value = session.show(entry, Part::Value);
        let container = match value {
            Ok(Datum::Json(json)) if json.starts_with(['{', '[']) => Some(json),
            _ => None,
        };
        let mut leaves = container.into_iter().flat_map(|json| leaves(Path::value(), json));
        let mut fields: Vec<_> =
            leaves.by_ref().take(MAX_LEAVES).map(|(path, leaf)| Field::of_leaf(&path, leaf)).collect();
        let headers = record.headers.iter().take(MAX_HEADERS);
        fields.extend(headers.map(|(name, value)| Field::of_header(name, value.as_deref())));
        Self {
            partition,
            offset: record.offset.0,
            timestamp: record.timestamp.0,
            key,
            text: text(&value),
            bytes: record.value.as_ref().map_or(0, |value| value.len() as u64),
            fields,
            has_leaves: container.is_some(),
            has_more: leaves.next().is_some() || record.headers.len() > MAX_HEADERS,
        }
    }
}

fn text(decoded: &Result<Datum<'_>, Undecodable>) -> Option<String> {
    let whole = match decoded {
        Ok(Datum::Absent) => return None,
        Ok(Datum::Text(text)) => text.as_ref().into(),
        Ok(other) => other.to_json(),
        Err(why) => format!("Cannot decode this record: {why}.").into(),
    };
    Some(cut(&whole, MAX_TEXT_CHARS))
}

#[cfg(test)]
mod tests {
    use kelpie_records::fields::Filter;
    use kelpie_records::{Decoder, Format};
    use kelpie_wire::batch::Record;
    use kelpie_wire::{Offset, Timestamp};

    use super::*;

    fn preview(value: Option<String>) -> Preview {
        let headers = vec![("cause".into(), Some("timeout".into()))];
        let record =
            Record { offset: Offset(7), timestamp: Timestamp(9), key: None, value: value.map(Into::into), headers };
        let decoder = Decoder::new(Format::default(), Format::parse("json", |_| unreachable!()).unwrap(), None);
        Preview::of(&mut decoder.session(), Entry { topic: "orders", partition: 0, record: &record })
    }

    #[test]
    fn fields_come_with_their_filters() {
        let Preview { fields, has_more, .. } = preview(Some(r#"{"cents": null}"#.into()));
        let filters: Vec<_> = fields.into_iter().filter_map(|field| field.filter).collect();
        assert_eq!(
            filters,
            [
                Filter::Where(r#".value | objects | has("cents") and .cents == null"#.into()),
                Filter::Header("cause=timeout".into())
            ]
        );
        assert!(!has_more);
    }

    #[test]
    fn any_value_has_a_small_preview() {
        assert_eq!(preview(None).text, None);
        assert_eq!(preview(Some("{".into())).text.unwrap(), "Cannot decode this record: its value is not JSON.");
        let large = preview(Some(format!(r#"{{"{0}":["{0}"{1}]}}"#, "x".repeat(5 << 20), ",0".repeat(20))));
        assert!(large.has_more && large.fields.len() == MAX_LEAVES + 1);
        assert!(serde_json::to_vec(&large).unwrap().len() < 4000);
    }
}
