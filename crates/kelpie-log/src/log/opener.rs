//! Deciding how much of a segment on disk to believe.
//!
//! What its summary covers is trusted, apart from the log's last batch, which is always read again. The rest is
//! verified and indexed. After a crash, whatever is bad beyond the [`SyncedPoint`] is a torn end, and is cut. Any other
//! damage is reported and left as it is, and the log is not opened.

use std::io;
use std::path::Path;
use std::sync::Arc;

use kelpie_host::fs::{self, File};
use kelpie_wire::Offset;

use super::LogConfig;
use crate::error::Doing;
use crate::file_names::{self, ABORT_INDEX, LOG, OFFSET_INDEX, SUMMARY, TIME_INDEX};
use crate::segment::{Damage, Indexer, Segment, Summary, Verifier};
use crate::synced::SyncedPoint;
use crate::view::{History, Span};
use crate::{Caches, DataDir, ReadError, StorageError};

/// Takes a log's segments in order. Where it asks for `earlier`, that is all the segments before the one in hand.
pub(super) struct SegmentOpener<'a> {
    directory: &'a DataDir,
    folder: &'a Path,
    config: &'a LogConfig,
    caches: &'a Arc<Caches>,
    history: History,
}

/// How far a segment is good, and what is wrong from there on.
struct Scan {
    indexer: Indexer,
    damage: Option<Damage>,
}

impl<'a> SegmentOpener<'a> {
    pub(super) fn new(
        directory: &'a DataDir,
        folder: &'a Path,
        config: &'a LogConfig,
        caches: &'a Arc<Caches>,
    ) -> Self {
        Self { directory, folder, config, caches, history: History::default() }
    }

    /// Opens a segment that is followed by one at `next_base`.
    pub(super) fn open_closed(
        &mut self,
        earlier: &[Span],
        base: Offset,
        next_base: Offset,
    ) -> Result<(Arc<Segment>, Summary), StorageError> {
        let unindexed = self.segment(base, &Summary::empty(base));
        let len = self.len_of(base, LOG).doing("measure", unindexed.path())?;
        let summary = match Summary::read(&unindexed.path_of(SUMMARY)) {
            Some(summary) if u64::from(summary.size) > len => {
                return Err(SyncedPoint::of_summary(self.folder, base).shortened(self.folder, len));
            }
            Some(summary) if u64::from(summary.size) == len && self.has_indexes(base, &summary) => summary,
            _ => self.rebuild_closed(earlier, &unindexed)?,
        };
        if summary.next_offset > next_base {
            let cause = format!("its offsets run into the next segment, which begins at {next_base}");
            return Err(unindexed.damaged(summary.last_batch_position.into(), cause));
        }
        Ok((self.segment(base, &summary), summary))
    }

    /// Gives the segment, its indexer, and its summary if the one on disk covers all of it.
    pub(super) fn open_last(
        &mut self,
        earlier: &[Span],
        base: Offset,
    ) -> Result<(Arc<Segment>, Indexer, Option<Summary>), StorageError> {
        let unindexed = self.segment(base, &Summary::empty(base));
        let (path, recorded) = (unindexed.path(), Summary::read(&unindexed.path_of(SUMMARY)));
        let trusted =
            recorded.filter(|summary| self.has_indexes(base, summary) && ends_as_recorded(path, base, summary));
        let mut scan = self.scan(earlier, &unindexed, trusted.unwrap_or(Summary::empty(base)))?;
        let summary = *scan.indexer.summary();
        let (good_bytes, crashed) = (u64::from(summary.size), self.directory.clean_stop_epoch().is_none());
        let synced = SyncedPoint::of_last_segment(self.folder, base);
        let lacks_synced = summary.size < synced.size;

        if synced.size == summary.size && synced.next_offset < summary.next_offset {
            return Err(unindexed.damaged(summary.last_batch_position.into(), "the batch's offset has changed"));
        }
        if let Some(damage) = &scan.damage {
            // Pages reach the disk in any order, so beyond the synced part even a good batch may follow a torn one.
            if lacks_synced || !crashed {
                return Err(unindexed.damaged(damage.position, &damage.cause));
            }
            let cut_bytes = self.len_of(base, LOG).doing("measure", path)? - good_bytes;
            tracing::warn!(?path, end = %summary.next_offset, cut_bytes, cause = %damage.cause, "cutting a torn end off the log");
            let file = File::options().write(true).open(path).doing("open", path)?;
            file.set_len(good_bytes).doing("truncate", path)?;
            self.directory.sync_data(&file, path)?;
        } else if lacks_synced {
            return Err(synced.shortened(self.folder, good_bytes));
        }
        let saved = trusted.filter(|trusted| *trusted == summary);
        // An interrupted checkpoint may have indexed batches that were then lost.
        if saved.is_none() && (summary.size > 0 || recorded.is_some())
            || crashed && self.has_stray_entries(base, &summary)
        {
            self.write_indexes(&mut scan.indexer, &unindexed)?;
        }
        Ok((self.segment(base, &summary), scan.indexer, saved))
    }

