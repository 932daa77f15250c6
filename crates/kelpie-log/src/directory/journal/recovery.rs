//! Giving the segments what an earlier run left in the journal, before anything else reads them.
//!
//! A log that cannot be restored holds up no other. It is tried again when it is opened, and the files stay until then.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use kelpie_host::fs::{self, File};

use super::FEW_SEGMENTS;
use super::replay::{Finding, Patch, replay};
use crate::error::Doing;
use crate::file_names::{self, LOG};
use crate::synced::{self, SyncedPoint};
use crate::{DataDir, PartitionName, StorageError, files};

/// The files of earlier runs, and the logs that still need them.
#[derive(Debug)]
pub(super) struct Leftovers {
    paths: Vec<PathBuf>,
    unrestored: BTreeSet<PartitionName>,
}

/// The logs that could not be restored. One without an error is absent.
type Failures = BTreeMap<PartitionName, Option<StorageError>>;

impl Leftovers {
    pub(super) fn new(paths: impl Iterator<Item = PathBuf>) -> Self {
        Self { paths: paths.collect(), unrestored: BTreeSet::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }
}

impl Patch {
    /// Writes the pieces to the segment. Nothing is synced.
    pub(crate) fn apply(&self, folder: &Path) -> io::Result<()> {
        if self.pieces.is_empty() {
            return Ok(());
        }
        let file = File::options().write(true).open(self.path_in(folder))?;
        self.pieces.iter().try_for_each(|piece| file.write_all_at(&piece.bytes, piece.position))
    }

    /// The segment.
    pub(crate) fn path_in(&self, folder: &Path) -> PathBuf {
        file_names::path_for(folder, self.end.base, LOG)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.pieces.iter().map(|piece| piece.bytes.len()).sum()
    }
}

impl DataDir {
    /// For a directory that has just been opened.
    pub(crate) fn restore_from_journal(&self) -> Result<(), StorageError> {
        let mut leftovers = self.journal.leftovers.lock();
        leftovers.unrestored = self.restore(&leftovers.paths, |_| true)?.into_keys().collect();
        for folder in leftovers.unrestored.iter().map(|name| self.folder(name)) {
            // Its tag is still needed, so its file must not be rewritten in place.
            if let Some(contents) = SyncedPoint::settled_contents(&folder)
                && let Err(error) = self.replace(&folder.join(synced::FILE_NAME), &contents)
            {
                tracing::warn!(%error, "cannot record how far a log is synced");
            }
        }
        drop(leftovers);
        self.review_leftovers()
    }

    /// Must come before a log is opened. That it is absent is for the opening to report.
    pub(crate) fn finish_restoring(&self, name: &PartitionName) -> Result<(), StorageError> {
        let leftovers = self.journal.leftovers.lock();
        if !leftovers.unrestored.contains(name) {
            return Ok(());
        }
        self.restore(&leftovers.paths, |other| other == name)?.into_values().flatten().next().map_or(Ok(()), Err)
    }

    /// Notes that a log is open, and so has no more use for the files of earlier runs.
    pub(crate) fn release_leftovers(&self, name: &PartitionName) {
        self.journal.leftovers.lock().unrestored.remove(name);
    }

    /// Removes the files of earlier runs, once each log in them is restored or is no longer this directory's.
    pub(super) fn review_leftovers(&self) -> Result<(), StorageError> {
        let Leftovers { paths, unrestored } = &mut *self.journal.leftovers.lock();
        unrestored.retain(|name| self.is_in_ledger(name) || fs::exists(self.folder(name)));
        while let Some(path) = paths.last().filter(|_| unrestored.is_empty()) {
            files::remove(path).doing("remove", path)?;
            paths.pop();
        }
        Ok(())
    }

    fn restore(&self, paths: &[PathBuf], wanted: impl Fn(&PartitionName) -> bool) -> Result<Failures, StorageError> {
        let (mut ends, mut failures, mut bytes) = (BTreeMap::new(), Failures::new(), 0);
        replay(self.path(), paths, wanted, |name, finding| {
            let folder = self.folder(name);
            let patch = match finding {
                Ok(Finding::Patch(patch)) => patch,
                Ok(Finding::Absent) => return drop(failures.insert(name.clone(), None)),
                Err(error) => return drop(failures.insert(name.clone(), Some(error))),
            };
            if let Err(error) = self.using_reserve(|| patch.apply(&folder)).doing("restore", &patch.path_in(&folder)) {
                failures.insert(name.clone(), Some(error));
            }
            let end = ends.entry(name.clone()).or_insert(patch.end);
            (*end, bytes) = (patch.end.max(*end), bytes + patch.bytes());
        })?;
        if bytes > 0 {
            tracing::info!(directory = ?self.path(), bytes, "restored the ends of logs from the journal");
        }
        // Also where nothing differed: after a crash of the process alone, the batches are only in the page cache.
        let is_shared = ends.len() > FEW_SEGMENTS && self.can_sync_together();
        if is_shared {
            self.sync_file_system()?;
        }
        for (name, end) in ends {
            if !failures.contains_key(&name)
                && let Err(error) = self.secure(&self.folder(&name), end, is_shared)
            {
                failures.insert(name, Some(error));
            }
        }
        self.check_online().map(|()| failures)
    }

    /// Syncs a segment that has been restored, and records how far, so that anything bad before that counts as damage.
    ///
    /// That voids its entries.
    fn secure(&self, folder: &Path, end: SyncedPoint, is_file_system_synced: bool) -> Result<(), StorageError> {
        if !(is_file_system_synced && self.file_system_has(folder)) {
            self.sync_path(&file_names::path_for(folder, end.base, LOG))?;
        }
        let point = SyncedPoint::read(folder).map_or(end, |recorded| recorded.max(end));
        self.using_reserve(|| point.write(folder)).doing("write in", folder)
    }
}
