//! What can be said of a subject, in words and as a filter.

use super::facts::Subject;
use crate::fields::field::header_label;
use crate::fields::path::quote;
use crate::fields::{Field, Filter, Path};
use crate::json::Decimal;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Claim<'a> {
    Is(&'a str),
    Present,
    Missing,
    Undecodable,
    Type(&'static str),
    Over(&'a Decimal),
    Under(&'a Decimal),
}

impl Claim<'_> {
    pub(super) fn about(self, subject: &Subject) -> Field {
        let (label, filter) = match (subject, self) {
            (Subject::Header(name), Self::Is(value)) => {
                return Field::of_header(name.as_bytes(), Some(value.as_bytes()));
            }
            (Subject::Header(name), _) => {
                let presence = format!("any(.headers[]; .key == {})", quote(name));
                (header_label(name.as_bytes()), self.by_presence(presence).map(Filter::Where))
            }
            (Subject::Field(path), _) => (path.label(), self.condition(path).map(Filter::Where)),
            (Subject::Key, Self::Is(key)) => ("key".into(), Some(Filter::Key(key.into()))),
            (Subject::Key, _) => ("key".into(), self.by_presence(".key != null".into()).map(Filter::Where)),
            (Subject::Partition, _) => ("partition".into(), self.words().parse().ok().map(Filter::Partition)),
        };
        Field::new(&label, &self.words(), filter)
    }

    fn words(self) -> String {
        match self {
            Self::Is(value) => value.into(),
            Self::Present => "present".into(),
            Self::Missing => "missing".into(),
            Self::Undecodable => "undecodable".into(),
            Self::Type(name) => format!("any {name}"),
            Self::Over(bound) => format!("over {bound}"),
            Self::Under(bound) => format!("under {bound}"),
        }
    }

    fn condition(self, path: &Path) -> Option<String> {
        match self {
            Self::Is(value) => path.condition(value),
            Self::Present | Self::Missing => self.by_presence(path.presence()?),
            Self::Undecodable => None,
            Self::Type(name) => Some(path.satisfying(&format!("type == \"{name}\""))),
            // To jq, null is below every number, and a string is above.
            Self::Over(bound) => Some(path.satisfying(&format!("numbers > {bound}"))),
            Self::Under(bound) => Some(path.satisfying(&format!("numbers < {bound}"))),
        }
    }

    fn by_presence(self, presence: String) -> Option<String> {
        match self {
            Self::Present => Some(presence),
            Self::Missing => Some(format!("{presence} | not")),
            _ => None,
        }
    }
}
