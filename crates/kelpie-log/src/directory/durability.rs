//! Every sync in a data directory, and what a failed one does to it.
//!
//! After a failed sync the kernel drops the dirty pages, so a second one could succeed with the data gone. The
//! directory goes offline instead. Failing to open or write a file loses nothing, and may be tried again.

use std::io;
use std::path::Path;
use std::sync::atomic::Ordering;

use kelpie_host::fs::{self, File};
use parking_lot::Mutex;

use super::DataDir;
use crate::error::Doing;
use crate::segment::Segment;
use crate::{StorageError, files};

/// The file system that a directory is in, where all of it can be synced at once.
#[derive(Debug)]
pub(super) struct FileSystem {
    device: u64,
    /// Open since before the first write, so that no failure goes unseen. Each is reported once, so syncs take turns.
    folder: Mutex<File>,
}

impl FileSystem {
    pub(super) fn of(directory: &Path) -> Option<Self> {
        let folder = File::open(directory).ok().filter(File::can_sync_file_system)?;
        Some(Self { device: folder.metadata().ok()?.dev(), folder: Mutex::new(folder) })
    }
}

impl DataDir {
    /// Whether a failed sync has taken it offline, until the next start.
    #[inline]
    pub fn is_offline(&self) -> bool {
        self.offline.load(Ordering::Acquire)
    }

    /// Syncs the contents of a file that is open. A failure takes the directory offline.
    pub fn sync_data(&self, file: &File, path: &Path) -> Result<(), StorageError> {
        self.sync_once(path, || file.sync_data())
    }

    /// Syncs a file's contents, or a folder's names. A failure, other than to open it, takes the directory offline.
    pub fn sync_path(&self, path: &Path) -> Result<(), StorageError> {
        let file = File::open(path).doing("open", path)?;
        self.sync_once(path, || file.sync_all())
    }

    /// Syncs a segment that has at least `size` bytes. A failure takes the directory offline.
    pub(crate) fn sync_segment(&self, segment: &Segment, file: &File, size: u32) -> Result<(), StorageError> {
        let _syncing = segment.syncing.lock();
        self.sync_data(file, segment.path()).map(|()| segment.note_synced(size))
    }

    /// As [`Self::sync_path`], if there is such a file.
    pub(crate) fn sync_if_present(&self, path: &Path) -> Result<(), StorageError> {
        let file = files::if_present(File::open(path)).doing("open", path)?;
        file.map_or(Ok(()), |file| self.sync_once(path, || file.sync_all()))
    }

    /// Whether [`Self::sync_together`] costs one sync here, and not one for each log.
    pub fn can_sync_together(&self) -> bool {
        self.file_system.is_some()
    }

    /// Whether [`Self::sync_file_system`] covers a folder, which may be a link or a mount that leads to another disk.
    pub(crate) fn file_system_has(&self, folder: &Path) -> bool {
        self.file_system.as_ref().is_some_and(|own| fs::metadata(folder).is_ok_and(|folder| folder.dev() == own.device))
    }

    /// A failure takes the directory offline.
    pub(crate) fn sync_file_system(&self) -> Result<(), StorageError> {
        let Some(FileSystem { folder, .. }) = &self.file_system else { return Ok(()) };
        let folder = folder.lock();
        self.sync_once(&self.path, || folder.sync_file_system())
    }

    /// Replaces a file so that a crash or a power cut leaves either the old contents or the new. Works on a full disk.
    pub fn replace(&self, path: &Path, contents: &[u8]) -> Result<(), StorageError> {
        let (file, temporary) = self.using_reserve(|| files::write_beside(path, contents)).doing("write", path)?;
        self.sync_data(&file, &temporary)?;
        self.using_reserve(|| fs::rename(&temporary, path)).doing("rename", &temporary)?;
        self.sync_path(path.parent().unwrap_or(path))
    }

    pub(crate) fn check_online(&self) -> Result<(), StorageError> {
        if self.is_offline() { Err(StorageError::Offline { directory: self.path.clone() }) } else { Ok(()) }
    }

    pub(crate) fn take_offline(&self, cause: &StorageError) {
        if !self.offline.swap(true, Ordering::AcqRel) {
            tracing::error!(directory = ?self.path, %cause, "the data directory is offline until the next start");
        }
    }

    fn sync_once(&self, path: &Path, sync: impl FnOnce() -> io::Result<()>) -> Result<(), StorageError> {
        self.check_online()?;
        sync().doing("sync", path).inspect_err(|cause| self.take_offline(cause))?;
        // All the logs sync the directory itself, and another may have been given the failure meanwhile.
        self.check_online()
    }
}
