//! Giving the segments what an earlier run left in the journal, before anything else reads them.
//!
//! A log that cannot be restored holds up no other. It cannot be opened until a later try works, and the files stay
//! until then.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kelpie_host::fs::{self, File};

use super::FEW_SEGMENTS;
use super::replay::{Finding, Patch, replay};
use crate::error::Doing;
use crate::file_names::{self, LOG};
use crate::synced::{self, SyncedPoint};
use crate::{DataDir, PartitionName, StorageError, files};

/// Each try reads all of the files.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

/// The files of earlier runs, and the logs that still need them.
#[derive(Debug)]
pub(super) struct Leftovers {
    paths: Vec<PathBuf>,
    unrestored: BTreeMap<PartitionName, Obstacle>,
    retried_at: Option<Instant>,
}

/// Why a log has not been restored.
#[derive(Debug)]
enum Obstacle {
    /// Its folder, or its last segment.
    Absent(PathBuf),
    Failed(StorageError),
}

impl Leftovers {
    pub(super) fn new(paths: impl Iterator<Item = PathBuf>) -> Self {
        Self { paths: paths.collect(), unrestored: BTreeMap::new(), retried_at: None }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }
}

impl Patch {
    /// Writes the pieces to the segment. Nothing is synced.
    pub(crate) fn apply(&self, folder: &Path) -> io::Result<()> {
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
    /// For a directory that has just been opened. Also settles the table of synced points, which voids the logs' tags.
    pub(crate) fn restore_from_journal(&self) -> Result<(), StorageError> {
        let leftovers = &mut *self.journal.leftovers.lock();
        self.restore(leftovers, |_| true)?;
        let unrestored = Vec::from_iter(leftovers.unrestored.keys().map(|name| self.folder(name)));
        for folder in &unrestored {
            tracing::warn!(?folder, "the journal is kept until this log can be restored from it");
            // Its tag is still needed, so its file must not be rewritten in place.
            if let Some(contents) = SyncedPoint::settled_contents(folder)
                && let Err(error) = self.replace(&folder.join(synced::FILE_NAME), &contents)
            {
                tracing::warn!(%error, "cannot record how far a log is synced");
            }
        }
        self.synced_table.settle(&unrestored).doing("read the synced points in", self.path())
    }

    /// Must come before a log is opened. That it is absent is for the opening to report.
    pub(crate) fn check_restored(&self, name: &PartitionName) -> Result<(), StorageError> {
        let leftovers = &mut *self.journal.leftovers.lock();
        if matches!(leftovers.unrestored.get(name), Some(Obstacle::Absent(path)) if fs::exists(path)) {
            self.restore(leftovers, |other| other == name)?;
        }
        let Some(Obstacle::Failed(error)) = leftovers.unrestored.get(name) else { return Ok(()) };
        let (path, cause) = (self.folder(name), error.to_string());
        Err(match error.is_damage() {
            true => StorageError::Damaged { path, position: 0, cause },
            false => StorageError::Io { action: "restore", path, cause: io::Error::other(cause) },
        })
    }

    /// Notes that a log is open, and so has no more use for the files of earlier runs.
    pub(crate) fn release_leftovers(&self, name: &PartitionName) {
        self.journal.leftovers.lock().unrestored.remove(name);
    }

    /// Tries again to restore the logs for which that has failed, now and then.
    pub(super) fn retry_leftovers(&self, now: Instant) -> Result<(), StorageError> {
        let leftovers = &mut *self.journal.leftovers.lock();
        let failed = leftovers.unrestored.iter().filter(|(_, obstacle)| matches!(obstacle, Obstacle::Failed(_)));
        let failed = Vec::from_iter(failed.map(|(name, _)| name.clone()));
        if failed.is_empty() || leftovers.retried_at.is_some_and(|then| now - then < RETRY_INTERVAL) {
            return self.remove_unneeded(leftovers);
        }
        leftovers.retried_at = Some(now);
        self.restore(leftovers, |name| failed.binary_search(name).is_ok())
    }

    /// Removes the files, once each log in them is restored or is no longer this directory's.
    fn remove_unneeded(&self, Leftovers { paths, unrestored, .. }: &mut Leftovers) -> Result<(), StorageError> {
        unrestored.retain(|name, _| self.is_in_ledger(name) || fs::exists(self.folder(name)));
        while let Some(path) = paths.last().filter(|_| unrestored.is_empty()) {
            files::remove(path).doing("remove", path)?;
            paths.pop();
        }
        Ok(())
    }

    /// Writes every entry that is needed, even where the segment seems to have it: after a failed sync, the page cache
    /// still shows what the disk never got.
    fn restore(&self, leftovers: &mut Leftovers, wanted: impl Fn(&PartitionName) -> bool) -> Result<(), StorageError> {
        let (mut ends, mut obstacles) = (BTreeMap::new(), BTreeMap::new());
        replay(self.path(), &leftovers.paths, &wanted, |name, finding| match self.write_back(name, finding) {
            Ok(end) => {
                let known = ends.entry(name.clone()).or_insert(end);
                *known = end.max(*known);
            }
            Err(obstacle) => _ = obstacles.insert(name.clone(), obstacle),
        })?;
        ends.retain(|name, _| !obstacles.contains_key(name));
        let is_shared = ends.len() > FEW_SEGMENTS && self.can_sync_together();
        if is_shared {
            self.sync_file_system()?;
        }
        for (name, &end) in &ends {
            let error = self.secure(&self.folder(name), end, is_shared).err();
            obstacles.extend(error.map(|error| (name.clone(), Obstacle::Failed(error))));
        }
        self.check_online()?;
        if !ends.is_empty() {
            tracing::info!(directory = ?self.path(), logs = ends.len(), "restored the ends of logs from the journal");
        }
        leftovers.unrestored.retain(|name, _| !wanted(name));
        leftovers.unrestored.extend(obstacles);
        self.remove_unneeded(leftovers)
    }

    /// Gives how far that has taken the log.
    fn write_back(
        &self,
        name: &PartitionName,
        finding: Result<Finding, StorageError>,
    ) -> Result<SyncedPoint, Obstacle> {
        let folder = self.folder(name);
        match finding.map_err(Obstacle::Failed)? {
            Finding::Patch(patch) => {
                let applied = self.using_reserve(|| patch.apply(&folder));
                applied.doing("write", &patch.path_in(&folder)).map(|()| patch.end).map_err(Obstacle::Failed)
            }
            Finding::NoFolder => Err(Obstacle::Absent(folder)),
            Finding::NoSegment(end) => Err(Obstacle::Absent(file_names::path_for(&folder, end.base, LOG))),
        }
    }

    /// Syncs a segment that has been restored, and records how far, so that anything bad before that counts as damage.
    ///
    /// That voids its entries.
    fn secure(&self, folder: &Path, end: SyncedPoint, is_file_system_synced: bool) -> Result<(), StorageError> {
        if !(is_file_system_synced && self.file_system_has(folder)) {
            self.sync_path(&file_names::path_for(folder, end.base, LOG))?;
        }
        let point = SyncedPoint::read(folder).map_or(end, |recorded| recorded.max(end));
        self.using_reserve(|| point.write_untagged(folder)).doing("write in", folder)
    }
}
