//! Syncs, which make records durable, and checkpoints, which make the next start quick.
//!
//! A checkpoint writes the derived files, syncs the segment, and only then writes the segment's summary. A start
//! trusts nothing that the summary does not cover, so a crash at any step leaves the previous checkpoint standing.

use std::sync::Arc;

use kelpie_host::fs::{self, File};
use kelpie_wire::Offset;

use super::{Log, Writer};
use crate::error::Doing;
use crate::file_names::{self, SNAPSHOT, SUMMARY};
use crate::producers::Producers;
use crate::segment::{Segment, Summary};
use crate::synced::{self, Slot, SyncedPoint};
use crate::view::History;
use crate::{Boundary, DataDir, Epochs, StorageError, View, files};

/// What the partition's folder is known to hold.
#[derive(Debug)]
pub(super) struct Saved {
    /// The active segment's summary. `None` while it is empty, when it needs none.
    pub(super) summary: Option<Summary>,
    pub(super) epochs: Arc<Epochs>,
    /// The producer snapshots inside the active segment. Those at segments' bases stay as long as their segments.
    pub(super) snapshots: Vec<Offset>,
    /// Whether the active segment's name, and the folder's, would survive a power cut.
    pub(super) names_synced: bool,
    /// The last that was written since the log was opened.
    synced_point: Option<SyncedPoint>,
    /// Where the active segment's points go, after its first.
    slot: Option<Slot>,
    /// Whether the slot's tag would survive a power cut, which the journal needs.
    tag_synced: bool,
}

impl Saved {
    pub(super) fn nothing(view: &View) -> Self {
        let epochs = Arc::clone(&view.epochs);
        let (summary, synced_point, slot) = (None, None, None);
        Self { summary, epochs, snapshots: Vec::new(), names_synced: false, synced_point, slot, tag_synced: false }
    }

    /// The active segment's tag, and how many of its bytes are durable, if the journal can take the rest.
    pub(super) fn journal_start(&self) -> Option<(i64, u32)> {
        self.tag_synced.then_some((self.slot?.tag(), self.synced_point?.size))
    }

    pub(super) fn note_new_segment(&mut self, base: Offset) {
        self.snapshots.retain(|&offset| offset != base);
        (self.summary, self.names_synced, self.slot, self.tag_synced) = (None, false, None, false);
    }
}

/// What a log had when a sync began.
pub(super) struct Covered {
    pub(super) segment: Arc<Segment>,
    end: Boundary,
    pub(super) point: SyncedPoint,
    /// Whether the sync also covers the segment's tag.
    with_tag: bool,
}

/// A sync that has been decided under the writer's lock, and can run without it.
struct PendingSync {
    covered: Covered,
    /// `None` if an earlier sync has covered as much.
    file: Option<Arc<File>>,
    with_names: bool,
}

impl DataDir {
    /// Syncs all that these logs of the directory have, with one sync of its file system where that can be had.
    ///
    /// Says of each whether that worked. [`Log::sync_through`] tells why not.
    pub fn sync_together<'a>(&self, logs: impl IntoIterator<Item = &'a Log>) -> Vec<bool> {
        let begin = |log: &'a Log| {
            let writer = log.writer().ok().filter(|_| log.shares_file_system());
            (log, writer.map(|writer| Covered { with_tag: writer.saved.slot.is_some(), ..writer.covered() }))
        };
        let begun: Vec<_> = logs.into_iter().map(begin).collect();
        let shared = begun.iter().filter(|(_, covered)| covered.is_some()).map(|&(log, _)| log);
        let is_synced = self.sync_file_system().and_then(|()| self.enter_new_logs(shared)).is_ok();
        let finish = |(log, covered): (&Log, Option<Covered>)| match covered {
            Some(covered) if is_synced => {
                covered.segment.note_synced(covered.point.size);
                log.writer().and_then(|mut writer| log.finish_sync(&mut writer, &covered)).is_ok()
            }
            Some(_) => false,
            None => log.sync_through(log.view().end.offset).is_ok(),
        };
        begun.into_iter().map(finish).collect()
    }

    /// Spares each log a sync of the ledger after its first.
    fn enter_new_logs<'a>(&self, logs: impl Iterator<Item = &'a Log>) -> Result<(), StorageError> {
        for log in logs {
            if let Ok(writer) = log.writer()
                && writer.saved.synced_point.is_none()
            {
                self.enter_in_ledger(&log.name);
            }
        }
        self.sync_ledger()
    }
}

impl Log {
    /// Whether readers are waiting for a sync, or so many records are without one. See [`Append::sync_every`].
    ///
    /// [`Append::sync_every`]: crate::Append::sync_every
    pub fn needs_sync(&self, sync_every: Option<u64>) -> bool {
        self.writer().is_ok_and(|writer| {
            let unsynced_records = (writer.view.end.offset - writer.synced.offset) as u64;
            writer.synced.offset < writer.must_sync || sync_every.is_some_and(|limit| unsynced_records >= limit.max(1))
        })
    }

