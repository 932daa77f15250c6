//! Cutting the damage out of a log that has no other replica, and keeping all that is sure to be good.
//!
//! Bad batches are dropped by themselves if their lengths lead to a good one. Otherwise the rest of the segment goes,
//! because what looks like a batch there may be the value of a record. No offset is ever given to another record. A torn end
//! is no damage: a start cuts that by itself.

use std::ops::Range;
use std::path::{Path, PathBuf};

use kelpie_host::fs::{self, File};
use kelpie_wire::Offset;

use super::Folder;
use crate::directory::{self, CLEAN_STOP_FILE, Patch};
use crate::error::Doing;
use crate::file_names::{self, DERIVED, LOG, SNAPSHOT};
use crate::segment::{PatchedFile, Piece, Verifier};
use crate::segment_list::{self, SegmentList};
use crate::synced::SyncedPoint;
use crate::{DirectoryError, PartitionName, StorageError, files, repaired};

/// What it takes to make a partition open again. Its directory is locked for as long as this exists.
#[derive(Debug)]
pub struct Repair {
    /// In order. With none, there is nothing to do.
    pub losses: Vec<Loss>,
    /// Whether the log has transactions, whose markers may be among the losses.
    pub has_transactions: bool,
    folder: PathBuf,
    /// What the journal has for the log, which the plan counts on.
    patch: Option<Patch>,
    /// Each damaged segment, and the parts of it to keep.
    kept: Vec<(Offset, Vec<Range<u64>>)>,
    /// Where the log goes on, if its last records are lost.
    next_base: Option<Offset>,
    /// What replaces one that lists missing segments.
    segment_list: Option<SegmentList>,
    _lock: File,
}

/// Records that cannot be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Loss {
    /// The segment.
    pub path: PathBuf,
    /// Where in it. Empty if the file has been cut short.
    pub bytes: Range<u64>,
    /// The offsets between the good records on either side.
    pub offsets: Range<Offset>,
    /// What is wrong at the first of the bytes.
    pub cause: String,
}

impl Repair {
    /// Reads every segment, and changes nothing.
    pub fn plan(directory: &Path, name: &PartitionName) -> Result<Self, DirectoryError> {
        let path = directory.join(name.to_string());
        // So that no lock's file is left in a folder that was named by mistake.
        fs::metadata(&path).doing("list", &path)?;
        let (_lock, folder) = (directory::lock(directory)?, Folder::open(&path)?);
        let bases = folder.offsets_of(LOG);
        let (losses, kept) = Default::default();
        let mut repair = Self {
            losses,
            has_transactions: false,
            folder: folder.path.clone(),
            patch: folder.patch.clone().filter(|patch| bases.contains(&patch.end.base)),
            kept,
            next_base: None,
            segment_list: None,
            _lock,
        };
        let (is_kafkas, has_crashed) = (directory::is_kafkas(directory), !fs::exists(directory.join(CLEAN_STOP_FILE)));
        let missing = SyncedPoint::beyond(&folder.path, bases.last().copied()).filter(|_| !is_kafkas);
        let missing = missing.map(|recorded| folder.with_journal(recorded));
        let last_snapshot = folder.offsets_of(SNAPSHOT).pop().unwrap_or_default();
        let mut end = missing.map_or(Offset(0), |missing| missing.base);
        for (number, &base) in bases.iter().enumerate() {
            let next = bases.get(number + 1).copied().or(missing.map(|missing| missing.base));
            let (synced, before) = (folder.synced(base, next.is_none(), is_kafkas), repair.losses.len());
            let limit = next.unwrap_or(last_snapshot.max(synced.next_offset));
            end = repair.examine(folder.pieces_of(base), synced, limit, next.is_some(), has_crashed)?;
            let last = repair.losses[before..].last().filter(|_| next.is_none());
            repair.next_base = last.map(|loss| loss.offsets.end).filter(|&lost_to| lost_to > end);
        }
        if let Some(SyncedPoint { base, next_offset, .. }) = missing {
            let (path, lost_to) = (file_names::path_for(&folder.path, base, LOG), last_snapshot.max(next_offset));
            let lost_from = repair.losses.last().map_or(end, |loss| loss.offsets.end.max(end));
            let cause = "the file is missing".into();
            repair.losses.push(Loss { path, bytes: 0..0, offsets: lost_from..lost_to, cause });
            repair.next_base = Some(lost_to);
        }
        let segment_list = SegmentList::read(&folder.path).filter(|_| !is_kafkas).unwrap_or_default();
        for offsets in segment_list.missing(&folder.path, &bases, None) {
            repair.segment_list = Some(SegmentList { start: segment_list.start, bases: Vec::new() });
            // Those at the end are counted already.
            if missing.is_none() || bases.last() > Some(&offsets.start) {
                let path = file_names::path_for(&folder.path, offsets.start, LOG);
                repair.losses.push(Loss { path, bytes: 0..0, offsets, cause: "the file is missing".into() });
            }
        }
        repair.losses.sort_by_key(|loss| loss.offsets.start);
        Ok(repair)
    }

