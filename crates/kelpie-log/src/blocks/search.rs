//! Going through a log's blocks in order, and gathering the offsets that may hold what is sought.

use std::ops::Range;
use std::sync::Arc;

use kelpie_wire::messages::find_candidates::{Candidate, Sought, key_traits};
use kelpie_wire::{Bytes, Offset, Timestamp};

use super::{Block, Chain, bloom};

/// A search ends early once it has so many candidates,
const MAX_CANDIDATES: usize = 1000;
/// or once a segment has brought the indexes that it has read to this size.
const MAX_INDEX_BYTES: u64 = 64 << 20;

/// What is sought, ready to be held against blocks.
#[derive(Debug)]
pub struct Query {
    times: Range<Timestamp>,
    /// Each one's hash and traits.
    keys: Vec<(u64, i8)>,
    doubtful_traits: i8,
    min_gap_bytes: u64,
}

/// One page of candidates from one log.
#[derive(Debug)]
pub struct Search {
    query: Arc<Query>,
    /// What has yet to be judged.
    rest: Range<Offset>,
    candidates: Vec<Candidate>,
    /// What has been ruled out since the last candidate.
    gap_bytes: u64,
    index_bytes: u64,
    is_full: bool,
}

impl Query {
    /// Candidates with fewer than `min_gap_bytes` between them become one.
    pub fn new(sought: &Sought, min_gap_bytes: u64) -> Self {
        let keys = sought.keys.iter().map(|key| (bloom::hash(key), key_traits(key))).collect();
        Self { times: sought.from..sought.until, keys, doubtful_traits: sought.doubtful_traits, min_gap_bytes }
    }

    /// Whether records that are no newer than this can be left out.
    pub fn is_after(&self, max_timestamp: Timestamp) -> bool {
        // A header says -1 if its records have any negative times.
        self.times.start > max_timestamp.max(Timestamp(0))
    }

    fn may_match(&self, block: &Block) -> bool {
        let has_key = |&(hash, traits): &(u64, i8)| {
            block.key_traits & traits == traits && bloom::may_contain(&block.key_filter, hash)
        };
        block.is_opaque
            || block.spans.iter().any(|span| span.overlaps(&self.times))
                && (self.keys.is_empty()
                    || block.key_traits & self.doubtful_traits != 0
                    || self.keys.iter().any(has_key))
    }
}

impl Search {
    /// Nothing is judged yet.
    pub fn new(query: Arc<Query>, offsets: Range<Offset>) -> Self {
        Self { query, rest: offsets, candidates: Vec::new(), gap_bytes: 0, index_bytes: 0, is_full: false }
    }

    /// What is sought.
    pub fn query(&self) -> &Arc<Query> {
        &self.query
    }

    /// The offsets that have yet to be judged.
    pub fn rest(&self) -> Range<Offset> {
        self.rest.clone()
    }

    /// Whether it takes no further segment.
    pub fn is_over(&self) -> bool {
        self.is_full || self.rest.is_empty() || self.index_bytes >= MAX_INDEX_BYTES
    }

    /// Takes the rest of the offsets before `end` as candidates, for want of an index.
    pub fn admit(&mut self, end: Offset, bytes: u64) {
        self.judge(end, bytes, true);
    }

    /// Rules out the rest of the offsets before `end`.
    pub fn pass(&mut self, end: Offset, bytes: u64) {
        self.judge(end, bytes, false);
    }

    /// Judges the segment with this name and size, whose offsets end here, by as much of its index as is good.
    pub fn consult(&mut self, name: &[u8], mut frames: Bytes, end: Offset, size: u64) {
        let mut chain = Chain::of(name);
        while let Some(block) = chain.read(&mut frames) {
            self.take(&block, end);
        }
        self.end_segment(chain, end, size);
    }

    /// Gives the candidates, and the offset up to which they are all there are.
    pub fn finish(self) -> (Vec<Candidate>, Offset) {
        (self.candidates, self.rest.start)
    }

    /// A block may reach beyond what is wanted of its segment.
    pub(crate) fn take(&mut self, block: &Block, segment_end: Offset) {
        if block.end > self.rest.start {
            self.judge(block.end.min(segment_end), block.size.into(), self.query.may_match(block));
        }
    }

    /// What no block has covered may match.
    pub(crate) fn end_segment(&mut self, read: Chain, end: Offset, size: u64) {
        self.index_bytes += read.index_bytes;
        self.judge(end, size.saturating_sub(read.log_bytes), read.log_bytes < size);
    }

    fn judge(&mut self, end: Offset, bytes: u64, may_match: bool) {
        let (start_offset, end_offset) = (self.rest.start, end.min(self.rest.end));
        if self.is_full || start_offset >= end_offset {
            return;
        }
        let has_room = self.candidates.len() < MAX_CANDIDATES;
        match self.candidates.last_mut() {
            _ if !may_match => self.gap_bytes += bytes,
            Some(last) if self.gap_bytes <= self.query.min_gap_bytes => {
                last.end_offset = end_offset;
                last.bytes = last.bytes.saturating_add_unsigned(self.gap_bytes + bytes);
            }
            _ if has_room => self.candidates.push(Candidate { start_offset, end_offset, bytes: bytes as i64 }),
            _ => return self.is_full = true,
        }
        if may_match {
            self.gap_bytes = 0;
        }
        self.rest.start = end_offset;
    }
}
