//! The journal: one sync for the latest batches of all a directory's logs.
//!
//! A batch is always written to its segment first. To make it durable, a copy goes to the journal, and only that is synced.
//! The segments are synced later, and after a power cut a start [restores](recovery) what they lack.
//!
//! An entry counts only for a log's last segment, which is never compacted, and only while the log's `kelpie-synced` has
//! the entry's tag. Whatever takes batches from that segment changes the tag first. So an entry is either true or void,
//! however old it is, and entries may be applied in any order, any number of times.
//!
//! There are two files. One takes entries, while the other is *retired*: the segments that depend on it are synced, so
//! that it can be written again.

mod file;
mod format;
mod recovery;
mod replay;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use file::JournalFile;
pub(crate) use format::Entry;
use kelpie_host::collections::HashMap;
use parking_lot::Mutex;
use recovery::Leftovers;
pub(crate) use replay::{Patch, patches_in};

use super::DataDir;
use crate::error::Doing;
use crate::segment::Segment;
use crate::{StorageError, files};

/// A file takes at most this share of its disk.
const DISK_SHARE: u64 = 64;
/// A generation ends after this long, so that deleted records do not stay in the journal.
const MAX_AGE: Duration = Duration::from_secs(60);
/// Up to so many segments are synced one by one.
const FEW_SEGMENTS: usize = 32;

#[derive(Debug)]
pub(super) struct Journal {
    /// The size at which a file is full. 0 until the journal is enabled.
    file_bytes: AtomicU64,
    active: Mutex<Half>,
    /// Locked first, and throughout a retirement.
    spare: Mutex<Half>,
    /// Whether the spare file has dependents.
    needs_retiring: AtomicBool,
    /// Whether there has been an entry since the last [`DataDir::tend_journal`].
    is_busy: AtomicBool,
    leftovers: Mutex<Leftovers>,
}

/// A file, and what depends on it.
#[derive(Debug)]
struct Half {
    path: PathBuf,
    /// Made when it is first written.
    file: Option<JournalFile>,
    /// By their tags.
    dependents: HashMap<i64, Dependent>,
    /// When its generation was first seen to have entries.
    used_since: Option<Instant>,
}

/// A segment with batches that may be on disk only in the journal.
#[derive(Debug)]
struct Dependent {
    segment: Weak<Segment>,
    path: PathBuf,
    size: u32,
    shares_file_system: bool,
}

/// An entry, and the segment that it is from.
pub(crate) struct Submission<'a> {
    pub(crate) entry: Entry,
    pub(crate) segment: &'a Arc<Segment>,
    pub(crate) shares_file_system: bool,
}

impl Journal {
    /// Touches none of the files that an earlier run has left.
    pub(super) fn open(directory: &Path) -> Result<Self, StorageError> {
        let numbers = format::numbers_in(directory).doing("list", directory)?;
        let mut unused = (0..).filter(|number| !numbers.contains(number));
        let mut half = || {
            let path = format::path_of(directory, unused.next().unwrap_or_default());
            Mutex::new(Half { path, file: None, dependents: HashMap::default(), used_since: None })
        };
        Ok(Self {
            file_bytes: AtomicU64::new(0),
            active: half(),
            spare: half(),
            needs_retiring: AtomicBool::new(false),
            is_busy: AtomicBool::new(false),
            leftovers: Mutex::new(Leftovers::new(numbers.iter().map(|&number| format::path_of(directory, number)))),
        })
    }

    /// Has the spare file take the entries from now on, unless it has yet to be retired. Says whether it did.
    fn rotate(&self, active: &mut Half, spare: &mut Half) -> bool {
        let is_free = !self.needs_retiring.swap(true, Ordering::AcqRel);
        if is_free {
            std::mem::swap(active, spare);
        }
        is_free
    }
}

impl Half {
    fn used_bytes(&self) -> u64 {
        self.file.as_ref().map_or(0, JournalFile::used_bytes)
    }

    fn is_in_use(&self) -> bool {
        !self.dependents.is_empty() || self.file.as_ref().is_some_and(|file| !file.is_empty())
    }
}

impl Dependent {
    fn is_synced(&self) -> bool {
        self.segment.upgrade().is_some_and(|segment| segment.is_synced_to(self.size))
    }

    fn sync(&self, directory: &DataDir) -> Result<(), StorageError> {
        match self.segment.upgrade().map(|segment| (segment.cached_file(), segment)) {
            Some((Some(file), segment)) => directory.sync_segment(&segment, &file, self.size),
            // A log syncs its segment before that loses its name, unless the records are deleted.
            _ => directory.sync_if_present(&self.path),
        }
    }
}

impl DataDir {
    /// Lets [`Self::sync_in_journal`] work from now on, with two files of about `file_bytes` at most.
    ///
    /// Only a version that knows of the journal can then open the directory after a crash.
    pub fn enable_journal(&self, file_bytes: u64) {
        let disk_bytes = self.space().ok().map(|space| space.total_bytes).filter(|&bytes| bytes > 0);
        let limit = disk_bytes.map_or(file_bytes, |bytes| file_bytes.min(bytes / DISK_SHARE));
        self.journal.file_bytes.store(limit, Ordering::Release);
    }

