//! The form that makes a selection. It has a field for each value in the link, so each can be changed or cleared.

use askama::Template;

use crate::selection::Selection;
use crate::visit::Visit;
use crate::web::link::Link;

/// Each kind of field's parameter, label and example. The first two are always in sight, and the others once used.
const KINDS: [(&str, &str, &str); 7] = [
    ("text", "Text", "in the key, value or headers"),
    ("where", "Where (jq)", ".value.cents > 100"),
    ("key", "Key", ""),
    ("header", "Header", "name=value"),
    ("regex", "Regular expression", ""),
    ("partition", "Partition", ""),
    ("from-group", "Unread by group", ""),
];
const ALWAYS_IN_SIGHT: usize = 2;
const FORMATS: [&str; 5] = ["registry", "json", "text", "hex", "int"];

#[derive(Template)]
#[template(path = "form.html")]
pub(super) struct Form {
    link: Link,
    /// The start and the end, in the reader's zone.
    times: [String; 2],
    in_sight: Vec<Field>,
    more: Vec<Field>,
}

struct Field {
    name: &'static str,
    label: &'static str,
    example: &'static str,
    value: String,
}

impl Form {
    /// Without a selection, something in the link is wrong, and its times are shown as they were typed.
    pub(super) fn of(visit: &Visit, selection: Option<&Selection>) -> Self {
        let link = visit.link.without(&["before"]);
        let times = match selection {
            Some(selection) => selection.times.map(|time| time.map(|time| visit.clock().show(time))),
            None => ["from", "until"].map(|name| link.get(name).map(String::from)),
        };
        let (mut in_sight, mut more) = (Vec::new(), Vec::new());
        for (index, (name, label, example)) in KINDS.into_iter().enumerate() {
            let field = |value: &str| Field { name, label, example, value: value.to_owned() };
            match link.get(name) {
                Some(_) => in_sight.extend(link.all(name).filter(|value| !value.is_empty()).map(field)),
                None if index < ALWAYS_IN_SIGHT => in_sight.push(field("")),
                None => more.push(field("")),
            }
        }
        Self { link, times: times.map(Option::unwrap_or_default), in_sight, more }
    }

    /// The parameters that have no field, and are to outlast the form.
    fn kept(&self) -> Link {
        self.link.keeping(|name, value| ["start", "end", "tail"].contains(&name) || !is_editable(value))
    }

    fn has_options(&self) -> bool {
        ["key-format", "value-format", "ignore-case"].iter().any(|name| self.link.get(name).is_some())
    }
}

/// A browser drops the line breaks from a field.
fn is_editable(value: &str) -> bool {
    !value.contains(char::is_control)
}
