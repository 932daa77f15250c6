//! The checkpoints that give some partitions an offset each. Their entries are a topic, a partition and an offset.
//!
//! `log-start-offset-checkpoint` says where the logs start from which something has been deleted. It is synced before
//! a deletion is acknowledged. Each log's segment list has a copy of its start, which stands in if the file is lost.
//! That copy is not synced, so a damaged checkpoint stops the start rather than bring deleted records back.
//!
//! `cleaner-offset-checkpoint` says how far each log has been compacted. Losing it only costs work.
//!
//! `replication-offset-checkpoint` has the high watermarks of the logs with other replicas. It may lag, and never leads.
//!
//! One wrong digit could delete a log, so the last entry is the CRC-32C of the others. It poses as a partition that no
//! topic can have, which Kafka passes over. A file without it is believed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kelpie_host::fs;
use kelpie_wire::{Offset, crc32c};

use super::{DataDir, DirectoryError, PartitionName};
use crate::error::Doing;
use crate::{StorageError, files};

const CHECKSUM_TOPIC: &str = "#crc32c";

#[derive(Debug)]
pub(super) struct Offsets {
    path: PathBuf,
    offsets: BTreeMap<PartitionName, Offset>,
    unsaved: bool,
}

impl Offsets {
    pub(super) fn read_log_starts(directory: &Path) -> Result<Self, DirectoryError> {
        Self::read(directory.join("log-start-offset-checkpoint"))
    }

    pub(super) fn read_compacted(directory: &Path) -> Self {
        Self::read_or_forget(
            directory.join("cleaner-offset-checkpoint"),
            "compaction begins again at the start of each log",
        )
    }

    pub(super) fn read_high_watermarks(directory: &Path) -> Self {
        Self::read_or_forget(
            directory.join("replication-offset-checkpoint"),
            "replicated logs stay hidden until their replicas are in sync",
        )
    }

    fn read_or_forget(path: PathBuf, consequence: &str) -> Self {
        Self::read(path.clone()).unwrap_or_else(|error| {
            tracing::warn!(%error, "{consequence}");
            Self { path, offsets: BTreeMap::new(), unsaved: true }
        })
    }

    fn read(path: PathBuf) -> Result<Self, DirectoryError> {
        let parse = |[topic, index, offset]: [&str; 3]| {
            Some((PartitionName { topic: topic.into(), index: index.parse().ok()? }, Offset(offset.parse().ok()?)))
        };
        let contents = files::if_present(fs::read(&path)).doing("read", &path)?;
        // Kafka makes these files empty, and fills them later.
        let is_kafkas = path.parent().is_some_and(super::takeover::is_due);
        let contents = contents.filter(|contents| !(is_kafkas && contents.is_empty()));
        let entries = contents.map_or(Some(Vec::new()), |contents| files::parse_checkpoint(&contents, parse));
        let Some(mut entries) = entries else { return Err(DirectoryError::Damaged(path)) };
        let checksum = entries.extract_if(.., |(name, _)| &*name.topic == CHECKSUM_TOPIC).last();
        let read = Self { path, offsets: entries.into_iter().collect(), unsaved: false };
        match checksum.filter(|_| !is_kafkas) {
            Some((_, Offset(checksum))) if checksum != checksum_of(&read.lines()) => {
                Err(DirectoryError::Damaged(read.path))
            }
            _ => Ok(read),
        }
    }

    fn lines(&self) -> Vec<String> {
        self.offsets.iter().map(|(name, offset)| format!("{} {} {offset}", name.topic, name.index)).collect()
    }

    pub(super) fn get(&self, name: &PartitionName) -> Option<Offset> {
        self.offsets.get(name).copied()
    }

    /// Writes the file even if nothing has changed.
    pub(super) fn rewrite(&mut self, directory: &DataDir) -> Result<(), StorageError> {
        self.unsaved = true;
        self.save(directory)
    }

    fn set(&mut self, name: &PartitionName, offset: Option<Offset>) {
        let before = match offset {
            Some(offset) => self.offsets.insert(name.clone(), offset),
            None => self.offsets.remove(name),
        };
        self.unsaved |= before != offset;
    }

    fn save(&mut self, directory: &DataDir) -> Result<(), StorageError> {
        if self.unsaved {
            let mut lines = self.lines();
            if !lines.is_empty() {
                lines.push(format!("{CHECKSUM_TOPIC} 0 {}", checksum_of(&lines)));
            }
            directory.replace(&self.path, &files::format_checkpoint(lines.into_iter()))?;
            self.unsaved = false;
        }
        Ok(())
    }
}

fn checksum_of(lines: &[String]) -> i64 {
    crc32c::of(lines.join("\n").as_bytes()).into()
}

impl DataDir {
    /// Makes the start of every log in the directory survive a crash.
    pub fn save_log_starts(&self) -> Result<(), StorageError> {
        self.log_starts.lock().save(self)
    }

    pub(crate) fn log_start(&self, name: &PartitionName) -> Option<Offset> {
        self.log_starts.lock().get(name)
    }

    pub(crate) fn set_log_start(&self, name: &PartitionName, start: Offset) {
        self.log_starts.lock().set(name, Some(start));
    }

    pub(crate) fn save_compacted(&self) -> Result<(), StorageError> {
        self.compacted.lock().save(self)
    }

    /// No key occurs twice before this offset.
    pub(crate) fn compacted(&self, name: &PartitionName) -> Option<Offset> {
        self.compacted.lock().get(name)
    }

    pub(crate) fn set_compacted(&self, name: &PartitionName, end: Option<Offset>) {
        self.compacted.lock().set(name, end);
    }

    /// Writes down the high watermark that each replicated log had at its last checkpoint.
    pub fn save_high_watermarks(&self) -> Result<(), StorageError> {
        self.high_watermarks.lock().save(self)
    }

    pub(crate) fn high_watermark(&self, name: &PartitionName) -> Option<Offset> {
        self.high_watermarks.lock().get(name)
    }

    pub(crate) fn set_high_watermark(&self, name: &PartitionName, offset: Offset) {
        self.high_watermarks.lock().set(name, Some(offset));
    }

    pub(super) fn forget_offsets(&self, name: &PartitionName) {
        self.high_watermarks.lock().set(name, None);
        self.log_starts.lock().set(name, None);
        self.set_compacted(name, None);
    }
}
