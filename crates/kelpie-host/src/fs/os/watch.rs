//! Noticing that somebody else has opened a file, and so may have changed which of its pages are cached.
//!
//! The page cache does not say who filled it, or when. But nobody reads a file without opening it, and inotify reports
//! that. Reads and writes are not asked for, so they cost no more than they did.

use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::collections::HashMap;
use crate::fs::simulated::Visits;

/// One for the process, since a user may have only a few.
static WATCHER: LazyLock<Option<Mutex<Watcher>>> = LazyLock::new(|| {
    let queue = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).inspect_err(warn).ok()?;
    Some(Mutex::new(Watcher { queue, files: HashMap::default() }))
});

struct Watcher {
    queue: OwnedFd,
    files: HashMap<i32, Arc<Visits>>,
}

impl Watcher {
    fn catch_up(&self) {
        let mut buffer = [MaybeUninit::uninit(); 1024];
        let mut events = inotify::Reader::new(&self.queue, &mut buffer);
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                self.files.values().for_each(|visits| visits.note(false));
            } else if let Some(visits) = self.files.get(&event.wd()) {
                // A watch that the kernel has ended will report nothing more.
                visits.note(event.events().intersects(ReadFlags::OPEN | ReadFlags::IGNORED));
            }
        }
    }
}

/// A watch on a file that is open already.
#[derive(Debug)]
pub(crate) struct Watch {
    descriptor: i32,
    visits: Arc<Visits>,
}

impl Watch {
    /// `None` if the system has no more watches to give.
    pub(crate) fn new(file: &File, visits: Arc<Visits>) -> Option<Self> {
        let mut watcher = WATCHER.as_ref()?.lock();
        watcher.catch_up();
        // Its own name may be gone, or another file's.
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        let events = WatchFlags::OPEN | WatchFlags::CLOSE;
        let descriptor = inotify::add_watch(&watcher.queue, path, events).inspect_err(warn).ok()?;
        if let Some(replaced) = watcher.files.insert(descriptor, Arc::clone(&visits)) {
            replaced.note(true);
        }
        Some(Self { descriptor, visits })
    }

    /// Notes the visits that the kernel has reported.
    pub(crate) fn catch_up(&self) {
        WATCHER.iter().for_each(|watcher| watcher.lock().catch_up());
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(mut watcher) = WATCHER.as_ref().map(Mutex::lock)
            && watcher.files.get(&self.descriptor).is_some_and(|visits| Arc::ptr_eq(visits, &self.visits))
        {
            watcher.files.remove(&self.descriptor);
            // It has ended by itself if the file is gone.
            let _ = inotify::remove_watch(&watcher.queue, self.descriptor);
        }
    }
}

fn warn(cause: &rustix::io::Errno) {
    static ONCE: std::sync::Once = std::sync::Once::new();

    ONCE.call_once(|| {
        tracing::warn!(%cause, "cannot watch a segment, so every read of it is checked; raise the fs.inotify limits");
    });
}
