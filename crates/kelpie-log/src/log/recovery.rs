//! Opening a log, whether it was closed cleanly or not: first its segments, then the state that is derived from them.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use kelpie_host::fs::File;
use kelpie_wire::batch::{Header, Marker};
use kelpie_wire::{Offset, Timestamp};

use super::compaction::finish_interrupted_swaps;
use super::loss::secure_evidence;
use super::opener::SegmentOpener;
use super::{Log, LogConfig, Retention, Writer, tiering};
use crate::error::Doing;
use crate::file_names::{self, DERIVED, LOG, SNAPSHOT, SUMMARY};
use crate::producers::{Producers, Transition};
use crate::segment::Scanner;
use crate::segment_list::SegmentList;
use crate::view::Span;
use crate::{Boundary, Caches, DataDir, Epochs, Io, PartitionName, ReadError, StorageError, View, files};

/// An empty file that is there while a truncation cuts the files. It is for a crash of the process, and so is not
/// synced.
pub(super) const TRUNCATION_NOTICE: &str = "kelpie-truncating";

impl Log {
    /// Opens a partition that is on disk.
    pub fn open(
        directory: &Arc<DataDir>,
        name: PartitionName,
        config: &LogConfig,
        caches: &Arc<Caches>,
        now: Timestamp,
    ) -> Result<Self, StorageError> {
        directory.check_restored(&name)?;
        directory.check_not_outdated(&name)?;
        let (writer, files_are_behind) = Writer::recover(directory, &name, config, caches, now)?;
        let log = Self::new(directory, name, caches, writer);
        log.settle(&mut *log.writer()?, files_are_behind, now)?;
        if log.peek().end.offset > Offset(0) {
            directory.enter_in_ledger(&log.name);
            log.restore_synced_point(&mut *log.writer()?);
        }
        Ok(log)
    }

    /// Syncs what a crash left unsynced, before anybody reads it, and applies the recorded log start.
    pub(super) fn settle(
        &self,
        writer: &mut Writer,
        files_are_behind: bool,
        now: Timestamp,
    ) -> Result<(), StorageError> {
        if files_are_behind {
            // The epochs that were read may not be synced yet, and must be before a newer snapshot is written.
            writer.saved.names_synced = false;
            self.sync_names(&mut writer.saved)?;
        }
        if files_are_behind && writer.view.active.size == 0 {
            // An empty segment gets no checkpoint, and an epoch left from lost records would be believed later.
            self.save_epochs_and_producers(writer)?;
        } else if files_are_behind {
            writer.saved.summary = None;
        }
        self.checkpoint_now(writer)?;
        let recorded = self.directory.log_start(&self.name).max(writer.tiered_from).unwrap_or_default();
        let start = if writer.tiered_from.is_some() { recorded } else { recorded.max(writer.view.start) };
        if start > writer.view.end.offset {
            // The records that were deleted have been lost as well. Their offsets must not be used again.
            // The start is made safe first, or a power cut could move it back and leave them as a gap.
            self.directory.save_log_starts()?;
            self.roll(writer, start, now)?;
        }
        if writer.replicated.is_some_and(|replicated| replicated.offset < start) {
            writer.lower_high_watermark(start)?;
        }
        writer.view.start = start;
        // What comes before the first segment may yet turn out to be in the store.
        writer.change_epochs(|epochs| epochs.forget_before(recorded));
        self.publish(writer);
        self.update_segment_list(&writer.view.closed);
        self.drop_expired(writer, Retention::default(), now)
    }

    /// Rewrites the index files in which a reader has found damage.
    pub(super) fn mend_indexes(&self, writer: &mut Writer, config: &LogConfig) -> Result<(), StorageError> {
        let mut opener = SegmentOpener::new(&self.directory, &self.folder, config, &self.caches);
        let closed = &writer.view.closed;
        for (number, span) in closed.iter().enumerate().filter(|(_, span)| span.segment.take_index_damage()) {
            span.segment.note_written(&opener.rebuild_closed(&closed[..number], &span.segment)?);
        }
        let active = &writer.view.active.segment;
        if active.take_index_damage() {
            writer.indexer = opener.rebuild(closed, active)?;
            active.note_written(writer.indexer.summary());
            writer.saved.summary = None;
            self.checkpoint_now(writer)?;
        }
        Ok(())
    }
}

