//! Finding what the journal has and the segments lack. Nothing here writes.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use kelpie_host::fs::{self, File};
use kelpie_wire::Offset;

use super::format::{self, Entry, Frames};
use crate::directory::{folders, takeover};
use crate::error::Doing;
use crate::file_names::{self, LOG};
use crate::segment::Piece;
use crate::synced::SyncedPoint;
use crate::{PartitionName, StorageError, files};

/// Entries are gathered up to this size, so that each segment is opened seldom.
const CHUNK_BYTES: usize = 16 << 20;

/// What the journal has for a log's last segment.
#[derive(Debug, Clone)]
pub(crate) struct Patch {
    /// How far the log was acknowledged.
    pub(crate) end: SyncedPoint,
    /// The parts in which the segment differs. There are none unless it has lost writes, or is damaged.
    pub(crate) pieces: Vec<Piece>,
}

/// What a log's entries come to.
#[derive(Debug)]
pub(super) enum Finding {
    Patch(Patch),
    /// The folder or the segment is not there now. The entries are still true if it comes back.
    Absent,
}

/// Which entries a log needs.
#[derive(Debug, Clone, Copy)]
struct Target {
    tag: i64,
    last_base: Option<Offset>,
    /// The segment itself has been synced this far.
    checkpointed: Offset,
}

/// The patch for each of the `wanted` logs that has one, in a directory that need not be open.
pub(crate) fn patches_in(
    directory: &Path,
    wanted: impl Fn(&PartitionName) -> bool,
) -> Result<BTreeMap<PartitionName, Patch>, StorageError> {
    let mut patches = BTreeMap::new();
    let numbers = format::numbers_in(directory).doing("list", directory)?;
    let paths = Vec::from_iter(numbers.into_iter().map(|number| format::path_of(directory, number)));
    let mut failure = None;
    replay(directory, &paths, wanted, |name, finding| match finding {
        Ok(Finding::Patch(Patch { end, pieces })) => {
            let patch = patches.entry(name.clone()).or_insert(Patch { end, pieces: Vec::new() });
            patch.end = patch.end.max(end);
            patch.pieces.extend(pieces);
        }
        Ok(Finding::Absent) => {}
        Err(error) => failure = Some(error),
    })?;
    patches.values_mut().for_each(|patch| patch.pieces.sort_by_key(|piece| (piece.position, piece.bytes.len())));
    failure.map_or(Ok(patches), Err)
}

/// Shows `visit` what the files have for the `wanted` logs. A log may be visited several times.
pub(super) fn replay(
    directory: &Path,
    paths: &[PathBuf],
    wanted: impl Fn(&PartitionName) -> bool,
    mut visit: impl FnMut(&PartitionName, Result<Finding, StorageError>),
) -> Result<(), StorageError> {
    // Kafka changes segments and leaves the tags as they are.
    if takeover::is_due(directory) {
        return Ok(());
    }
    for path in paths {
        // A node that is running may remove it at any time.
        let Some(mut frames) = files::if_present(Frames::open(path)).doing("open", path)? else { continue };
        while let Some(chunk) = next_chunk(&mut frames, &wanted).doing("read", path)? {
            for (name, entries) in chunk {
                if let Some(finding) = compare(&directory.join(name.to_string()), entries).transpose() {
                    visit(&name, finding);
                }
            }
        }
    }
    Ok(())
}

fn next_chunk(
    frames: &mut Frames,
    wanted: impl Fn(&PartitionName) -> bool,
) -> io::Result<Option<BTreeMap<PartitionName, Vec<Entry>>>> {
    let (mut chunk, mut bytes) = (BTreeMap::<_, Vec<_>>::new(), 0);
    while bytes < CHUNK_BYTES
        && let Some(entries) = frames.next_entries()?
    {
        for entry in entries {
            bytes += size_of::<Entry>() + entry.batches.len();
            let name = PartitionName { topic: (*entry.topic).into(), index: entry.partition };
            if wanted(&name) && !name.topic.contains('/') {
                chunk.entry(name).or_default().push(entry);
            }
        }
    }
    Ok((bytes > 0).then_some(chunk))
}

/// `None` if the log needs none of the entries.
fn compare(folder: &Path, mut entries: Vec<Entry>) -> Result<Option<Finding>, StorageError> {
    if !fs::is_dir(folder) {
        return Ok(Some(Finding::Absent));
    }
    let Some(target) = Target::of(folder)? else { return Ok(None) };
    entries.retain(|entry| target.needs(entry));
    let Some(end) = entries.iter().map(|entry| entry.end).max() else { return Ok(None) };
    if Some(end.base) > target.last_base {
        return Ok(Some(Finding::Absent));
    }
    let path = file_names::path_for(folder, end.base, LOG);
    let (file, mut stored) = (File::open(&path).doing("open", &path)?, Vec::new());
    let mut differs = |entry: &&Entry| {
        file.read_blocking(entry.position()..entry.end.size.into(), &mut stored).is_err() || stored != entry.batches
    };
    // A copy, so that the rest of the frame is freed.
    let piece = |entry: &Entry| Piece { position: entry.position(), bytes: entry.batches.to_vec().into() };
    Ok(Some(Finding::Patch(Patch { end, pieces: entries.iter().filter(&mut differs).map(piece).collect() })))
}

impl Target {
    fn of(folder: &Path) -> Result<Option<Self>, StorageError> {
        let Some(tag) = SyncedPoint::tag_in(folder)? else { return Ok(None) };
        let last_base = folders::last_base_in(folder)?;
        let checkpointed = last_base.map_or(Offset(0), |base| SyncedPoint::of_summary(folder, base).next_offset);
        Ok(Some(Self { tag, last_base, checkpointed }))
    }

    /// A segment is synced before the next one begins, and may have been compacted since.
    fn needs(&self, entry: &Entry) -> bool {
        entry.tag == self.tag && Some(entry.end.base) >= self.last_base && entry.end.next_offset > self.checkpointed
    }
}
