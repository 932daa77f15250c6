//! Making an index from batches.

use std::mem;

use kelpie_wire::batch::{Batch, Header};
use kelpie_wire::crc32c;

use super::{BLOCK_BYTES, Block, Chain, Digest, bloom};

/// A filter may take this share of its block, even if it could do with less.
const FILTER_SHARE: u64 = 100;

/// Takes a segment's batches in order, and gives the frames of its index.
#[derive(Debug)]
pub struct Builder {
    chain: Chain,
    frames: Vec<u8>,
    open: OpenBlock,
}

/// A block that still takes batches.
#[derive(Debug, Default)]
pub(super) struct OpenBlock {
    last: Option<Header>,
    size: u64,
    pub(super) digest: Digest,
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
        self.open.digest.read(batch);
        if let Some(block) = self.open.extend(batch.header) {
            self.push_block(&block);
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

    /// Takes the next block ready made. None may be open.
    pub(crate) fn push_block(&mut self, block: &Block) {
        assert!(self.open.last.is_none(), "a block would come before its own batches");
        self.chain.write(block, &mut self.frames);
    }

    pub(crate) fn close_block(&mut self) {
        if let Some(block) = self.open.close() {
            self.push_block(&block);
        }
    }
}

impl OpenBlock {
    /// Counts a batch whose records are in the digest. Gives the block, if that has filled it.
    pub(super) fn extend(&mut self, header: Header) -> Option<Block> {
        self.last = Some(header);
        self.size += header.size as u64;
        if self.size >= BLOCK_BYTES { self.close() } else { None }
    }

    fn close(&mut self) -> Option<Block> {
        let Self { last, size, digest: Digest { is_opaque, spans, key_traits, hashes } } = mem::take(self);
        last.map(|last| Block {
            end: last.next_offset(),
            size: size as u32,
            last_batch_size: last.size as u32,
            last_header_checksum: crc32c::of(&last.to_array()),
            is_opaque,
            spans: spans.finish(),
            key_traits,
            key_filter: bloom::build(&hashes, (size / FILTER_SHARE) as usize).into(),
        })
    }
}
