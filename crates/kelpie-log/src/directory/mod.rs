//! One of a node's `log.dirs`: its lock, its identity, and the files that its partitions share.

mod dropped;
mod durability;
mod folders;
mod identity;
mod journal;
mod ledger;
mod offsets;
mod outdated;
mod reserve;
mod segments;
mod survey;
mod takeover;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use dropped::DroppedFolder;
use durability::FileSystem;
use folders::TOPIC_ID_FILE;
pub(crate) use folders::topic_id_in;
pub use folders::{PartitionName, Remains, StrayFolder};
use identity::Identity;
use journal::Journal;
pub(crate) use journal::{Entry, Patch, Submission, patches_in};
use kelpie_host::fs::{self, File, access};
use kelpie_host::random;
use kelpie_wire::{NodeId, Uuid};
use ledger::Ledger;
use offsets::Offsets;
use parking_lot::Mutex;
use reserve::Reserve;
pub use survey::Survey;
pub(crate) use takeover::is_due as is_kafkas;

use crate::error::Doing;
use crate::synced::SyncedTable;
use crate::{StorageError, files};

const LOCK_FILE: &str = ".lock";
/// Present only while the node is down after a clean stop: `{"version":0,"brokerEpoch":14}`.
pub(crate) const CLEAN_STOP_FILE: &str = ".kafka_cleanshutdown";

/// Why a data directory cannot be used.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum DirectoryError {
    #[error("the data directory {0:?} is locked by another broker")]
    Locked(PathBuf),
    #[error("{path:?} is not a data directory and is not empty (it holds {name:?}); set log.dirs to another")]
    Foreign { path: PathBuf, name: String },
    #[error("the data directory {0:?} is of a Kafka that uses ZooKeeper; move that to KRaft and Kafka 4 first")]
    ZooKeeper(PathBuf),
    #[error("Kafka was moving a partition to {0:?} when it stopped; start Kafka, and let the move finish")]
    Moving(PathBuf),
    #[error("{0:?} is not a data directory: it has no meta.properties; is its disk mounted?")]
    Unformatted(PathBuf),
    #[error("the data directory {path:?} is in format {format:?}, which needs a newer version of Kelpie")]
    Newer { path: PathBuf, format: String },
    #[error("the data directory {path:?} belongs to node {found}, but node.id is {expected}")]
    OtherNode { path: PathBuf, found: NodeId, expected: NodeId },
    #[error("the data directory {path:?} belongs to cluster {found:?}, not to {expected:?}")]
    OtherCluster { path: PathBuf, found: String, expected: String },
    #[error("the data directories {0:?} and {1:?} are the same directory, or copies of one")]
    Duplicate(PathBuf, PathBuf),
    #[error("{0:?} is damaged")]
    Damaged(PathBuf),
    #[error(transparent)]
    Storage(#[from] StorageError),
}

/// The size of a directory's disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Space {
    /// All of it.
    pub total_bytes: u64,
    /// What is free for this process to use.
    pub usable_bytes: u64,
}

impl Space {
    /// Whether nothing is free. A file system that does not tell its size never is.
    pub fn is_used_up(self) -> bool {
        self.total_bytes > 0 && self.usable_bytes == 0
    }
}

/// A data directory that this process has locked.
#[derive(Debug)]
pub struct DataDir {
    path: PathBuf,
    identity: Identity,
    clean_stop_epoch: Option<i64>,
    offline: AtomicBool,
    file_system: Option<FileSystem>,
    reserve: Reserve,
    log_starts: Mutex<Offsets>,
    compacted: Mutex<Offsets>,
    high_watermarks: Mutex<Offsets>,
    ledger: Mutex<Ledger>,
    /// Held around a sync of the ledger, so that those who need one wait for it, and nobody else does.
    syncing_ledger: Mutex<()>,
    synced_table: SyncedTable,
    journal: Journal,
    _lock: File,
}

