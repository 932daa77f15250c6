//! Reading batches, in two steps: find where they begin, and then load them from the cheapest source.

use std::ops::Range;
use std::sync::Arc;

use kelpie_wire::batch::{BatchError, HEADER_BYTES, Header};
use kelpie_wire::{Bytes, Offset};

use super::replay::Replay;
use super::tail::Recent;
use super::{Boundary, Span, View};
use crate::segment::Scanner;
use crate::{FileRange, Io, ReadError, StorageError};

/// Up to this size, copying batches into a response is cheaper than the extra system calls of `sendfile`.
pub const COPY_LIMIT_BYTES: usize = 32 << 10;

/// Where a reader is in a log, which spares a sequential one the index. A stale cursor is ignored.
#[derive(Debug, Clone, Default)]
pub struct Cursor {
    at: Option<(u64, Boundary)>,
    pub(super) replay: Option<Arc<Replay>>,
    /// If its last load was from the tail, the number there of the batch after.
    next_in_tail: Option<usize>,
}

/// Where loaded batches came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// The broker's own memory, since they were appended recently.
    Memory,
    /// The page cache.
    Cache,
    /// The disk: the reader waited for it, or it was read ahead for the reader.
    Disk,
    /// Tiered storage, which no load from a view reaches.
    Tier,
}

impl Cursor {
    /// The offset that it stands at. After a load that gave batches, that is where they end.
    pub fn offset(&self) -> Offset {
        self.at.map_or(Offset(0), |(_, at)| at.offset)
    }

    /// Where its last load got its batches.
    pub fn source(&self) -> Source {
        match (self.next_in_tail, &self.replay) {
            (Some(_), _) => Source::Memory,
            (None, None) => Source::Cache,
            (None, Some(_)) => Source::Disk,
        }
    }
}

/// Where a read begins, and how far it may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub(super) position: u64,
    bound: Boundary,
}

impl Place {
    /// The bytes that there are to read, in all segments.
    pub fn available_bytes(self) -> u64 {
        self.bound.position - self.position
    }
}

/// How much to load.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit {
    /// Batches are added while they fit in this.
    pub max_bytes: usize,
    /// Whether the first batch is loaded even if it does not fit, so that a reader always progresses (KIP-74).
    pub at_least_one: bool,
}

/// Whole batches, from one segment.
#[derive(Debug, Clone)]
pub enum Loaded {
    /// In memory.
    Bytes(Bytes),
    /// Still in the file, to be sent from there.
    File(FileRange),
}

impl Loaded {
    const NOTHING: Self = Self::Bytes(Bytes::new());

    /// Their size.
    pub fn len(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::File(range) => range.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes themselves. Blocks if they are in the file.
    pub fn into_bytes(self) -> Result<Bytes, StorageError> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::File(FileRange { segment, range, .. }) => {
                let mut bytes = Vec::new();
                segment.read(range, &mut bytes, Io::Blocking).map_err(ReadError::into_storage)?;
                Ok(bytes.into())
            }
        }
    }
}

impl View {
    /// Finds the first batch that ends at or after `offset`, which must not be before the log's start.
    pub fn locate(&self, offset: Offset, bound: Boundary, cursor: &mut Cursor, io: Io) -> Result<Place, ReadError> {
        assert!(offset >= self.local_start(), "offset {offset} is not on this disk");
        if offset >= bound.offset {
            return Ok(Place { position: bound.position, bound });
        }
        let position = match cursor.at {
            Some((generation, at)) if generation == self.generation && at.offset == offset => at.position,
            _ => {
                let position = self.position_of(offset, io)?;
                *cursor = Cursor { at: Some((self.generation, Boundary { offset, position })), ..Cursor::default() };
                position
            }
        };
        Ok(Place { position: position.clamp(self.span(0).origin, bound.position), bound })
    }

    /// The bytes from a place that [`Self::locate`] found to the end of its segment, which is as far as one load goes.
    pub fn bytes_in_segment(&self, place: Place) -> u64 {
        self.span(self.span_of_position(place.position)).end() - place.position
    }

    /// Whether so many bytes from a place reach past the high watermark, and so would be copied whatever their size.
    pub fn passes_high_watermark(&self, place: Place, bytes: usize) -> bool {
        place.position + bytes as u64 > self.high_watermark.position
    }

