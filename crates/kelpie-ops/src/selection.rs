//! Which records a command is about, and what it makes of each.

use std::fmt::Debug;
use std::sync::Arc;

use kelpie_records::{Decoder, Entry, Filter, Session, Trouble};

/// A filter, and how to decode records for it.
#[derive(Debug, Clone, Default)]
#[expect(missing_docs, reason = "their types say what they are")]
pub struct Selection {
    pub decoder: Arc<Decoder>,
    pub filter: Arc<Filter>,
}

/// What a search makes of each match. It runs beside the filter, on every core.
pub trait Render: Debug + Send + Sync {
    /// Appends whatever stands for the record. After an error, that is taken back.
    fn render(&self, session: &mut Session<'_>, entry: Entry<'_>, out: &mut Vec<u8>) -> Result<(), Trouble>;
}

/// Nothing, for a search that only counts.
impl Render for () {
    fn render(&self, _: &mut Session<'_>, _: Entry<'_>, _: &mut Vec<u8>) -> Result<(), Trouble> {
        Ok(())
    }
}
