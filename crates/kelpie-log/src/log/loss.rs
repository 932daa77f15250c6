//! Keeping the [`Manifest`] true, so that a lost segment shows, and going on without what is lost once that is agreed.

use std::sync::Arc;

use kelpie_host::fs;
use kelpie_wire::batch::BatchBuilder;
use kelpie_wire::{LeaderEpoch, Offset, Timestamp, Uuid};

use super::{Append, Log, LogConfig};
use crate::error::Doing;
use crate::manifest::{self, Manifest};
use crate::segment::Segment;
use crate::synced::{self, SyncedPoint};
use crate::view::Span;
use crate::{AppendError, Caches, DataDir, PartitionName, StorageError};

impl Log {
    /// Lets a partition open without the segments, or the folder, that it has lost. It is then to skip to `next_offset`.
    pub fn accept_loss(
        directory: &DataDir,
        name: &PartitionName,
        topic_id: Uuid,
        next_offset: Offset,
        caches: &Arc<Caches>,
    ) -> Result<(), StorageError> {
        // If no segment is left, the log begins with the batch that it skips by.
        let create_segment = |folder: &_| Segment::create(directory, folder, next_offset + -1, caches).map(drop);
        let folder = directory.folder(name);
        if !fs::exists(&folder) {
            directory.create_folder(name, topic_id, create_segment)?;
            return directory.sync_folder(name);
        }
        directory.accept_outdated(name)?;
        let last_base = directory.last_base(name)?;
        if last_base.is_none() {
            create_segment(&folder)?;
        }
        if SyncedPoint::beyond(&folder, last_base).is_some() {
            SyncedPoint::remove(&folder).doing("remove", &folder.join(synced::FILE_NAME))?;
        }
        let start = Manifest::read(&folder).and_then(|manifest| manifest.start);
        Manifest { start, bases: Vec::new() }.write(&folder).doing("write in", &folder)?;
        directory.sync_path(&folder.join(manifest::FILE_NAME))?;
        directory.sync_folder(name)
    }

    /// Has the next record get `offset`, unless the log is that far already. Returns once that is on disk.
    ///
    /// A batch without records marks the place, so that followers and consumers reach it as they do after compaction.
    pub fn skip_to(
        &self,
        offset: Offset,
        epoch: LeaderEpoch,
        config: &LogConfig,
        now: Timestamp,
    ) -> Result<(), AppendError> {
        if self.peek().end.offset >= offset {
            return Ok(());
        }
        let mut batch = BatchBuilder::default().finish();
        (batch.header.base_offset, batch.header.last_offset_delta) = (offset + -1, 0);
        batch.header.leader_epoch = epoch;
        batch.seal();
        self.append_copies(&[(batch, None)], Append::new(epoch, now), config)?;
        Ok(self.checkpoint()?)
    }

    /// Brings the manifest up to date. A failure leaves one that is behind, which does no harm.
    pub(super) fn update_manifest(&self, closed: &[Span]) {
        if let Err(error) = self.write_manifest(self.manifest_of(closed.iter())) {
            tracing::warn!(%error, "cannot record which segments a log has");
        }
    }

    /// Must come before any closed segment is removed, or a start would take that for lost.
    pub(super) fn shrink_manifest<'a>(&self, kept: impl Iterator<Item = &'a Span>) -> Result<(), StorageError> {
        self.secure_manifest(self.manifest_of(kept))
    }

    /// The same before a truncation, which may also move the log's start back.
    pub(super) fn clear_manifest(&self) -> Result<(), StorageError> {
        self.secure_manifest(Manifest::default())
    }

    fn manifest_of<'a>(&self, closed: impl Iterator<Item = &'a Span>) -> Manifest {
        // An empty segment was never synced, and may not survive a power cut.
        let bases = closed.filter(|span| span.size > 0).map(|span| span.segment.base).collect();
        Manifest { start: self.directory.log_start(&self.name), bases }
    }

    fn secure_manifest(&self, manifest: Manifest) -> Result<(), StorageError> {
        let path = self.folder.join(manifest::FILE_NAME);
        if fs::exists(&path) {
            self.write_manifest(manifest).and_then(|()| self.directory.sync_path(&path))
        } else {
            Ok(())
        }
    }

    fn write_manifest(&self, manifest: Manifest) -> Result<(), StorageError> {
        let path = self.folder.join(manifest::FILE_NAME);
        let stored = if fs::exists(&path) { Manifest::read(&self.folder) } else { Some(Manifest::default()) };
        if stored.as_ref() == Some(&manifest) {
            return Ok(());
        }
        self.directory.using_reserve(|| manifest.write(&self.folder)).doing("write", &path)
    }
}
