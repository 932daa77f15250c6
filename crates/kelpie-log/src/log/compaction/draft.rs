//! A compacted segment while it is being written. Its files end in `.cleaned`, which a start removes, as Kafka's does.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use kelpie_host::fs::File;
use kelpie_wire::Offset;
use kelpie_wire::batch::Batch;

use crate::error::Doing;
use crate::file_names::{self, DERIVED, LOG, SUMMARY};
use crate::segment::{Indexer, Summary};
use crate::{Log, LogConfig, StorageError, files};

pub(super) const CLEANED: &str = "cleaned";
const BUFFER_BYTES: usize = 256 << 10;

/// Dropping it removes whatever files it still has, and takes the writer's lock for that.
pub(super) struct Draft<'a> {
    log: &'a Log,
    base: Offset,
    path: PathBuf,
    file: BufWriter<File>,
    pub(super) indexer: Indexer,
}

impl<'a> Draft<'a> {
    pub(super) fn create(log: &'a Log, base: Offset) -> Result<Self, StorageError> {
        // The folder may be another log's once this one is closed.
        let _open = log.writer()?;
        let path = draft_path(log, base, LOG);
        let file = BufWriter::with_capacity(BUFFER_BYTES, File::create(&path).doing("create", &path)?);
        Ok(Self { log, base, path, file, indexer: Indexer::resume(base, Summary::empty(base)) })
    }

    pub(super) fn path_of(&self, kind: &str) -> PathBuf {
        draft_path(self.log, self.base, kind)
    }

    pub(super) fn push(&mut self, batch: &Batch, config: &LogConfig) -> Result<(), StorageError> {
        self.log.directory.check_room()?;
        // A batch can grow, by its delete horizon or by being compressed again, and positions are int32s.
        if self.indexer.summary().size as usize + batch.header.size > i32::MAX as usize {
            return Err(io::Error::from(io::ErrorKind::FileTooLarge)).doing("write", &self.path);
        }
        self.indexer.observe(&batch.header, config.index_interval_bytes);
        let parts = [&batch.header.to_array()[..], &batch.body];
        parts.into_iter().try_for_each(|part| self.file.write_all(part)).doing("write", &self.path)
    }

    /// Syncs the batches. Retention goes by `modified` if no record that has a time is left.
    pub(super) fn finish(&mut self, modified: Option<SystemTime>) -> Result<(), StorageError> {
        self.indexer.index_max_timestamp();
        self.file.flush().doing("write", &self.path)?;
        let file = self.file.get_ref();
        modified.into_iter().try_for_each(|time| file.set_modified(time)).doing("date", &self.path)?;
        self.log.directory.sync_data(file, &self.path)
    }

    /// Writes the indexes and the summary. The caller holds the writer's lock.
    pub(super) fn write_derived(&mut self) -> Result<Summary, StorageError> {
        let (summary, path_of) = (*self.indexer.summary(), |kind: &str| draft_path(self.log, self.base, kind));
        let written = self.indexer.write(path_of).and_then(|()| summary.write(&path_of(SUMMARY)));
        written.map(|()| summary).doing("write the indexes of", &self.path)
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        let _writer = self.log.writer.lock();
        if !self.log.deleted.load(Ordering::Relaxed) {
            // What cannot be removed now is removed by the next start.
            [LOG].into_iter().chain(DERIVED).for_each(|kind| drop(files::remove(&self.path_of(kind))));
        }
    }
}

fn draft_path(log: &Log, base: Offset, kind: &str) -> PathBuf {
    file_names::path_for(&log.folder, base, kind).with_added_extension(CLEANED)
}
