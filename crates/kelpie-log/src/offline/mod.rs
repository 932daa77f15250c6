//! Reading a partition's folder, ours or Kafka's, without opening its log. Only a repair writes.

mod audit;
mod fault;
mod indexes;
mod repair;

use std::path::{Path, PathBuf};

pub use audit::Audit;
pub use fault::Fault;
use kelpie_host::fs::{self, File};
use kelpie_wire::Offset;
use kelpie_wire::batch::{Batch, HEADER_BYTES, Header};
pub use repair::{Loss, Repair};

use crate::directory::CLEAN_STOP_FILE;
use crate::error::Doing;
use crate::file_names::{self, LOG};
use crate::segment::Verifier;
use crate::synced::SyncedPoint;
use crate::{StorageError, files};

/// A partition's folder.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    /// In order.
    names: Vec<String>,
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
    file: &'a File,
    path: &'a Path,
}

impl Folder {
    /// Lists it.
    pub fn open(path: &Path) -> Result<Self, StorageError> {
        let mut names = files::names_in(path).doing("list", path)?;
        names.sort();
        Ok(Self { path: path.to_owned(), names })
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

    /// How far a segment was synced, as a start would judge. Once Kafka has run, our records of that mean nothing.
    fn synced(&self, base: Offset, is_last: bool, is_kafkas: bool) -> SyncedPoint {
        match (is_kafkas, is_last) {
            (true, _) => SyncedPoint::start_of(base),
            (false, true) => SyncedPoint::of_last_segment(&self.path, base),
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
        let (file, mut verifier) =
            (File::open(path).doing("open", path)?, Verifier::open(path, base, 0).doing("open", path)?);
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
        self.file.read_blocking(range, &mut body).doing("read", self.path)?;
        Ok(Batch { header: self.header, body: body.into() })
    }
}
