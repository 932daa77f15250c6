//! Holding a segment's three indexes against its batches, in one pass over both.
//!
//! Kafka and Kelpie choose different batches to index, so each entry is checked for being true, not for being expected.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use kelpie_host::fs;
use kelpie_wire::batch::Header;
use kelpie_wire::{Offset, Timestamp};

use super::Fault;
use crate::file_names::{self, ABORT_INDEX, OFFSET_INDEX, TIME_INDEX};
use crate::files;

pub(super) struct Indexes {
    base: Offset,
    /// An offset, and the position of a batch at or before that offset's.
    offsets: Entries<8>,
    /// The same entries' offsets, each of which is the last of some batch.
    indexed_offsets: VecDeque<i64>,
    /// The largest time so far, and an offset in the batch that has it.
    times: Entries<12>,
    max_timestamp: Timestamp,
    /// A version, a producer, a first offset, its marker's offset, and a last stable offset.
    aborts: Entries<34>,
    lacks_an_abort: bool,
}

/// The entries that no batch has accounted for yet.
struct Entries<const BYTES: usize> {
    path: PathBuf,
    left: VecDeque<[u8; BYTES]>,
    is_sound: bool,
}

impl<const BYTES: usize> Entries<BYTES> {
    /// A file that is missing has none. Kafka pads one that is in use with zeros.
    fn read(path: PathBuf) -> Self {
        let contents = files::if_present(fs::read(&path)).map(Option::unwrap_or_default);
        let (entries, rest) = contents.as_deref().unwrap_or_default().as_chunks();
        let used = entries.iter().rposition(|entry| *entry != [0; BYTES]).map_or(0, |last| last + 1);
        Self { left: entries[..used].iter().copied().collect(), is_sound: contents.is_ok() && rest.is_empty(), path }
    }

    fn fault(&self) -> Option<Fault> {
        (!self.is_sound || !self.left.is_empty())
            .then(|| Fault::mendable(&self.path, "does not agree with its segment"))
    }
}

impl Indexes {
    pub(super) fn read(folder: &Path, base: Offset) -> Self {
        let path = |kind| file_names::path_for(folder, base, kind);
        let offsets = Entries::read(path(OFFSET_INDEX));
        Self {
            base,
            indexed_offsets: offsets.left.iter().map(|entry| number(&entry[..4])).collect(),
            offsets,
            times: Entries::read(path(TIME_INDEX)),
            max_timestamp: Timestamp::NONE,
            aborts: Entries::read(path(ABORT_INDEX)),
            lacks_an_abort: false,
        }
    }

    /// `abort` is given for an abort's marker, and says whether its transaction has records.
    pub(super) fn observe(&mut self, position: u64, header: &Header, abort: Option<bool>) {
        let (first, last) = (header.base_offset - self.base, header.last_offset() - self.base);
        let max_timestamp = self.max_timestamp.max(header.max_timestamp);
        self.max_timestamp = max_timestamp;
        self.offsets.left.pop_front_if(|entry| number(&entry[4..]) as u64 == position && number(&entry[..4]) >= last);
        self.indexed_offsets.pop_front_if(|offset| *offset == last);
        self.times
            .left
            .pop_front_if(|it| number(&it[..8]) == max_timestamp.0 && (first..=last).contains(&number(&it[8..])));
        if let Some(has_records) = abort {
            let (producer, offset) = (header.producer.producer().id.0, header.base_offset.0);
            let is_its = |it: &mut [u8; 34]| {
                number(&it[2..10]) == producer && number(&it[10..18]) <= offset && number(&it[18..26]) == offset
            };
            self.lacks_an_abort |= self.aborts.left.pop_front_if(is_its).is_none() && has_records;
        }
    }

    pub(super) fn faults(mut self, may_be_behind: bool) -> Vec<Fault> {
        self.offsets.is_sound &= self.indexed_offsets.is_empty();
        self.aborts.is_sound &= may_be_behind || !self.lacks_an_abort;
        // A segment without times may have one entry that says so.
        self.times.left.retain(|entry| number(&entry[..8]) != Timestamp::NONE.0);
        [self.offsets.fault(), self.times.fault(), self.aborts.fault()].into_iter().flatten().collect()
    }
}

fn number(big_endian: &[u8]) -> i64 {
    big_endian.iter().fold(0, |number, &byte| number << 8 | i64::from(byte))
}
