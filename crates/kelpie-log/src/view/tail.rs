//! The small batches that were appended last, kept in memory for all their readers.

use std::collections::VecDeque;
use std::ops::Range;

use kelpie_wire::{Bytes, Offset};
use parking_lot::RwLock;

use super::Boundary;
use crate::budget::Evictable;

/// Some of a log's latest batches, oldest first. A large one leaves a gap, since it is sent from the page cache.
#[derive(Debug, Default)]
pub(crate) struct Tail(RwLock<Batches>);

#[derive(Debug, Default)]
struct Batches {
    kept: VecDeque<Kept>,
    /// How many came before these. Counting from there gives each batch a number that never changes.
    evicted: usize,
}

#[derive(Debug)]
struct Kept {
    start: Boundary,
    next_offset: Offset,
    bytes: Bytes,
}

impl Kept {
    fn end(&self) -> Boundary {
        Boundary { offset: self.next_offset, position: self.start.position + self.bytes.len() as u64 }
    }
}

/// Whole batches from a tail.
pub(super) struct Recent {
    pub(super) bytes: Bytes,
    pub(super) end: Boundary,
    /// The number of the batch that comes next.
    pub(super) next: usize,
}

impl Tail {
    /// Keeps a batch, and gives the memory that it takes, with the allocator's and the budget's own.
    pub(crate) fn push(&self, start: Boundary, next_offset: Offset, bytes: Bytes) -> usize {
        let memory = bytes.len() + 3 * size_of::<Kept>();
        self.0.write().kept.push_back(Kept { start, next_offset, bytes });
        memory
    }

    /// The position of the batch that holds `offset`.
    pub(super) fn position_of(&self, offset: Offset) -> Option<u64> {
        let kept = &self.0.read().kept;
        let batch = kept.get(kept.partition_point(|batch| batch.next_offset <= offset))?;
        (batch.start.offset <= offset).then_some(batch.start.position)
    }

    /// The whole batches in `range`, or the first if `at_least_one` and none fits. `None` unless all are here.
    ///
    /// A sequential reader knows the number of the first, and spares the search by passing it as `guess`.
    #[inline]
    pub(super) fn read(&self, range: Range<u64>, at_least_one: bool, guess: Option<usize>) -> Option<Recent> {
        let Batches { kept, evicted } = &*self.0.read();
        let is_first = |&index: &usize| kept.get(index).is_some_and(|batch| batch.start.position == range.start);
        let first = match guess.and_then(|number| number.checked_sub(*evicted)).filter(is_first) {
            Some(index) => index,
            None if range.start < kept.front()?.start.position => return None,
            None => kept.binary_search_by_key(&range.start, |batch| batch.start.position).ok()?,
        };
        let (mut last, mut position) = (first, range.start);
        while position < range.end {
            let batch = kept.get(last).filter(|batch| batch.start.position == position)?;
            position = batch.end().position;
            last += usize::from(position <= range.end || at_least_one && last == first);
        }
        let end = kept.range(first..last).next_back()?.end();
        let bytes = if last == first + 1 {
            kept[first].bytes.clone()
        } else {
            let mut joined = Vec::with_capacity((end.position - range.start) as usize);
            kept.range(first..last).for_each(|batch| joined.extend_from_slice(&batch.bytes));
            joined.into()
        };
        Some(Recent { bytes, end, next: evicted + last })
    }
}

/// Each batch is charged by itself, so the node's oldest batch is the first to go.
impl Evictable for Tail {
    fn take_used(&self) -> bool {
        false
    }

    fn evict(&self) {
        let Batches { kept, evicted } = &mut *self.0.write();
        *evicted += usize::from(kept.pop_front().is_some());
        if kept.len() < kept.capacity() / 4 {
            kept.shrink_to_fit();
        }
    }
}
