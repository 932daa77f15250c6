//! Room that is set aside, because deleting data takes a little writing.
//!
//! When the disk fills, the reserve file is removed and records are refused until it can be made again. So the room
//! goes to the writes that free space: a new log start, a new retention setting, a topic's deletion. It also goes to
//! the coordinators, so that open transactions end and consumers can commit while they drain the log.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use kelpie_host::fs::{self, File};
use parking_lot::Mutex;

use super::DataDir;
use crate::{StorageError, files};

pub(super) const FILE_NAME: &str = "kelpie.reserve";
/// A disk that has filled counts as full until it has so much free beside the reserve, which is more than one batch.
const RECOVERY_BYTES: u64 = 4 << 20;

#[derive(Debug)]
pub(super) struct Reserve {
    path: PathBuf,
    bytes: u64,
    held: AtomicBool,
    is_full: AtomicBool,
    /// How many writes are using the room now. The file is not made again under them.
    borrowers: AtomicUsize,
    /// Held while the file is made or removed.
    changing: Mutex<()>,
}

impl Reserve {
    /// It does not make the file.
    pub(super) fn new(directory: &Path, bytes: u64) -> Self {
        let path = directory.join(FILE_NAME);
        let held = fs::metadata(&path).is_ok_and(|file| file.len() == bytes);
        Self {
            path,
            bytes,
            held: AtomicBool::new(held),
            is_full: AtomicBool::new(false),
            borrowers: AtomicUsize::new(0),
            changing: Mutex::default(),
        }
    }

    /// Makes the file unless it is there, and says whether it is now.
    pub(super) fn restore(&self) -> bool {
        if self.held.load(Ordering::Acquire) {
            return true;
        }
        let _changing = self.changing.lock();
        // Trying blindly would take the last free blocks, for a moment, from the writes that they were freed for.
        let has_room = || self.borrowers.load(Ordering::Acquire) == 0 && self.disk_has_free(self.bytes);
        let allocate = || File::create(&self.path).and_then(|file| file.allocate(self.bytes));
        let held = self.held.load(Ordering::Acquire) || has_room() && allocate().is_ok();
        if !held {
            self.is_full.store(true, Ordering::Release);
            let _ = files::remove(&self.path);
        }
        self.held.store(held, Ordering::Release);
        held
    }

    fn disk_has_free(&self, bytes: u64) -> bool {
        let disk = fs::space(self.path.parent().unwrap_or(&self.path));
        disk.is_ok_and(|disk| disk.total_bytes == 0 || disk.writable_bytes > bytes)
    }

    fn release(&self) {
        let _changing = self.changing.lock();
        self.is_full.store(true, Ordering::Release);
        if self.held.swap(false, Ordering::AcqRel) {
            tracing::warn!(reserve = ?self.path, "the disk is full; records are refused until there is room again");
            // If it cannot be removed, the write that needed the room reports its own failure.
            let _ = files::remove(&self.path);
        }
    }
}

impl DataDir {
    /// Runs a write that must work on a full disk. If it finds no room, frees the reserve and runs it again.
    ///
    /// So it must not include a sync, which is never run again: use [`Self::sync_data`] afterwards.
    pub fn using_reserve<T>(&self, mut write: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        write().or_else(|error| {
            self.reserve.borrowers.fetch_add(1, Ordering::AcqRel);
            let result = if self.note_if_full(&error) { write() } else { Err(error) };
            self.reserve.borrowers.fetch_sub(1, Ordering::AcqRel);
            result
        })
    }

    /// Whether its disk has filled, and [`Self::look_for_room`] has not found room since.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.reserve.is_full.load(Ordering::Acquire)
    }

    /// Call it now and then while the disk is full, since no write may come that would notice room.
    pub fn look_for_room(&self) {
        let Self { reserve, path, .. } = self;
        if reserve.restore() && reserve.disk_has_free(RECOVERY_BYTES) && reserve.is_full.swap(false, Ordering::AcqRel) {
            tracing::info!(directory = ?path, "the disk has room again");
        }
    }

    /// Fails while the disk is too full to take records.
    pub(crate) fn check_room(&self) -> Result<(), StorageError> {
        if self.reserve.restore() { Ok(()) } else { Err(StorageError::Full { directory: self.path.clone() }) }
    }

    /// Fails once half of the reserve is spent too. The rest is for markers and deletions.
    pub(crate) fn check_room_in_reserve(&self) -> Result<(), StorageError> {
        self.check_room().or_else(|full| self.reserve.disk_has_free(self.reserve.bytes / 2).then_some(()).ok_or(full))
    }

    /// Frees the reserve if `error` says that the disk is full, and says whether it does.
    pub(crate) fn note_if_full(&self, error: &io::Error) -> bool {
        let full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        if full {
            self.reserve.release();
        }
        full
    }
}
