//! Walking from one batch's header to the next, with few and small reads.

use std::ops::Range;
use std::sync::Arc;

use kelpie_wire::batch::{Batch, BatchError, HEADER_BYTES, Header, Marker};
use kelpie_wire::{Offset, crc32c};

use super::indexer::Mark;
use super::{Checker, Segment, SegmentEnd};
use crate::{Io, ReadError};

/// One read of this size covers the batches between two marks, at the default index interval.
const WINDOW_BYTES: usize = 4096 + 2 * HEADER_BYTES;
/// Up to this size, reading a batch on the chance that it is wanted costs little more than reading its header.
const MAX_GUESS_BYTES: u64 = 64 << 10;
/// A walk that needs more reads than this is too long for a network thread.
const MAX_CACHED_READS: u32 = 32;
/// How much is read at a time for a check, which is also the largest batch that a network thread checks.
const CHECK_BYTES: u64 = 256 << 10;

pub(crate) struct Scanner<'a> {
    segment: &'a Arc<Segment>,
    io: Io,
    /// What is left to walk. Both ends are boundaries between batches.
    remaining: Range<u64>,
    window: Vec<u8>,
    window_position: u64,
    /// After a small batch, more small ones are likely, and one read gets all their headers.
    last_was_small: bool,
    reads: u32,
    checker: Option<Checker<'a>>,
    /// The caller will want every batch that begins before this.
    wanted_until: u64,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(segment: &'a Arc<Segment>, range: Range<u64>, io: Io) -> Self {
        Self {
            segment,
            io,
            remaining: range,
            window: Vec::new(),
            window_position: 0,
            last_was_small: false,
            reads: 0,
            checker: None,
            wanted_until: 0,
        }
    }

    /// Has it read each batch whole, and give only those that pass the check. It reads in bulk up to `wanted_until`.
    pub(crate) fn checking(self, checker: Checker<'a>, wanted_until: u64) -> Self {
        Self { checker: Some(checker), wanted_until, ..self }
    }

    /// Passes over a mark's batch unread, if it is large and the next mark's follows it. One read then has all of that.
    pub(crate) fn pass_over(&mut self, marks: [Option<Mark>; 3]) -> Result<(), ReadError> {
        let [Some(unwanted), Some(next), after] = marks else { return Ok(()) };
        let (position, Range { start, end }) = (u64::from(next.position), self.remaining.clone());
        let header = position..position + HEADER_BYTES as u64;
        if position < start + 2 * WINDOW_BYTES as u64 || header.end > end {
            return Ok(());
        }
        let likely_end = after.map_or(end, |mark| end.min(mark.position.into()));
        let read_to = if likely_end - position <= MAX_GUESS_BYTES { likely_end } else { header.end };
        let follows = self.segment.base + i64::from(unwanted.offset_delta) + 1;
        if Header::parse(self.bytes(header, read_to)?).is_ok_and(|header| header.base_offset == follows) {
            self.remaining.start = position;
            self.checker.iter_mut().for_each(Checker::skip);
        }
        Ok(())
    }

    /// The next batch's position and header.
    pub(crate) fn next_batch(&mut self) -> Result<Option<(u64, Header)>, ReadError> {
        let Range { start: position, end } = self.remaining;
        if position >= end {
            return Ok(None);
        }
        self.segment.flaw_after(position)?;
        let up_to = |bytes: usize| end.min(position + bytes as u64);
        let worth_reading = up_to(if self.last_was_small { WINDOW_BYTES } else { HEADER_BYTES });
        let header = Header::parse(self.bytes(position..up_to(HEADER_BYTES), worth_reading)?)
            .and_then(
                |header| if header.size as u64 > end - position { Err(BatchError::Truncated) } else { Ok(header) },
            )
            .map_err(|cause| match self.checker {
                Some(_) => self.segment.note_bad_batch(position, cause),
                None => self.segment.damaged(position, cause),
            })?;
        self.last_was_small = header.size < WINDOW_BYTES / 2;
        if self.checker.is_some() {
            self.check(position, &header)?;
        }
        self.remaining.start += header.size as u64;
        Ok(Some((position, header)))
    }

    /// The body of a batch that [`Self::next_batch`] gave.
    pub(crate) fn body(&mut self, position: u64, header: &Header) -> Result<&[u8], ReadError> {
        let end = position + header.size as u64;
        self.bytes(position + HEADER_BYTES as u64..end, end)
    }

    /// The marker in a batch that [`Self::next_batch`] gave, if it has one.
    pub(crate) fn marker(&mut self, position: u64, header: &Header) -> Result<Option<Marker>, ReadError> {
        if !header.attributes.is_marker() {
            return Ok(None);
        }
        let batch = Batch { header: *header, body: self.body(position, header)?.to_vec().into() };
        let marker = batch.verify().and_then(|()| Marker::from_batch(&batch));
        Ok(marker.map_err(|cause| self.segment.damaged(position, cause))?)
    }

    /// A piece at a time, since a damaged length may claim the whole segment.
    fn check(&mut self, position: u64, header: &Header) -> Result<(), ReadError> {
        if self.io == Io::CachedOnly && header.size as u64 > CHECK_BYTES {
            return Err(ReadError::Cold);
        }
        let (mut from, end) = (position + HEADER_BYTES as u64, position + header.size as u64);
        let mut checksum = header.checksum_with(&[]);
        let ahead_bytes = if self.last_was_small { WINDOW_BYTES } else { HEADER_BYTES };
        while from < end {
            let to = end.min(from + CHECK_BYTES);
            let read_to = self.remaining.end.min(to + ahead_bytes as u64);
            checksum = crc32c::extend(checksum, self.bytes(from..to, read_to)?);
            from = to;
        }
        let after = self.window.get((end - self.window_position) as usize..).unwrap_or_default();
        self.checker.as_mut().map_or(Ok(()), |checker| checker.check_summed(position, header, checksum, after))
    }

    /// Gives `needed`. If that takes a read, reads on as far as `read_to`.
    fn bytes(&mut self, needed: Range<u64>, read_to: u64) -> Result<&[u8], ReadError> {
        if needed.start < self.window_position || needed.end > self.window_position + self.window.len() as u64 {
            self.reads += 1;
            if self.io == Io::CachedOnly && self.reads > MAX_CACHED_READS {
                return Err(ReadError::Cold);
            }
            let read_to = read_to.max(self.wanted_until.min(needed.start + CHECK_BYTES));
            self.segment.read(needed.start..read_to, &mut self.window, self.io)?;
            self.window_position = needed.start;
        }
        let within = |position: u64| (position - self.window_position) as usize;
        Ok(&self.window[within(needed.start)..within(needed.end)])
    }
}