impl Writer {
    /// Reads the partition's folder. Also says whether its derived files need writing again.
    pub(super) fn recover(
        directory: &Arc<DataDir>,
        name: &PartitionName,
        config: &LogConfig,
        caches: &Arc<Caches>,
        now: Timestamp,
    ) -> Result<(Self, bool), StorageError> {
        let folder = directory.folder(name);
        let (mut bases, snapshots) = list(directory, name, &folder)?;
        let start = directory.log_start(name);
        let last_base = match bases.pop() {
            Some(base) => base,
            None => directory.create_segment(&folder, start.unwrap_or_default(), caches)?.base,
        };
        if directory.compacted(name) > Some(last_base) {
            // Segments have been taken away. What is written in their place must not pass for compacted.
            directory.set_compacted(name, None);
            directory.save_compacted()?;
        }
        let mut opener = SegmentOpener::new(directory, &folder, config, caches);
        let mut closed: Vec<Span> = Vec::new();
        for (&base, &next_base) in bases.iter().zip(bases.iter().skip(1).chain([&last_base])) {
            let (segment, summary) = opener.open_closed(&closed, base, next_base)?;
            closed.push(Span::after(closed.last(), segment, summary.size.into(), summary.max_timestamp));
        }
        let (active, indexer, saved_summary) = opener.open_last(&closed, last_base)?;

        let mut writer = Self::new(closed, active, indexer, now);
        (writer.saved.summary, writer.saved.names_synced) = (saved_summary, saved_summary.is_some());
        writer.tiered_from = tiering::read_start(&folder)?;
        let files_are_behind = restore_derived_state(&mut writer, directory, &folder, snapshots)?;
        restore_open_transactions(&mut writer).map_err(ReadError::into_storage)?;
        Ok((writer, files_are_behind))
    }
}

/// The offsets of the folder's segments and of its snapshots, in order. Removes what a crash left half done.
fn list(
    directory: &DataDir,
    partition: &PartitionName,
    folder: &Path,
) -> Result<(Vec<Offset>, Vec<Offset>), StorageError> {
    let mut names = files::names_in(folder).doing("list", folder)?;
    if finish_interrupted_swaps(directory, folder, &names)? {
        names = files::names_in(folder).doing("list", folder)?;
    }
    sync_interrupted_truncation(directory, folder, &names)?;
    names.sort();
    let offsets_of = |wanted: &str| -> Vec<Offset> {
        let parsed = names.iter().filter_map(|name| file_names::parse_name(name));
        parsed.filter_map(|(offset, kind)| (kind == wanted).then_some(offset)).collect()
    };
    let (bases, mut snapshots) = (offsets_of(LOG), offsets_of(SNAPSHOT));
    let (segment_list, start) = (SegmentList::read(folder).unwrap_or_default(), directory.log_start(partition));
    // Before anything is tidied away, so that the log is whole again if the files come back.
    segment_list.check(folder, &bases, start).inspect_err(|_| secure_evidence(directory, folder))?;
    if let Some(later) = segment_list.start.filter(|&later| Some(later) > start) {
        directory.set_log_start(partition, later);
    }
    snapshots.retain(|offset| bases.first().is_none_or(|first| offset >= first));
    for name in &names {
        let is_orphan = match file_names::parse_name(name) {
            Some((base, kind)) if DERIVED.contains(&kind) => bases.binary_search(&base).is_err(),
            Some((offset, SNAPSHOT)) => snapshots.binary_search(&offset).is_err(),
            Some((_, kind)) => kind.split_once('.') == Some((SNAPSHOT, files::TEMPORARY)),
            None => false,
        };
        if is_orphan {
            let path = folder.join(name);
            if matches!(file_names::parse_name(name), Some((base, SUMMARY)) if Some(&base) > bases.last()) {
                void_summary(directory, &path)?;
            }
            files::remove(&path).doing("remove", &path)?;
        }
    }
    Ok((bases, snapshots))
}

/// Empties a summary whose base a new segment may take. A power cut could undo its removal and keep that segment, which
/// would then seem to have lost what was synced.
fn void_summary(directory: &DataDir, path: &Path) -> Result<(), StorageError> {
    let file = directory.using_reserve(|| File::create(path)).doing("empty", path)?;
    directory.sync_data(&file, path)
}

/// Restores the producers and the epochs from their files, and from the batches that came after those were written.
///
/// Says whether the files need writing again.
fn restore_derived_state(
    writer: &mut Writer,
    directory: &DataDir,
    folder: &Path,
    mut snapshots: Vec<Offset>,
) -> Result<bool, StorageError> {
    let view = &writer.view;
    let mut newest = None;
    while newest.is_none()
        && let Some(offset) = snapshots.pop()
    {
        let path = file_names::path_for(folder, offset, SNAPSHOT);
        // A snapshot that cannot be opened now may be good, and the only record of producers whose batches are gone.
        let (mut file, mut contents) = (File::open(&path).doing("open", &path)?, Vec::new());
        let producers = file.read_to_end(&mut contents).ok().and_then(|_| Producers::from_snapshot(&contents.into()));
        match producers.filter(|_| offset <= view.end.offset) {
            Some(producers) => newest = Some((offset, producers)),
            None => {
                // One from beyond the end would pass for the truth again once the log had grown back.
                files::remove(&path).doing("remove", &path)?;
                directory.sync_path(folder)?;
            }
        }
    }
    snapshots.extend(newest.as_ref().map(|&(offset, _)| offset));
    snapshots.retain(|&offset| offset > view.active.segment.base);
    let (snapshot_offset, mut producers) = newest.unwrap_or_default();

    let stored = Epochs::read(folder).unwrap_or_default();
    let mut epochs = stored.clone();
    epochs.forget_from(view.end.offset);
    let replay_from = if stored.latest().is_some() { snapshot_offset } else { view.start };
    replay(view, replay_from, Reading::Checked, |header, marker| {
        if header.base_offset >= snapshot_offset {
            producers.observe(header, marker);
        }
        if epochs.is_new(header.leader_epoch) {
            epochs.begin(header.leader_epoch, header.base_offset);
        }
    })?;
    let files_are_behind = snapshot_offset < view.end.offset || epochs != stored;
    (writer.producers, writer.view.epochs) = (producers, Arc::new(epochs));
    (writer.saved.epochs, writer.saved.snapshots) = (Arc::new(stored), snapshots);
    Ok(files_are_behind)
}

