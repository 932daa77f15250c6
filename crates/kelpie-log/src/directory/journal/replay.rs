//! Finding what the journal has for each log. Nothing here writes.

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
    pub(crate) pieces: Vec<Piece>,
}

/// What a log's entries come to.
#[derive(Debug)]
pub(super) enum Finding {
    Patch(Patch),
    /// The entries are still true if the folder comes back.
    NoFolder,
    /// The same for the segment in which they end.
    NoSegment(SyncedPoint),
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
///
/// It has only the pieces in which the segment differs. There are none unless that has lost writes, or is damaged.
pub(crate) fn patches_in(
    directory: &Path,
    wanted: impl Fn(&PartitionName) -> bool,
) -> Result<BTreeMap<PartitionName, Patch>, StorageError> {
    let mut patches = BTreeMap::new();
    let numbers = format::numbers_in(directory).doing("list", directory)?;
    let paths = Vec::from_iter(numbers.into_iter().map(|number| format::path_of(directory, number)));
    let mut failure = None;
    replay(directory, &paths, wanted, |name, finding| {
        match finding.and_then(|finding| finding.differences(&directory.join(name.to_string()))) {
            Ok(Some(Patch { end, pieces })) => {
                let patch = patches.entry(name.clone()).or_insert(Patch { end, pieces: Vec::new() });
                patch.end = patch.end.max(end);
                patch.pieces.extend(pieces);
            }
            Ok(None) => {}
            Err(error) => failure = Some(error),
        }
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
                if let Some(finding) = examine(&directory.join(name.to_string()), entries).transpose() {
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
fn examine(folder: &Path, mut entries: Vec<Entry>) -> Result<Option<Finding>, StorageError> {
    if !fs::is_dir(folder) {
        return Ok(Some(Finding::NoFolder));
    }
    let Some(target) = Target::of(folder)? else { return Ok(None) };
    entries.retain(|entry| target.needs(entry));
    let Some(end) = entries.iter().map(|entry| entry.end).max() else { return Ok(None) };
    if Some(end.base) > target.last_base {
        return Ok(Some(Finding::NoSegment(end)));
    }
    let pieces = entries.into_iter().map(|entry| Piece { position: entry.position(), bytes: entry.batches });
    Ok(Some(Finding::Patch(Patch { end, pieces: pieces.collect() })))
}

impl Finding {
    fn differences(self, folder: &Path) -> Result<Option<Patch>, StorageError> {
        let Patch { end, pieces } = match self {
            Self::Patch(patch) => patch,
            Self::NoSegment(end) => return Ok(Some(Patch { end, pieces: Vec::new() })),
            Self::NoFolder => return Ok(None),
        };
        let path = file_names::path_for(folder, end.base, LOG);
        let (file, mut stored) = (File::open(&path).doing("open", &path)?, Vec::new());
        let differs = |piece: &Piece| {
            file.read_blocking(piece.position..piece.end(), &mut stored).is_err() || stored != piece.bytes
        };
        // A copy, so that the rest of the frame is freed.
        let detach = |piece: Piece| Piece { bytes: piece.bytes.to_vec().into(), ..piece };
        Ok(Some(Patch { end, pieces: pieces.into_iter().filter(differs).map(detach).collect() }))
    }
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
