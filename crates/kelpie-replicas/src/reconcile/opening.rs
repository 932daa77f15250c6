//! Finding a partition's log among the directories, or making it.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use kelpie_log::{Caches, DataDir, Log, LogConfig, PartitionName, StorageError};
use kelpie_wire::{Offset, Timestamp, Uuid};

use super::copies::Copies;
use super::disposal::{Disposal, holders};
use crate::Partition;
use crate::catalog::{Missing, Replica};
use crate::partition::WorkQueues;

/// Opening a partition's log wherever it is, or making it.
pub(super) struct Opening {
    pub(super) name: PartitionName,
    pub(super) topic_id: Uuid,
    pub(super) config: LogConfig,
    pub(super) now: Timestamp,
    pub(super) directories: Vec<Arc<DataDir>>,
    /// Where to make it. `None` if it may be in a directory that has failed, where an empty log must not replace it.
    pub(super) home: Option<Arc<DataDir>>,
    pub(super) caches: Arc<Caches>,
    pub(super) queues: Arc<WorkQueues>,
    pub(super) copies: Arc<Copies>,
    pub(super) is_replicated: bool,
    /// What the replica has been so far. If that is open, it is damaged.
    pub(super) before: Replica,
    /// Whether a damaged log may give way to an empty one, which its leader fills.
    pub(super) may_start_over: bool,
    /// Where it is to go on without any files that it has lost, if an operator has agreed to that.
    pub(super) agreed_offset: Option<Offset>,
}

impl Opening {
    pub(super) fn run(self) -> Replica {
        if let Replica::Open(_) | Replica::Damaged = self.before {
            self.before.partition().inspect(|damaged| damaged.abandon());
            return self.start_over();
        }
        let opened = match (self.open_or_create(), self.agreed_offset) {
            (Err(StorageError::Missing { .. }), Some(next_offset)) => self.open_remains(next_offset),
            (opened, _) => opened.and_then(|log| self.host(log)),
        };
        let error = match opened {
            Ok(partition) => return Replica::Open(partition),
            Err(error @ StorageError::Missing { .. }) => return self.without_files(&error),
            Err(error) => error,
        };
        if !matches!(self.before, Replica::Failed) {
            tracing::error!(partition = %self.name, %error, "the partition is offline");
        }
        match error {
            _ if error.is_damage() && self.may_start_over => self.start_over(),
            StorageError::Damaged { .. } | StorageError::Missing { .. } => Replica::Damaged,
            StorageError::OldFormat { .. } => Replica::Obsolete,
            StorageError::Unreachable => Replica::Lost,
            StorageError::Io { .. }
            | StorageError::Full { .. }
            | StorageError::Offline { .. }
            | StorageError::Closed => Replica::Failed,
        }
    }

    fn host(&self, log: Log) -> Result<Arc<Partition>, StorageError> {
        if self.is_replicated {
            log.recall_high_watermark()?;
        }
        Ok(Partition::new(log, &self.queues))
    }

    /// See [`super::ledgers`].
    fn without_files(&self, error: &StorageError) -> Replica {
        let partition = &self.name;
        if self.may_start_over {
            tracing::warn!(%partition, %error, "the partition has lost files, so it is copied from its leader");
            return self.start_over();
        }
        let command = format!("kelpie recover {}:{}", partition.topic, partition.index);
        tracing::error!(
            %partition,
            %error,
            "the partition is offline; unless another replica takes over, put the files back and restart, or run: {command}"
        );
        let remains = holders(&self.directories, partition).find_map(|directory| directory.remains(partition).ok()?);
        Replica::Missing(Arc::new(Missing { description: error.to_string(), remains }))
    }

    fn open_remains(&self, next_offset: Offset) -> Result<Arc<Partition>, StorageError> {
        let (name, holder) = (&self.name, holders(&self.directories, &self.name).next());
        let directory = holder.or(self.expected_in()).ok_or(StorageError::Unreachable)?;
        // One of several replicas may have been behind.
        let has_kept_its_end = !self.is_replicated && directory.has_end_of(name)?;
        Log::accept_loss(directory, name, self.topic_id, next_offset, &self.caches)?;
        let partition = self.host(Log::open(directory, name.clone(), &self.config, &self.caches, self.now)?)?;
        partition.has_kept_its_end.store(has_kept_its_end, Ordering::Relaxed);
        Ok(partition)
    }

    /// The directory whose ledger has the partition.
    fn expected_in(&self) -> Option<&Arc<DataDir>> {
        self.directories.iter().find(|directory| directory.has_held(&self.name, self.topic_id))
    }

