//! Checking the batches that a reader is about to use.
//!
//! A batch's checksum leaves out its base offset. That is checked against the batch before it, or the index, or the
//! offset that was asked for. Where compaction has left a gap, it is checked against the batch after it.

use std::sync::Arc;

use kelpie_wire::Offset;
use kelpie_wire::batch::{BatchError, HEADER_BYTES, Header};

use super::Segment;
use super::verify::MISPLACED;
use crate::{Io, ReadError};

/// Where a segment ends for one reader.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SegmentEnd {
    pub(crate) size: u64,
    /// No batch reaches this. `None` if the reader does not know what comes after the segment.
    pub(crate) offset: Option<Offset>,
}

/// Checks consecutive batches of one segment, and notes on the segment what it finds wrong.
pub(crate) struct Checker<'a> {
    segment: &'a Arc<Segment>,
    end: SegmentEnd,
    io: Io,
    /// Where the first batch probably begins.
    asked: Offset,
    /// Where the last one ended.
    reached: Option<Offset>,
}

impl<'a> Checker<'a> {
    pub(crate) fn new(segment: &'a Arc<Segment>, end: SegmentEnd, asked: Offset, io: Io) -> Self {
        Self { segment, end, io, asked, reached: None }
    }

    /// Checks the batch at the start of `bytes`, which were read at `position`.
    #[inline]
    pub(crate) fn check(&mut self, position: u64, header: &Header, bytes: &[u8]) -> Result<(), ReadError> {
        let (batch, after) = bytes.split_at(header.size);
        self.check_summed(position, header, header.checksum_with(&batch[HEADER_BYTES..]), after)
    }

    /// The same, given the checksum that its bytes have, and whatever has been read of the bytes after it.
    pub(super) fn check_summed(
        &mut self,
        position: u64,
        header: &Header,
        checksum: u32,
        after: &[u8],
    ) -> Result<(), ReadError> {
        if checksum != header.checksum {
            return Err(self.segment.note_bad_batch(position, BatchError::Checksum).into());
        } else if !self.is_in_place(position, header, after)? {
            return Err(self.segment.note_bad_batch(position, MISPLACED).into());
        }
        self.reached = Some(header.next_offset());
        Ok(())
    }

    /// Says that the next batch is not the one after the last.
    pub(super) fn skip(&mut self) {
        self.reached = None;
    }

    fn is_in_place(&self, position: u64, header: &Header, after: &[u8]) -> Result<bool, ReadError> {
        let (segment, lowest) = (self.segment, self.reached.unwrap_or(self.segment.base));
        if header.base_offset < lowest || self.end.offset.is_some_and(|end| header.last_offset() >= end) {
            return Ok(false);
        } else if header.base_offset == self.reached.unwrap_or(self.asked) {
            return Ok(true);
        }
        if self.reached.is_none()
            && let Some(mark) = segment.last_mark(self.io, |mark| u64::from(mark.position) <= position)?
            && u64::from(mark.position) == position
        {
            return Ok(header.last_offset() == segment.base + i64::from(mark.offset_delta));
        }
        let (next, mut read) = (position + header.size as u64, Vec::new());
        if after.len() < HEADER_BYTES && next + HEADER_BYTES as u64 <= self.end.size {
            segment.read(next..next + HEADER_BYTES as u64, &mut read, self.io)?;
        }
        // If the next one begins even earlier, this one would not fit before it anyway, and the fault is the next one's.
        let overlapped = lowest + i64::from(header.last_offset_delta) + 1..header.next_offset();
        let next = Header::parse(if read.is_empty() { after } else { &read });
        Ok(!next.is_ok_and(|next| overlapped.contains(&next.base_offset)))
    }
}
