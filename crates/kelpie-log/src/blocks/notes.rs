//! Blocks that a leader makes from what it saw while it validated their batches, so that nothing is read twice.
//!
//! Notes may be dropped at any time, and the indexer reads whatever they do not cover.

use std::collections::VecDeque;
use std::sync::Arc;

use kelpie_wire::Offset;
use kelpie_wire::batch::{Header, TimestampType};
use parking_lot::Mutex;

use super::builder::OpenBlock;
use super::{Block, Digest};
use crate::budget::{Budget, Evictable, UseFlag};

/// One log's blocks that have yet to be written to its indexes.
#[derive(Debug, Default)]
pub struct Notes {
    run: Mutex<Option<Box<Run>>>,
    used: UseFlag,
}

/// Batches that follow one another without a gap.
#[derive(Debug, Default)]
struct Run {
    /// The log's. In another, the same offsets may hold other records.
    generation: u64,
    /// Each with its first offset.
    closed: VecDeque<(Offset, Block)>,
    closed_bytes: usize,
    open: OpenBlock,
    open_start: Offset,
    end: Offset,
    charged_bytes: usize,
}

/// What the notes have for an index that has reached some offset.
#[derive(Debug)]
pub(crate) enum Noted {
    /// The block that begins there.
    Block(Block),
    /// Nothing before this later offset, where the index should end a block.
    From(Offset),
    Nothing,
}

impl Notes {
    /// Takes a batch as it has been stored.
    pub(crate) fn add(self: &Arc<Self>, generation: u64, header: Header, digest: Digest, budget: &Budget) {
        self.used.set();
        let mut slot = self.run.lock();
        let run = slot.get_or_insert_default();
        if (run.generation, run.end) != (generation, header.base_offset) {
            **run =
                Run { generation, open_start: header.base_offset, charged_bytes: run.charged_bytes, ..Run::default() };
        }
        run.add(header, digest);
        // With some to spare, so that the budget has few entries for each log.
        let growth = if run.bytes() > run.charged_bytes { run.bytes() * 5 / 4 - run.charged_bytes } else { 0 };
        run.charged_bytes += growth;
        drop(slot);
        if growth > 0 {
            budget.charge(self, growth);
        }
    }

    /// Drops the blocks that begin before `offset`, and takes out the one that begins there.
    pub(crate) fn take(&self, generation: u64, offset: Offset) -> Noted {
        let mut slot = self.run.lock();
        let Some(run) = slot.as_mut().filter(|run| run.generation == generation) else { return Noted::Nothing };
        while let Some((start, block)) = run.closed.pop_front_if(|(start, _)| *start <= offset) {
            run.closed_bytes -= block.memory_bytes();
            if start == offset {
                return Noted::Block(block);
            }
        }
        let next = run.closed.front().map_or(run.open_start, |&(start, _)| start);
        if next > offset { Noted::From(next) } else { Noted::Nothing }
    }
}

impl Run {
    fn add(&mut self, header: Header, mut digest: Digest) {
        // The batch was stamped after its records were seen.
        if header.attributes.timestamp_type() == TimestampType::LogAppendTime {
            digest.stamp(header.max_timestamp);
        }
        self.end = header.next_offset();
        self.open.digest.absorb(digest);
        if let Some(block) = self.open.extend(header) {
            self.closed_bytes += block.memory_bytes();
            self.closed.push_back((self.open_start, block));
            self.open_start = self.end;
        }
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + self.closed_bytes + self.open.digest.heap_bytes()
    }
}

impl Evictable for Notes {
    fn take_used(&self) -> bool {
        self.used.take()
    }

    fn evict(&self) {
        *self.run.lock() = None;
    }
}
