//! Which of the directories in its settings a starting node opens, and which it goes on without.

use std::path::PathBuf;
use std::sync::Arc;

use kelpie_log::DataDir;
use kelpie_replicas::Directories;
use kelpie_settings::Settings;

use crate::NodeError;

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
