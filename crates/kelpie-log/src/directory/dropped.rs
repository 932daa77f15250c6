//! The folders that hold what a follower has dropped: `<topic>-<partition>.dropped-<milliseconds>-stray`.
//!
//! They are beside the partition's folder, so that they outlast its healing or its move to another broker. Neither our
//! start nor Kafka's takes a folder with that ending for a partition.

use std::path::{Path, PathBuf};

use kelpie_host::fs;
use kelpie_wire::{Timestamp, Uuid};

use super::folders::{MAX_NAME_BYTES, STRAY, TOPIC_ID_FILE, topic_id_in};
use super::{DataDir, PartitionName};
use crate::error::Doing;
use crate::{StorageError, files};

const LABEL: &str = ".dropped-";

/// A folder of records that a follower has dropped.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DroppedFolder {
    /// Where it is.
    pub path: PathBuf,
    /// Whose records they were.
    pub topic_id: Uuid,
    /// When they were dropped.
    pub dropped_at: Timestamp,
}

impl DroppedFolder {
    /// Deletes it for good.
    pub fn remove(&self) -> Result<(), StorageError> {
        fs::remove_dir_all(&self.path).doing("remove", &self.path)
    }
}

impl DataDir {
    /// The folders of dropped records. One that does not say whose they were is left out.
    pub fn dropped_folders(&self) -> Result<Vec<DroppedFolder>, StorageError> {
        let describe = |name: String| {
            let dropped_at = Timestamp(name.strip_suffix(STRAY)?.rsplit_once(LABEL)?.1.parse().ok()?);
            let path = self.path.join(name);
            Some(DroppedFolder { topic_id: topic_id_in(&path).ok()??, path, dropped_at })
        };
        Ok(files::names_in(&self.path).doing("list", &self.path)?.into_iter().filter_map(describe).collect())
    }

    /// Makes one for `fill` to put segments in, and syncs all of it. After a failure there is none.
    pub(crate) fn create_dropped_folder(
        &self,
        name: &PartitionName,
        now: Timestamp,
        fill: impl FnOnce(&Path) -> Result<(), StorageError>,
    ) -> Result<PathBuf, StorageError> {
        let mut dropped_at = now;
        while fs::exists(self.dropped_path(name, dropped_at)) {
            dropped_at.0 += 1;
        }
        let folder = self.dropped_path(name, dropped_at);
        fs::create_dir(&folder).doing("create", &folder)?;
        let complete = || {
            let topic_id = self.folder(name).join(TOPIC_ID_FILE);
            fs::copy(&topic_id, folder.join(TOPIC_ID_FILE)).doing("copy", &topic_id)?;
            fill(&folder)?;
            for name in files::names_in(&folder).doing("list", &folder)? {
                self.sync_path(&folder.join(name))?;
            }
            self.sync_path(&folder)?;
            self.sync_path(&self.path)
        };
        complete().inspect_err(|_| drop(fs::remove_dir_all(&folder)))?;
        Ok(folder)
    }

    fn dropped_path(&self, name: &PartitionName, time: Timestamp) -> PathBuf {
        let ending = format!("-{}{LABEL}{}{STRAY}", name.index, time.0);
        let topic = &name.topic[..name.topic.floor_char_boundary(MAX_NAME_BYTES - ending.len())];
        self.path.join(format!("{topic}{ending}"))
    }
}
