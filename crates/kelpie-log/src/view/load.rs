//! Loading batches from a segment's file, so that none is given out that has gone bad on the disk.
//!
//! A copy is always checked, which costs less than asking where its pages have been. A range that is to go by `sendfile`
//! is read and checked first, unless it has stayed cached since this process wrote or checked it.

use std::ops::Range;
use std::sync::Arc;

use kelpie_wire::batch::{BatchError, HEADER_BYTES, Header};
use kelpie_wire::{Bytes, Offset};

use super::{Boundary, Span, View};
use crate::segment::{COPY_LIMIT_BYTES, Checker, Scanner};
use crate::{FileRange, Io, ReadError, StorageError};

/// Some batches and the boundary after them, or the size of a first batch that does not fit.
type Fit<T> = Result<T, u64>;

/// Whole batches, from one segment.
#[derive(Debug, Clone)]
pub enum Loaded {
    /// In memory.
    Bytes(Bytes),
    /// Still in the file, to be sent from there.
    File(FileRange),
}

impl Loaded {
    pub(super) const NOTHING: Self = Self::Bytes(Bytes::new());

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
            Self::File(range) => {
                let mut bytes = Vec::new();
                range.read(&mut bytes, Io::Blocking).map_err(ReadError::into_storage)?;
                Ok(bytes.into())
            }
        }
    }
}

/// One load from one segment. Ranges here are of the file, and boundaries are the log's.
pub(super) struct Load<'a> {
    pub(super) view: &'a View,
    pub(super) span: &'a Span,
    /// It goes no further.
    pub(super) stop: Boundary,
    pub(super) asked: Offset,
    /// Whether a search has found that the first batch holds that offset.
    pub(super) is_sought: bool,
    pub(super) io: Io,
    /// Whether a copy has found its pages missing. That makes the kernel read them, so a later look would not show it.
    pub(super) has_missed: bool,
}