    /// `limit` is where the segment's offsets are known to reach. Gives where its good ones do.
    fn examine(
        &mut self,
        pieces: &[Piece],
        synced: SyncedPoint,
        limit: Offset,
        is_closed: bool,
        has_crashed: bool,
    ) -> Result<Offset, StorageError> {
        let (base, synced_bytes) = (synced.base, u64::from(synced.size));
        let path = &file_names::path_for(&self.folder, base, LOG);
        let (len, before) = (PatchedFile::open(path, pieces).doing("open", path)?.len(), self.losses.len());
        let (mut kept, mut start, mut end) = (Vec::new(), 0, base);
        let ceiling = (is_closed || synced_bytes == len).then_some(limit);
        while start < len {
            let mut verifier =
                Verifier::open_patched(path, pieces, base, start).doing("open", path)?.up_to(len, ceiling);
            let damage = loop {
                match verifier.next_batch(end).doing("read", path)? {
                    Ok(Some(header)) => {
                        self.has_transactions |= header.attributes.is_transactional();
                        end = header.next_offset();
                    }
                    outcome => break outcome.err(),
                }
            };
            kept.push(start..damage.as_ref().map_or(len, |damage| damage.position));
            let Some(damage) = damage else { break };
            if let Some(format) = verifier.old_format_at(&damage).doing("read", path)? {
                return Err(StorageError::OldFormat { path: path.clone(), format });
            }
            if has_crashed && !is_closed && damage.position >= synced_bytes {
                break;
            }
            let (position, offset) = match verifier.good_batch_after(&damage, end) {
                Some((position, header)) => (position, header.base_offset),
                None => (len, limit.max(end)),
            };
            let cause = damage.cause.to_string();
            self.losses.push(Loss {
                path: path.clone(),
                bytes: damage.position..position,
                offsets: end..offset,
                cause,
            });
            start = position;
        }
        if synced_bytes > len && self.losses[before..].last().is_none_or(|loss| loss.bytes.end < len) {
            let cause = format!("the file ends there, but {synced_bytes} bytes of it were synced");
            self.losses.push(Loss { path: path.clone(), bytes: len..len, offsets: end..limit.max(end), cause });
        }
        if self.losses.len() > before {
            self.kept.push((base, kept));
        }
        Ok(end)
    }

    /// Rewrites the damaged segments. Each stays beside its successor, as `.log.damaged`, until an operator removes it.
    pub fn execute(self) -> Result<(), StorageError> {
        let sync_folder = || fs::sync_dir(&self.folder);
        if let Some(patch) = &self.patch {
            let path = patch.path_in(&self.folder);
            patch.apply(&self.folder).and_then(|()| File::open(&path)?.sync_all()).doing("restore", &path)?;
        }
        if let Some(gap_end) = self.losses.iter().map(|loss| loss.offsets.end).max() {
            repaired::extend(&self.folder, gap_end).doing("write in", &self.folder)?;
        }
        // Before the segments, since the summary that says how far the log went is about to go.
        if let Some(path) = self.next_base.map(|base| file_names::path_for(&self.folder, base, LOG)) {
            File::create_new(&path).and_then(|_| sync_folder()).doing("create", &path)?;
        }
        if let Some(segment_list) = &self.segment_list {
            let path = self.folder.join(segment_list::FILE_NAME);
            segment_list.write(&self.folder).and_then(|()| File::open(&path)?.sync_all()).doing("write", &path)?;
        }
        for (base, kept) in &self.kept {
            let path = file_names::path_for(&self.folder, *base, LOG);
            let [draft, original] = ["cleaned", "damaged"].map(|ending| path.with_added_extension(ending));
            let rewrite = || {
                let (mut from, mut to) = (File::open(&path)?, File::create(&draft)?);
                kept.iter().try_for_each(|range| from.copy_to(range.clone(), &mut to))?;
                to.sync_all()?;
                files::remove(&original).and_then(|()| fs::hard_link(&path, &original))?;
                DERIVED.iter().try_for_each(|kind| files::remove(&file_names::path_for(&self.folder, *base, kind)))?;
                if SyncedPoint::read(&self.folder).is_some_and(|synced| synced.base == *base) {
                    SyncedPoint::remove(&self.folder)?;
                }
                sync_folder()?;
                fs::rename(&draft, &path).and_then(|()| sync_folder())
            };
            rewrite().doing("rewrite", &path)?;
        }
        Ok(())
    }
}
