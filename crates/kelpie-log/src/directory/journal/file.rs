//! One of the journal's two files, as it is written.

use std::io;
use std::path::{Path, PathBuf};

use kelpie_host::fs::File;
use kelpie_host::random;

use super::format::{Entry, Frame, LEAST_SECTOR_BYTES};
use crate::error::Doing;
use crate::{DataDir, StorageError};

/// A sync is quickest if the file need not grow. So a frame this small that finds no room makes more than it needs.
const SMALL_FRAME_BYTES: usize = 16 << 10;
const MAX_ROOM_AHEAD_BYTES: u64 = 256 << 10;

#[derive(Debug)]
pub(super) struct JournalFile {
    path: PathBuf,
    file: File,
    sector_bytes: usize,
    generation: i64,
    /// Where the next frame goes.
    end: u64,
    len: u64,
}

impl JournalFile {
    pub(super) fn create(directory: &DataDir, path: &Path) -> Result<Self, StorageError> {
        let file = File::create(path).doing("create", path)?;
        directory.sync_path(directory.path())?;
        // Nobody reads it, so it should not take the page cache from the records that are read.
        let sector_bytes = file.bypass_cache().unwrap_or_default().max(LEAST_SECTOR_BYTES);
        Ok(Self { path: path.to_owned(), file, sector_bytes, generation: random::rng().i64(..), end: 0, len: 0 })
    }

    /// The size of this generation's frames.
    pub(super) fn used_bytes(&self) -> u64 {
        self.end
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Writes a frame, and syncs it. A failed write costs nothing but that frame.
    pub(super) fn append(&mut self, directory: &DataDir, entries: Vec<Entry>) -> Result<(), StorageError> {
        let frame = Frame::new(self.generation, entries, self.sector_bytes);
        let end = self.end + frame.len() as u64;
        let needs_room = end > self.len && frame.len() <= SMALL_FRAME_BYTES;
        let room = if needs_room { self.end.min(MAX_ROOM_AHEAD_BYTES) } else { 0 };
        self.len = self.len.max(end + room);
        self.write(frame.len() + room as usize, |buffer| frame.write_to(buffer)).doing("write", &self.path)?;
        directory.sync_data(&self.file, &self.path)?;
        self.end = end;
        Ok(())
    }

    /// Begins a generation. Nothing here is synced, since entries that come back do no harm.
    ///
    /// The file keeps the room that the last one used, if `keeps_room`. The records of any before that are gone from it.
    pub(super) fn restart(&mut self, keeps_room: bool) -> Result<(), StorageError> {
        let len = if keeps_room { self.end } else { 0 };
        (self.generation, self.end) = (random::rng().i64(..), 0);
        self.file.set_len(len).doing("truncate", &self.path)?;
        self.len = len;
        // Spares a start the reading of it.
        self.write(self.sector_bytes.min(len as usize), |_| {}).doing("write", &self.path)
    }

    /// Writes `len` bytes at the end: what `fill` gives, and then zeros.
    fn write(&self, len: usize, fill: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        // A write that bypasses the page cache must begin at an aligned address.
        let mut buffer = Vec::<u8>::with_capacity(self.sector_bytes + len);
        let start = buffer.as_ptr().align_offset(self.sector_bytes);
        buffer.resize(start, 0);
        fill(&mut buffer);
        buffer.resize(start + len, 0);
        self.file.write_all_at(&buffer[start..], self.end)
    }
}