impl DataDir {
    /// Locks a node's directories, formats those that are new, and closes them to other users.
    ///
    /// They must all belong to `node` and to one cluster. Unless it is given, that is the cluster of those that are
    /// formatted already, or else a new one.
    pub fn open_all(
        paths: &[PathBuf],
        node: NodeId,
        cluster_id: Option<&str>,
        reserve_bytes: u64,
    ) -> Result<Vec<Arc<Self>>, DirectoryError> {
        let found = paths.iter().map(|path| Identity::read(path)).collect::<Result<Vec<_>, _>>()?;
        let cluster_id = match cluster_id.or(found.iter().flatten().next().map(|identity| &*identity.cluster_id)) {
            Some(known) => known.to_owned(),
            None => Uuid::random(&mut random::rng()).to_string(),
        };
        for (path, identity) in paths.iter().zip(&found) {
            identity.iter().try_for_each(|identity| identity.check(path, node, &cluster_id))?;
        }
        // Kafka formats nothing by itself, so an empty one is a disk that is not mounted, with partitions on it.
        if let Some((path, _)) = paths.iter().zip(&found).find(|(_, identity)| identity.is_none())
            && paths.iter().any(|path| takeover::is_due(path))
        {
            return Err(DirectoryError::Unformatted(path.clone()));
        }
        let mut directories: Vec<Arc<Self>> = Vec::new();
        for path in paths {
            let directory = Self::open(path, node, &cluster_id, reserve_bytes)?;
            if let Some(twin) = directories.iter().find(|other| other.id() == directory.id()) {
                return Err(DirectoryError::Duplicate(twin.path.clone(), directory.path));
            }
            directory.close_to_others();
            directories.push(Arc::new(directory));
        }
        Ok(directories)
    }

    /// Whether the directory says which cluster it belongs to.
    pub fn is_formatted(path: &Path) -> Result<bool, DirectoryError> {
        Ok(Identity::read(path)?.is_some())
    }

    /// Whether the directory, if there is one, can be read and written at all.
    pub fn probe(path: &Path) -> Result<(), StorageError> {
        files::if_present(files::names_in(path)).doing("read the data directory", path)?;
        let lock = path.join(LOCK_FILE);
        files::if_present(File::options().append(true).open(&lock)).doing("open", &lock).map(drop)
    }

    fn open(path: &Path, node: NodeId, cluster_id: &str, reserve_bytes: u64) -> Result<Self, DirectoryError> {
        fs::create_dir_all(path).doing("create the data directory", path)?;
        let path = std::path::absolute(path).doing("find", path)?;
        let lock = lock(&path)?;
        // Read again, since only now can nobody else be formatting it.
        let identity = match Identity::read(&path)? {
            // The last process may have died between a rename and its sync, and this one will rely on what it finds.
            Some(identity) => fs::sync_dir(&path).doing("sync", &path).map(|()| identity)?,
            None => Identity::format(&path, node, cluster_id)?,
        };
        takeover::refuse_if_moving(&path)?;
        let reserve = Reserve::new(&path, reserve_bytes);
        // Kafka's directory stays as it is until it is taken over.
        if !takeover::is_due(&path) && !identity.is_formatted_by_kafka {
            reserve.restore();
        }
        let directory = Self {
            identity,
            log_starts: Mutex::new(Offsets::read_log_starts(&path)?),
            compacted: Mutex::new(Offsets::read_compacted(&path)),
            high_watermarks: Mutex::new(Offsets::read_high_watermarks(&path)),
            ledger: Mutex::new(Ledger::read(&path)?),
            syncing_ledger: Mutex::default(),
            synced_table: SyncedTable::new(&path),
            journal: Journal::open(&path)?,
            clean_stop_epoch: read_clean_stop(&path)?,
            offline: AtomicBool::new(false),
            file_system: FileSystem::of(&path),
            reserve,
            path,
            _lock: lock,
        };
        directory.restore_from_journal()?;
        Ok(directory)
    }

