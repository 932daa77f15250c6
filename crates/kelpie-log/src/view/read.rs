//! Reading batches, in two steps: find where they begin, and then load them from the cheapest source.

use kelpie_wire::Offset;
use kelpie_wire::batch::HEADER_BYTES;

use super::load::{Load, Loaded};
use super::tail::Recent;
use super::{Boundary, Cursor, ReadPosition, Span, View};
use crate::segment::{COPY_LIMIT_BYTES, Scanner};
use crate::{Io, ReadError};

/// How much to load.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit {
    /// Batches are added while they fit in this.
    pub max_bytes: usize,
    /// Whether the first batch is loaded even if it does not fit, so that a reader always progresses (KIP-74).
    pub at_least_one: bool,
}

impl View {
    /// Finds the first batch that ends at or after `offset`, which must not be before the log's start.
    pub fn locate(
        &self,
        offset: Offset,
        bound: Boundary,
        cursor: &mut Cursor,
        io: Io,
    ) -> Result<ReadPosition, ReadError> {
        assert!(offset >= self.local_start(), "offset {offset} is not on this disk");
        if offset >= bound.offset {
            return Ok(ReadPosition { position: bound.position, bound });
        }
        let position = match cursor.at {
            Some((generation, at)) if generation == self.generation && at.offset == offset => at.position,
            _ => {
                let position = self.tail.position_of(offset).map_or_else(|| self.seek(offset, io), Ok)?;
                let at = Some((self.generation, Boundary { offset, position }));
                // Past a gap in the offsets, as compaction leaves at a segment's end, it is still the same replay.
                let has_stayed = cursor.at.is_some_and(|(it, at)| (it, at.position) == (self.generation, position));
                let replay = cursor.replay.take().filter(|_| has_stayed);
                *cursor = Cursor { at, replay, is_sought: true, ..Cursor::default() };
                position
            }
        };
        Ok(ReadPosition { position: position.clamp(self.span(0).origin, bound.position), bound })
    }

    /// The bytes from a place that [`Self::locate`] found to the end of its segment, which is as far as one load goes.
    pub fn bytes_in_segment(&self, place: ReadPosition) -> u64 {
        self.span(self.span_of_position(place.position)).end() - place.position
    }

    /// Whether so many bytes from a place reach past the high watermark, and so would be copied whatever their size.
    pub fn passes_high_watermark(&self, place: ReadPosition, bytes: usize) -> bool {
        place.position + bytes as u64 > self.high_watermark.position
    }

    /// Loads whole batches from a place that [`Self::locate`] found in this view, and moves the cursor past them.
    ///
    /// They end before the first that is damaged, which is an error only if it comes first. See [`Self::damage_at`].
    pub fn load(&self, place: ReadPosition, limit: Limit, cursor: &mut Cursor, io: Io) -> Result<Loaded, ReadError> {
        if place.available_bytes() == 0 || limit.max_bytes < HEADER_BYTES && !limit.at_least_one {
            return Ok(Loaded::NOTHING);
        }
        let number = self.span_of_position(place.position);
        let (span, mut stop) = (self.span(number), place.bound.min(self.end_of_span(number)));
        if let Some(flaw) = span.segment.flaw_after(place.position - span.origin)? {
            stop = stop.min(Boundary { offset: flaw.offset, position: span.origin + flaw.bytes.start });
        }
        let left = stop.position - place.position;
        let wanted = place.position..place.position + left.min(limit.max_bytes.max(HEADER_BYTES) as u64);
        let is_small = wanted.end - wanted.start <= COPY_LIMIT_BYTES as u64;
        let guess = cursor.next_in_tail.take();
        if is_small && let Some(Recent { bytes, end, next }) = self.tail.read(wanted.clone(), limit.at_least_one, guess)
        {
            (cursor.at, cursor.next_in_tail) = (Some((self.generation, end)), Some(next));
            (cursor.is_sought, cursor.replay) = (false, None);
            return Ok(Loaded::Bytes(bytes));
        }

        let (asked, is_sought) = (cursor.offset(), cursor.is_sought);
        let mut load = Load { view: self, span, stop, asked, is_sought, io, has_missed: false };
        let batches = load.batches_in(wanted, limit.at_least_one);
        // In the active segment it may only have met an append, which on XFS locks readers out.
        if load.has_missed && number < self.closed.len() {
            cursor.begin_replay();
        }
        let Some((loaded, end)) = batches? else { return Ok(Loaded::NOTHING) };
        if loaded.len() > limit.max_bytes && !limit.at_least_one {
            return Ok(Loaded::NOTHING);
        }
        (cursor.at, cursor.is_sought) = (Some((self.generation, end)), false);
        Ok(loaded)
    }

    /// The position of the first batch that ends at or after `offset`.
    pub(crate) fn position_of(&self, offset: Offset, io: Io) -> Result<u64, ReadError> {
        self.tail.position_of(offset).map_or_else(|| self.search(offset, io), Ok)
    }

    /// The same, from the files alone.
    pub(crate) fn search(&self, offset: Offset, io: Io) -> Result<u64, ReadError> {
        let span = self.span(self.span_of_offset(offset));
        Ok(span.origin + span.search(offset, io)?)
    }

    pub(super) fn end_of_span(&self, number: usize) -> Boundary {
        if number < self.closed.len() {
            Boundary { offset: self.span(number + 1).segment.base, position: self.closed[number].end() }
        } else {
            self.end
        }
    }
}

impl Span {
    /// A position in the segment at or before the batch that holds `offset`.
    pub(crate) fn floor_of(&self, offset: Offset, io: Io) -> Result<u64, ReadError> {
        let delta = offset - self.segment.base;
        let mark = self.segment.last_mark(io, |mark| i64::from(mark.offset_delta) <= delta)?;
        Ok(mark.map_or(0, |mark| mark.position.into()))
    }

    /// The position in the segment of the first batch that ends at or after `offset`, or else the segment's size.
    pub(crate) fn search(&self, offset: Offset, io: Io) -> Result<u64, ReadError> {
        if offset <= self.segment.base {
            return Ok(0);
        }
        let mut scanner = Scanner::new(&self.segment, self.floor_of(offset, io)?..self.size, io);
        while let Some((position, header)) = scanner.next_batch()? {
            if header.last_offset() >= offset {
                return Ok(position);
            }
        }
        Ok(self.size)
    }
}
