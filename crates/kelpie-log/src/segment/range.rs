//! Parts of a segment that go to a socket without passing through this process.

use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use super::Segment;
use crate::StorageError;
use crate::error::Doing;
use crate::os::{self, Outgoing};
use crate::{Io, ReadError};

/// Bytes of a segment, below the high watermark. They stay readable even if the segment is deleted.
#[derive(Debug, Clone)]
pub struct FileRange {
    pub(crate) segment: Arc<Segment>,
    pub(crate) range: Range<u64>,
    /// Whether pages near it may be on their way from the disk.
    pub(crate) in_replay: bool,
}

/// A [`FileRange`] that was in memory a moment ago, so that sending it does not wait for the disk.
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
        self.segment.read(self.range.clone(), buffer, io)
    }

    /// Never blocks, and gives `None` unless the whole range is in memory.
    pub fn if_warm(&self) -> Option<WarmRange> {
        Outgoing::cached(self.segment.cached_file()?, self.range.clone(), self.in_replay).map(WarmRange)
    }

    /// Blocks until the whole range is in memory.
    pub fn warm(&self) -> Result<WarmRange, StorageError> {
        let warm = Outgoing::blocking(self.segment.file()?, self.range.clone());
        warm.map(WarmRange).inspect_err(|_| self.segment.note_failure()).doing("read", self.segment.path())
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
            *preface = &preface[os::send_more(socket, preface)?..];
        }
        self.0.send(socket)
    }
}
