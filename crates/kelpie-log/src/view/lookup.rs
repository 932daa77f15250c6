//! Finding a record by its time.
//!
//! Timestamps may come in any order, but their running maximum only rises. So one binary search finds the first
//! segment that reaches a time, and another the first mark. Deleted records still count toward those maximums, which
//! is why a search that finds nothing in its segment goes on to the next.

use std::ops::ControlFlow;

use kelpie_wire::batch::{self, BatchError, Header, MAX_DECOMPRESSED_BYTES, Moment};
use kelpie_wire::{LeaderEpoch, Offset, Timestamp};

use super::{Boundary, Span, View};
use crate::segment::Scanner;
use crate::{Io, ReadError};

/// The most of a batch that a network thread reads or decompresses.
const MAX_CACHED_BATCH_BYTES: usize = 256 << 10;

/// The record that a lookup found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Found {
    /// Its offset.
    pub offset: Offset,
    /// Its time.
    pub timestamp: Timestamp,
    /// The epoch in which it was appended.
    pub leader_epoch: LeaderEpoch,
}

impl View {
    /// The first undeleted record below `bound` whose timestamp is at or after `time`.
    pub fn find_time(&self, time: Timestamp, bound: Boundary, io: Io) -> Result<Option<Found>, ReadError> {
        let first = self.closed.partition_point(|span| span.running_max_timestamp < time);
        for span in self.live_spans(first, bound).filter(|span| span.max_timestamp >= time) {
            let marks = span.segment.last_mark_and_next(io, |mark| mark.max_timestamp < time)?;
            let from = self.live_floor(span, io)?.max(marks[0].map_or(0, |mark| mark.position.into()));
            let mut scanner = Scanner::new(&span.segment, from..span.size_below(bound), io);
            scanner.pass_over(marks)?;
            while let Some((position, header)) = scanner.next_batch()? {
                if header.newest_record() >= time && header.last_offset() >= self.start {
                    let is_match = |record: Moment| record.timestamp >= time && record.offset >= self.start;
                    if let Some(Moment { offset, timestamp }) =
                        span.find_record(&mut scanner, position, &header, io, is_match)?
                    {
                        return Ok(Some(Found { offset, timestamp, leader_epoch: header.leader_epoch }));
                    }
                }
            }
        }
        Ok(None)
    }

    /// The first of the undeleted records below `bound` that have the largest timestamp.
    pub fn find_max_timestamp(&self, bound: Boundary, io: Io) -> Result<Option<Found>, ReadError> {
        let find_largest = |measure: &dyn Fn(&Span) -> Result<Timestamp, ReadError>| {
            let mut times = self.live_spans(0, bound).map(measure);
            let largest = times.try_fold(Timestamp::NONE, |largest, time| time.map(|time| largest.max(time)))?;
            if largest > Timestamp::NONE { self.find_time(largest, bound, io) } else { Ok(None) }
        };
        match find_largest(&|span| span.max_timestamp_below(bound, io))? {
            Some(found) => Ok(Some(found)),
            // Only deleted records have that time, so the segment that holds the log's start must be read.
            None => find_largest(&|span| match span.segment.base < self.start {
                true => self.max_live_timestamp(span, bound, io),
                false => span.max_timestamp_below(bound, io),
            }),
        }
    }

    /// The segments, from the given one on, that may have an undeleted record below `bound`.
    fn live_spans(&self, from: usize, bound: Boundary) -> impl Iterator<Item = &Span> {
        let spans = self.spans_from(from.max(self.span_of_offset(self.start)));
        spans.take_while(move |span| span.origin < bound.position && self.start < bound.offset)
    }

    /// A position in the segment at or before its first undeleted record.
    fn live_floor(&self, span: &Span, io: Io) -> Result<u64, ReadError> {
        if span.segment.base < self.start { span.floor_of(self.start, io) } else { Ok(0) }
    }

    fn max_live_timestamp(&self, span: &Span, bound: Boundary, io: Io) -> Result<Timestamp, ReadError> {
        let mut scanner = Scanner::new(&span.segment, self.live_floor(span, io)?..span.size_below(bound), io);
        let mut largest = Timestamp::NONE;
        while let Some((position, header)) = scanner.next_batch()? {
            if header.base_offset >= self.start {
                largest = largest.max(header.newest_record());
            } else if header.last_offset() >= self.start {
                span.find_record(&mut scanner, position, &header, io, |record| {
                    if record.offset >= self.start {
                        largest = largest.max(record.timestamp);
                    }
                    false
                })?;
            }
        }
        Ok(largest)
    }
}

impl Span {
    /// The largest timestamp in the segment below `bound`, deleted records included.
    fn max_timestamp_below(&self, bound: Boundary, io: Io) -> Result<Timestamp, ReadError> {
        let size = self.size_below(bound);
        if size == self.size {
            return Ok(self.max_timestamp);
        }
        let mark = self.segment.last_mark(io, |mark| u64::from(mark.position) < size)?;
        let (from, mut largest) = mark.map_or((0, Timestamp::NONE), |mark| (mark.position.into(), mark.max_timestamp));
        let mut scanner = Scanner::new(&self.segment, from..size, io);
        while let Some((_, header)) = scanner.next_batch()? {
            largest = largest.max(header.newest_record());
        }
        Ok(largest)
    }

    /// The batch's first record that matches.
    fn find_record(
        &self,
        scanner: &mut Scanner<'_>,
        position: u64,
        header: &Header,
        io: Io,
        mut is_match: impl FnMut(Moment) -> bool,
    ) -> Result<Option<Moment>, ReadError> {
        let limit_bytes = match io {
            Io::CachedOnly if header.size > MAX_CACHED_BATCH_BYTES => return Err(ReadError::Cold),
            Io::CachedOnly => MAX_CACHED_BATCH_BYTES,
            Io::Blocking => MAX_DECOMPRESSED_BYTES,
        };
        let found = batch::skim(header, scanner.body(position, header)?, limit_bytes, |record| {
            if is_match(record.moment) { ControlFlow::Break(record.moment) } else { ControlFlow::Continue(()) }
        });
        found.map_err(|cause| match cause {
            BatchError::Expansion { .. } if io == Io::CachedOnly => ReadError::Cold,
            cause => self.segment.damaged(position, cause).into(),
        })
    }
}
