//! What tiered storage needs of a log. Everything here that gives a `Result` blocks.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use kelpie_wire::batch::Batch;
use kelpie_wire::{Offset, Timestamp};

use super::{History, Span, View};
use crate::{AbortedTransaction, Io, ReadError, StorageError};

/// A closed segment below the last stable offset, so that nothing about it will change.
#[derive(Debug)]
pub struct Sealed {
    view: Arc<View>,
    number: usize,
}

impl View {
    /// The segment that holds `offset`, if it is sealed.
    pub fn sealed(self: &Arc<Self>, offset: Offset) -> Option<Sealed> {
        let number = self.span_of_offset(offset);
        let is_sealed = number < self.closed.len() && self.span(number + 1).segment.base <= self.last_stable.offset;
        is_sealed.then(|| Sealed { view: Arc::clone(self), number })
    }

    /// The size of the closed segments from the one that holds `offset`.
    pub fn closed_bytes_from(&self, offset: Offset) -> u64 {
        self.active.origin - self.span(self.span_of_offset(offset)).origin
    }

    /// The size of the batches from the one that holds `offset`.
    pub fn bytes_from(&self, offset: Offset) -> Result<u64, StorageError> {
        Ok(self.end.position - self.search(offset, Io::Blocking).map_err(ReadError::into_storage)?)
    }
}

impl Sealed {
    /// Where the next segment begins.
    pub fn end(&self) -> Offset {
        self.next().segment.base
    }

    /// Those that end at or after `from`, verified. Stop at the first error.
    pub fn batches(&self, from: Offset) -> impl Iterator<Item = Result<Batch, StorageError>> {
        self.span().batches_until(from, self.view.segment_end(self.span())).map(|read| read.map(|(_, batch)| batch))
    }

    /// The aborted transactions that overlap it, in the order of their markers.
    pub fn aborted(&self) -> Result<Vec<AbortedTransaction>, StorageError> {
        self.view.aborted(self.span().segment.base, self.end(), Io::Blocking).map_err(ReadError::into_storage)
    }

    /// A snapshot of the producers at its end.
    pub fn producers(&self) -> Result<Vec<u8>, StorageError> {
        let producers = History::producers_before(&self.view.closed[..=self.number], &self.next().segment);
        Ok(producers.map_err(ReadError::into_storage)?.to_snapshot())
    }

    /// What its age counts from. May block.
    pub fn last_written(&self) -> Timestamp {
        let since = self.span().last_written().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Timestamp(since.and_then(|since| since.as_millis().try_into().ok()).unwrap_or(i64::MAX))
    }

    fn span(&self) -> &Span {
        self.view.span(self.number)
    }

    fn next(&self) -> &Span {
        self.view.span(self.number + 1)
    }
}
