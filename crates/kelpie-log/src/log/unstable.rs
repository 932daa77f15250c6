//! The transactions that hold the last stable offset back.
//!
//! A transaction does so until its marker is below the high watermark. Before that the marker may still be lost, and
//! the transaction end the other way.

use std::collections::{BTreeMap, VecDeque};

use kelpie_wire::Offset;

use crate::Boundary;

#[derive(Debug, Default)]
pub(super) struct Unstable {
    /// Each one's first offset, and the position of that.
    starts: BTreeMap<Offset, u64>,
    /// The markers that have been appended, oldest first, each with its transaction's first offset.
    ending: VecDeque<(Offset, Offset)>,
}

impl Unstable {
    pub(super) fn begin(&mut self, start: Boundary) {
        self.starts.insert(start.offset, start.position);
    }

    pub(super) fn end(&mut self, first_offset: Offset, marker: Offset) {
        self.ending.push_back((marker, first_offset));
    }

    /// Lets go of the transactions whose markers the high watermark has passed, and gives the last stable offset.
    pub(super) fn advance(&mut self, log_start: Offset, high_watermark: Boundary) -> Boundary {
        while let Some((_, first_offset)) = self.ending.pop_front_if(|(marker, _)| *marker < high_watermark.offset) {
            self.starts.remove(&first_offset);
        }
        // Where the start of a transaction has been deleted, nothing is left to read below it, whatever the position.
        let first = self
            .starts
            .first_key_value()
            .map(|(&offset, &position)| Boundary { offset: offset.max(log_start), position });
        first.map_or(high_watermark, |first| first.min(high_watermark))
    }
}
