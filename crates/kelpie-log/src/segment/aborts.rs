//! `<base offset>.txnindex`: the transactions that a segment's markers abort, in the order of those markers.
//!
//! An entry is an int16 version, 0, and the four int64s of [`AbortedTransaction`]. Without aborts there is no file.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::Ordering::Relaxed;

use kelpie_host::fs::File;
use kelpie_wire::{Offset, ProducerId};

use super::index::Entry;
use super::{Naming, Segment, Summary};
use crate::file_names::ABORT_INDEX;
use crate::{Io, ReadError};

pub(super) const ENTRY_BYTES: usize = 34;
const VERSION: [u8; 2] = 0_i16.to_be_bytes();

/// A transaction whose records a `read_committed` consumer must skip.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AbortedTransaction {
    /// Whose it was.
    pub producer: ProducerId,
    /// Where it began.
    pub first_offset: Offset,
    /// Where its marker is.
    pub last_offset: Offset,
    /// Every transaction that began before this offset had ended with that marker or sooner.
    pub(crate) last_stable: Offset,
}

impl AbortedTransaction {
    pub(super) fn to_entry(self) -> Vec<u8> {
        let fields = [self.producer.0, self.first_offset.0, self.last_offset.0, self.last_stable.0];
        [&VERSION, fields.map(i64::to_be_bytes).as_flattened()].concat()
    }

    fn from_entry(entry: &[u8; ENTRY_BYTES]) -> Self {
        let field = |number: usize| i64::from_be_bytes(entry[VERSION.len()..].as_chunks().0[number]);
        let [first_offset, last_offset, last_stable] = [1, 2, 3].map(field).map(Offset);
        Self { producer: ProducerId(field(0)), first_offset, last_offset, last_stable }
    }
}

impl Entry for AbortedTransaction {
    fn is_within(&self, summary: &Summary) -> bool {
        self.last_offset < summary.next_offset
    }

    fn any_within(summary: &Summary) -> bool {
        summary.abort_index.len > 0
    }
}

impl Segment {
    /// Adds the aborts that overlap `offsets` to `found`. Breaks off if no later segment can have any.
    ///
    /// `work_out` gives the aborts up to a position, in case the file is damaged.
    pub(crate) fn collect_aborts(
        &self,
        offsets: &Range<Offset>,
        found: &mut Vec<AbortedTransaction>,
        io: Io,
        work_out: impl Fn(u64) -> Result<Vec<AbortedTransaction>, ReadError>,
    ) -> Result<ControlFlow<()>, ReadError> {
        if !self.has_aborts.load(Relaxed) {
            return Ok(ControlFlow::Continue(()));
        }
        let search = |aborts: &[AbortedTransaction], absent: Option<&Summary>| {
            if absent.is_some_and(|absent| offsets.start < absent.next_offset) {
                return Err(ReadError::Cold);
            }
            Ok(aborts[aborts.partition_point(|abort| abort.last_offset < offsets.start)..].iter().try_for_each(
                |abort| {
                    found.extend((abort.first_offset < offsets.end).then_some(abort));
                    if abort.last_stable >= offsets.end { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                },
            ))
        };
        let load = |written: &Summary| self.read_aborts(written).map_or_else(|| work_out(written.size.into()), Ok);
        self.aborts.search(io, &self.caches.indexes, search, load)
    }

    pub(crate) fn push_abort(&self, abort: AbortedTransaction) {
        self.aborts.push(abort);
        self.has_aborts.store(true, Relaxed);
    }

    fn read_aborts(&self, written: &Summary) -> Option<Vec<AbortedTransaction>> {
        let entries = match &*self.naming.lock() {
            Naming::Named => {
                File::open(self.path_of(ABORT_INDEX)).ok().and_then(|file| written.abort_index.read(&file))
            }
            Naming::Retired { aborts, .. } => aborts.as_ref().and_then(|file| written.abort_index.read(file)),
        };
        self.indexes_damaged.fetch_or(entries.is_none(), Relaxed);
        Some(entries?.as_chunks().0.iter().map(AbortedTransaction::from_entry).collect())
    }
}