    /// Whether the journal is enabled.
    pub fn has_journal(&self) -> bool {
        self.journal.file_bytes.load(Ordering::Acquire) > 0
    }

    /// Whether a file is waiting for [`Self::retire_journal`]. The journal takes no entries once the other is full too.
    pub fn has_journal_to_retire(&self) -> bool {
        self.journal.needs_retiring.load(Ordering::Acquire)
    }

    /// Whether [`Self::tend_journal`] may have anything to do. Never blocks.
    pub fn has_journal_to_tend(&self) -> bool {
        let Journal { active, spare, leftovers, .. } = &self.journal;
        [active, spare].iter().any(|half| half.try_lock().is_none_or(|half| half.is_in_use()))
            || leftovers.try_lock().is_none_or(|leftovers| !leftovers.is_empty())
    }

    /// Syncs the segments that depend on the spare file, so that it can be written again.
    pub fn retire_journal(&self) -> Result<(), StorageError> {
        self.retire(&mut self.journal.spare.lock(), true)
    }

    /// Retires entries that have grown old, and gives the files' space back if they are idle or the disk is full.
    ///
    /// Call it every few seconds.
    pub fn tend_journal(&self, now: Instant) -> Result<(), StorageError> {
        let journal = &self.journal;
        self.retry_leftovers(now)?;
        let spare = &mut *journal.spare.lock();
        self.retire(spare, true)?;
        let mut active = journal.active.lock();
        let is_idle =
            !journal.is_busy.swap(false, Ordering::AcqRel) && active.dependents.values().all(Dependent::is_synced);
        let is_old = !active.dependents.is_empty() && now - *active.used_since.get_or_insert(now) >= MAX_AGE;
        let gives_room_back = is_idle || self.is_full();
        if gives_room_back {
            self.restart(spare, false)?;
        }
        if gives_room_back || is_old {
            journal.rotate(&mut active, spare);
        }
        drop(active);
        self.retire(spare, !gives_room_back)
    }

    /// The most that one frame should take, which is also how far a file may go past its size.
    pub(crate) fn journal_frame_bytes(&self) -> usize {
        (self.journal.file_bytes.load(Ordering::Acquire) as usize).min(format::MAX_BATCH_BYTES)
    }

    /// Makes the entries durable, and says whether it did. If not, their logs need syncs of their own.
    pub(crate) fn append_to_journal(&self, submissions: Vec<Submission<'_>>) -> bool {
        let journal = &self.journal;
        let active = &mut *journal.active.lock();
        let is_full = active.used_bytes() >= journal.file_bytes.load(Ordering::Acquire);
        if is_full && !journal.spare.try_lock().is_some_and(|mut spare| journal.rotate(active, &mut spare)) {
            return false;
        }
        journal.is_busy.store(true, Ordering::Release);
        let mut entries = Vec::with_capacity(submissions.len());
        for Submission { entry, segment, shares_file_system } in submissions {
            let (segment, path) = (Arc::downgrade(segment), segment.path());
            let dependent = || Dependent { segment, path: path.to_owned(), size: 0, shares_file_system };
            let size = &mut active.dependents.entry(entry.tag).or_insert_with(dependent).size;
            *size = entry.end.size.max(*size);
            entries.push(entry);
        }
        let append = || match &mut active.file {
            Some(file) => file.append(self, entries),
            none => none.insert(JournalFile::create(self, &active.path)?).append(self, entries),
        };
        append().inspect_err(|error| tracing::debug!(%error, "cannot use the journal")).is_ok()
    }

    /// Syncs all that depends on the journal, and removes its files. Nothing may be appended meanwhile.
    pub(crate) fn remove_journal(&self) -> Result<(), StorageError> {
        for half in [&self.journal.spare, &self.journal.active] {
            let half = &mut *half.lock();
            self.sync_dependents(half)?;
            if half.file.take().is_some() {
                files::remove(&half.path).doing("remove", &half.path)?;
            }
        }
        Ok(())
    }

    fn retire(&self, spare: &mut Half, keeps_room: bool) -> Result<(), StorageError> {
        if !self.has_journal_to_retire() {
            return Ok(());
        }
        self.sync_dependents(spare)?;
        self.restart(spare, keeps_room)?;
        self.journal.needs_retiring.store(false, Ordering::Release);
        Ok(())
    }

    fn restart(&self, half: &mut Half, keeps_room: bool) -> Result<(), StorageError> {
        assert!(half.dependents.is_empty(), "{:?} is still needed", half.path);
        half.used_since = None;
        half.file.as_mut().filter(|file| !file.is_empty()).map_or(Ok(()), |file| file.restart(keeps_room))
    }

    fn sync_dependents(&self, half: &mut Half) -> Result<(), StorageError> {
        half.dependents.retain(|_, dependent| !dependent.is_synced());
        if half.dependents.len() > FEW_SEGMENTS && self.can_sync_together() {
            self.sync_file_system()?;
            for (_, Dependent { segment, size, .. }) in half.dependents.extract_if(|_, it| it.shares_file_system) {
                segment.upgrade().inspect(|segment| segment.note_synced(size));
            }
        }
        half.dependents.values().try_for_each(|dependent| dependent.sync(self))?;
        half.dependents.clear();
        Ok(())
    }
}