/// Finds where in the segments the producers' open transactions begin.
fn restore_open_transactions(writer: &mut Writer) -> Result<(), ReadError> {
    for active in writer.producers.active() {
        if let Some(offset) = active.transaction_start {
            writer.unstable.begin(Boundary { offset, position: writer.view.search(offset, Io::Blocking)? });
            writer.view.set_transacting(active.producer, true);
        }
    }
    Ok(())
}

/// Finds the transactions whose markers the high watermark has yet to pass. No snapshot has those.
///
/// Headers will do: this only holds readers back for a while, and gives no result.
pub(super) fn restore_ending_transactions(writer: &mut Writer) -> Result<(), StorageError> {
    let Writer { view, saved, unstable, .. } = writer;
    let (committed, mut has_markers) = (view.high_watermark.offset, false);
    replay(view, committed, Reading::Headers, |_, marker| has_markers |= marker.is_some())?;
    if !has_markers {
        return Ok(());
    }
    let bases = view.spans_from(0).map(|span| span.segment.base);
    let snapshots: BTreeSet<_> = bases.chain(saved.snapshots.iter().copied()).collect();
    let read = |&offset| Some((offset, Producers::from_snapshot(&view.active.segment.read_snapshot(offset)?.into())?));
    let (from, mut producers) = snapshots.range(..=committed).rev().find_map(read).unwrap_or_default();
    let mut endings = Vec::new();
    replay(view, from, Reading::Headers, |header, marker| {
        let first_offset = producers.observe(header, marker).and_then(Transition::ended);
        endings.extend(first_offset.map(|first| (first, header.base_offset)).filter(|&(_, last)| last >= committed));
    })?;
    for (offset, marker) in endings {
        let position = view.search(offset, Io::Blocking).map_err(ReadError::into_storage)?;
        unstable.begin(Boundary { offset, position });
        unstable.end(offset, marker);
    }
    Ok(())
}

/// How much of each batch a replay reads.
#[derive(Clone, Copy)]
enum Reading {
    /// All of it. One that fails its check is an error.
    Checked,
    Headers,
}

/// Shows each batch from `offset` on, with its marker if it has one.
fn replay(
    view: &View,
    offset: Offset,
    reading: Reading,
    mut observe: impl FnMut(&Header, Option<Marker>),
) -> Result<(), StorageError> {
    let mut spans = view.spans_from(view.span_of_offset(offset)).filter(|_| offset < view.end.offset);
    let scan = |span: &Span| {
        // From the index entry on, since a search by unchecked headers could pass over the batch that it is after.
        let (segment, floor) = (&span.segment, span.floor_of(offset, Io::Blocking)?);
        let mut scanner = match reading {
            Reading::Checked => segment.checked_batches(floor, offset.max(segment.base), view.segment_end(span)),
            Reading::Headers => Scanner::new(segment, floor..span.size, Io::Blocking),
        };
        while let Some((position, header)) = scanner.next_batch()? {
            if header.last_offset() >= offset {
                observe(&header, scanner.marker(position, &header)?);
            }
        }
        Ok(())
    };
    spans.try_for_each(scan).map_err(ReadError::into_storage)
}

/// Syncs what an interrupted truncation has removed, or a power cut could bring that back among newer records.
fn sync_interrupted_truncation(directory: &DataDir, folder: &Path, names: &[String]) -> Result<(), StorageError> {
    if !names.iter().any(|name| name == TRUNCATION_NOTICE) {
        return Ok(());
    }
    directory.sync_path(folder)?;
    let last = names.iter().filter(|name| matches!(file_names::parse_name(name), Some((_, LOG)))).max();
    last.into_iter().try_for_each(|name| directory.sync_path(&folder.join(name)))?;
    files::remove(&folder.join(TRUNCATION_NOTICE)).doing("remove", &folder.join(TRUNCATION_NOTICE))
}