    /// The top of a volume is often not the node's to change. What the node keeps in it is.
    fn close_to_others(&self) {
        let Err(cause) = access::close_to_others(&self.path) else { return };
        let is_kelpies_file = |name: &str| name.starts_with("kelpie") && fs::is_file(self.path.join(name));
        let is_ours = |name: &&String| {
            let is_partition =
                PartitionName::of_folder(name).is_some() || fs::exists(self.path.join(name).join(TOPIC_ID_FILE));
            is_partition || *name == "meta.properties" || is_kelpies_file(name) || name.ends_with("-offset-checkpoint")
        };
        let names = files::names_in(&self.path).unwrap_or_default();
        let still_open =
            names.iter().filter(is_ours).filter(|name| access::close_to_others(&self.path.join(name)).is_err()).count();
        tracing::warn!(directory = ?self.path, %cause, still_open, "other users can list the data directory; use chmod o-rwx");
    }

    /// Where it is, as an absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its `directory.id` (KIP-858).
    pub fn id(&self) -> Uuid {
        self.identity.directory_id
    }

    /// The cluster that it belongs to.
    pub fn cluster_id(&self) -> &str {
        &self.identity.cluster_id
    }

    /// Whether, when it was opened, Apache Kafka had formatted it and Kelpie had yet to take it over.
    pub fn is_formatted_by_kafka(&self) -> bool {
        self.identity.is_formatted_by_kafka
    }

    pub(crate) fn synced_table(&self) -> &SyncedTable {
        &self.synced_table
    }

    /// The size of its disk.
    pub fn space(&self) -> Result<Space, StorageError> {
        let disk = fs::space(&self.path).doing("measure", &self.path)?;
        Ok(Space { total_bytes: disk.total_bytes, usable_bytes: disk.available_bytes })
    }

    /// The broker epoch in which the node last stopped, if it stopped cleanly.
    pub fn clean_stop_epoch(&self) -> Option<i64> {
        self.clean_stop_epoch
    }

    /// Withdraws the record of a clean stop. Call it once the logs are open, and before the first append.
    pub fn mark_in_use(&self) -> Result<(), StorageError> {
        // If the checkpoint was lost, they have just been restored from copies that may not be synced.
        if let Err(error) = self.save_log_starts() {
            tracing::warn!(%error, "cannot record where the logs start");
        }
        if self.clean_stop_epoch.is_some() {
            let path = self.path.join(CLEAN_STOP_FILE);
            files::remove(&path).doing("remove", &path)?;
            self.sync_path(&self.path)?;
        }
        Ok(())
    }

    /// Records a clean stop. Call it once every log is closed.
    pub fn mark_clean_stop(&self, broker_epoch: i64) -> Result<(), StorageError> {
        self.check_online()?;
        self.remove_journal()?;
        self.save_log_starts()?;
        self.save_high_watermarks()?;
        self.save_ledger()?;
        let (path, contents) =
            (self.path.join(CLEAN_STOP_FILE), format!(r#"{{"version":0,"brokerEpoch":{broker_epoch}}}"#));
        self.using_reserve(|| fs::write(&path, &contents)).doing("write", &path)
    }
}

pub(crate) fn lock(directory: &Path) -> Result<File, DirectoryError> {
    let path = directory.join(LOCK_FILE);
    let file = File::options().append(true).create(true).open(&path).doing("create", &path)?;
    if file.try_lock().doing("lock", &path)? { Ok(file) } else { Err(DirectoryError::Locked(directory.to_owned())) }
}

fn read_clean_stop(directory: &Path) -> Result<Option<i64>, StorageError> {
    let path = directory.join(CLEAN_STOP_FILE);
    let contents = files::if_present(fs::read(&path)).doing("read", &path)?;
    let epoch = |text: &str| text.split_once(r#""brokerEpoch":"#)?.1.strip_suffix('}')?.parse().ok();
    Ok(contents.map(|contents| epoch(&String::from_utf8_lossy(&contents)).unwrap_or(-1)))
}
