//! A segment's marks in memory: loaded when a reader needs them, added to by the writer, dropped under pressure.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::RwLock;

use super::indexer::Mark;
use super::{Indexer, Naming, OFFSET_INDEX, Scanner, Segment, Summary, TIME_INDEX};
use crate::caches::{Evictable, UseFlag};
use crate::{Io, ReadError};

/// How far apart the marks are that stand in for a damaged index.
const STAND_IN_INTERVAL_BYTES: u64 = 4096;
/// What a charge itself takes, so that many small ones are bounded too.
const CHARGE_BYTES: usize = 32;

#[derive(Debug)]
pub(super) struct Index {
    state: RwLock<State>,
    used: UseFlag,
    files_damaged: AtomicBool,
}

#[derive(Debug)]
struct State {
    /// Every mark from the position `resident_from` on.
    marks: Vec<Mark>,
    resident_from: u32,
    /// What the index files hold. Only these marks may be dropped.
    written: Summary,
}

impl Index {
    pub(super) fn new(written: &Summary) -> Self {
        let mut state = State { marks: Vec::new(), resident_from: 0, written: *written };
        state.drop_written();
        Self { state: RwLock::new(state), used: UseFlag::default(), files_damaged: AtomicBool::new(false) }
    }
}

impl State {
    /// The last mark that `is_before` holds for. `Err` if that may be one that is not in memory.
    fn search(&self, is_before: &impl Fn(&Mark) -> bool) -> Result<Option<Mark>, ReadError> {
        match self.marks[..self.marks.partition_point(is_before)].last() {
            None if self.resident_from > 0 => Err(ReadError::Cold),
            mark => Ok(mark.copied()),
        }
    }

    fn marks_from(&self, position: u32) -> &[Mark] {
        &self.marks[self.marks.partition_point(|mark| mark.position < position)..]
    }

    fn drop_written(&mut self) {
        if self.written.offset_index.len > 0 {
            (self.marks, self.resident_from) = (self.marks_from(self.written.size).to_vec(), self.written.size);
        }
    }
}

impl Evictable for Index {
    fn take_used(&self) -> bool {
        self.used.take()
    }

    fn evict(&self) {
        self.state.write().drop_written();
    }
}

impl Segment {
    /// The last mark for which `is_before` holds. It must hold for all marks up to some point, and for none after.
    pub(crate) fn last_mark(
        self: &Arc<Self>,
        io: Io,
        is_before: impl Fn(&Mark) -> bool,
    ) -> Result<Option<Mark>, ReadError> {
        self.index.used.set();
        loop {
            let state = self.index.state.read();
            let written = match state.search(&is_before) {
                Err(ReadError::Cold) if io == Io::Blocking => state.written,
                result => return result,
            };
            drop(state);
            let mut marks = self.load_marks(&written)?;
            let mut state = self.index.state.write();
            // Unless more was written and dropped meanwhile, the loaded marks and the resident ones meet.
            if state.resident_from <= written.size {
                let loaded_bytes = size_of_val(&marks[..]);
                marks.extend_from_slice(state.marks_from(written.size));
                (state.marks, state.resident_from) = (marks, 0);
                let found = state.search(&is_before);
                drop(state);
                self.caches.indexes.charge(&self.index, loaded_bytes + CHARGE_BYTES);
                return found;
            }
        }
    }

    pub(crate) fn push_mark(&self, mark: Mark) {
        self.index.state.write().marks.push(mark);
    }

    /// Records that the index files now hold what `summary` says, so that those marks may be dropped.
    pub(crate) fn note_written(&self, summary: &Summary) {
        let mut state = self.index.state.write();
        let new_bytes = size_of_val(state.marks_from(state.written.size));
        state.written = *summary;
        drop(state);
        if new_bytes > 0 {
            self.caches.indexes.charge(&self.index, new_bytes + CHARGE_BYTES);
        }
    }

    /// Whether a reader has found that the index files do not match their checksums, since this was last asked.
    pub(crate) fn take_index_damage(&self) -> bool {
        self.index.files_damaged.swap(false, Relaxed)
    }

    fn load_marks(self: &Arc<Self>, written: &Summary) -> Result<Vec<Mark>, ReadError> {
        if let Naming::Named = *self.naming.lock() {
            let offsets = written.offset_index.read(&self.path_of(OFFSET_INDEX));
            if let Some((offsets, times)) = offsets.zip(written.time_index.read(&self.path_of(TIME_INDEX))) {
                return Ok(Mark::from_indexes(&offsets, &times));
            }
            self.index.files_damaged.store(true, Relaxed);
        }
        let mut indexer = Indexer::resume(self.base, Summary::empty(self.base));
        let (mut scanner, mut marks) = (Scanner::new(self, 0..written.size.into(), Io::Blocking), Vec::new());
        while let Some((_, header)) = scanner.next_batch()? {
            marks.extend(indexer.observe(&header, STAND_IN_INTERVAL_BYTES));
        }
        Ok(marks)
    }
}
