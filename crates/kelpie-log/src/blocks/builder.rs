//! Making an index from batches.

use std::mem;

use kelpie_wire::batch::{Batch, Header};
use kelpie_wire::crc32c;
use kelpie_wire::messages::find_candidates::{KEY_SCHEMA_HEADER, MAY_HAVE_SCHEMA, key_traits};

use super::spans::Spans;
use super::{BLOCK_BYTES, Block, Chain, bloom};

/// A batch that expands to more than this makes its block opaque.
const MAX_PLAIN_BYTES: usize = 16 << 20;
/// So do more keys than this. It keeps a frame under a MiB.
const MAX_KEYS: usize = 1 << 19;
/// A filter may take this share of its block, even if it could do with less.
const FILTER_SHARE: u64 = 100;

/// Takes a segment's batches in order, and gives the frames of its index.
#[derive(Debug)]
pub struct Builder {
    chain: Chain,
    frames: Vec<u8>,
    open: OpenBlock,
}

#[derive(Debug, Default)]
struct OpenBlock {
    last: Option<Header>,
    size: u64,
    is_opaque: bool,
    spans: Spans,
    key_traits: i8,
    hashes: Vec<u64>,
}

impl Builder {
    /// `name` tells the segment from all others.
    pub fn new(name: &[u8]) -> Self {
        Self::after(Chain::of(name))
    }

    /// One that continues an index.
    pub(crate) fn after(chain: Chain) -> Self {
        Self { chain, frames: Vec::new(), open: OpenBlock::default() }
    }

    /// Takes the next batch, which has been verified.
    pub fn push(&mut self, batch: &Batch) {
        self.open.push(batch);
        if self.open.size >= BLOCK_BYTES {
            self.close_block();
        }
    }

    /// The size of the frames so far.
    pub fn index_bytes(&self) -> u64 {
        self.chain.index_bytes
    }

    /// Gives the frames, of which the last may be for a small block.
    pub fn finish(mut self) -> Vec<u8> {
        self.close_block();
        self.frames
    }

    /// As far as blocks have been closed.
    pub(crate) fn chain(&self) -> Chain {
        self.chain
    }

    pub(crate) fn close_block(&mut self) {
        let OpenBlock { last, size, is_opaque, mut spans, key_traits, mut hashes } = mem::take(&mut self.open);
        let Some(last) = last else { return };
        let block = Block {
            end: last.next_offset(),
            size: size as u32,
            last_batch_size: last.size as u32,
            last_header_checksum: crc32c::of(&last.to_array()),
            is_opaque,
            spans: spans.take(),
            key_traits,
            key_filter: bloom::build(&mut hashes, (size / FILTER_SHARE) as usize).into(),
        };
        self.chain.write(&block, &mut self.frames);
        hashes.clear();
        self.open.hashes = hashes;
    }
}

impl OpenBlock {
    fn push(&mut self, batch: &Batch) {
        self.last = Some(batch.header);
        self.size += batch.header.size as u64;
        self.is_opaque |= self.hashes.len().saturating_add(batch.header.record_count as usize) > MAX_KEYS;
        if self.is_opaque || batch.header.attributes.is_control() {
            return;
        }
        let visited = batch.visit_keys(KEY_SCHEMA_HEADER, MAX_PLAIN_BYTES, |time, key, has_schema_header| {
            self.spans.add(time);
            if let Some(key) = key {
                self.key_traits |= key_traits(key) | if has_schema_header { MAY_HAVE_SCHEMA } else { 0 };
                self.hashes.push(bloom::hash(key));
            }
        });
        self.is_opaque = visited.is_err();
    }
}
