//! `<base offset>.kelpie`: what the synced part of a segment comes to.
//!
//! It is the segment's recovery point, and all that a start reads of a closed segment. It also has the checksums that
//! Kafka's indexes lack. The file is an int16 version, 0, the fields of [`Summary`], and a CRC-32C of both.
//!
//! It is written after the segment is synced and is not synced itself. Losing it costs one scan of the segment.

use std::path::Path;

use kelpie_host::fs;
use kelpie_wire::{Message, Offset, Timestamp, crc32c};

use crate::{checksummed, files};

const VERSION: i16 = 0;

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
#[message(versions = 0..=0)]
pub(crate) struct Summary {
    pub(crate) size: u32,
    pub(crate) next_offset: Offset,
    pub(crate) last_batch_position: u32,
    /// The first batch's largest timestamp, from which the segment's age counts.
    pub(crate) first_timestamp: Option<Timestamp>,
    #[field(default = Timestamp::NONE)]
    pub(crate) max_timestamp: Timestamp,
    /// The last offset of the first batch that has it.
    pub(super) max_timestamp_offset: Offset,
    /// The time of the time index's last entry.
    #[field(default = Timestamp::NONE)]
    pub(super) indexed_timestamp: Timestamp,
    /// The position of the offset index's last entry.
    pub(super) indexed_position: u32,
    /// The earliest time at which compaction may remove one of the tombstones or markers that it has spared.
    pub(crate) delete_horizon: Option<Timestamp>,
    pub(crate) offset_index: Extent,
    pub(crate) time_index: Extent,
    pub(crate) abort_index: Extent,
}

/// The part of an index file that a summary vouches for.
#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Extent {
    pub(crate) len: u32,
    checksum: u32,
}

impl Summary {
    pub(crate) fn empty(base: Offset) -> Self {
        Self { next_offset: base, ..Self::default() }
    }

    /// `None` if the file is missing, unreadable or damaged.
    pub(crate) fn read(path: &Path) -> Option<Self> {
        checksummed::read(path, VERSION).filter(Self::is_coherent)
    }

    /// Whether its positions are in the order that indexing relies on, which a checksum does not show.
    fn is_coherent(&self) -> bool {
        let positions = [self.indexed_position, self.last_batch_position, self.size.saturating_sub(1), i32::MAX as u32];
        positions.is_sorted()
    }

    pub(crate) fn write(&self, path: &Path) -> std::io::Result<()> {
        files::write_from(path, 0, &checksummed::encode(self, VERSION))
    }
}

impl Extent {
    pub(super) fn extend(&mut self, entry: &[u8]) {
        self.len += entry.len() as u32;
        self.checksum = crc32c::extend(self.checksum, entry);
    }

    /// The part of the file that this describes, unless it has changed.
    pub(super) fn read(&self, file: &fs::File) -> Option<Vec<u8>> {
        let mut contents = Vec::new();
        file.read_blocking(0..self.len.into(), &mut contents).ok()?;
        (crc32c::of(&contents) == self.checksum).then_some(contents)
    }
}
