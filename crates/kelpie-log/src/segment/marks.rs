//! Searching a segment's marks, which say where some offsets and times are in it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use kelpie_host::fs::File;

use super::index::Entry;
use super::indexer::Mark;
use super::{Indexer, Naming, Scanner, Segment, Summary};
use crate::file_names::{OFFSET_INDEX, TIME_INDEX};
use crate::{Io, ReadError};

/// How far apart the marks are that stand in for a damaged index.
const STAND_IN_INTERVAL_BYTES: u64 = 4096;

impl Entry for Mark {
    fn is_within(&self, summary: &Summary) -> bool {
        self.position < summary.size
    }

    fn any_within(summary: &Summary) -> bool {
        summary.offset_index.len > 0
    }
}

impl Segment {
    /// The last mark for which `is_before` holds. It must hold for all marks up to some point, and for none after.
    pub(crate) fn last_mark(
        self: &Arc<Self>,
        io: Io,
        is_before: impl Fn(&Mark) -> bool,
    ) -> Result<Option<Mark>, ReadError> {
        self.last_mark_and_next(io, is_before).map(|[last, ..]| last)
    }

    /// As [`Self::last_mark`], with the two marks that follow it.
    pub(crate) fn last_mark_and_next(
        self: &Arc<Self>,
        io: Io,
        is_before: impl Fn(&Mark) -> bool,
    ) -> Result<[Option<Mark>; 3], ReadError> {
        let search = |marks: &[Mark], absent: Option<&Summary>| match marks.partition_point(&is_before).checked_sub(1) {
            None if absent.is_some() => Err(ReadError::Cold),
            None => Ok([None; 3]),
            Some(last) => Ok([0, 1, 2].map(|step| marks.get(last + step).copied())),
        };
        self.marks.search(io, &self.caches.indexes, search, |written| self.load_marks(written))
    }

    /// Where the first marked batch after `position` begins. Blocks.
    pub(crate) fn mark_after(self: &Arc<Self>, position: u64) -> Result<Option<u64>, ReadError> {
        let search = |marks: &[Mark], absent: Option<&Summary>| match marks
            .partition_point(|mark| u64::from(mark.position) <= position)
        {
            0 if absent.is_some() => Err(ReadError::Cold),
            next => Ok(marks.get(next).map(|mark| mark.position.into())),
        };
        self.marks.search(Io::Blocking, &self.caches.indexes, search, |written| self.load_marks(written))
    }

    pub(crate) fn push_mark(&self, mark: Mark) {
        self.marks.push(mark);
    }

    fn load_marks(self: &Arc<Self>, written: &Summary) -> Result<Vec<Mark>, ReadError> {
        if let Naming::Named = *self.naming.lock() {
            let open = |kind| File::open(self.path_of(kind)).ok();
            let offsets = open(OFFSET_INDEX).and_then(|file| written.offset_index.read(&file));
            let times = open(TIME_INDEX).and_then(|file| written.time_index.read(&file));
            let marks = offsets.zip(times).map(|(offsets, times)| Mark::from_indexes(&offsets, &times));
            if let Some(marks) = marks.filter(|marks| are_coherent(marks, written)) {
                return Ok(marks);
            }
            self.indexes_damaged.store(true, Relaxed);
        }
        let mut indexer = Indexer::resume(self.base, Summary::empty(self.base));
        let (mut scanner, mut marks) = (Scanner::new(self, 0..written.size.into(), Io::Blocking), Vec::new());
        while let Some((_, header)) = scanner.next_batch()? {
            marks.extend(indexer.observe(&header, STAND_IN_INTERVAL_BYTES));
        }
        Ok(marks)
    }
}

/// Whether the marks rise and stay in the segment, which searches rely on and a checksum does not show.
fn are_coherent(marks: &[Mark], written: &Summary) -> bool {
    let rises = |a: &Mark, b: &Mark| {
        a.position < b.position && a.offset_delta < b.offset_delta && a.max_timestamp <= b.max_timestamp
    };
    marks.is_sorted_by(rises) && marks.last().is_none_or(|last| last.is_within(written))
}
