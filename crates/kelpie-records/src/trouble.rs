//! Why a record can be neither taken nor ruled out.

use std::fmt;

use crate::frame::{Part, SchemaId};

/// A key or a value that cannot be decoded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Undecodable {
    pub(crate) part: Part,
    pub(crate) schema: Option<SchemaId>,
    pub(crate) cause: Cause,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Cause {
    NoRegistry,
    /// Why the schema cannot be had or used, as a sentence.
    Schema(String),
    /// What is wrong with the bytes, continuing a sentence about them.
    Bytes(String),
}

impl Undecodable {
    /// Whether it only names a schema, and there is no registry to ask.
    pub fn lacks_registry(&self) -> bool {
        self.cause == Cause::NoRegistry
    }
}

impl fmt::Display for Undecodable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { part, schema, cause } = self;
        write!(formatter, "its {part} ")?;
        if let Some(id) = schema {
            write!(formatter, "has schema id {id}, and ")?;
        }
        match cause {
            Cause::NoRegistry => write!(formatter, "no registry is named; set schema.registry.url, or --{part}-format"),
            Cause::Schema(why) | Cause::Bytes(why) => formatter.write_str(why),
        }
    }
}

/// Why a record is left out of what is shown. The text continues a sentence that names the record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trouble {
    /// It may be a match, and nothing can tell.
    Undecodable(String),
    /// A jq filter failed on its shape, so it is no match.
    Failed(String),
    /// It is a match, and the jq filter that was to show it failed on its shape.
    Unshown(String),
}

impl From<Undecodable> for Trouble {
    fn from(undecodable: Undecodable) -> Self {
        Self::Undecodable(undecodable.to_string())
    }
}
