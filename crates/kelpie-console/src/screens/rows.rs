//! Records as the rows of a list, in which each field is a link that filters by it.

use askama::Template;
use kelpie_client::TopicPartition;
use kelpie_wire::batch::Moment;
use kelpie_wire::{Offset, Str, Timestamp};
use kelpie_words::size;
use kelpie_worker::{Field, Filter, Preview};

use crate::places;
use crate::web::link::Link;
use crate::web::zone::Zone;

#[derive(Template)]
#[template(path = "rows.html")]
pub(super) struct Rows<'a> {
    pub(super) topic: &'a Str,
    /// The selection that a field narrows.
    pub(super) selection: &'a Link,
    pub(super) zone: &'a Zone,
    /// Each with a text that sorts as the page is to, highest first.
    pub(super) previews: Vec<(String, Preview)>,
    /// The offset of the record whose page this is.
    pub(super) current: Option<i64>,
}

impl Rows<'_> {
    fn link(&self, preview: &Preview) -> Link {
        let source = TopicPartition { topic: self.topic.clone(), partition: preview.partition };
        let moment = Moment { offset: Offset(preview.offset), timestamp: Timestamp(preview.timestamp) };
        places::record_as_in(self.selection, &source, moment)
    }

    fn is_current(&self, preview: &Preview) -> bool {
        self.current == Some(preview.offset)
    }

    fn time(&self, preview: &Preview) -> impl Template {
        self.zone.moment(Timestamp(preview.timestamp))
    }
}

/// The value as text, unless its fields show it.
fn unstructured(preview: &Preview) -> Option<&str> {
    preview.text.as_deref().filter(|_| !preview.has_leaves)
}

/// A selection with one more filter, if the field has one.
pub(super) fn narrowed(selection: &Link, field: &Field) -> Option<Link> {
    Some(match field.filter.as_ref()? {
        Filter::Where(condition) => selection.and("where", condition),
        Filter::Header(header) => selection.and("header", header),
        Filter::Key(key) if key.is_empty() => return None,
        Filter::Key(key) => selection.with("key", key),
        Filter::Partition(number) => selection.with("partition", number),
    })
}
