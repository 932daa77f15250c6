//! One `.log` file and its indexes, as readers share them.

mod aborts;
mod blocks;
mod caches;
mod check;
mod flaw;
mod index;
mod indexer;
mod marks;
mod patched;
mod range;
mod scanner;
mod summary;
mod traces;
mod trust;
mod verify;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

pub use aborts::AbortedTransaction;
use arc_swap::ArcSwapOption;
pub use caches::{CacheLimits, Caches};
pub(crate) use check::{Checker, SegmentEnd};
pub(crate) use flaw::Flaw;
use flaw::Health;
use index::{Entry, Index};
pub(crate) use indexer::Indexer;
use indexer::Mark;
use kelpie_host::fs::{self, File};
use kelpie_wire::Offset;
use parking_lot::Mutex;
pub(crate) use patched::{PatchedFile, Piece};
pub use range::{FileRange, WarmRange};
pub(crate) use scanner::Scanner;
pub(crate) use summary::Summary;
pub(crate) use traces::Trace;
use traces::Traces;
use trust::Trust;
pub(crate) use verify::{Damage, Verifier};

use crate::blocks::Chain;
use crate::budget::{Evictable, UseFlag};
use crate::error::Doing;
use crate::file_names::{ABORT_INDEX, DERIVED, LOG, SNAPSHOT, path_for};
use crate::{Io, ReadError, StorageError, files};

/// Up to this size, copying batches into a response is cheaper than the extra system calls of `sendfile`.
pub const COPY_LIMIT_BYTES: usize = 32 << 10;

/// A segment. It opens its file and loads its indexes when they are needed, and gives them up when the caches ask.
///
/// It does not know its size: a view says how much of it a reader may see.
#[derive(Debug)]
pub(crate) struct Segment {
    pub(crate) base: Offset,
    path: PathBuf,
    caches: Arc<Caches>,
    file: ArcSwapOption<File>,
    file_used: UseFlag,
    marks: Arc<Index<Mark>>,
    aborts: Arc<Index<AbortedTransaction>>,
    traces: Arc<Traces>,
    /// How far its block index goes, once that has been checked. Locked only by threads that may block.
    blocks: Mutex<Option<Chain>>,
    /// Spares the readers of a segment without aborts a lock.
    has_aborts: AtomicBool,
    indexes_damaged: AtomicBool,
    health: Health,
    trust: Trust,
    /// Whether the log has been truncated. Its file is then read through another `Segment`, if at all.
    is_void: AtomicBool,
    /// Held while a file is opened by name, and so only by threads that may block.
    naming: Mutex<Naming>,
    /// Held around a sync alone. The kernel reports a failure to only one of two syncs that overlap.
    pub(crate) syncing: Mutex<()>,
    /// How much of the file this process has synced. The journal does not count.
    synced_bytes: AtomicU32,
}

