//! One of a segment's indexes in memory: loaded when a reader needs it, added to by the writer, dropped under pressure.

use std::sync::Arc;

use parking_lot::RwLock;

use super::Summary;
use crate::budget::{Budget, Evictable, UseFlag};
use crate::{Io, ReadError};

/// What a charge itself takes, so that many small ones are bounded too.
const CHARGE_BYTES: usize = 32;

/// What an index holds, in the order of the segment's batches.
pub(super) trait Entry: Copy + Send + Sync + 'static {
    /// Whether it belongs to the part of the segment that `summary` covers.
    fn is_within(&self, summary: &Summary) -> bool;
    /// Whether that part has any entries.
    fn any_within(summary: &Summary) -> bool;
}

#[derive(Debug)]
pub(super) struct Index<E> {
    state: RwLock<State<E>>,
    used: UseFlag,
}

#[derive(Debug)]
struct State<E> {
    /// Every entry after the part that is `absent`.
    entries: Vec<E>,
    absent: Option<Summary>,
    /// What the files hold. Only these entries may be dropped.
    written: Summary,
}

impl<E: Entry> State<E> {
    fn entries_after(&self, part: &Summary) -> &[E] {
        &self.entries[self.entries.partition_point(|entry| entry.is_within(part))..]
    }

    fn drop_written(&mut self) {
        if E::any_within(&self.written) {
            (self.entries, self.absent) = (self.entries_after(&self.written).to_vec(), Some(self.written));
        }
    }
}

impl<E: Entry> Index<E> {
    pub(super) fn new(written: &Summary) -> Arc<Self> {
        let mut state = State { entries: Vec::new(), absent: None, written: *written };
        state.drop_written();
        Arc::new(Self { state: RwLock::new(state), used: UseFlag::default() })
    }

    /// Shows `search` the entries in memory, and the part of the segment whose entries are not.
    ///
    /// If it needs those, it must fail. `load` then gives the entries of a part, and it is shown them all.
    #[inline]
    pub(super) fn search<T>(
        self: &Arc<Self>,
        io: Io,
        budget: &Budget,
        mut search: impl FnMut(&[E], Option<&Summary>) -> Result<T, ReadError>,
        load: impl Fn(&Summary) -> Result<Vec<E>, ReadError>,
    ) -> Result<T, ReadError> {
        self.used.set();
        loop {
            let state = self.state.read();
            let written = match search(&state.entries, state.absent.as_ref()) {
                Err(ReadError::Cold) if io == Io::Blocking => state.written,
                result => return result,
            };
            drop(state);
            let mut entries = load(&written)?;
            let mut state = self.state.write();
            // Unless more was written and dropped meanwhile, the loaded entries and the resident ones meet.
            if state.absent.is_none_or(|absent| absent.size <= written.size) {
                let loaded_bytes = size_of_val(&entries[..]);
                entries.extend_from_slice(state.entries_after(&written));
                (state.entries, state.absent) = (entries, None);
                let found = search(&state.entries, None);
                drop(state);
                budget.charge(self, loaded_bytes + CHARGE_BYTES);
                return found;
            }
        }
    }

    pub(super) fn push(&self, entry: E) {
        self.state.write().entries.push(entry);
    }

    pub(super) fn written(&self) -> Summary {
        self.state.read().written
    }

    /// Records that the files now hold what `summary` says, so that those entries may be dropped.
    pub(super) fn note_written(self: &Arc<Self>, summary: &Summary, budget: &Budget) {
        let mut state = self.state.write();
        let new_bytes = size_of_val(state.entries_after(&state.written));
        state.written = *summary;
        drop(state);
        if new_bytes > 0 {
            budget.charge(self, new_bytes + CHARGE_BYTES);
        }
    }
}

impl<E: Entry> Evictable for Index<E> {
    fn take_used(&self) -> bool {
        self.used.take()
    }

    fn evict(&self) {
        self.state.write().drop_written();
    }
}
