//! Which pages of a file are in the page cache, and what damage they hide.

use std::ops::Range;
use std::time::SystemTime;

const PAGE_BYTES: usize = 4096;

/// Any page may be evicted, synced or not, since the kernel writes pages back whenever it likes.
#[derive(Debug, Default)]
pub(crate) struct Cache {
    /// By page. Those beyond its end are cold.
    is_cached: Vec<bool>,
    /// Bits that have flipped on the medium, in pages that are cached as they were before.
    hidden_flips: Vec<usize>,
    last_look: Option<SystemTime>,
}

impl Cache {
    pub(crate) fn has(&self, bytes: Range<usize>) -> bool {
        pages(bytes).all(|page| self.is_cached.get(page) == Some(&true))
    }

    /// Notes a look at the cache, and says whether time has passed since the last.
    pub(crate) fn look(&mut self, now: SystemTime) -> bool {
        self.last_look.replace(now) != Some(now)
    }

    pub(crate) fn note_read(&mut self, bytes: Range<usize>) {
        let pages = pages(bytes);
        self.is_cached.resize(self.is_cached.len().max(pages.end), false);
        self.is_cached[pages].fill(true);
    }

    /// A page is written back whole, which mends it.
    pub(crate) fn note_write(&mut self, bytes: Range<usize>) {
        self.hidden_flips.retain(|&bit| !pages(bytes.clone()).contains(&page_of(bit)));
        self.note_read(bytes);
    }

    pub(crate) fn note_len(&mut self, len: usize) {
        self.is_cached.truncate(len.div_ceil(PAGE_BYTES));
        self.hidden_flips.retain(|bit| bit / 8 < len);
    }

    pub(crate) fn hidden_flips(&self) -> &[usize] {
        &self.hidden_flips
    }

    /// Says whether a cached page hides the flip, until that is evicted.
    pub(crate) fn hide_flip(&mut self, bit: usize) -> bool {
        let is_hidden = self.has(bit / 8..bit / 8 + 1);
        self.hidden_flips.extend(is_hidden.then_some(bit));
        is_hidden
    }

    /// Evicts the pages whose first bytes `is_doomed` picks, and gives the flips that they hid.
    pub(crate) fn evict(&mut self, mut is_doomed: impl FnMut(usize) -> bool) -> Vec<usize> {
        for (page, is_cached) in self.is_cached.iter_mut().enumerate() {
            *is_cached = *is_cached && !is_doomed(page * PAGE_BYTES);
        }
        self.hidden_flips.extract_if(.., |bit| !self.is_cached[page_of(*bit)]).collect()
    }
}

fn pages(bytes: Range<usize>) -> Range<usize> {
    if bytes.is_empty() { 0..0 } else { bytes.start / PAGE_BYTES..bytes.end.div_ceil(PAGE_BYTES) }
}

fn page_of(bit: usize) -> usize {
    bit / 8 / PAGE_BYTES
}
