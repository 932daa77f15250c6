//! Writing a segment's indexes, as Kafka does. `aborts.rs` describes the third.
//!
//! Once more than `index.interval.bytes` have passed since the last entry, the next batch gets one:
//!
//! - `.index`: its last offset, as an int32 distance from the segment's base, and its position, an int32.
//! - `.timeindex`: the largest timestamp so far, an int64, and the last offset of the batch that brought it, an int32
//!   distance. This is left out unless the largest timestamp has risen. It is also written when the segment closes.

use std::io;
use std::path::PathBuf;

use kelpie_wire::batch::Header;
use kelpie_wire::{Offset, Timestamp};

use super::summary::Extent;
use super::{AbortedTransaction, Summary, aborts};
use crate::file_names::{ABORT_INDEX, OFFSET_INDEX, TIME_INDEX};
use crate::files;

const OFFSET_ENTRY_BYTES: usize = 8;
const TIME_ENTRY_BYTES: usize = 12;

/// An entry of both indexes at once. All three fields rise through a segment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Mark {
    /// The distance from the segment's base to the batch's last offset.
    pub(crate) offset_delta: u32,
    /// Where the batch begins.
    pub(crate) position: u32,
    /// The largest timestamp in the segment, up to and including the batch.
    pub(crate) max_timestamp: Timestamp,
}

impl Mark {
    /// Joins the contents of the two index files.
    pub(super) fn from_indexes(offsets: &[u8], times: &[u8]) -> Vec<Self> {
        let split = |entry: &[u8; OFFSET_ENTRY_BYTES]| {
            let entry = u64::from_be_bytes(*entry);
            ((entry >> 32) as u32, entry as u32)
        };
        let times =
            times.as_chunks::<TIME_ENTRY_BYTES>().0.iter().map(|&[time @ .., a, b, c, d]| {
                (Timestamp(i64::from_be_bytes(time)), u32::from_be_bytes([a, b, c, d]))
            });
        let (mut times, mut max_timestamp) = (times.peekable(), Timestamp::NONE);
        let join = |(offset_delta, position)| {
            while let Some((time, _)) = times.next_if(|&(_, delta)| delta <= offset_delta) {
                max_timestamp = time;
            }
            Self { offset_delta, position, max_timestamp }
        };
        offsets.as_chunks().0.iter().map(split).map(join).collect()
    }
}

/// Follows a segment as it grows. New entries stay in memory until [`Self::write`].
#[derive(Debug)]
pub(crate) struct Indexer {
    base: Offset,
    summary: Summary,
    offset_entries: Vec<u8>,
    time_entries: Vec<u8>,
    abort_entries: Vec<u8>,
}

impl Indexer {
    /// Carries on from what `summary` describes.
    pub(crate) fn resume(base: Offset, summary: Summary) -> Self {
        Self { base, summary, offset_entries: Vec::new(), time_entries: Vec::new(), abort_entries: Vec::new() }
    }

    pub(crate) fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Whether an index has reached `limit_bytes`, with room kept for the time index's closing entry.
    pub(crate) fn is_full(&self, limit_bytes: u64) -> bool {
        let has_room = |extent: Extent, bytes: usize| u64::from(extent.len) + bytes as u64 <= limit_bytes;
        !has_room(self.summary.offset_index, OFFSET_ENTRY_BYTES)
            || !has_room(self.summary.time_index, 2 * TIME_ENTRY_BYTES)
            || self.summary.abort_index.len > 0 && !has_room(self.summary.abort_index, aborts::ENTRY_BYTES)
    }

    /// Takes note of the segment's next batch, and gives its mark if it gets one.
    pub(crate) fn observe(&mut self, header: &Header, interval_bytes: u64) -> Option<Mark> {
        let summary = &mut self.summary;
        let position = summary.size;
        if position == 0 {
            summary.first_timestamp = Some(header.max_timestamp).filter(|&time| time > Timestamp::NONE);
        }
        if header.newest_record() > summary.max_timestamp {
            (summary.max_timestamp, summary.max_timestamp_offset) = (header.max_timestamp, header.last_offset());
        }
        summary.delete_horizon = summary.delete_horizon.into_iter().chain(header.delete_horizon()).min();
        (summary.last_batch_position, summary.next_offset) = (position, header.next_offset());
        summary.size += header.size as u32;
        if u64::from(position - summary.indexed_position) <= interval_bytes {
            return None;
        }
        let mark = Mark {
            offset_delta: (header.last_offset() - self.base) as u32,
            position,
            max_timestamp: summary.max_timestamp,
        };
        let entry = (u64::from(mark.offset_delta) << 32 | u64::from(position)).to_be_bytes();
        summary.indexed_position = position;
        summary.offset_index.extend(&entry);
        self.offset_entries.extend(entry);
        self.index_max_timestamp();
        Some(mark)
    }

    /// Takes note of a transaction that a marker in the segment aborts.
    pub(crate) fn observe_abort(&mut self, abort: AbortedTransaction) {
        let entry = abort.to_entry();
        self.summary.abort_index.extend(&entry);
        self.abort_entries.extend(entry);
    }

    /// Makes the time index end with the largest timestamp, which is where Kafka looks for a closed segment's.
    pub(crate) fn index_max_timestamp(&mut self) {
        let summary = &mut self.summary;
        if summary.max_timestamp > summary.indexed_timestamp {
            let start = self.time_entries.len();
            self.time_entries.extend(summary.max_timestamp.0.to_be_bytes());
            self.time_entries.extend(((summary.max_timestamp_offset - self.base) as u32).to_be_bytes());
            summary.time_index.extend(&self.time_entries[start..]);
            summary.indexed_timestamp = summary.max_timestamp;
        }
    }

    /// Adds the new entries to the segment's index files, in place of anything there that is not vouched for.
    pub(crate) fn write(&mut self, path_of: impl Fn(&str) -> PathBuf) -> io::Result<()> {
        let write = |kind, extent: Extent, entries: &[u8]| {
            files::write_from(&path_of(kind), u64::from(extent.len) - entries.len() as u64, entries)
        };
        write(OFFSET_INDEX, self.summary.offset_index, &self.offset_entries)?;
        write(TIME_INDEX, self.summary.time_index, &self.time_entries)?;
        match self.summary.abort_index.len {
            0 => files::remove(&path_of(ABORT_INDEX))?,
            _ => write(ABORT_INDEX, self.summary.abort_index, &self.abort_entries)?,
        }
        (self.offset_entries, self.time_entries, self.abort_entries) = Default::default();
        Ok(())
    }

    pub(crate) fn has_unwritten_entries(&self) -> bool {
        !self.offset_entries.is_empty() || !self.time_entries.is_empty() || !self.abort_entries.is_empty()
    }
}
