//! The batches just appended, kept in memory for the readers that are waiting for them.

use std::collections::VecDeque;
use std::ops::Range;

use kelpie_wire::{Bytes, Offset};
use parking_lot::RwLock;

use super::Boundary;
use crate::caches::Evictable;

/// Some of a log's latest batches, oldest first. A batch that nobody was waiting for leaves a gap.
#[derive(Debug, Default)]
pub(crate) struct Tail(RwLock<VecDeque<Kept>>);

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

impl Tail {
    /// Keeps a batch, and gives the memory that it takes.
    pub(crate) fn push(&self, start: Boundary, next_offset: Offset, bytes: Bytes) -> usize {
        let memory = bytes.len() + 2 * size_of::<Kept>();
        self.0.write().push_back(Kept { start, next_offset, bytes });
        memory
    }

    /// The position of the batch that holds `offset`.
    pub(super) fn position_of(&self, offset: Offset) -> Option<u64> {
        let batches = self.0.read();
        let batch = batches.get(batches.partition_point(|batch| batch.next_offset <= offset))?;
        (batch.start.offset <= offset).then_some(batch.start.position)
    }

    /// The whole batches in `range`, and the boundary after them. `None` unless there are some and all are here.
    pub(super) fn read(&self, range: Range<u64>) -> Option<(Bytes, Boundary)> {
        let batches = self.0.read();
        let first = batches.binary_search_by_key(&range.start, |batch| batch.start.position).ok()?;
        let (mut last, mut position) = (first, range.start);
        while position < range.end {
            let batch = batches.get(last).filter(|batch| batch.start.position == position)?;
            position = batch.end().position;
            last += usize::from(position <= range.end);
        }
        let end = batches.range(first..last).next_back()?.end();
        if last == first + 1 {
            return Some((batches[first].bytes.clone(), end));
        }
        let mut joined = Vec::with_capacity((end.position - range.start) as usize);
        batches.range(first..last).for_each(|batch| joined.extend_from_slice(&batch.bytes));
        Some((joined.into(), end))
    }
}

/// Each batch is charged by itself, so the node's oldest batch is the first to go.
impl Evictable for Tail {
    fn take_used(&self) -> bool {
        false
    }

    fn evict(&self) {
        let mut batches = self.0.write();
        batches.pop_front();
        if batches.len() < batches.capacity() / 4 {
            batches.shrink_to_fit();
        }
    }
}