    /// Returns once every record before `offset` is on disk, and shows readers the ones that were waiting for that.
    ///
    /// Appends go on meanwhile, and one sync covers everything that came before it began.
    pub fn sync_through(&self, offset: Offset) -> Result<(), StorageError> {
        let writer = self.writer()?;
        if writer.synced.offset >= offset {
            return Ok(());
        }
        let mut pending = writer.pending_sync()?;
        let Saved { slot, tag_synced, .. } = writer.saved;
        pending.covered.with_tag = slot.is_some() && !tag_synced && self.directory.has_journal();
        drop(writer);
        self.run_sync(&pending)?;
        self.finish_sync(&mut *self.writer()?, &pending.covered)
    }

    /// How much a start after a crash would have to read. Waits for any change under way.
    pub fn bytes_since_checkpoint(&self) -> u64 {
        let unsaved = |writer: &Writer| writer.indexer.summary().size - writer.saved.summary.map_or(0, |it| it.size);
        self.writer().map_or(0, |writer| unsaved(&writer).into())
    }

    /// The part of a checkpoint that touches no file: the directory will save the high watermark as it is now.
    pub fn note_high_watermark(&self) {
        if let Ok(writer) = self.writer() {
            self.record_high_watermark(&writer);
        }
    }

    /// Syncs the log, and records how far, so that a start after a crash reads only what comes later.
    pub fn checkpoint(&self) -> Result<(), StorageError> {
        let mut writer = self.writer()?;
        self.record_high_watermark(&writer);
        let Some((pending, summary)) = self.begin_checkpoint(&mut writer)? else { return Ok(()) };
        drop(writer);
        self.run_sync(&pending)?;
        self.finish_checkpoint(&mut *self.writer()?, &pending, summary)
    }

    /// A checkpoint during which nothing is appended.
    pub(super) fn checkpoint_now(&self, writer: &mut Writer) -> Result<(), StorageError> {
        let Some((pending, summary)) = self.begin_checkpoint(writer)? else { return Ok(()) };
        self.run_sync(&pending)?;
        self.finish_checkpoint(writer, &pending, summary)
    }

    fn begin_checkpoint(&self, writer: &mut Writer) -> Result<Option<(PendingSync, Summary)>, StorageError> {
        let (summary, segment) = (*writer.indexer.summary(), &writer.view.active.segment);
        if summary.size == 0 || writer.saved.summary == Some(summary) {
            return Ok(None);
        }
        if writer.indexer.has_unwritten_entries() {
            self.directory
                .using_reserve(|| writer.indexer.write(|kind| segment.path_of(kind)))
                .doing("write the indexes of", segment.path())?;
        }
        segment.note_written(&summary);
        self.save_epochs_and_producers(writer)?;
        Ok(Some((writer.pending_sync()?, summary)))
    }

    fn finish_checkpoint(
        &self,
        writer: &mut Writer,
        pending: &PendingSync,
        summary: Summary,
    ) -> Result<(), StorageError> {
        let segment = &pending.covered.segment;
        self.finish_sync(writer, &pending.covered)?;
        let is_overtaken = writer.saved.summary.is_some_and(|saved| saved.size > summary.size);
        if is_overtaken || !Arc::ptr_eq(segment, &writer.view.active.segment) {
            return Ok(());
        }
        let path = segment.path_of(SUMMARY);
        self.directory.using_reserve(|| summary.write(&path)).doing("write", &path)?;
        writer.saved.summary = Some(summary);
        // A truncation goes back as far as the high watermark, and replays the log from a snapshot before its cut.
        let safe = writer.view.high_watermark.offset.min(summary.next_offset);
        let kept = writer.saved.snapshots.iter().copied().filter(|&offset| offset <= safe).max();
        let is_spare = |offset: &mut Offset| *offset < summary.next_offset && Some(*offset) != kept;
        for offset in writer.saved.snapshots.extract_if(.., is_spare) {
            let path = file_names::path_for(&self.folder, offset, SNAPSHOT);
            files::remove(&path).doing("remove", &path)?;
        }
        Ok(())
    }

    /// A start replays the log from the newest snapshot, so the epochs before a snapshot must be safe first.
    pub(super) fn save_epochs_and_producers(&self, writer: &mut Writer) -> Result<(), StorageError> {
        let Writer { view, saved, producers, .. } = writer;
        if saved.epochs != view.epochs {
            // A folder with this file is taken to have had its topic id synced.
            self.sync_names(saved)?;
            // The epochs reach back only to the log's start, so a crash must not move that back.
            self.directory.save_log_starts()?;
            view.epochs.write(&self.folder, |path, contents| self.directory.replace(path, contents))?;
            saved.epochs = Arc::clone(&view.epochs);
        }
        let end = view.end.offset;
        if end > view.active.segment.base && !saved.snapshots.contains(&end) {
            // Noted first, so that the file is removed in time even if it is left half written.
            saved.snapshots.push(end);
        }
        let (path, snapshot) = (file_names::path_for(&self.folder, end, SNAPSHOT), producers.to_snapshot());
        if end == view.active.segment.base {
            // The one that is there may be all that is left of the batches before it.
            return self.directory.replace(&path, &snapshot);
        }
        self.directory.using_reserve(|| fs::write(&path, &snapshot)).doing("write", &path)
    }

