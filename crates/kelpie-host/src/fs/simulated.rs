//! Mounting a simulated file system at a path.
//!
//! While none is mounted, a call with a path costs one load more than `std`'s, and a call on an open file one branch.

use std::ffi::OsString;
use std::fmt::Debug;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, ThreadId};
use std::time::SystemTime;

use parking_lot::RwLock;

/// Its paths are relative to its root, and its errors are those of the system calls.
///
/// It has no owners, permissions or locks: one process uses it at a time, and no lock keeps a process from itself.
pub trait FileSystem: Send + Sync {
    /// Opens a file or a folder.
    fn open(&self, path: &Path, flags: OpenFlags) -> io::Result<Box<dyn OpenFile>>;

    /// As `stat`.
    fn attributes(&self, path: &Path) -> io::Result<Attributes>;

    /// The names in a folder, each with whether it is a folder too.
    fn list(&self, path: &Path) -> io::Result<Vec<(OsString, bool)>>;

    /// As `mkdir`.
    fn create_dir(&self, path: &Path) -> io::Result<()>;

    /// As `rmdir`.
    fn remove_dir(&self, path: &Path) -> io::Result<()>;

    /// As `unlink`.
    fn remove_file(&self, path: &Path) -> io::Result<()>;

    /// As `rename`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// As `link`.
    fn hard_link(&self, original: &Path, link: &Path) -> io::Result<()>;

    /// Its size in bytes, and how much of that is free.
    fn total_and_free_bytes(&self) -> io::Result<(u64, u64)>;
}

/// A file or folder of a [`FileSystem`], which is closed when this is dropped.
pub trait OpenFile: Debug + Send + Sync {
    /// As `fstat`.
    fn attributes(&self) -> io::Result<Attributes>;

    /// Fills as much of `buffer` as the file has, and brings those pages into the cache.
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize>;

    /// If it fails, a part may have been written.
    fn write_all_at(&self, bytes: &[u8], position: u64) -> io::Result<()>;

    /// Cuts it, or gives it room that holds zeros.
    fn set_len(&self, len: u64) -> io::Result<()>;

    /// Sets the time of its last change.
    fn set_modified(&self, time: SystemTime) -> io::Result<()>;

    /// Syncs a file's contents, or a folder's names.
    fn sync(&self) -> io::Result<()>;

    /// Syncs every file and folder.
    fn sync_file_system(&self) -> io::Result<()>;

    /// Whether every page of `range` is in the page cache.
    fn is_cached(&self, range: Range<u64>) -> bool;

    /// Drops `range` from the page cache.
    fn evict(&self, range: Range<u64>);

    /// Notes in `visits` whenever the file is opened or closed from now on.
    fn watch(&self, visits: Arc<Visits>);
}

/// What [`OpenOptions`](super::OpenOptions) were given.
#[derive(Debug, Clone, Copy, Default)]
#[expect(missing_docs, reason = "they are those of `std::fs::OpenOptions`")]
pub struct OpenFlags {
    pub read: bool,
    pub write: bool,
    pub append: bool,
    pub truncate: bool,
    pub create: bool,
    pub create_new: bool,
}

/// What is behind a simulated file's [`Metadata`](super::Metadata).
#[derive(Debug, Clone, Copy)]
#[expect(missing_docs, reason = "`Metadata` explains them")]
pub struct Attributes {
    pub is_dir: bool,
    pub len: u64,
    pub device: u64,
    pub inode: u64,
    pub created: SystemTime,
    pub modified: SystemTime,
    pub changed: SystemTime,
}

/// Rises whenever a file is opened or closed, and is odd while it is open.
#[derive(Debug, Default)]
pub struct Visits(AtomicU64);

impl Visits {
    /// Calls must take turns.
    pub fn note(&self, is_open: bool) {
        self.0.store((self.0.load(Relaxed) | 1) + 1 + u64::from(is_open), Relaxed);
    }

    pub(super) fn unless_open(&self) -> Option<u64> {
        Some(self.0.load(Relaxed)).filter(|visits| visits.is_multiple_of(2))
    }
}

/// Who sees a mount.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Every thread.
    Process,
    /// The thread that made it, so that simulations on several threads can use the same paths.
    Thread,
}

/// A file system stays mounted until this is dropped.
pub struct Mount(Arc<Entry>);

struct Entry {
    root: PathBuf,
    thread: Option<ThreadId>,
    system: Arc<dyn FileSystem>,
}

static IS_ANY_MOUNTED: AtomicBool = AtomicBool::new(false);
static MOUNTS: RwLock<Vec<Arc<Entry>>> = RwLock::new(Vec::new());

impl Mount {
    /// `root` is absolute, and need not exist. A later mount hides what an earlier one has there.
    pub fn new(root: PathBuf, scope: Scope, system: Arc<dyn FileSystem>) -> Self {
        assert!(root.is_absolute(), "{root:?}");
        let thread = (scope == Scope::Thread).then(|| thread::current().id());
        let entry = Arc::new(Entry { root, thread, system });
        let mut mounts = MOUNTS.write();
        mounts.push(Arc::clone(&entry));
        IS_ANY_MOUNTED.store(true, Relaxed);
        Self(entry)
    }

    /// Where it is.
    pub fn root(&self) -> &Path {
        &self.0.root
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let mut mounts = MOUNTS.write();
        mounts.retain(|entry| !Arc::ptr_eq(entry, &self.0));
        IS_ANY_MOUNTED.store(!mounts.is_empty(), Relaxed);
    }
}

type Shared = Arc<dyn FileSystem>;

/// The simulated file system that has `path`, and the path within it.
#[inline]
pub(super) fn mounted(path: &Path) -> Option<(Shared, &Path)> {
    if IS_ANY_MOUNTED.load(Relaxed) { look_up(path) } else { None }
}

/// As [`mounted`], for two paths that must be on one file system.
pub(super) fn mounted_pair<'a>(from: &'a Path, to: &'a Path) -> io::Result<Option<(Shared, &'a Path, &'a Path)>> {
    match (mounted(from), mounted(to)) {
        (None, None) => Ok(None),
        (Some((system, from)), Some((other, to))) if Arc::ptr_eq(&system, &other) => Ok(Some((system, from, to))),
        _ => Err(io::ErrorKind::CrossesDevices.into()),
    }
}

#[cold]
fn look_up(path: &Path) -> Option<(Shared, &Path)> {
    let (mounts, thread) = (MOUNTS.read(), thread::current().id());
    let mut visible = mounts.iter().rev().filter(|entry| entry.thread.is_none_or(|owner| owner == thread));
    visible.find_map(|entry| path.strip_prefix(&entry.root).ok().map(|inside| (Arc::clone(&entry.system), inside)))
}
