//! `log-start-offset-checkpoint`: where the logs start from which something has been deleted.
//!
//! Its entries are a topic, a partition and an offset. Nothing else records them, so it is synced before a deletion
//! is acknowledged, and a damaged one stops the start rather than bring deleted records back.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use kelpie_wire::Offset;

use super::{DataDir, DirectoryError, PartitionName};
use crate::error::Doing;
use crate::{StorageError, files};

const FILE_NAME: &str = "log-start-offset-checkpoint";

#[derive(Debug, Default)]
pub(super) struct LogStarts {
    starts: BTreeMap<PartitionName, Offset>,
    unsaved: bool,
}

impl LogStarts {
    pub(super) fn read(directory: &Path) -> Result<Self, DirectoryError> {
        let path = directory.join(FILE_NAME);
        let Some(contents) = files::if_present(fs::read(&path)).doing("read", &path)? else {
            return Ok(Self::default());
        };
        let entries = files::parse_checkpoint(&contents, |[topic, index, start]| {
            Some((PartitionName { topic: topic.into(), index: index.parse().ok()? }, Offset(start.parse().ok()?)))
        });
        Ok(Self { starts: entries.ok_or(DirectoryError::Damaged(path))?.into_iter().collect(), unsaved: false })
    }
}

impl DataDir {
    /// Makes the start of every log in the directory survive a crash.
    pub fn save_log_starts(&self) -> Result<(), StorageError> {
        let mut log_starts = self.log_starts.lock();
        if log_starts.unsaved {
            let entries =
                log_starts.starts.iter().map(|(name, start)| format!("{} {} {start}", name.topic, name.index));
            let (path, contents) = (self.path.join(FILE_NAME), files::format_checkpoint(entries));
            self.replace(&path, &contents)?;
            log_starts.unsaved = false;
        }
        Ok(())
    }

    pub(crate) fn log_start(&self, name: &PartitionName) -> Option<Offset> {
        self.log_starts.lock().starts.get(name).copied()
    }

    pub(crate) fn set_log_start(&self, name: &PartitionName, start: Option<Offset>) {
        let mut log_starts = self.log_starts.lock();
        let before = match start {
            Some(start) => log_starts.starts.insert(name.clone(), start),
            None => log_starts.starts.remove(name),
        };
        log_starts.unsaved |= before != start;
    }
}