#[derive(Debug)]
enum Naming {
    Named,
    /// The name is gone, and may belong to another file by now. Readers that remain use these handles.
    Retired {
        log: Option<Arc<File>>,
        aborts: Option<File>,
    },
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
            marks: Index::new(summary),
            aborts: Index::new(summary),
            traces: Arc::default(),
            blocks: Mutex::default(),
            has_aborts: AtomicBool::new(AbortedTransaction::any_within(summary)),
            indexes_damaged: AtomicBool::new(false),
            health: Health::default(),
            trust: Trust::default(),
            is_void: AtomicBool::new(false),
            naming: Mutex::new(Naming::Named),
            syncing: Mutex::default(),
            synced_bytes: AtomicU32::new(0),
        })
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
            Naming::Retired { log, .. } => log.clone().ok_or(StorageError::Closed),
            Naming::Named => self.cached_file().map_or_else(|| Ok(self.keep_open(self.open()?)), Ok),
        }
    }

    /// Reads exactly `range` into `buffer`, in place of its contents. Nothing is checked.
    pub(crate) fn read(self: &Arc<Self>, range: Range<u64>, buffer: &mut Vec<u8>, io: Io) -> Result<(), ReadError> {
        self.file_used.set();
        let mut read_cached = |file: &Arc<File>| {
            self.trust.before_read(file, range.clone());
            file.read_cached(range.clone(), buffer)
        };
        let read = match io {
            Io::CachedOnly if self.file.load().as_ref().is_some_and(&mut read_cached) => Ok(()),
            Io::CachedOnly => Err(ReadError::Cold),
            Io::Blocking => {
                let file = self.file()?;
                self.trust.before_read(&file, range.clone());
                let read = file.read_blocking(range, buffer).inspect_err(|_| self.note_failure());
                read.doing("read", &self.path).map_err(Into::into)
            }
        };
        // Asked afterwards, since the bytes may have changed during the read.
        if self.is_void() { Err(StorageError::Closed.into()) } else { read }
    }

    /// A reader of its own from the start of the file, unless the name may be another file's by now.
    pub(crate) fn verifier(&self) -> Result<Verifier, StorageError> {
        match *self.naming.lock() {
            Naming::Named => Verifier::open(&self.path, self.base, 0).doing("open", &self.path),
            Naming::Retired { .. } => Err(StorageError::Closed),
        }
    }

    /// Ends all reading, before the file is cut or loses its name in a truncation.
    pub(crate) fn void(&self) {
        self.is_void.store(true, SeqCst);
        *self.naming.lock() = Naming::Retired { log: None, aborts: None };
        self.evict();
    }

    pub(crate) fn is_void(&self) -> bool {
        self.is_void.load(SeqCst)
    }

    pub(crate) fn is_synced_to(&self, size: u32) -> bool {
        self.synced_bytes.load(SeqCst) >= size
    }

    pub(crate) fn note_synced(&self, size: u32) {
        self.synced_bytes.fetch_max(size, SeqCst);
    }

    /// A producer snapshot in the segment's folder, unless that may be another log's by now.
    pub(crate) fn read_snapshot(&self, offset: Offset) -> Option<Vec<u8>> {
        match *self.naming.lock() {
            Naming::Named => fs::read(path_for(self.path.parent()?, offset, SNAPSHOT)).ok(),
            Naming::Retired { .. } => None,
        }
    }

    /// What the index files cover, which is all of a closed segment.
    pub(crate) fn summary(&self) -> Summary {
        self.marks.written()
    }

    /// Records that the index files now hold what `summary` says, so that memory need not.
    pub(crate) fn note_written(&self, summary: &Summary) {
        self.marks.note_written(summary, &self.caches.indexes);
        self.aborts.note_written(summary, &self.caches.indexes);
    }

    /// Whether a reader has found that an index file does not match its checksum, since this was last asked.
    pub(crate) fn take_index_damage(&self) -> bool {
        self.indexes_damaged.swap(false, Relaxed)
    }

    /// Prepares for the loss of the segment's name. Call it once no new view has the segment, or with a clone.
    ///
    /// If an older view still does, the file is held open until that view is dropped.
    pub(crate) fn retire(self: Arc<Self>) {
        if Arc::strong_count(&self) > 1 {
            let mut naming = self.naming.lock();
            let log = self.cached_file().or_else(|| self.open().ok().map(Arc::new));
            *naming = Naming::Retired { log, aborts: File::open(self.path_of(ABORT_INDEX)).ok() };
            drop(naming);
            Arc::clone(&self.caches).linger(self);
        }
    }

    /// Removes the files of the segment at `base`. The log goes first: the others are nothing without it.
    pub(crate) fn remove_files(folder: &Path, base: Offset) -> Result<(), StorageError> {
        let mut paths = [LOG, SNAPSHOT].into_iter().chain(DERIVED).map(|kind| path_for(folder, base, kind));
        paths.try_for_each(|path| files::remove(&path).doing("remove", &path))
    }

    fn open(&self) -> Result<File, StorageError> {
        File::options().read(true).write(true).open(&self.path).doing("open", &self.path)
    }

    pub(crate) fn keep_open(self: &Arc<Self>, file: File) -> Arc<File> {
        file.skip_access_times();
        // To a watch that outlived the last handle, this one is somebody else's.
        self.trust.end();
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
        self.trust.end();
    }
}
