//! What a test or a simulation can do to a disk.

use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use kelpie_host::fs::simulated::{Mount, Scope};
use parking_lot::Mutex;

use crate::calls::Calls;
use crate::drive::{Drive, Failures};
use crate::moment::Moment;
use crate::tree::Tree;
use crate::volume::Volume;

/// A file system in memory, which [`kelpie_host::fs`] leads to until this is dropped.
///
/// Its own methods give paths that are relative to its root, and take those or absolute ones. Its times are those of
/// [`kelpie_host::clock::wall`].
pub struct Disk {
    mount: Mount,
    drive: Arc<Mutex<Drive>>,
}

/// A copy of a disk's files.
#[derive(Debug, Clone)]
pub struct Backup(Tree);

impl Disk {
    /// An empty one that only this thread sees. `root` is absolute, and need not exist. All that the disk leaves to
    /// chance follows from `seed`.
    pub fn at(root: impl Into<PathBuf>, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        Self::new(root.into(), Scope::Thread, Drive::new(Tree::new(&mut random), random))
    }

    /// An empty one, which is [watched](Self::watched).
    pub fn empty() -> Self {
        Self::watched(&Moment { tree: Tree::new(&mut Rng::with_seed(0)), when: "at first".into() })
    }

    /// As [`Self::unwatched`], but it has [moments](Self::moments) of its own.
    pub fn watched(moment: &Moment) -> Self {
        let disk = Self::unwatched(moment);
        disk.drive.lock().moments = Some(Vec::new());
        disk
    }

    /// One with the files of that moment, at a path of its own that every thread sees. What was unsynced then still is,
    /// as after a crash of the process alone.
    pub fn unwatched(moment: &Moment) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);

        let root = format!("/blackout/{}", COUNT.fetch_add(1, Ordering::Relaxed));
        Self::new(root.into(), Scope::Process, Drive::new(moment.tree.clone(), Rng::with_seed(1)))
    }

    fn new(root: PathBuf, scope: Scope, drive: Drive) -> Self {
        let drive = Arc::new(Mutex::new(drive));
        Self { mount: Mount::new(root, scope, Arc::new(Calls(Arc::clone(&drive)))), drive }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.mount.root()
    }

    /// The moments just before each sync since this was last asked, and the present one.
    pub fn moments(&self) -> (Vec<Moment>, Moment) {
        let mut drive = self.drive.lock();
        let before_syncs = mem::take(drive.moments.as_mut().expect("the disk should be watched"));
        (before_syncs, Moment { tree: drive.volume.tree().clone(), when: "after the step".into() })
    }

    fn inside<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(self.path()).unwrap_or(path)
    }
}

/// The end of a process. It leaves the disk stopped: every call fails with EIO and changes nothing, so that the dying
/// node's destructors can do no harm.
impl Disk {
    /// Cuts the power now, as [`Moment::cut_power`] does, and empties the page cache. The disk may be stopped already.
    pub fn cut_power(&self) {
        self.drive.lock().cut_power();
    }

    /// Arms a power cut, to strike just before the `n`th coming operation that changes the disk. The next is the first.
    /// The node runs on until somebody sees that the disk [is stopped](Self::is_stopped).
    pub fn cut_power_before(&self, n: u64) {
        let mut drive = self.drive.lock();
        drive.fatal_operation = Some(drive.operations + n);
    }

    /// Takes back a cut that has not struck.
    pub fn disarm(&self) {
        self.drive.lock().fatal_operation = None;
    }

    /// Voids the process's handles. Unsynced data stays, and stays unsynced, and so does the page cache.
    pub fn kill_process(&self) {
        self.drive.lock().kill_process();
    }

    /// Whether the power has been cut or the process killed, since the last restart.
    pub fn is_stopped(&self) -> bool {
        self.drive.lock().is_stopped
    }

    /// Lets a new process use the disk, with no cut armed. The old one's handles keep failing.
    pub fn restart(&self) {
        self.disarm();
        self.drive.lock().is_stopped = false;
    }

    /// How many writes, truncations, creations, renames, links, removals and syncs have been tried.
    pub fn operations(&self) -> u64 {
        self.drive.lock().operations
    }
}

/// What operators and accidents do. Each is durable at once, and works on a stopped disk too.
impl Disk {
    /// Leaves an empty root, as a new disk has. Open files fail from now on.
    pub fn wipe(&self) {
        self.replace_tree(Tree::new);
    }

