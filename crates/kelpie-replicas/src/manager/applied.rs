//! How much of the metadata a broker has acted on.

use std::ops::Range;

use kelpie_wire::{Offset, Str};

/// Slow work on one partition does not hold the later metadata up, so this is more than an offset.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Applied {
    /// Where the metadata ends that requests see.
    pub end: Offset,
    pub(crate) unfinished: Vec<Unfinished>,
}

/// Work that is still under way.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Unfinished {
    /// The topic that it is for, if it is for one.
    pub(crate) topic: Option<Str>,
    /// The stretch of the metadata that called for it.
    pub(crate) cause: Range<Offset>,
}

impl Applied {
    /// Whether all is done that these records of the metadata called for.
    pub fn covers(&self, records: &Range<Offset>) -> bool {
        let overlaps = |cause: &Range<Offset>| cause.start < records.end && records.start < cause.end;
        self.end >= records.end && !self.unfinished.iter().any(|work| overlaps(&work.cause))
    }

    /// Whether any work is under way on a topic whose name `is_meant`.
    pub fn is_busy_with(&self, is_meant: impl Fn(&Str) -> bool) -> bool {
        self.unfinished.iter().filter_map(|work| work.topic.as_ref()).any(is_meant)
    }

    /// Whether no work at all is under way.
    pub fn is_idle(&self) -> bool {
        self.unfinished.is_empty()
    }
}
