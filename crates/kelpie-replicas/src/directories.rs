//! A node's log directories, whether or not they could be opened.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kelpie_host::threads::spawn_blocking;
use kelpie_log::DataDir;

const ROOM_CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// All the directories in a node's settings.
#[derive(Debug)]
pub struct Directories {
    /// Those of `log.dirs` that are open.
    pub for_partitions: Vec<Arc<DataDir>>,
    /// It may be one of those too.
    pub for_metadata: Arc<DataDir>,
    /// Those that could not be opened, as absolute paths.
    pub failed: Vec<PathBuf>,
}

impl Directories {
    /// Each that is open, once.
    pub fn open(&self) -> impl Iterator<Item = &Arc<DataDir>> {
        let is_apart = !self.for_partitions.iter().any(|directory| Arc::ptr_eq(directory, &self.for_metadata));
        self.for_partitions.iter().chain(is_apart.then_some(&self.for_metadata))
    }

    /// Those that have failed, at the start or since.
    pub fn offline(&self) -> impl Iterator<Item = &Path> {
        let since = self.open().filter(|directory| directory.is_offline()).map(|directory| directory.path());
        self.failed.iter().map(PathBuf::as_path).chain(since)
    }

    /// Notices when the metadata's disk has room again. There may be no broker, or none that uses that directory.
    pub async fn watch_room(self: Arc<Self>) {
        loop {
            tokio::time::sleep(ROOM_CHECK_INTERVAL).await;
            if self.for_metadata.is_full() {
                let directory = Arc::clone(&self.for_metadata);
                // If it fails, it is tried again.
                let _ = spawn_blocking(move || directory.look_for_room()).await;
            }
        }
    }
}
