//! Searching and extending a log's [block indexes](crate::blocks). Everything here blocks.
//!
//! Only what is below the high watermark is indexed, and a segment that is smaller than a block is not.

use std::sync::Arc;

use kelpie_host::threads::give_way_if_due;
use kelpie_wire::Offset;
use kelpie_wire::batch::Header;

use super::{Span, View};
use crate::StorageError;
use crate::blocks::{BLOCK_BYTES, Builder, Chain, Digest, Noted, Notes, Search};

/// About how much one step indexes.
const STEP_BYTES: u64 = 4 << 20;

/// What to do with a segment that has more than one step left, and whose next batches are not in the page cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backlog {
    /// Leave it as it is.
    Skip,
    /// Read it from the disk.
    Read,
}

/// One step of indexing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct IndexingStep {
    /// Where the next should begin.
    pub next: Offset,
    /// How much of a backlog it has read from the disk. Those pages have been dropped from the cache again.
    pub cold_bytes: u64,
}

impl View {
    /// Takes a search through the segments on this disk, up to the high watermark.
    ///
    /// Gives the first offset that it had to admit for want of an index that could be made.
    pub fn search_blocks(&self, search: &mut Search) -> Option<Offset> {
        let mut unindexed = None;
        search.admit(self.local_start(), u32::MAX.into());
        for number in self.span_of_offset(search.rest().start)..=self.closed.len() {
            if search.is_over() {
                break;
            }
            let span = self.span(number);
            let (end, size) =
                (self.end_of_span(number).min(self.high_watermark).offset, span.size_below(self.high_watermark));
            if search.query().is_after(span.max_timestamp) {
                search.pass(end, size);
                continue;
            }
            let read = span.segment.visit_blocks(span.size, |block| search.take(block, end));
            search.end_segment(read, end, size);
            if self.bytes_to_index(number, read) > 0 {
                unindexed.get_or_insert(span.segment.base);
            }
        }
        unindexed
    }

    /// Notes the batch that a leader has appended straight after this view, with nothing between. `header` has its offset
    /// and its epoch.
    pub fn note_append(&self, notes: &Arc<Notes>, header: Header, digest: Digest) {
        // Otherwise it was taken for a retry, and the log has the records that came first.
        if header.base_offset == self.end.offset {
            notes.add(self.generation, header, digest, self.active.segment.notes_budget());
        }
    }

    /// Indexes a few MiB of the first segment that needs it, from the one that holds `from`. Gives `None` if none does.
    ///
    /// A failure only leaves searches slower, so it goes on to the next segment.
    pub fn index_blocks(&self, from: Offset, notes: &Notes, backlog: Backlog) -> Option<IndexingStep> {
        (self.span_of_offset(from)..=self.closed.len()).find_map(|number| {
            self.index_segment(number, notes, backlog)
                .inspect_err(|error| tracing::debug!(%error, "cannot index blocks"))
                .ok()?
        })
    }

    fn index_segment(
        &self,
        number: usize,
        notes: &Notes,
        backlog: Backlog,
    ) -> Result<Option<IndexingStep>, StorageError> {
        let Span { segment, size, .. } = self.span(number);
        let from = segment.indexed_blocks(*size);
        let mut builder = Builder::after(from);
        let next_note = self.copy_notes(number, notes, &mut builder);
        let mut cold_bytes = 0;
        if builder.chain() == from {
            let unindexed_bytes = self.bytes_to_index(number, from);
            if unindexed_bytes == 0 {
                return Ok(None);
            }
            let (file, bytes) = (segment.file()?, from.log_bytes..from.log_bytes + unindexed_bytes.min(STEP_BYTES));
            // A quiet log's block may take days to fill, so its first batches are seldom cached by then.
            let is_cold = unindexed_bytes > STEP_BYTES && !file.is_cached(bytes.clone());
            if is_cold && backlog == Backlog::Skip {
                // The index cannot reach them.
                notes.take(self.generation, self.end_of_span(number).offset + -1);
                return Ok(None);
            }
            self.read_blocks(number, bytes.end, next_note, &mut builder)?;
            if is_cold {
                cold_bytes = builder.chain().log_bytes - bytes.start;
                file.evict(bytes.start..bytes.start + cold_bytes);
            }
        }
        let to = builder.chain();
        segment.extend_blocks(from, &builder.finish(), to)?;
        Ok(Some(IndexingStep { next: segment.base, cold_bytes }))
    }

    /// What a segment has beyond its index, if that makes a block.
    fn bytes_to_index(&self, number: usize, chain: Chain) -> u64 {
        let span = self.span(number);
        let bytes = span.size_below(self.high_watermark).saturating_sub(chain.log_bytes);
        let is_sealed = number < self.closed.len() && span.end() <= self.high_watermark.position;
        if bytes >= BLOCK_BYTES || is_sealed && span.size >= BLOCK_BYTES { bytes } else { 0 }
    }

    /// Adds the noted blocks that come next. If the notes go on only after a gap, gives the offset at which they do.
    fn copy_notes(&self, number: usize, notes: &Notes, builder: &mut Builder) -> Option<Offset> {
        loop {
            let chain = builder.chain();
            let room = Some(self.bytes_to_index(number, chain)).filter(|&room| room > 0)?;
            match notes.take(self.generation, chain.end.max(self.span(number).segment.base)) {
                Noted::Block(block) if u64::from(block.size) <= room => builder.push_block(&block),
                Noted::From(offset) => return Some(offset),
                // Such a block goes on into the next segment.
                Noted::Block(_) | Noted::Nothing => return None,
            }
        }
    }

    /// Adds blocks until they reach the position `goal` or the next note, or no more can be made.
    fn read_blocks(
        &self,
        number: usize,
        goal: u64,
        next_note: Option<Offset>,
        builder: &mut Builder,
    ) -> Result<(), StorageError> {
        let span = self.span(number);
        let mut reached = builder.chain().log_bytes;
        let mut batches = span.batches(builder.chain().end);
        while builder.chain().log_bytes < goal && self.bytes_to_index(number, builder.chain()) > 0 {
            let next = batches.next().transpose()?.filter(|&(position, _)| position == reached);
            let (_, batch) = next.ok_or_else(|| span.segment.damaged(reached, "no batch begins where a block ends"))?;
            builder.push(&batch);
            give_way_if_due();
            reached += batch.header.size as u64;
            if reached == span.size || next_note == Some(batch.header.next_offset()) {
                builder.close_block();
                break;
            }
        }
        Ok(())
    }
}
