//! `kelpie-outdated`: an empty file which says that a partition's folder is from a copy or a backup.
//!
//! Such a log looks whole, and would give out again the offsets that its original went on to give. So it counts as one
//! that has lost files, until that loss is accepted.

use kelpie_host::fs::{self, File};

use super::{DataDir, PartitionName};
use crate::error::Doing;
use crate::{StorageError, files};

const FILE_NAME: &str = "kelpie-outdated";

impl DataDir {
    /// Keeps those of the partitions that are here from opening, and has the next start doubt the ledger for the rest.
    pub fn mark_outdated(&self, names: &[PartitionName]) -> Result<(), StorageError> {
        for folder in names.iter().map(|name| self.folder(name)).filter(|folder| fs::exists(folder)) {
            let path = folder.join(FILE_NAME);
            self.using_reserve(|| File::create(&path)).doing("create", &path)?;
            self.sync_path(&folder)?;
        }
        // No broker has this epoch, so the ledger counts as one from before a loss.
        self.begin_ledger(-1, |_, _| true, Vec::new());
        self.save_ledger()
    }

    pub(crate) fn check_not_outdated(&self, name: &PartitionName) -> Result<(), StorageError> {
        let path = self.folder(name);
        if !fs::exists(path.join(FILE_NAME)) {
            return Ok(());
        }
        Err(StorageError::Missing { path, what: "whatever was written after it was copied or backed up".into() })
    }

    /// The caller syncs the folder.
    pub(crate) fn accept_outdated(&self, name: &PartitionName) -> Result<(), StorageError> {
        let path = self.folder(name).join(FILE_NAME);
        files::remove(&path).doing("remove", &path)
    }
}
