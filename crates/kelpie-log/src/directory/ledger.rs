//! `kelpie-partitions`: the partitions that have had records here, which tells a lost folder from one that is not made yet.
//!
//! The first line is `epoch N`, the broker epoch of the last start. Each other line is a folder's name and its topic's id.
//! A partition is appended once its folder is synced, so a power cut never leaves an entry without its folder. A start
//! enters every folder that has records again, so a line that is torn or damaged is passed over.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use kelpie_host::fs::{self, File};
use kelpie_wire::Uuid;

use super::{DataDir, PartitionName};
use crate::error::Doing;
use crate::{StorageError, files};

const FILE_NAME: &str = "kelpie-partitions";

#[derive(Debug, Default)]
pub(super) struct Ledger {
    /// `None` until a broker has begun the ledger. Until then it is not written.
    epoch: Option<i64>,
    pub(super) entries: BTreeMap<PartitionName, Uuid>,
    unsaved: bool,
    /// The file, while it has entries that were appended and are not synced.
    appended: Option<File>,
}

impl Ledger {
    pub(super) fn read(directory: &Path) -> Result<Self, StorageError> {
        let path = directory.join(FILE_NAME);
        let contents = files::if_present(fs::read(&path)).doing("read", &path)?.unwrap_or_default();
        let text = String::from_utf8_lossy(&contents);
        let entry = |line: &str| {
            let (name, id) = line.split_once(' ')?;
            Some((PartitionName::of_folder(name)?, id.parse().ok()?))
        };
        Ok(Self {
            epoch: text.lines().next().and_then(|line| line.strip_prefix("epoch ")?.parse().ok()),
            entries: text.lines().filter_map(entry).collect(),
            unsaved: false,
            appended: None,
        })
    }
}

fn line(name: &PartitionName, id: Uuid) -> String {
    format!("{name} {id}\n")
}

impl DataDir {
    /// Whether the ledger of a directory, which need not be open, has any partition.
    pub fn has_held_partitions(path: &Path) -> Result<bool, StorageError> {
        Ok(!Ledger::read(path)?.entries.is_empty())
    }

    /// The broker epoch of the last start that kept the ledger. `None` for a directory that is new, or has lost it.
    pub fn ledger_epoch(&self) -> Option<i64> {
        self.ledger.lock().epoch
    }

    /// Whether the partition should have a folder, with its id and a segment in it.
    pub fn has_held(&self, name: &PartitionName, topic_id: Uuid) -> bool {
        self.ledger.lock().entries.get(name) == Some(&topic_id)
    }

    pub(super) fn is_in_ledger(&self, name: &PartitionName) -> bool {
        self.ledger.lock().entries.contains_key(name)
    }

    /// Begins the ledger for a broker's run. It keeps the entries that are still `wanted`, and gains the `presumed` ones.
    pub fn begin_ledger(
        &self,
        broker_epoch: i64,
        wanted: impl Fn(&PartitionName, Uuid) -> bool,
        presumed: Vec<(PartitionName, Uuid)>,
    ) {
        let ledger = &mut *self.ledger.lock();
        ledger.entries.retain(|name, id| wanted(name, *id));
        ledger.entries.extend(presumed);
        (ledger.epoch, ledger.unsaved) = (Some(broker_epoch), true);
    }

    /// Whether [`Self::save_ledger`] has anything to do.
    pub fn has_unsaved_ledger(&self) -> bool {
        self.ledger.lock().unsaved
    }

    /// Makes the ledger survive a power cut.
    pub fn save_ledger(&self) -> Result<(), StorageError> {
        let ledger = &mut *self.ledger.lock();
        if let Some(epoch) = ledger.epoch.filter(|_| ledger.unsaved) {
            let entries: String = ledger.entries.iter().map(|(name, &id)| line(name, id)).collect();
            self.replace(&self.path.join(FILE_NAME), format!("epoch {epoch}\n{entries}").as_bytes())?;
        }
        (ledger.unsaved, ledger.appended) = (false, None);
        Ok(())
    }

    /// Notes a partition whose folder is synced.
    pub(crate) fn enter_in_ledger(&self, name: &PartitionName) {
        let Ok(Some(id)) = self.topic_id(name) else { return };
        let ledger = &mut *self.ledger.lock();
        if ledger.epoch.is_some() && ledger.entries.insert(name.clone(), id) != Some(id) {
            ledger.unsaved = true;
            // The next save makes up for a failure.
            if let Ok(mut file) = File::options().append(true).open(self.path.join(FILE_NAME))
                && file.write_all(line(name, id).as_bytes()).is_ok()
            {
                ledger.appended = Some(file);
            }
        }
    }

    /// Makes the partitions that were entered survive a power cut, at less cost than [`Self::save_ledger`].
    pub(crate) fn sync_ledger(&self) -> Result<(), StorageError> {
        let _syncing = self.syncing_ledger.lock();
        let appended = self.ledger.lock().appended.take();
        appended.map_or(Ok(()), |file| self.sync_data(&file, &self.path.join(FILE_NAME)))
    }

    /// Notes that a partition is deleted, has moved away, or is to be copied afresh.
    pub fn strike_from_ledger(&self, name: &PartitionName) {
        let ledger = &mut *self.ledger.lock();
        ledger.unsaved |= ledger.entries.remove(name).is_some();
    }
}