    /// A copy of every file as a reader sees it now. Contents are shared until they change.
    pub fn backup(&self) -> Backup {
        Backup(self.drive.lock().volume.tree().clone())
    }

    /// Wipes the disk and copies a backup to it, with new inodes and times of birth. It may be another disk's.
    pub fn restore(&self, backup: &Backup) {
        self.replace_tree(|random| backup.0.copy(random));
    }

    /// Takes the volume away, and leaves an empty mount point that can be written. Open files fail from now on, and all
    /// else that is done to the disk is done to the mount point.
    pub fn unmount(&self) {
        if self.drive.lock().unmounted.is_none() {
            let mut volume = self.replace_tree(Tree::new);
            volume.sync_all();
            volume.drop_caches();
            self.drive.lock().unmounted = Some(volume);
        }
    }

    /// Brings the volume back, in place of whatever was written to the mount point.
    pub fn remount(&self) {
        let mut drive = self.drive.lock();
        if let Some(volume) = drive.unmounted.take() {
            drive.replace_volume(volume);
        }
    }

    /// Removes a file, or a folder with all in it, and says whether it was there. An open file stays readable.
    pub fn lose(&self, path: impl AsRef<Path>) -> bool {
        self.drive.lock().volume.lose(self.inside(path.as_ref())).is_ok()
    }

    /// Flips a bit of a file on the medium. Readers see that once its page is no longer cached, unless the page is
    /// written again first. Says whether the file has that bit, before any that is unsynced.
    pub fn flip_bit(&self, path: impl AsRef<Path>, bit: u64) -> bool {
        let (volume, bit) = (&mut self.drive.lock().volume, bit as usize);
        let tree = volume.tree();
        let has_bit = |&file: &_| tree.contents(file).is_ok_and(|contents| bit / 8 < contents.synced_len());
        let file = tree.find(self.inside(path.as_ref())).ok().filter(has_bit);
        file.inspect(|&file| volume.flip(file, bit)).is_some()
    }

    /// Evicts every page.
    pub fn drop_caches(&self) {
        self.drive.lock().volume.drop_caches();
    }

    fn replace_tree(&self, make: impl FnOnce(&mut Rng) -> Tree) -> Volume {
        let mut drive = self.drive.lock();
        let tree = make(&mut drive.random);
        drive.replace_volume(Volume::mount(tree))
    }
}

/// Conditions, which hold until they are set again.
impl Disk {
    /// What needs more fails with ENOSPC. It is 1 TiB at first, and may be set below what is used.
    pub fn set_capacity(&self, bytes: u64) {
        self.drive.lock().capacity = bytes;
    }

    /// Makes those operations fail with EIO, and no others.
    pub fn set_failures(&self, failures: Failures) {
        self.drive.lock().failures = failures;
    }

    /// The chance, from 0 to 1, that a file has lost some or all of its cached pages whenever it is read after time has
    /// passed. It is 0 at first.
    pub fn set_eviction_chance(&self, chance: f64) {
        self.drive.lock().eviction_chance = chance;
    }
}

/// Looking from outside, which disturbs nothing and never fails.
impl Disk {
    /// The total length of the files that have a name or are open.
    pub fn used_bytes(&self) -> u64 {
        self.drive.lock().volume.used_bytes() as u64
    }

    /// Every file with its length, in the order of the paths.
    pub fn files(&self) -> Vec<(PathBuf, u64)> {
        let drive = self.drive.lock();
        let tree = drive.volume.tree();
        let files = tree.walk().into_iter().filter(|&(_, id)| !tree.is_folder(id));
        files.map(|(path, id)| (path, tree.len_of(id) as u64)).collect()
    }

    /// Every folder but the root, in the order of the paths.
    pub fn folders(&self) -> Vec<PathBuf> {
        let drive = self.drive.lock();
        let tree = drive.volume.tree();
        tree.walk().into_iter().skip(1).filter(|&(_, id)| tree.is_folder(id)).map(|(path, _)| path).collect()
    }

    /// A file's contents, with the flipped bits that the page cache may still hide.
    pub fn read(&self, path: impl AsRef<Path>) -> Option<Vec<u8>> {
        let volume = &self.drive.lock().volume;
        volume.read_medium(volume.tree().find(self.inside(path.as_ref())).ok()?).ok()
    }
}
