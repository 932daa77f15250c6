//! What readers have found wrong with a log.

use kelpie_wire::Offset;

use super::{ReadPosition, View};
use crate::StorageError;

impl View {
    /// The first batch that has failed a reader's check, in the segment that holds `offset`.
    ///
    /// Unlike a failed read, this is certain, and is the fault of this copy.
    pub fn damage_in(&self, offset: Offset) -> Option<StorageError> {
        self.span(self.span_of_offset(offset)).segment.bad_batch()
    }

    /// The same for the segment of a place. A load from there may have stopped short of it without an error.
    #[inline]
    pub fn damage_at(&self, place: ReadPosition) -> Option<StorageError> {
        self.span(self.span_of_position(place.position)).segment.bad_batch()
    }

    /// Has the segment that holds `offset` checked when it is next read, even if it has stayed cached.
    pub fn distrust(&self, offset: Offset) {
        self.span(self.span_of_offset(offset)).segment.distrust();
    }
}
