//! Finding a partition's log among the directories, or choosing one to make it in.

use std::sync::Arc;

use kelpie_log::{Caches, DataDir, Log, LogConfig, PartitionName, StorageError};
use kelpie_wire::Uuid;

use super::catalog::Replica;
use super::{Agenda, Catalog, Partition};
use crate::clock;

/// Spreads new partitions over the directories that are online, by how many each has.
pub(super) struct Placement<'a> {
    directories: &'a [Arc<DataDir>],
    catalog: &'a Catalog,
    /// Counted when first needed.
    counts: Option<Vec<usize>>,
}

impl<'a> Placement<'a> {
    pub(super) fn new(directories: &'a [Arc<DataDir>], catalog: &'a Catalog) -> Self {
        Self { directories, catalog, counts: (directories.len() == 1).then(|| vec![0]) }
    }

    pub(super) fn next(&mut self) -> Arc<DataDir> {
        let count_in = |directory| {
            self.catalog.partitions().filter(|(_, held)| Arc::ptr_eq(held.log().directory(), directory)).count()
        };
        let counts = self.counts.get_or_insert_with(|| self.directories.iter().map(count_in).collect());
        let candidates = self.directories.iter().zip(counts);
        let (directory, count) = candidates
            .min_by_key(|(directory, count)| (directory.is_offline(), **count))
            .expect("there is a directory");
        *count += 1;
        Arc::clone(directory)
    }
}

/// Opening a partition's log wherever it is, or making it.
pub(super) struct Opening {
    pub(super) name: PartitionName,
    pub(super) topic_id: Uuid,
    pub(super) config: LogConfig,
    pub(super) directories: Vec<Arc<DataDir>>,
    /// Where to make it. `None` if it may be in a directory that has failed, where an empty log must not replace it.
    pub(super) home: Option<Arc<DataDir>>,
    pub(super) caches: Arc<Caches>,
    pub(super) agenda: Arc<Agenda>,
    pub(super) is_replicated: bool,
    pub(super) is_retry: bool,
}

impl Opening {
    pub(super) fn run(self) -> Replica {
        let recall = |log: Log| if self.is_replicated { log.recall_high_watermark().map(|()| log) } else { Ok(log) };
        let error = match self.open_or_create().and_then(recall) {
            Ok(log) => return Replica::Open(Partition::new(log, &self.agenda)),
            Err(error) => error,
        };
        if !self.is_retry {
            tracing::error!(partition = %self.name, %error, "the partition is offline");
        }
        match error {
            StorageError::Damaged { .. } | StorageError::OldFormat { .. } => Replica::Damaged,
            StorageError::Unreachable => Replica::Lost,
            StorageError::Io { .. }
            | StorageError::Full { .. }
            | StorageError::Offline { .. }
            | StorageError::Closed => Replica::Failed,
        }
    }

    fn open_or_create(&self) -> Result<Log, StorageError> {
        let (name, mut found) = (&self.name, None::<&Arc<DataDir>>);
        for directory in holders(&self.directories, name) {
            match (directory.topic_id(name)?, found) {
                (None, _) => directory.remove(name)?,
                (Some(id), _) if id != self.topic_id => set_aside(directory, name)?,
                (Some(_), None) => found = Some(directory),
                (Some(_), Some(first)) => {
                    let cause = format!("the same partition is also in {:?}", first.path());
                    return Err(StorageError::Damaged { path: directory.folder(name), position: 0, cause });
                }
            }
        }
        match (found, &self.home) {
            (Some(directory), _) => Log::open(directory, name.clone(), &self.config, &self.caches, clock::now()),
            (None, Some(home)) => Log::create(home, name.clone(), self.topic_id, &self.caches, clock::now()),
            (None, None) => Err(StorageError::Unreachable),
        }
    }
}

/// The directories that have a folder of that name.
pub(super) fn holders<'a>(
    directories: &'a [Arc<DataDir>],
    name: &PartitionName,
) -> impl Iterator<Item = &'a Arc<DataDir>> {
    directories.iter().filter(move |directory| directory.folder(name).exists())
}

pub(super) fn set_aside(directory: &DataDir, name: &PartitionName) -> Result<(), StorageError> {
    let folder = directory.set_aside(name)?;
    tracing::warn!(?folder, "set aside a partition that belongs to no topic; delete it if it is not wanted");
    Ok(())
}
