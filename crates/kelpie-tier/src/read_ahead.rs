//! Recognizes the readers who go through a partition in order, and says how far ahead of each to download.

use std::ops::Range;

use kelpie_host::collections::HashMap;
use kelpie_wire::Offset;
use parking_lot::Mutex;

/// With 30 ms for each request, this much on its way is 500 MiB a second.
const MAX_AHEAD_BYTES: usize = 16 << 20;
/// Past this many readers of a partition, they are all forgotten.
const MAX_READERS: usize = 256;

/// Where recent reads ended, and how many bytes their readers had read in a row.
#[derive(Debug, Default)]
pub(crate) struct ReadAhead(Mutex<HashMap<Offset, usize>>);

impl ReadAhead {
    /// Whether a read from `start` goes on where an earlier one ended.
    pub(crate) fn is_sequential(&self, start: Offset) -> bool {
        self.0.lock().contains_key(&start)
    }

    /// Gives how many bytes to download ahead. One read says nothing of the next, but from the second in a row that
    /// window grows with what has been read.
    pub(crate) fn note_read(&self, offsets: Range<Offset>, bytes: usize) -> Option<usize> {
        let mut readers = self.0.lock();
        let earlier_bytes = readers.remove(&offsets.start);
        if readers.len() >= MAX_READERS {
            readers.clear();
        }
        let total_bytes = MAX_AHEAD_BYTES.min(earlier_bytes.unwrap_or(0) + bytes);
        readers.insert(offsets.end, total_bytes);
        earlier_bytes.map(|_| MAX_AHEAD_BYTES.min(4 * total_bytes))
    }
}
