//! Parts of a segment that go to a socket without passing through this process.

use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use kelpie_host::fs::{self, Outgoing};

use super::{Segment, SegmentEnd};
use crate::error::Doing;
use crate::{Io, ReadError, StorageError};

/// Bytes of a segment, below the high watermark. They stay readable even if the segment is deleted.
///
/// They were good when they were loaded. Any that have left the page cache since are checked again on their way out.
#[derive(Debug, Clone)]
pub struct FileRange {
    pub(crate) segment: Arc<Segment>,
    pub(crate) range: Range<u64>,
    /// Where its first batch begins, however much has been sent.
    pub(crate) origin: u64,
    pub(crate) end: SegmentEnd,
}

/// A [`FileRange`] that was good and in memory a moment ago, so that sending it does not wait for the disk.
#[derive(Debug)]
pub struct WarmRange(Outgoing);

impl FileRange {
    /// Its size.
    pub fn len(&self) -> usize {
        (self.range.end - self.range.start) as usize
    }

    /// Whether nothing is left of it.
    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// Its first `max_bytes`, or all of it.
    pub fn prefix(&self, max_bytes: usize) -> Self {
        let end = self.range.start + self.len().min(max_bytes) as u64;
        Self { range: self.range.start..end, ..self.clone() }
    }

    /// Drops bytes that have been sent from its start.
    pub fn advance(&mut self, bytes: usize) {
        self.range.start += bytes as u64;
    }

    /// Copies it into `buffer`, in place of its contents.
    pub fn read(&self, buffer: &mut Vec<u8>, io: Io) -> Result<(), ReadError> {
        match io {
            Io::CachedOnly => {
                self.segment.read(self.range.clone(), buffer, io)?;
                // Asked afterwards, since the read itself may have brought pages back.
                if self.segment.is_trusted(self.range.clone()) { Ok(()) } else { Err(ReadError::Cold) }
            }
            Io::Blocking => self.check().and_then(|()| self.segment.read(self.range.clone(), buffer, io)),
        }
    }

    /// Never blocks, and gives `None` unless the whole range has stayed in memory since it was written or checked.
    pub fn if_warm(&self) -> Option<WarmRange> {
        let file = self.segment.cached_file().filter(|file| self.segment.trust.covers(file, self.range.clone()))?;
        Outgoing::cached(file, self.range.clone()).map(WarmRange)
    }

    /// Blocks until the whole range is in memory, and checked.
    pub fn warm(&self) -> Result<WarmRange, StorageError> {
        self.check().map_err(ReadError::into_storage)?;
        let warm = Outgoing::blocking(self.segment.file()?, self.range.clone());
        warm.map(WarmRange).inspect_err(|_| self.segment.note_failure()).doing("read", self.segment.path())
    }

    /// Checks every batch that it has a part of, unless there is no need.
    fn check(&self) -> Result<(), ReadError> {
        let Self { segment, range, origin, end } = self;
        if segment.is_trusted(range.clone()) {
            return Ok(());
        }
        let mark = segment.last_mark(Io::Blocking, |mark| u64::from(mark.position) <= range.start)?;
        let from = mark.map_or(0, |mark| u64::from(mark.position)).max(*origin);
        segment.check_range(from..range.end, *end, segment.base, |_, _| ())
    }
}

impl WarmRange {
    /// Whether all of it has been sent.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Sends as much as the socket takes, first of `preface` and then of the range. Says how much of the range.
    pub fn send_after(&mut self, preface: &mut &[u8], socket: BorrowedFd<'_>) -> io::Result<usize> {
        while !preface.is_empty() {
            *preface = &preface[fs::send_more(socket, preface)?..];
        }
        self.0.send(socket)
    }
}