    /// Loads whole batches from a place that [`Self::locate`] found in this view, and moves the cursor past them.
    pub fn load(&self, place: Place, limit: Limit, cursor: &mut Cursor, io: Io) -> Result<Loaded, ReadError> {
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
            return Ok(Loaded::Bytes(bytes));
        }

        let load = |wanted| self.load_within(span, wanted, stop, cursor.replay.is_some(), io);
        let mut loaded = load(wanted)?;
        // A batch that claims more than is left is damaged.
        if let Err(first_size) = loaded
            && first_size <= left
        {
            if !limit.at_least_one {
                return Ok(Loaded::NOTHING);
            }
            loaded = load(place.position..place.position + first_size)?;
        }
        let (loaded, end) =
            loaded.map_err(|_| span.segment.damaged(place.position - span.origin, BatchError::Truncated))?;
        if loaded.len() > limit.max_bytes && !limit.at_least_one {
            return Ok(Loaded::NOTHING);
        }
        cursor.at = Some((self.generation, end));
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

    /// The whole batches in `wanted` and the boundary after them, or else the size of the first, which does not fit.
    fn load_within(
        &self,
        span: &Span,
        wanted: Range<u64>,
        stop: Boundary,
        in_replay: bool,
        io: Io,
    ) -> Result<Fit<Loaded>, ReadError> {
        let is_small = wanted.end - wanted.start <= COPY_LIMIT_BYTES as u64;
        // A socket goes on reading a file's pages after `sendfile` returns, so they must be ones that cannot change.
        if is_small || wanted.end > self.high_watermark.position {
            return Ok(span.copy(wanted, io)?.map(|(bytes, end)| (Loaded::Bytes(bytes), end)));
        }
        // Once a response has begun, a failure can only close the connection, with every other partition on it.
        if io == Io::CachedOnly && span.segment.has_failed() {
            return Err(ReadError::Cold);
        }
        let end = if wanted.end == stop.position { Ok(stop) } else { span.last_boundary_in(wanted.clone(), io)? };
        let range = |end: Boundary| wanted.start - span.origin..end.position - span.origin;
        let fit = end.map(|end| (FileRange { segment: Arc::clone(&span.segment), range: range(end), in_replay }, end));
        if let (Ok((range, _)), Io::Blocking) = (&fit, io) {
            // Now, while a failure can still be reported for this partition alone.
            range.warm()?;
        }
        Ok(fit.map(|(range, end)| (Loaded::File(range), end)))
    }
}

/// Some batches and the boundary after them, or the size of a first batch that does not fit.
type Fit<T> = Result<(T, Boundary), u64>;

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

    /// Reads all of `wanted`, and keeps the whole batches.
    pub(super) fn copy(&self, wanted: Range<u64>, io: Io) -> Result<Fit<Bytes>, ReadError> {
        let (start, mut bytes) = (wanted.start - self.origin, Vec::new());
        self.segment.read(start..wanted.end - self.origin, &mut bytes, io)?;
        let mut last = Header::parse(&bytes).map_err(|cause| self.segment.damaged(start, cause))?;
        if last.size > bytes.len() {
            return Ok(Err(last.size as u64));
        }
        let mut len = last.size;
        while let Ok(next) = Header::parse(&bytes[len..])
            && next.size <= bytes.len() - len
        {
            (last, len) = (next, len + next.size);
        }
        bytes.truncate(len);
        Ok(Ok((bytes.into(), Boundary { offset: last.next_offset(), position: wanted.start + len as u64 })))
    }

    /// The end of the last whole batch in `wanted`, which stops short of the segment's end.
    fn last_boundary_in(&self, wanted: Range<u64>, io: Io) -> Result<Result<Boundary, u64>, ReadError> {
        let (start, end) = (wanted.start - self.origin, wanted.end - self.origin);
        let mark = self.segment.last_mark(io, |mark| u64::from(mark.position) <= end)?;
        let mut scanner =
            Scanner::new(&self.segment, start.max(mark.map_or(0, |mark| mark.position.into()))..self.size, io);
        while let Some((position, header)) = scanner.next_batch()? {
            if position + header.size as u64 > end {
                let boundary = Boundary { offset: header.base_offset, position: self.origin + position };
                return Ok(if position == start { Err(header.size as u64) } else { Ok(boundary) });
            }
        }
        unreachable!("the last batch ends after the range does")
    }
}