    /// Sets a damaged log aside, and begins an empty one for the leader to fill.
    fn start_over(&self) -> Replica {
        assert!(self.may_start_over);
        let (name, holders) = (&self.name, Vec::from_iter(holders(&self.directories, &self.name)));
        let replace = || {
            let home = holders.first().copied().or(self.home.as_ref()).ok_or(StorageError::Unreachable)?;
            let room = self.copies.reserve(home, name)?;
            let remains = Vec::from_iter(holders.iter().map(|directory| directory.remains(name).ok().flatten()));
            let folders = holders.iter().map(|directory| directory.set_aside(name)).collect::<Result<Vec<_>, _>>()?;
            if !folders.is_empty() {
                tracing::warn!(partition = %name, ?folders, "set a damaged partition aside, to copy it from its leader");
            }
            // Nobody counts on this replica, and the new folder is not synced yet.
            self.directories.iter().for_each(|directory| directory.strike_from_ledger(name));
            let partition = self.host(Log::create(home, name.clone(), self.topic_id, &self.caches, self.now)?)?;
            partition.supersede(folders.into_iter().zip(remains).collect(), room);
            self.copies.note_success(name);
            Ok(Replica::Open(partition))
        };
        replace().unwrap_or_else(|error: StorageError| {
            if self.copies.note_failure(name) {
                tracing::error!(partition = %name, %error, "cannot begin a second copy of a damaged partition");
            }
            Replica::Damaged
        })
    }

    fn open_or_create(&self) -> Result<Log, StorageError> {
        let (name, mut found) = (&self.name, None::<&Arc<DataDir>>);
        for directory in holders(&self.directories, name) {
            match (directory.topic_id_near(name, self.topic_id)?, found) {
                // A power cut has taken the id, so nothing says whose records they are.
                (None, _) if directory.has_records(name)? => Disposal::SetAside.of_folder(directory, name)?,
                // It has lost its records too. A removal would strike it from the ledger, and it would begin again at 0.
                (None, _) if directory.has_held(name, self.topic_id) => {
                    Disposal::SetAside.of_folder(directory, name)?;
                }
                (None, _) => directory.remove(name)?,
                (Some(id), _) if id != self.topic_id => Disposal::SetAside.of_folder(directory, name)?,
                (Some(_), None) => found = Some(directory),
                (Some(_), Some(first)) => {
                    let cause = format!("the same partition is also in {:?}", first.path());
                    return Err(StorageError::Damaged { path: directory.folder(name), position: 0, cause });
                }
            }
        }
        let missing = |path: &Path, what: String| Err(StorageError::Missing { path: path.to_owned(), what });
        match (found, self.expected_in(), &self.home) {
            (Some(directory), Some(_), _) if directory.last_base(name)?.is_none() => {
                missing(&directory.folder(name), "all its segments".into())
            }
            (Some(directory), ..) => Log::open(directory, name.clone(), &self.config, &self.caches, self.now),
            (None, _, None) => Err(StorageError::Unreachable),
            (None, Some(directory), _) => missing(directory.path(), format!("the folder {name}; is its disk mounted?")),
            (None, None, Some(home)) => Log::create(home, name.clone(), self.topic_id, &self.caches, self.now),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use kelpie_log::CacheLimits;
    use kelpie_wire::NodeId;

    use super::*;

    const TOPIC_ID: Uuid = Uuid([7; 16]);

    fn name() -> PartitionName {
        PartitionName { topic: "orders".into(), index: 0 }
    }

    fn opening(directory: &Arc<DataDir>) -> Opening {
        Opening {
            now: crate::clock::now(),
            name: name(),
            topic_id: TOPIC_ID,
            config: LogConfig {
                segment_bytes: 1 << 20,
                segment_age: Duration::MAX,
                segment_age_jitter: Duration::ZERO,
                index_bytes: 1 << 20,
                index_interval_bytes: 0,
            },
            directories: vec![Arc::clone(directory)],
            home: Some(Arc::clone(directory)),
            caches: Caches::new(CacheLimits { open_files: 4, index_bytes: 1 << 20, tail_bytes: 0 }),
            queues: Arc::default(),
            copies: Arc::default(),
            is_replicated: true,
            before: Replica::Elsewhere,
            may_start_over: true,
            agreed_offset: None,
        }
    }

    fn directory_in(root: &Path) -> Arc<DataDir> {
        DataDir::open_all(&[root.to_owned()], NodeId(1), Some("cluster"), 0).unwrap().remove(0)
    }

    #[test]
    fn a_log_in_an_old_format_is_not_taken_for_damaged() {
        const FORMAT_0: &[u8] = b"\0\0\0\0\0\0\0\0\0\0\0\x13\x87\xa7z\xb2\0\0\xff\xff\xff\xff\0\0\0\x05hello";
        let root = tempfile::tempdir().unwrap();
        let directory = directory_in(root.path());
        assert!(matches!(opening(&directory).run(), Replica::Open(_)));
        let segment = directory.folder(&name()).join("00000000000000000000.log");
        std::fs::write(&segment, FORMAT_0).unwrap();
        assert!(matches!(opening(&directory).run(), Replica::Obsolete));
        assert_eq!(std::fs::read(&segment).unwrap(), FORMAT_0);
    }

    #[test]
    fn a_folder_that_has_lost_its_id_and_its_segments_does_not_begin_again() {
        let root = tempfile::tempdir().unwrap();
        let directory = directory_in(root.path());
        directory.begin_ledger(1, |_, _| true, vec![(name(), TOPIC_ID)]);
        std::fs::create_dir(directory.folder(&name())).unwrap();
        assert!(matches!(Opening { may_start_over: false, ..opening(&directory) }.run(), Replica::Missing(_)));
    }
}