    /// Makes the snapshot at a segment's base durable. Call it before batches ahead of that go, since it needs no sync
    /// only while they can rebuild it.
    pub(super) fn secure_producers(&self, writer: &mut Writer, number: usize) -> Result<(), StorageError> {
        let (earlier, segment) = (&writer.view.closed[..number], &writer.view.span(number).segment);
        let path = segment.path_of(SNAPSHOT);
        if segment.read_snapshot(segment.base).is_some_and(|it| Producers::from_snapshot(&it.into()).is_some()) {
            self.directory.sync_path(&path)?;
        } else {
            // An earlier power cut may have taken it.
            match History::producers_before(earlier, segment) {
                Ok(producers) => self.directory.replace(&path, &producers.to_snapshot())?,
                // A damaged segment must not be kept from going.
                Err(error) => tracing::warn!(?path, %error, "cannot rebuild a producer snapshot"),
            }
        }
        self.sync_names(&mut writer.saved)
    }

    pub(super) fn sync_names(&self, saved: &mut Saved) -> Result<(), StorageError> {
        if !saved.names_synced {
            self.directory.sync_folder(&self.name)?;
            saved.names_synced = true;
        }
        Ok(())
    }

    pub(super) fn shares_file_system(&self) -> bool {
        *self.shares_file_system.get_or_init(|| self.directory.file_system_has(&self.folder))
    }

    fn run_sync(&self, PendingSync { covered, file, with_names }: &PendingSync) -> Result<(), StorageError> {
        if covered.with_tag {
            self.directory.sync_if_present(&self.folder.join(synced::FILE_NAME))?;
            self.directory.sync_path(&self.folder)?;
        }
        let Some(file) = file else { return self.directory.check_online() };
        // The topic id goes first, because records without one keep the partition from opening.
        if *with_names {
            self.directory.sync_folder(&self.name)?;
        }
        self.directory.sync_segment(&covered.segment, file, covered.point.size)
    }

    pub(super) fn finish_sync(&self, writer: &mut Writer, covered: &Covered) -> Result<(), StorageError> {
        if covered.segment.is_void() {
            // The log has been truncated since, so this end is no place in it.
            return Ok(());
        }
        if writer.saved.synced_point.is_none() {
            self.directory.enter_in_ledger(&self.name);
            self.directory.sync_ledger()?;
        }
        let is_active = Arc::ptr_eq(&covered.segment, &writer.view.active.segment);
        writer.saved.names_synced |= is_active;
        writer.saved.tag_synced |= is_active && covered.with_tag;
        writer.synced = writer.synced.max(covered.end);
        self.record_synced_point(&mut writer.saved, covered.point);
        self.publish(writer);
        Ok(())
    }

    /// For a log that has just been opened, and so is synced. Nothing but that file would show the loss of its last segment.
    pub(super) fn restore_synced_point(&self, writer: &mut Writer) {
        let point = writer.covered().point;
        if point.size > 0 && SyncedPoint::read(&self.folder).is_none() {
            self.record_synced_point(&mut writer.saved, point);
        }
    }

    /// A failure leaves an earlier point, which is still true, and so does not fail the sync.
    fn record_synced_point(&self, saved: &mut Saved, point: SyncedPoint) {
        if saved.synced_point >= Some(point) {
            return;
        }
        let table = self.directory.synced_table();
        let slot = saved.slot.unwrap_or_else(|| Slot::new(*self.slot_number.get_or_init(|| table.allot())));
        let write =
            || if saved.slot.is_some() { table.write(slot, point) } else { point.write_with(slot, &self.folder) };
        match self.directory.using_reserve(write) {
            Ok(()) => (saved.synced_point, saved.slot) = (Some(point), Some(slot)),
            Err(error) => tracing::warn!(folder = ?self.folder, %error, "cannot record how far a log is synced"),
        }
    }
}

impl Writer {
    pub(super) fn covered(&self) -> Covered {
        let (segment, end) = (Arc::clone(&self.view.active.segment), self.view.end);
        let point = SyncedPoint { base: segment.base, size: self.indexer.summary().size, next_offset: end.offset };
        Covered { segment, end, point, with_tag: false }
    }

    fn pending_sync(&self) -> Result<PendingSync, StorageError> {
        let (covered, saved) = (self.covered(), &self.saved);
        // Without a summary, the file may have been cut back after a failed write, which moves no point.
        let is_synced =
            saved.names_synced && saved.summary.is_some() && covered.segment.is_synced_to(covered.point.size);
        let file = if is_synced { None } else { Some(covered.segment.file()?) };
        Ok(PendingSync { covered, file, with_names: !saved.names_synced })
    }
}
