//! How much of the metadata a broker has acted on.

use std::ops::Range;

use kelpie_wire::Offset;

/// Slow work on one partition does not hold the later metadata up, so this is more than an offset.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Applied {
    /// Where the metadata ends that requests see.
    pub end: Offset,
    /// For the work that is still under way, the stretches of the metadata that called for it.
    pub(crate) unfinished: Vec<Range<Offset>>,
}

impl Applied {
    /// Whether all is done that these records of the metadata called for.
    pub fn covers(&self, records: &Range<Offset>) -> bool {
        let overlaps = |cause: &Range<Offset>| cause.start < records.end && records.start < cause.end;
        self.end >= records.end && !self.unfinished.iter().any(overlaps)
    }

    /// Whether no work at all is under way.
    pub fn is_idle(&self) -> bool {
        self.unfinished.is_empty()
    }
}