impl Load<'_> {
    /// The whole batches in a range of the log, and the boundary after them. If none fits, the first or nothing.
    pub(super) fn batches_in(
        &mut self,
        wanted: Range<u64>,
        at_least_one: bool,
    ) -> Result<Option<(Loaded, Boundary)>, ReadError> {
        let Span { segment, origin, .. } = self.span;
        let (start, mut end) = (wanted.start - origin, wanted.end - origin);
        loop {
            match self.within(start..end)? {
                Ok(loaded) => return Ok(Some(loaded)),
                Err(first_size) if first_size > self.stop.position - wanted.start => {
                    return Err(segment.note_bad_batch(start, BatchError::Truncated).into());
                }
                Err(first_size) if at_least_one => end = start + first_size,
                Err(_) => return Ok(None),
            }
        }
    }

    fn within(&mut self, wanted: Range<u64>) -> Result<Fit<(Loaded, Boundary)>, ReadError> {
        let Span { segment, origin, .. } = self.span;
        // A socket goes on reading a file's pages after `sendfile` returns, so they must be ones that cannot change.
        if wanted.end - wanted.start <= COPY_LIMIT_BYTES as u64
            || origin + wanted.end > self.view.high_watermark.position
        {
            return self.copy(wanted);
        }
        let fit = match (self.trusted_end(wanted.clone()), self.io) {
            (Some(fit), _) => fit,
            (None, Io::CachedOnly) => return Err(ReadError::Cold),
            // Now, while a failure can still be reported for this partition alone.
            (None, Io::Blocking) => self.checked_end(wanted.clone())?,
        };
        Ok(fit.map(|boundary| {
            let (range, end) = (wanted.start..boundary.position - origin, self.view.segment_end(self.span));
            (Loaded::File(FileRange { segment: Arc::clone(segment), range, origin: wanted.start, end }), boundary)
        }))
    }

    /// Reads all of `wanted`, and keeps the whole batches up to the first that is bad.
    fn copy(&mut self, wanted: Range<u64>) -> Result<Fit<(Loaded, Boundary)>, ReadError> {
        let (segment, mut bytes) = (&self.span.segment, Vec::new());
        let read = segment.read(wanted.clone(), &mut bytes, self.io);
        self.has_missed = matches!(read, Err(ReadError::Cold)) && segment.cached_file().is_some();
        read?;
        let first = Header::parse(&bytes).map_err(|cause| segment.note_bad_batch(wanted.start, cause))?;
        if first.size > bytes.len() {
            return Ok(Err(first.size as u64));
        }
        self.check_start(&first)?;
        let mut checker = Checker::new(segment, self.view.segment_end(self.span), self.asked, self.io);
        checker.check(wanted.start, &first, &bytes)?;
        // Only for a follower's large reads is it cheaper to ask than to check.
        let is_trusted = bytes.len() > COPY_LIMIT_BYTES && segment.is_trusted(wanted.clone());
        let (mut last, mut len) = (first, first.size);
        while let Ok(next) = Header::parse(&bytes[len..])
            && next.size <= bytes.len() - len
            && (is_trusted || checker.check(wanted.start + len as u64, &next, &bytes[len..]).is_ok())
        {
            (last, len) = (next, len + next.size);
        }
        bytes.truncate(len);
        Ok(Ok((Loaded::Bytes(bytes.into()), self.boundary(last.next_offset(), wanted.start + len as u64))))
    }

    /// The end of the last whole batch in `wanted`, if all before it may be sent unread.
    fn trusted_end(&self, wanted: Range<u64>) -> Option<Fit<Boundary>> {
        let Span { segment, origin, .. } = self.span;
        if !segment.may_be_trusted(wanted.start) {
            return None;
        }
        let fit = match origin + wanted.end == self.stop.position {
            true => Ok(self.stop),
            false => self.last_boundary_in(wanted.clone())?,
        };
        let end = fit.map_or(wanted.start + HEADER_BYTES as u64, |boundary| boundary.position - origin);
        segment.is_trusted(wanted.start..end).then_some(fit)
    }

    /// By headers alone, for a range that stops short of the segment's end. A check reports whatever fails here.
    fn last_boundary_in(&self, Range { start, end }: Range<u64>) -> Option<Fit<Boundary>> {
        let Span { segment, size, .. } = self.span;
        let mark = segment.last_mark(self.io, |mark| u64::from(mark.position) <= end).ok()?;
        let mut scanner = Scanner::new(segment, start.max(mark.map_or(0, |mark| mark.position.into()))..*size, self.io);
        loop {
            let (position, header) = scanner.next_batch().ok()??;
            if position + header.size as u64 > end {
                let boundary = self.boundary(header.base_offset, position);
                return Some(if position == start { Err(header.size as u64) } else { Ok(boundary) });
            }
        }
    }

    /// Checks the batches in `wanted`, and gives the end of the last that is whole and comes before any bad one.
    fn checked_end(&self, wanted: Range<u64>) -> Result<Fit<Boundary>, ReadError> {
        let (mut first, mut last) = (None, None);
        let visit = |header: &Header, end| {
            first.get_or_insert(*header);
            if end <= wanted.end {
                last = Some(self.boundary(header.next_offset(), end));
            }
        };
        let checked =
            self.span.segment.check_range(wanted.clone(), self.view.segment_end(self.span), self.asked, visit);
        let Some(first) = first else { return Err(checked.expect_err("a range that is not empty has a batch")) };
        self.check_start(&first)?;
        Ok(last.ok_or(first.size as u64))
    }

    /// A reader who goes on from its last load is due a batch that begins there or later. A search says if this is it.
    fn check_start(&self, first: &Header) -> Result<(), ReadError> {
        if first.base_offset < self.asked && !self.is_sought {
            self.view.seek(self.asked, self.io)?;
        }
        Ok(())
    }

    fn boundary(&self, offset: Offset, position: u64) -> Boundary {
        Boundary { offset, position: self.span.origin + position }
    }
}
