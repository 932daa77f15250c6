//! One `.log` file and its index, as readers share them.

mod index;
mod indexer;
mod range;
mod scanner;
mod summary;
mod verify;

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use index::Index;
pub(crate) use indexer::Indexer;
use kelpie_wire::Offset;
use parking_lot::Mutex;
pub use range::{FileRange, WarmRange};
pub(crate) use scanner::Scanner;
pub(crate) use summary::Summary;
pub(crate) use verify::{Damage, Verifier};

use crate::caches::{Evictable, UseFlag};
use crate::error::Doing;
use crate::{Caches, DataDir, Io, ReadError, StorageError, files, os};

pub(crate) const LOG: &str = "log";
pub(crate) const OFFSET_INDEX: &str = "index";
pub(crate) const TIME_INDEX: &str = "timeindex";
pub(crate) const SUMMARY: &str = "kelpie";
pub(crate) const SNAPSHOT: &str = "snapshot";

/// The file of the given kind for an offset, in a partition's folder.
pub(crate) fn path_for(folder: &Path, offset: Offset, kind: &str) -> PathBuf {
    folder.join(format!("{:020}.{kind}", offset.0))
}

/// The offset and the kind in a file's name.
pub(crate) fn parse_name(name: &str) -> Option<(Offset, &str)> {
    let (digits, kind) = name.split_once('.')?;
    let is_offset = digits.len() == 20 && digits.bytes().all(|byte| byte.is_ascii_digit());
    Some((Offset(digits.parse().ok().filter(|_| is_offset)?), kind))
}

/// A segment. It opens its file and loads its index when they are needed, and gives them up when the caches ask.
///
/// It does not know its size: a view says how much of it a reader may see.
#[derive(Debug)]
pub(crate) struct Segment {
    pub(crate) base: Offset,
    path: PathBuf,
    caches: Arc<Caches>,
    file: ArcSwapOption<File>,
    file_used: UseFlag,
    index: Arc<Index>,
    /// Held while a file is opened by name, and so only by threads that may block.
    naming: Mutex<Naming>,
}

#[derive(Debug)]
enum Naming {
    Named,
    /// The name is gone, and may belong to another file by now. Readers that remain use this handle.
    Retired(Option<Arc<File>>),
}

impl Segment {
    /// A segment that is on disk, with indexes that `summary` describes.
    pub(crate) fn new(folder: &Path, base: Offset, summary: &Summary, caches: &Arc<Caches>) -> Arc<Self> {
        Arc::new(Self {
            base,
            path: path_for(folder, base, LOG),
            caches: Arc::clone(caches),
            file: ArcSwapOption::empty(),
            file_used: UseFlag::default(),
            index: Arc::new(Index::new(summary)),
            naming: Mutex::new(Naming::Named),
        })
    }

    /// Makes an empty segment's files.
    pub(crate) fn create(
        directory: &DataDir,
        folder: &Path,
        base: Offset,
        caches: &Arc<Caches>,
    ) -> Result<Arc<Self>, StorageError> {
        let segment = Self::new(folder, base, &Summary::empty(base), caches);
        // The log comes last, so that a failure leaves no segment behind.
        for path in [OFFSET_INDEX, TIME_INDEX].map(|kind| segment.path_of(kind)) {
            directory.using_reserve(|| File::create(&path)).doing("create", &path)?;
        }
        let file =
            directory.using_reserve(|| File::options().read(true).write(true).create_new(true).open(&segment.path));
        segment.keep_open(file.doing("create", &segment.path)?);
        Ok(segment)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn path_of(&self, kind: &str) -> PathBuf {
        self.path.with_extension(kind)
    }

    pub(crate) fn damaged(&self, position: u64, cause: impl ToString) -> StorageError {
        StorageError::Damaged { path: self.path.clone(), position, cause: cause.to_string() }
    }

    /// The open file, if it is open.
    pub(crate) fn cached_file(&self) -> Option<Arc<File>> {
        self.file_used.set();
        self.file.load_full()
    }

    /// The open file. Blocks to open it.
    pub(crate) fn file(self: &Arc<Self>) -> Result<Arc<File>, StorageError> {
        if let Some(file) = self.cached_file() {
            return Ok(file);
        }
        match &*self.naming.lock() {
            Naming::Retired(file) => file.clone().ok_or(StorageError::Closed),
            Naming::Named => self.cached_file().map_or_else(|| Ok(self.keep_open(self.open()?)), Ok),
        }
    }

    /// Reads exactly `range` into `buffer`, in place of its contents.
    pub(crate) fn read(self: &Arc<Self>, range: Range<u64>, buffer: &mut Vec<u8>, io: Io) -> Result<(), ReadError> {
        self.file_used.set();
        match io {
            Io::CachedOnly
                if self.file.load().as_ref().is_some_and(|file| os::read_cached(file, range.clone(), buffer)) =>
            {
                Ok(())
            }
            Io::CachedOnly => Err(ReadError::Cold),
            Io::Blocking => Ok(os::read_blocking(&*self.file()?, range, buffer).doing("read", &self.path)?),
        }
    }

    /// Prepares for the loss of the segment's name. Call it once no new view has the segment.
    ///
    /// If an older view still does, the file is held open until that view is dropped.
    pub(crate) fn retire(self: Arc<Self>) {
        if Arc::strong_count(&self) > 1 {
            let mut naming = self.naming.lock();
            *naming = Naming::Retired(self.cached_file().or_else(|| self.open().ok().map(Arc::new)));
            drop(naming);
            Arc::clone(&self.caches).linger(self);
        }
    }

    /// Removes the files of the segment at `base`. The log goes first: the others are nothing without it.
    pub(crate) fn remove_files(folder: &Path, base: Offset) -> Result<(), StorageError> {
        let paths = [LOG, OFFSET_INDEX, TIME_INDEX, SUMMARY, SNAPSHOT].map(|kind| path_for(folder, base, kind));
        paths.iter().try_for_each(|path| files::remove(path).doing("remove", path))
    }

    fn open(&self) -> Result<File, StorageError> {
        File::options().read(true).write(true).open(&self.path).doing("open", &self.path)
    }

    fn keep_open(self: &Arc<Self>, file: File) -> Arc<File> {
        let file = Arc::new(file);
        self.file.store(Some(Arc::clone(&file)));
        self.caches.files.charge(self, 1);
        file
    }
}

impl Evictable for Segment {
    fn take_used(&self) -> bool {
        self.file_used.take()
    }

    fn evict(&self) {
        self.file.store(None);
    }
}
