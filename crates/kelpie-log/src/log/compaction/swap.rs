//! Putting a compacted segment in the place of those that it was made from.
//!
//! 1. The draft is renamed to `<base offset>.log.swap`. From here on, a start finishes the swap.
//! 2. The old segments are removed, oldest first.
//! 3. The new one takes the first one's name.
//!
//! A start, ours or Kafka's, can tell only which segments the new one overlaps. If the last ones of a group lost all
//! their records, a crash may leave some of them as they were. That is harmless as long as they are the very last,
//! because then every record that is left still has its marker, or the tombstone that deletes it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kelpie_host::fs;
use kelpie_wire::Offset;

use super::compactor::Halt;
use super::draft::{CLEANED, Draft};
use crate::error::Doing;
use crate::file_names::{self, DERIVED, LOG, SNAPSHOT};
use crate::segment::{Segment, Verifier};
use crate::view::Span;
use crate::{DataDir, Log, StorageError, files};

const SWAP: &str = "swap";

/// A compacted segment that has been renamed to `.log.swap`.
struct Swap<'a> {
    directory: &'a DataDir,
    folder: &'a Path,
    base: Offset,
    /// The offset after its last batch.
    end: Offset,
}

impl Log {
    pub(super) fn swap(&self, group: &[Span], draft: &mut Draft<'_>) -> Result<(), Halt> {
        let writer = &mut *self.writer()?;
        self.directory.check_online()?;
        let (base, closed) = (group[0].segment.base, &writer.view.closed);
        // Segments are deleted from the start, so if the group's first is there, all are.
        let first = closed.iter().position(|span| Arc::ptr_eq(&span.segment, &group[0].segment));
        let replaced = first.map(|first| first..first + group.len()).ok_or(Halt::Abandoned)?;
        // A replay from one of these would miss the markers that are going, and find transactions that never end.
        for span in &closed[..replaced.end] {
            let path = span.segment.path_of(SNAPSHOT);
            files::remove(&path).doing("remove", &path)?;
        }
        if group.len() > 1 {
            self.shrink_segment_list(closed[..=replaced.start].iter().chain(&closed[replaced.end..]))?;
        }
        let summary = draft.write_derived()?;
        let swap = Swap { directory: &self.directory, folder: &self.folder, base, end: summary.next_offset };
        fs::rename(draft.path_of(LOG), swap.path()).doing("rename", &draft.path_of(LOG))?;

        group.iter().for_each(|span| Arc::clone(&span.segment).retire());
        // The files no longer match the view, and only a start can sort that out.
        swap.finish(group[1..].iter().map(|span| span.segment.base))
            .inspect_err(|cause| self.directory.take_offline(cause))?;
        let segment = Segment::new(&self.folder, base, &summary, &self.caches);
        for kind in DERIVED {
            // There may be no aborts to index. Any other file that is missing is rebuilt when it is missed.
            let _ = fs::rename(draft.path_of(kind), segment.path_of(kind));
        }
        writer.view.replace(replaced, Span::after(None, segment, summary.size.into(), summary.max_timestamp));
        self.publish(writer);
        Ok(())
    }
}

impl Swap<'_> {
    fn path(&self) -> PathBuf {
        file_names::path_for(self.folder, self.base, LOG).with_added_extension(SWAP)
    }

    /// `merged` are the bases of the old segments after the first, in order.
    fn finish(&self, merged: impl Iterator<Item = Offset>) -> Result<(), StorageError> {
        let sync = || self.directory.sync_path(self.folder);
        sync()?;
        Segment::remove_files(self.folder, self.base)?;
        for base in merged {
            Segment::remove_files(self.folder, base)?;
            if base >= self.end {
                sync()?;
            }
        }
        sync()?;
        let (from, to) = (self.path(), file_names::path_for(self.folder, self.base, LOG));
        self.directory.using_reserve(|| fs::rename(&from, &to)).doing("rename", &from)?;
        sync()
    }
}

/// Finishes the swaps that a crash interrupted and removes the drafts. Says whether that changed any of `names`.
pub(in crate::log) fn finish_interrupted_swaps(
    directory: &DataDir,
    folder: &Path,
    names: &[String],
) -> Result<bool, StorageError> {
    let parsed = || names.iter().filter_map(|name| file_names::parse_name(name));
    let mut changed = false;
    for (base, kind) in parsed() {
        let path = file_names::path_for(folder, base, kind);
        match kind.split_once('.') {
            Some((LOG, SWAP)) => {
                let end = end_of(&path, base)?;
                let merged = parsed().filter(|&(other, kind)| kind == LOG && base < other && other < end);
                Swap { directory, folder, base, end }.finish(merged.map(|(other, _)| other))?;
            }
            Some((_, CLEANED | SWAP)) => files::remove(&path).doing("remove", &path)?,
            _ => continue,
        }
        changed = true;
    }
    Ok(changed)
}

/// The file was synced before it got its name, so any flaw in it is damage.
fn end_of(path: &Path, base: Offset) -> Result<Offset, StorageError> {
    let (mut batches, mut end) = (Verifier::open(path, base, 0).doing("open", path)?, base);
    loop {
        match batches.next_batch(end).doing("read", path)? {
            Ok(Some(header)) => end = header.next_offset(),
            Ok(None) => return Ok(end),
            Err(damage) => {
                let (path, position, cause) = (path.to_owned(), damage.position, damage.cause.to_string());
                return Err(StorageError::Damaged { path, position, cause });
            }
        }
    }
}
