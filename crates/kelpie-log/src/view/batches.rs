//! Going through batches one by one, with their checksums checked, on a thread that may block.

use kelpie_wire::batch::{Batch, BatchError};
use kelpie_wire::{Bytes, Offset};

use super::{Span, View};
use crate::{Io, ReadError, StorageError};

/// How much is read at a time, unless one batch is larger.
const CHUNK_BYTES: u64 = 256 << 10;

impl View {
    /// Every batch that ends at or after `from` and the log's start, whether or not consumers may see it yet.
    ///
    /// Stop at the first error.
    pub fn batches(&self, from: Offset) -> impl Iterator<Item = Result<Batch, StorageError>> {
        let from = from.max(self.start);
        let batches = self.spans_from(self.span_of_offset(from)).flat_map(move |span| span.batches(from));
        batches.map(|read| read.map(|(_, batch)| batch))
    }
}

impl Span {
    /// The segment's batches that end at or after `from`, each with its position.
    pub(crate) fn batches(&self, from: Offset) -> impl Iterator<Item = Result<(u64, Batch), StorageError>> {
        let (position, failure) = match self.search(from, Io::Blocking) {
            Ok(position) => (position, None),
            Err(error) => (self.size, Some(Err(error.into_storage()))),
        };
        failure.into_iter().chain(Batches { span: self, position, chunk: Bytes::new() })
    }
}

struct Batches<'a> {
    span: &'a Span,
    position: u64,
    /// Whole batches, from that position on.
    chunk: Bytes,
}

impl Iterator for Batches<'_> {
    type Item = Result<(u64, Batch), StorageError>;

    fn next(&mut self) -> Option<Self::Item> {
        let position = self.position;
        let batch = (position < self.span.size).then(|| self.read_batch())?;
        self.position = batch.as_ref().map_or(self.span.size, |batch| position + batch.header.size as u64);
        Some(batch.map(|batch| (position, batch)))
    }
}

impl Batches<'_> {
    fn read_batch(&mut self) -> Result<Batch, StorageError> {
        if self.chunk.is_empty() {
            self.chunk = self.read_chunk().map_err(ReadError::into_storage)?;
        }
        let batch = Batch::split_from(&mut self.chunk).and_then(|batch| batch.verify().map(|()| batch));
        batch.map_err(|cause| self.span.segment.damaged(self.position, cause))
    }

    fn read_chunk(&self) -> Result<Bytes, ReadError> {
        let (start, left) = (self.span.origin + self.position, self.span.size - self.position);
        let copy = |len| self.span.copy(start..start + len, Io::Blocking);
        let fit = match copy(left.min(CHUNK_BYTES))? {
            Err(first_size) if first_size <= left => copy(first_size)?,
            fit => fit,
        };
        Ok(fit.map_err(|_| self.span.segment.damaged(self.position, BatchError::Truncated))?.0)
    }
}