    /// Rewrites a closed segment's indexes and summary.
    pub(super) fn rebuild_closed(&mut self, earlier: &[Span], segment: &Arc<Segment>) -> Result<Summary, StorageError> {
        let mut indexer = self.rebuild(earlier, segment)?;
        indexer.index_max_timestamp();
        self.write_indexes(&mut indexer, segment)?;
        let path = segment.path_of(SUMMARY);
        self.directory.using_reserve(|| indexer.summary().write(&path)).doing("write", &path)?;
        Ok(*indexer.summary())
    }

    /// Rewrites the indexes of a segment that should be whole.
    pub(super) fn rebuild(&mut self, earlier: &[Span], segment: &Arc<Segment>) -> Result<Indexer, StorageError> {
        tracing::info!(path = ?segment.path(), "rebuilding the indexes of a segment");
        match self.scan(earlier, segment, Summary::empty(segment.base))? {
            Scan { damage: Some(damage), .. } => Err(segment.damaged(damage.position, damage.cause)),
            Scan { mut indexer, .. } => self.write_indexes(&mut indexer, segment).map(|()| indexer),
        }
    }

    /// Verifies and indexes what comes after `from`.
    fn scan(&mut self, earlier: &[Span], segment: &Arc<Segment>, from: Summary) -> Result<Scan, StorageError> {
        let path = segment.path();
        let mut verifier = Verifier::open(path, segment.base, from.size.into()).doing("open", path)?;
        let (mut indexer, mut has_markers) = (Indexer::resume(segment.base, from), false);
        let damage = loop {
            match verifier.next_batch(indexer.summary().next_offset).doing("read", path)? {
                Ok(Some(header)) => {
                    indexer.observe(&header, self.config.index_interval_bytes);
                    has_markers |= header.attributes.is_marker();
                }
                Ok(None) => break None,
                Err(damage) => match verifier.old_format_at(&damage).doing("read", path)? {
                    Some(format) => return Err(StorageError::OldFormat { path: path.to_owned(), format }),
                    None => break Some(damage),
                },
            }
        };
        if has_markers {
            let aborts = self.history.aborts_in(earlier, segment, &from, indexer.summary().size.into());
            aborts.map_err(ReadError::into_storage)?.into_iter().for_each(|abort| indexer.observe_abort(abort));
        }
        Ok(Scan { indexer, damage })
    }

    fn write_indexes(&self, indexer: &mut Indexer, segment: &Segment) -> Result<(), StorageError> {
        self.directory
            .using_reserve(|| indexer.write(|kind| segment.path_of(kind)))
            .doing("write the indexes of", segment.path())
    }

    /// Whether the index files are long enough. Their checksums are checked when they are first read.
    fn has_indexes(&self, base: Offset, summary: &Summary) -> bool {
        let has = |kind, len: u32| self.len_of(base, kind).is_ok_and(|actual| actual >= len.into());
        has(OFFSET_INDEX, summary.offset_index.len)
            && has(TIME_INDEX, summary.time_index.len)
            && (summary.abort_index.len == 0 || has(ABORT_INDEX, summary.abort_index.len))
    }

    fn has_stray_entries(&self, base: Offset, summary: &Summary) -> bool {
        let exceeds = |kind, len: u32| self.len_of(base, kind).is_ok_and(|actual| actual > len.into());
        exceeds(OFFSET_INDEX, summary.offset_index.len)
            || exceeds(TIME_INDEX, summary.time_index.len)
            || exceeds(ABORT_INDEX, summary.abort_index.len)
    }

    fn len_of(&self, base: Offset, kind: &str) -> io::Result<u64> {
        Ok(fs::metadata(file_names::path_for(self.folder, base, kind))?.len())
    }

    fn segment(&self, base: Offset, summary: &Summary) -> Arc<Segment> {
        Segment::new(self.folder, base, summary, self.caches)
    }
}

/// Whether the last batch that a summary covers is there, and whole.
fn ends_as_recorded(path: &Path, base: Offset, summary: &Summary) -> bool {
    let last =
        Verifier::open(path, base, summary.last_batch_position.into()).and_then(|mut batches| batches.next_batch(base));
    matches!(last, Ok(Ok(Some(header))) if header.next_offset() == summary.next_offset)
}
