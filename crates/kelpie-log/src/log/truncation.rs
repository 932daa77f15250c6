//! Cutting off the end of a follower's log, where it differs from its leader's.
//!
//! The files are cut, newest first, and the log is then opened again as after a crash. So a crash at any step leaves a
//! prefix of the log, and no second way exists to derive its producers, epochs and indexes.

use std::sync::atomic::Ordering;

use kelpie_host::fs::File;
use kelpie_wire::{LeaderEpoch, Offset, Timestamp};

use super::recovery::{TRUNCATION_NOTICE, restore_ending_transactions};
use super::{Log, LogConfig, Writer, tiering};
use crate::error::Doing;
use crate::file_names::{self, ABORT_INDEX, OFFSET_INDEX, SNAPSHOT, SUMMARY, TIME_INDEX};
use crate::segment::{Segment, Summary};
use crate::synced::{self, SyncedPoint};
use crate::{AppendError, Io, ReadError, StorageError, View, epochs, files};

impl Log {
    /// Removes the batch that holds `offset`, and all after it. At or before the log's start, that is [`Self::restart_at`].
    pub fn truncate(
        &self,
        offset: Offset,
        epoch: LeaderEpoch,
        config: &LogConfig,
        now: Timestamp,
    ) -> Result<(), AppendError> {
        if offset >= self.peek().end.offset {
            return Ok(());
        }
        self.rebuild(epoch, config, now, |view| {
            // A cut in the tiered part leaves nothing to go on from, so the log must skip that part again.
            let is_local = offset > view.start && offset >= view.local_start();
            if is_local { self.cut(view, offset) } else { self.remove_all(view, offset.min(view.start)) }
        })
    }

    /// Removes everything, and has the log go on from `offset`.
    pub fn restart_at(
        &self,
        offset: Offset,
        epoch: LeaderEpoch,
        config: &LogConfig,
        now: Timestamp,
    ) -> Result<(), AppendError> {
        self.rebuild(epoch, config, now, |view| self.remove_all(view, offset))
    }

    pub(super) fn rebuild(
        &self,
        epoch: LeaderEpoch,
        config: &LogConfig,
        now: Timestamp,
        change_files: impl FnOnce(&View) -> Result<(), StorageError>,
    ) -> Result<(), AppendError> {
        self.awaits_compaction.store(true, Ordering::Relaxed);
        let _compacting = self.compacting.lock();
        self.awaits_compaction.store(false, Ordering::Relaxed);

        let mut slot = self.writer.lock();
        slot.as_ref().ok_or(StorageError::Closed)?.check_epoch(epoch)?;
        self.directory.check_online()?;
        // Running out of room half way would take the whole directory offline.
        self.directory.check_room_in_reserve()?;
        let mut old = slot.take().ok_or(StorageError::Closed)?;
        let reopen = || {
            self.leave_journal(&old)?;
            self.sync_names(&mut old.saved)?;
            self.clear_segment_list()?;
            let notice = self.folder.join(TRUNCATION_NOTICE);
            self.directory.using_reserve(|| File::create(&notice)).doing("create", &notice)?;
            change_files(&old.view)?;
            files::remove(&notice).doing("remove", &notice)?;
            let (mut writer, files_are_behind) =
                Writer::recover(&self.directory, &self.name, config, &self.caches, now)?;
            writer.led_in = old.led_in;
            if old.view.start < old.view.local_start() {
                // It may only have been presumed, so that no file says it.
                writer.view.start = writer.view.start.min(old.view.start);
            }
            writer.lower_high_watermark(old.view.high_watermark.offset)?;
            restore_ending_transactions(&mut writer)?;
            self.settle(&mut writer, files_are_behind, now)?;
            self.lower_recorded_high_watermark(&writer).map(|()| writer)
        };
        // After a failure, memory and the files disagree in ways that only a start sorts out. Damage is this log's
        // alone, and leaves it closed.
        let fail = |cause: &StorageError| {
            if !cause.is_damage() {
                self.directory.take_offline(cause);
            }
        };
        *slot = Some(reopen().inspect_err(fail)?);
        Ok(())
    }

    fn cut(&self, view: &View, offset: Offset) -> Result<(), StorageError> {
        let number = view.span_of_offset(offset);
        let last = view.span(number);
        let size = view.search(offset, Io::Blocking).map_err(ReadError::into_storage)? - last.origin;
        self.lower_synced_point(SyncedPoint { base: last.segment.base, size: size as u32, next_offset: offset })?;
        self.remove_segments_from(view, number + 1)?;
        let (path, summary) = (last.segment.path(), last.segment.path_of(SUMMARY));
        if Summary::read(&summary).is_none_or(|summary| u64::from(summary.size) > size) {
            for path in [summary, last.segment.path_of(ABORT_INDEX)] {
                files::remove(&path).doing("remove", &path)?;
            }
            for path in [OFFSET_INDEX, TIME_INDEX].map(|kind| last.segment.path_of(kind)) {
                File::create(&path).doing("empty", &path)?;
            }
        }
        self.directory.sync_path(&self.folder)?;
        let file = File::options().write(true).open(path).doing("open", path)?;
        file.set_len(size).doing("truncate", path)?;
        self.directory.sync_data(&file, path)
    }

    /// Must come before a cut, or a start would take what is cut for lost.
    fn lower_synced_point(&self, cut: SyncedPoint) -> Result<(), StorageError> {
        let path = self.folder.join(synced::FILE_NAME);
        match SyncedPoint::read(&self.folder) {
            Some(point) => {
                self.directory.using_reserve(|| point.min(cut).write_untagged(&self.folder)).doing("write", &path)?;
                self.directory.sync_path(&path)
            }
            // It may be readable again later.
            None => self.forget_synced_point(),
        }
    }

    fn forget_synced_point(&self) -> Result<(), StorageError> {
        SyncedPoint::remove(&self.folder).doing("remove", &self.folder.join(synced::FILE_NAME))?;
        self.directory.sync_path(&self.folder)
    }

    pub(super) fn remove_all(&self, view: &View, start: Offset) -> Result<(), StorageError> {
        self.forget_synced_point()?;
        self.remove_segments_from(view, 0)?;
        for name in files::names_in(&self.folder).doing("list", &self.folder)? {
            if [epochs::FILE_NAME, tiering::FILE_NAME].contains(&&*name)
                || matches!(file_names::parse_name(&name), Some((_, SNAPSHOT)))
            {
                files::remove(&self.folder.join(&name)).doing("remove", &self.folder.join(name))?;
            }
        }
        self.directory.sync_path(&self.folder)?;
        self.directory.set_log_start(&self.name, start);
        self.directory.save_log_starts()
    }

    /// Also ends every read of the old view, whose bytes and names are about to mean other things.
    fn remove_segments_from(&self, view: &View, number: usize) -> Result<(), StorageError> {
        view.spans_from(0).for_each(|span| span.segment.void());
        for doomed in (number..=view.closed.len()).rev() {
            // The log alone at first, so that a power cut cannot leave it without the snapshot at its base.
            let segment = &view.span(doomed).segment;
            files::remove(segment.path()).doing("remove", segment.path())?;
            self.directory.sync_path(&self.folder)?;
            Segment::remove_files(&self.folder, segment.base)?;
        }
        Ok(())
    }
}
