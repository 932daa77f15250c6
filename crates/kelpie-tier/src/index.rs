//! Where things are in an uploaded segment.
//!
//! Its batches are cut at three sizes, always between two batches: a *stretch* is what a lookup reads, a *chunk* what
//! a fetch reads, and a *part* is one object. A piece begins with the first stretch at or after a multiple of its size.

use std::ops::Range;

use kelpie_wire::batch::Header;
use kelpie_wire::{Message, Offset, ProducerId, Timestamp, crc32c};

const STRETCH_BYTES: usize = if cfg!(test) { 256 } else { 64 << 10 };
const CHUNK_BYTES: usize = 32 * STRETCH_BYTES;
pub(crate) const PART_BYTES: usize = 4 * CHUNK_BYTES;

#[derive(Message, Debug, Clone)]
#[message(versions = 0..=0)]
pub(crate) struct Index {
    pub(crate) stretches: Vec<Stretch>,
    /// Every one that overlaps the segment, wherever its marker is.
    pub(crate) aborts: Vec<Abort>,
}

#[derive(Message, Debug, Clone, Copy)]
pub(crate) struct Stretch {
    /// The offset after its last batch.
    pub(crate) end: Offset,
    pub(crate) position: u32,
    pub(crate) size: u32,
    pub(crate) max_timestamp: Timestamp,
    /// A CRC-32C. A batch's own leaves out its offset and its length.
    pub(crate) checksum: u32,
}

#[derive(Message, Debug, Clone, Copy)]
pub(crate) struct Abort {
    pub(crate) producer: ProducerId,
    pub(crate) first_offset: Offset,
    pub(crate) marker: Offset,
}

impl Stretch {
    pub(crate) fn bytes(&self) -> Range<usize> {
        self.position as usize..self.position as usize + self.size as usize
    }

    pub(crate) fn part(&self) -> usize {
        self.position as usize / PART_BYTES
    }
}

impl Index {
    /// Refuses one whose stretches do not lie end to end, which lookups rely on and a checksum does not show.
    pub(crate) fn checked(self) -> Result<Self, String> {
        let follow = |end: u32, next: &Stretch| end.checked_add(next.size).filter(|_| next.position == end);
        self.stretches.iter().try_fold(0, follow).ok_or("its stretches do not lie end to end")?;
        Ok(self)
    }

    /// The part that a further batch would go in.
    pub(crate) fn next_part(&self) -> usize {
        self.stretches.last().map_or(0, |last| if is_full(last) { last.bytes().end / PART_BYTES } else { last.part() })
    }

    pub(crate) fn push(&mut self, header: &Header, batch: &[u8]) {
        if self.stretches.last().is_none_or(is_full) {
            let position = self.size();
            self.stretches.push(Stretch { position, max_timestamp: Timestamp::NONE, ..Stretch::default() });
        }
        let last = self.stretches.last_mut().expect("there is one by now");
        (last.end, last.size) = (header.next_offset(), last.size + batch.len() as u32);
        last.max_timestamp = last.max_timestamp.max(header.newest_record());
        last.checksum = crc32c::extend(last.checksum, batch);
    }

    pub(crate) fn size(&self) -> u32 {
        self.stretches.last().map_or(0, |last| last.position + last.size)
    }

    /// The number of the first stretch that ends after `offset`.
    pub(crate) fn stretch_of(&self, offset: Offset) -> usize {
        self.stretches.partition_point(|stretch| stretch.end <= offset)
    }

    /// The numbers of the stretches in the same chunk as this one.
    pub(crate) fn chunk_of(&self, stretch: usize) -> Range<usize> {
        self.piece_of(stretch, CHUNK_BYTES)
    }

    /// Where some stretches are in the segment.
    pub(crate) fn bytes_of(&self, stretches: &Range<usize>) -> Range<usize> {
        self.stretches[stretches.start].bytes().start..self.stretches[stretches.end - 1].bytes().end
    }

    /// Where some stretches of one part are in its object.
    pub(crate) fn bytes_in_part(&self, stretches: &Range<usize>) -> Range<usize> {
        let (origin, bytes) =
            (self.bytes_of(&self.piece_of(stretches.start, PART_BYTES)).start, self.bytes_of(stretches));
        bytes.start - origin..bytes.end - origin
    }

    fn piece_of(&self, stretch: usize, piece_bytes: usize) -> Range<usize> {
        let piece = |stretch: &Stretch| stretch.position as usize / piece_bytes;
        let own = piece(&self.stretches[stretch]);
        self.stretches.partition_point(|it| piece(it) < own)..self.stretches.partition_point(|it| piece(it) <= own)
    }
}

fn is_full(stretch: &Stretch) -> bool {
    stretch.size as usize >= STRETCH_BYTES
}
