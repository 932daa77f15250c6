//! A look at a data directory, ours or Kafka's, that takes no lock and changes nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kelpie_host::fs::{self, File};
use kelpie_wire::{NodeId, Offset, Uuid};

use super::folders::STRAY;
use super::identity::Identity;
use super::journal::{Patch, patches_in};
use super::ledger::Ledger;
use super::offsets::Offsets;
use super::{DataDir, DirectoryError, LOCK_FILE, PartitionName, read_clean_stop, reserve, takeover};
use crate::error::Doing;
use crate::files;

/// What a data directory says of itself.
#[derive(Debug)]
pub struct Survey {
    /// The cluster that it belongs to.
    pub cluster_id: String,
    /// The node that it belongs to.
    pub node: NodeId,
    /// Its `directory.id`.
    pub id: Uuid,
    /// Whether Apache Kafka has run here since Kelpie last did.
    pub is_kafkas: bool,
    /// Whether the last stop was clean.
    pub stopped_cleanly: bool,
    /// In order. The metadata log is one of them, and so is any whose folder is missing.
    pub partitions: Vec<PartitionName>,
    /// Why a node would not start on it as it is.
    pub obstacles: Vec<DirectoryError>,
    path: PathBuf,
    log_starts: Option<Offsets>,
    patches: BTreeMap<PartitionName, Patch>,
}

impl Survey {
    /// It must not be one that this process has open, since closing the lock's file would unlock it.
    pub fn of(path: &Path) -> Result<Self, DirectoryError> {
        let mut names = files::names_in(path).doing("read the data directory", path)?;
        let identity = Identity::read(path)?.ok_or_else(|| DirectoryError::Unformatted(path.to_owned()))?;
        let is_locked = File::open(path.join(LOCK_FILE)).is_ok_and(|file| file.is_locked());
        let mut obstacles = Vec::from_iter(is_locked.then(|| DirectoryError::Locked(path.to_owned())));
        obstacles.extend(takeover::refuse_if_moving(path).err());
        let log_starts = Offsets::read_log_starts(path).map_err(|error| obstacles.push(error)).ok();
        let patches = patches_in(path, |_| true).map_err(|error| obstacles.push(error.into())).unwrap_or_default();
        names.retain(|name| fs::is_dir(path.join(name)));
        let mut partitions: Vec<_> = names.iter().filter_map(|name| PartitionName::of_folder(name)).collect();
        let stopped_cleanly = read_clean_stop(path)?.is_some();
        // After a crash, or a run of Kafka's, the ledger may still have a partition that was deleted.
        if stopped_cleanly && !takeover::is_due(path) {
            let is_set_aside = |lost: &PartitionName| {
                names.iter().any(|name| name.ends_with(STRAY) && name.starts_with(&format!("{lost}.")))
            };
            let held = Ledger::read(path)?.entries.into_keys();
            partitions.extend(held.filter(|name| !fs::exists(path.join(name.to_string())) && !is_set_aside(name)));
        }
        partitions.sort();
        Ok(Self {
            cluster_id: identity.cluster_id,
            node: identity.node,
            id: identity.directory_id,
            is_kafkas: takeover::is_due(path) || identity.is_formatted_by_kafka,
            stopped_cleanly,
            partitions,
            obstacles,
            path: path.to_owned(),
            log_starts,
            patches,
        })
    }

    /// Opens the directory for a tool that has no settings, and leaves its reserve as it is.
    pub fn lock(&self) -> Result<Arc<DataDir>, DirectoryError> {
        let reserve_bytes = fs::metadata(self.path.join(reserve::FILE_NAME)).map_or(0, |file| file.len());
        DataDir::open(&self.path, self.node, &self.cluster_id, reserve_bytes).map(Arc::new)
    }

    pub(crate) fn folder(&self, name: &PartitionName) -> PathBuf {
        self.path.join(name.to_string())
    }

    pub(crate) fn patch(&self, name: &PartitionName) -> Option<&Patch> {
        self.patches.get(name)
    }

    pub(crate) fn recorded_start(&self, name: &PartitionName) -> Option<Offset> {
        self.log_starts.as_ref()?.get(name)
    }
}
