//! Where the quorum's files are, and how one is replaced so that a crash leaves the old or the new.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kelpie_host::fs::{self, File};
use kelpie_host::threads::spawn_blocking;
use kelpie_log::{DataDir, PartitionName};
use kelpie_metadata::METADATA_TOPIC;
use kelpie_wire::{Bytes, LeaderEpoch, Offset};

use crate::ControllerError;

/// The extension of a checkpoint.
pub(super) const CHECKPOINT: &str = "checkpoint";

/// The names of the files under one data directory.
#[derive(Debug, Clone)]
pub(super) struct Layout {
    pub(super) directory: Arc<DataDir>,
}

impl Layout {
    pub(super) fn new(directory: Arc<DataDir>) -> Self {
        Self { directory }
    }

    pub(super) fn partition() -> PartitionName {
        PartitionName { topic: METADATA_TOPIC.into(), index: 0 }
    }

    pub(super) fn root(&self) -> PathBuf {
        self.directory.path().join(Self::partition().to_string())
    }

    /// Where Kafka's log waits, on a controller that has yet to be sent the quorum's.
    pub(super) fn set_aside(&self) -> PathBuf {
        self.root().with_added_extension("kafka")
    }

    pub(super) fn raft(&self) -> PathBuf {
        self.root().join("raft")
    }

    pub(super) fn journal(&self) -> PathBuf {
        self.raft().join("journal")
    }

    pub(super) fn snapshot(&self) -> PathBuf {
        self.raft().join("snapshot")
    }

    pub(super) fn birth(&self) -> PathBuf {
        self.raft().join("birth")
    }

    pub(super) fn checkpoint(&self, end_offset: Offset, epoch: LeaderEpoch) -> PathBuf {
        self.root().join(format!("{:020}-{:010}.{CHECKPOINT}", end_offset.0, epoch.0))
    }

    /// The plain files in [`Self::root`], in the order of their names.
    pub(super) fn kafka_files(&self) -> io::Result<Vec<PathBuf>> {
        let mut paths = fs::read_dir(self.root())?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| fs::is_file(path));
        paths.sort();
        Ok(paths)
    }

    /// Writes and syncs a file that nothing reads yet. Drafts of one kind share a name, so crashes leave no pile.
    pub(super) fn draft(&self, kind: &str, contents: &[u8]) -> Result<Draft, ControllerError> {
        let path = self.raft().join(format!("{kind}.part"));
        let write = || {
            let mut file = File::create(&path)?;
            file.write_all(contents)?;
            file.sync_data().map(|()| file)
        };
        match write() {
            Ok(file) => Ok(Draft { path, file }),
            Err(cause) => {
                // It would hold on to the last of a full disk.
                let _ = fs::remove_file(&path);
                Err(ControllerError::Io { path, cause })
            }
        }
    }
}

/// A synced file that has yet to take its real name.
pub(super) struct Draft {
    path: PathBuf,
    file: File,
}

impl Draft {
    /// Gives the file, still open for writing.
    pub(super) fn rename(self, target: &Path) -> Result<File, ControllerError> {
        fs::rename(&self.path, target).map_err(ControllerError::io(target))?;
        sync_entry(target)?;
        Ok(self.file)
    }
}

/// Makes the name of a file or directory durable.
pub(super) fn sync_entry(path: &Path) -> Result<(), ControllerError> {
    let parent = path.parent().unwrap_or(path);
    fs::sync_dir(parent).map_err(ControllerError::io(parent))
}

/// The contents of a file, or `None` if there is no such file.
pub(super) fn read_if_present(path: &Path) -> Result<Option<Bytes>, ControllerError> {
    match fs::read(path) {
        Ok(contents) => Ok(Some(contents.into())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(ControllerError::Io { path: path.to_owned(), cause }),
    }
}

/// Does disk work off the runtime's thread.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ControllerError> + Send + 'static,
) -> Result<T, ControllerError> {
    spawn_blocking(work).await.map_err(ControllerError::quorum)?
}