impl Segment {
    /// Walks from `position` to `end`, and gives only batches that pass the check. The first probably begins at `asked`.
    pub(crate) fn checked_batches(self: &Arc<Self>, position: u64, asked: Offset, end: SegmentEnd) -> Scanner<'_> {
        Scanner::new(self, position..end.size, Io::Blocking)
            .checking(Checker::new(self, end, asked, Io::Blocking), end.size)
    }

    /// Checks the batches that begin in `range`, itself beginning with one, and trusts the good ones from then on. Blocks.
    ///
    /// Each is shown to `visit` with the position after it. It ends at the first that is bad.
    pub(crate) fn check_range(
        self: &Arc<Self>,
        range: Range<u64>,
        end: SegmentEnd,
        asked: Offset,
        mut visit: impl FnMut(&Header, u64),
    ) -> Result<(), ReadError> {
        let (ticket, mut reached) = (self.trust.ticket(&*self.file()?), range.start);
        let checker = Checker::new(self, end, asked, Io::Blocking);
        let mut scanner = Scanner::new(self, range.start..end.size, Io::Blocking).checking(checker, range.end);
        let mut walk = || {
            while reached < range.end
                && let Some((_, header)) = scanner.next_batch()?
            {
                reached += header.size as u64;
                visit(&header, reached);
            }
            Ok(())
        };
        let outcome = walk();
        if let Some(ticket) = ticket.filter(|_| reached > range.start) {
            self.trust.note_checked(ticket, range.start..reached);
        }
        outcome
    }
}
