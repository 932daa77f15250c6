//! Keeping the [`SegmentList`] true, so that a lost segment shows, and going on without what is lost once that is
//! agreed.

use std::path::Path;
use std::sync::Arc;

use kelpie_host::fs;
use kelpie_wire::batch::BatchBuilder;
use kelpie_wire::{LeaderEpoch, Offset, Timestamp, Uuid};

use super::{Log, LogConfig};
use crate::error::Doing;
use crate::segment_list::{self, SegmentList};
use crate::synced::{self, SyncedPoint};
use crate::view::Span;
use crate::{Append, AppendError, Caches, DataDir, PartitionName, StorageError, repaired};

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
        let create_segment = |folder: &_| directory.create_segment(folder, next_offset + -1, caches).map(drop);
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
        let start = SegmentList::read(&folder).and_then(|segment_list| segment_list.start);
        SegmentList { start, bases: Vec::new() }.write(&folder).doing("write in", &folder)?;
        directory.sync_path(&folder.join(segment_list::FILE_NAME))?;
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

    /// Where the last records end that a [repair](crate::Repair) has given up, and other replicas may have. Blocks.
    pub fn repaired_before(&self) -> Option<Offset> {
        repaired::read(&self.folder)
    }

    /// Appends a batch without records, if a repair has given up the log's last offsets. Says whether it did.
    ///
    /// A follower moves only over batches, so it could otherwise never reach the end.
    pub fn mark_end_after_gap(
        &self,
        epoch: LeaderEpoch,
        config: &LogConfig,
        now: Timestamp,
    ) -> Result<bool, AppendError> {
        let view = self.view();
        let end = view.end.offset;
        let ends_in_gap = view.active.size == 0
            && end > view.local_start().max(view.start)
            && view.batches(end + -1).next().is_none();
        if ends_in_gap {
            self.skip_to(end + 1, epoch, config, now)?;
        }
        Ok(ends_in_gap)
    }

    /// Brings the segment list up to date. A failure leaves one that is behind, which does no harm.
    pub(super) fn update_segment_list(&self, closed: &[Span]) {
        if let Err(error) = self.write_segment_list(self.segment_list_of(closed.iter())) {
            tracing::warn!(%error, "cannot record which segments a log has");
        }
    }

    /// The same for a segment that has just been closed. This is synced, since nothing else would show its loss.
    pub(super) fn extend_segment_list(&self, closed: &[Span]) {
        self.update_segment_list(closed);
        if let Err(error) = self.directory.sync_if_present(&self.folder.join(segment_list::FILE_NAME)) {
            tracing::warn!(%error, "cannot record which segments a log has");
        }
    }

    /// Must come before any closed segment is removed, or a start would take that for lost.
    pub(super) fn shrink_segment_list<'a>(&self, kept: impl Iterator<Item = &'a Span>) -> Result<(), StorageError> {
        self.secure_segment_list(self.segment_list_of(kept))
    }

    /// The same before a truncation, which may also move the log's start back.
    pub(super) fn clear_segment_list(&self) -> Result<(), StorageError> {
        self.secure_segment_list(SegmentList::default())
    }

    fn segment_list_of<'a>(&self, closed: impl Iterator<Item = &'a Span>) -> SegmentList {
        // An empty segment was never synced, and may not survive a power cut.
        let bases = closed.filter(|span| span.size > 0).map(|span| span.segment.base).collect();
        SegmentList { start: self.directory.log_start(&self.name), bases }
    }

    fn secure_segment_list(&self, segment_list: SegmentList) -> Result<(), StorageError> {
        let path = self.folder.join(segment_list::FILE_NAME);
        if fs::exists(&path) {
            self.write_segment_list(segment_list).and_then(|()| self.directory.sync_path(&path))
        } else {
            Ok(())
        }
    }

    fn write_segment_list(&self, segment_list: SegmentList) -> Result<(), StorageError> {
        let path = self.folder.join(segment_list::FILE_NAME);
        let stored = if fs::exists(&path) { SegmentList::read(&self.folder) } else { Some(SegmentList::default()) };
        if stored.as_ref() == Some(&segment_list) {
            return Ok(());
        }
        self.directory.using_reserve(|| segment_list.write(&self.folder)).doing("write", &path)
    }
}

/// Syncs the files that show a loss, so that a power cut cannot make the next start overlook it.
pub(super) fn secure_evidence(directory: &DataDir, folder: &Path) {
    let paths = [folder.join(segment_list::FILE_NAME), folder.join(synced::FILE_NAME), folder.to_owned()];
    if let Err(error) = paths.iter().try_for_each(|path| directory.sync_if_present(path)) {
        tracing::warn!(%error, "cannot record that a log has lost a segment");
    }
}
