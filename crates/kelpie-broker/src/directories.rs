//! Which of the directories in its settings a starting node opens, and which it goes on without.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kelpie_host::threads::spawn_blocking;
use kelpie_log::DataDir;
use kelpie_settings::Settings;

use crate::NodeError;

const ROOM_CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// All the directories in a node's settings.
#[derive(Debug)]
pub(crate) struct Directories {
    pub(crate) for_partitions: Vec<Arc<DataDir>>,
    /// It may be one of those too.
    pub(crate) for_metadata: Arc<DataDir>,
    /// Those that could not be opened, as absolute paths.
    pub(crate) failed: Vec<PathBuf>,
}

impl Directories {
    /// Each that is open, once.
    pub(crate) fn open(&self) -> impl Iterator<Item = &Arc<DataDir>> {
        let is_apart = !self.for_partitions.iter().any(|directory| Arc::ptr_eq(directory, &self.for_metadata));
        self.for_partitions.iter().chain(is_apart.then_some(&self.for_metadata))
    }

    /// Those that have failed, at the start or since.
    pub(crate) fn offline(&self) -> impl Iterator<Item = &Path> {
        let since = self.open().filter(|directory| directory.is_offline()).map(|directory| directory.path());
        self.failed.iter().map(PathBuf::as_path).chain(since)
    }

    /// Notices when the metadata's disk has room again. There may be no broker, or none that uses that directory.
    pub(crate) async fn watch_room(self: Arc<Self>) {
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

pub(crate) fn open_directories(settings: &Settings) -> Result<Directories, NodeError> {
    let (mut paths, mut failures) = (settings.log_dirs.clone(), Vec::new());
    let is_for_metadata =
        |path: &PathBuf| std::path::absolute(path).ok() == std::path::absolute(&settings.metadata_log_dir).ok();
    // A node that is only a broker keeps no metadata on disk.
    let is_needed = |path: &PathBuf| settings.cluster.is_controller && is_for_metadata(path);
    paths.retain(|path| is_needed(path) || DataDir::probe(path).map_err(|error| failures.push(error)).is_ok());
    if paths.is_empty() {
        return Err(failures.remove(0).into());
    }
    failures
        .iter()
        .for_each(|error| tracing::error!(%error, "a data directory has failed, so its partitions are offline"));
    let failed = settings.log_dirs.iter().filter(|path| !paths.contains(path));
    let failed = failed.map(|path| std::path::absolute(path).unwrap_or_else(|_| path.clone())).collect();
    let usable = paths.len();
    paths.extend(
        Some(settings.metadata_log_dir.clone()).filter(|path| is_needed(path) && !paths.iter().any(is_for_metadata)),
    );
    let metadata_number = paths.iter().position(is_for_metadata).unwrap_or(0);
    let cluster_id = settings.cluster_id.as_deref();
    let formatted = paths.iter().map(|path| DataDir::is_formatted(path)).collect::<Result<Vec<_>, _>>()?;
    if cluster_id.is_none() && !settings.cluster.is_alone(settings.node_id) && !formatted.contains(&true) {
        return Err(NodeError::NoClusterId);
    }
    // Nobody else has its metadata, so it would found a new cluster, in which its other directories belong to no topic.
    if settings.cluster.is_alone(settings.node_id) && !formatted[metadata_number] {
        for path in &paths {
            if DataDir::has_held_partitions(path)? {
                return Err(NodeError::MetadataMissing { empty: paths[metadata_number].clone(), other: path.clone() });
            }
        }
    }
    let mut directories = DataDir::open_all(&paths, settings.node_id, cluster_id, settings.log_dir_reserve_bytes)?;
    let for_metadata = Arc::clone(&directories[metadata_number]);
    directories.truncate(usable);
    Ok(Directories { for_partitions: directories, for_metadata, failed })
}
