//! Reading a partition's folder, ours or Kafka's, without opening its log. Only a repair writes.

mod audit;
mod fault;
mod indexes;
mod repair;

use std::path::{Path, PathBuf};

pub use audit::Audit;
pub use fault::Fault;
use kelpie_host::fs;
use kelpie_wire::Offset;
use kelpie_wire::batch::{Batch, HEADER_BYTES, Header};
pub use repair::{Loss, Repair};

use crate::directory::{CLEAN_STOP_FILE, Patch, patches_in};
use crate::error::Doing;
use crate::file_names::{self, LOG};
use crate::segment::{PatchedFile, Piece, Verifier};
use crate::synced::SyncedPoint;
use crate::{PartitionName, StorageError, files};

/// A partition's folder, as it will be once a start has restored what is in the journal.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    /// In order.
    names: Vec<String>,
    patch: Option<Patch>,
}

/// Where a bad batch in a segment is a torn end, and not damage.
#[derive(Debug, Clone, Copy)]
enum Tearing {
    Nowhere,
    /// Beyond the bytes that were synced.
    From(u64),
    /// Where no good batch follows it. For a log that does not say how far it was synced.
    AtTheEnd,
}

/// A batch whose checksum is good.
struct Found<'a> {
    header: Header,
    position: u64,
    file: &'a PatchedFile,
    path: &'a Path,
}

impl Folder {
    /// Lists it, and reads its directory's journal.
    pub fn open(path: &Path) -> Result<Self, StorageError> {
        let name = path.file_name().and_then(|name| PartitionName::of_folder(name.to_str()?));
        let patches = name.zip(path.parent()).map(|(own, directory)| patches_in(directory, |name| *name == own));
        Self::with_patch(path, patches.transpose()?.and_then(|patches| patches.into_values().next()))
    }

    fn with_patch(path: &Path, patch: Option<Patch>) -> Result<Self, StorageError> {
        let mut names = files::names_in(path).doing("list", path)?;
        names.sort();
        Ok(Self { path: path.to_owned(), names, patch })
    }

    /// Shows `visit` every batch that ends after `offset`. What a crash tore off the end of the log is left out.
    pub fn read<E: From<StorageError>>(
        &self,
        offset: Offset,
        mut visit: impl FnMut(Batch) -> Result<(), E>,
    ) -> Result<(), E> {
        let bases = self.offsets_of(LOG);
        let has_crashed = !fs::exists(self.path.with_file_name(CLEAN_STOP_FILE));
        let first = bases.partition_point(|&base| base <= offset).saturating_sub(1);
        for &base in &bases[first..] {
            let wanted =
                |found: Found<'_>| if found.header.next_offset() > offset { visit(found.load()?) } else { Ok(()) };
            let tearing = if has_crashed && Some(&base) == bases.last() { Tearing::AtTheEnd } else { Tearing::Nowhere };
            if let Some(torn) = self.walk(base, tearing, wanted)? {
                tracing::warn!(cause = %torn, "leaving out the end of a log, which a crash has torn");
            }
        }
        Ok(())
    }

    fn offsets_of(&self, wanted: &str) -> Vec<Offset> {
        let parsed = self.names.iter().filter_map(|name| file_names::parse_name(name));
        parsed.filter_map(|(offset, kind)| (kind == wanted).then_some(offset)).collect()
    }

    fn patch_of(&self, base: Offset) -> Option<&Patch> {
        self.patch.as_ref().filter(|patch| patch.end.base == base)
    }

    fn pieces_of(&self, base: Offset) -> &[Piece] {
        self.patch_of(base).map_or(&[], |patch| &patch.pieces)
    }

    /// A recorded point, or the journal's in the same segment if that is further.
    fn with_journal(&self, recorded: SyncedPoint) -> SyncedPoint {
        self.patch_of(recorded.base).map_or(recorded, |patch| patch.end.max(recorded))
    }

    /// How far a segment was synced, as a start would judge. Once Kafka has run, our records of that mean nothing.
    fn synced(&self, base: Offset, is_last: bool, is_kafkas: bool) -> SyncedPoint {
        match (is_kafkas, is_last) {
            (true, _) => SyncedPoint::start_of(base),
            (false, true) => self.with_journal(SyncedPoint::of_last_segment(&self.path, base)),
            (false, false) => SyncedPoint::of_summary(&self.path, base),
        }
    }

    /// Verifies one segment. A torn end is given, and is no error.
    fn walk<E: From<StorageError>>(
        &self,
        base: Offset,
        tearing: Tearing,
        mut visit: impl FnMut(Found<'_>) -> Result<(), E>,
    ) -> Result<Option<StorageError>, E> {
        let path = &file_names::path_for(&self.path, base, LOG);
        let file = PatchedFile::open(path, self.pieces_of(base)).doing("open", path)?;
        let mut verifier = Verifier::open_patched(path, self.pieces_of(base), base, 0).doing("open", path)?;
        let (mut position, mut next) = (0, base);
        let damage = loop {
            match verifier.next_batch(next).doing("read", path)? {
                Ok(Some(header)) => {
                    visit(Found { header, position, file: &file, path })?;
                    (position, next) = (position + header.size as u64, header.next_offset());
                }
                Ok(None) => return Ok(None),
                Err(damage) => break damage,
            }
        };
        if let Some(format) = verifier.old_format_at(&damage).doing("read", path)? {
            return Err(StorageError::OldFormat { path: path.clone(), format }.into());
        }
        let error = StorageError::Damaged { path: path.clone(), position, cause: damage.cause.to_string() };
        let is_torn = match tearing {
            Tearing::Nowhere => false,
            Tearing::From(synced_bytes) => position >= synced_bytes,
            Tearing::AtTheEnd => !verifier.has_batch_after(&damage, next).doing("read", path)?,
        };
        if is_torn { Ok(Some(error)) } else { Err(error.into()) }
    }
}

impl Found<'_> {
    fn load(&self) -> Result<Batch, StorageError> {
        let (range, mut body) =
            (self.position + HEADER_BYTES as u64..self.position + self.header.size as u64, Vec::new());
        self.file.read_range(range, &mut body).doing("read", self.path)?;
        Ok(Batch { header: self.header, body: body.into() })
    }
}
