//! The block index: which parts of a segment may hold records with some times, or with a key.
//!
//! A block is a run of whole batches, of about [`BLOCK_BYTES`]. Its entry has the spans of time that its records lie in,
//! and a Bloom filter of their keys. An entry may claim too much, and never too little.
//!
//! An index, on disk or in tiered storage, is a frame for each block in order. A frame is an int32 size, the fields of
//! [`Block`], and a CRC-32C of the segment's name and of those fields in all frames so far. So any prefix of an index is
//! an index, while a frame from another segment's, or one that a power cut has left from an older one, breaks the chain.
//! Readers stop at the first bad frame.

mod bloom;
mod builder;
mod digest;
mod notes;
mod search;
mod spans;

use kelpie_wire::{Bytes, Message, Offset, crc32c};

pub use self::builder::Builder;
pub use self::digest::Digest;
pub(crate) use self::notes::Noted;
pub use self::notes::Notes;
pub use self::search::{Query, Search};
use self::spans::TimeSpan;

/// A block ends with the batch that brings it to this size, or with its segment.
pub const BLOCK_BYTES: u64 = 128 << 10;

#[derive(Message, Debug, Clone)]
#[message(versions = 0..=0)]
pub(crate) struct Block {
    /// The offset after its last batch.
    pub(crate) end: Offset,
    pub(crate) size: u32,
    pub(crate) last_batch_size: u32,
    /// A CRC-32C of that batch's header, which tells whether a segment is still the one that was indexed.
    pub(crate) last_header_checksum: u32,
    /// Whether some of its records could not be looked at, so that it may hold anything.
    is_opaque: bool,
    spans: Vec<TimeSpan>,
    /// Those that any of its keys has. See [`key_traits`](kelpie_wire::messages::find_candidates::key_traits).
    key_traits: i8,
    key_filter: Bytes,
}

impl Block {
    fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.spans.capacity() * size_of::<TimeSpan>() + self.key_filter.len()
    }
}

/// How far an index has been written or read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Chain {
    /// The size of the frames.
    pub(crate) index_bytes: u64,
    /// The size of their blocks.
    pub(crate) log_bytes: u64,
    /// The offset after those.
    pub(crate) end: Offset,
    checksum: u32,
}

impl Chain {
    /// The start of the index of the segment with this name.
    pub(crate) fn of(name: &[u8]) -> Self {
        Self { index_bytes: 0, log_bytes: 0, end: Offset(0), checksum: crc32c::of(name) }
    }

    fn write(&mut self, block: &Block, out: &mut Vec<u8>) {
        let fields = block.to_bytes(0);
        *self = self.after(block, &fields);
        out.extend((fields.len() as u32).to_be_bytes());
        out.extend_from_slice(&fields);
        out.extend(self.checksum.to_be_bytes());
    }

    /// Takes the next block off the front of `frames`, unless its frame is cut short or bad.
    pub(crate) fn read(&mut self, frames: &mut Bytes) -> Option<Block> {
        let (size, rest) = frames.split_first_chunk()?;
        let (fields, rest) = rest.split_at_checked(u32::from_be_bytes(*size) as usize)?;
        let (checksum, rest) = rest.split_first_chunk()?;
        let block = Block::from_bytes(&frames.slice_ref(fields), 0).ok()?;
        *self = Some(self.after(&block, fields)).filter(|next| next.checksum == u32::from_be_bytes(*checksum))?;
        *frames = frames.slice(frames.len() - rest.len()..);
        Some(block)
    }

    fn after(&self, block: &Block, fields: &[u8]) -> Self {
        Self {
            index_bytes: self.index_bytes + (fields.len() + 2 * size_of::<u32>()) as u64,
            log_bytes: self.log_bytes + u64::from(block.size),
            end: block.end,
            checksum: crc32c::extend(self.checksum, fields),
        }
    }
}
