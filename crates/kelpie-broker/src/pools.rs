//! Where work that may block is done.

pub(crate) use kelpie_host::threads::{ThreadPool, timed};
use kelpie_log::Io;
use kelpie_settings::Settings;

pub(crate) const SYNC_THREADS: usize = 32;

#[derive(Debug)]
pub(crate) struct ThreadPools {
    pub(crate) write: ThreadPool,
    pub(crate) sync: ThreadPool,
    pub(crate) cold: ThreadPool,
    pub(crate) followers: ThreadPool,
    pub(crate) ahead: ThreadPool,
    pub(crate) metadata: ThreadPool,
    pub(crate) upkeep: ThreadPool,
    pub(crate) cleaner: ThreadPool,
    pub(crate) scrub: ThreadPool,
}

impl ThreadPools {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            write: ThreadPool::new("write", settings.io_threads),
            sync: ThreadPool::new("sync", SYNC_THREADS),
            cold: ThreadPool::new("cold", settings.fetch_cold_threads),
            followers: ThreadPool::new("followers", settings.fetch_cold_threads),
            ahead: ThreadPool::new("ahead", settings.fetch_cold_threads.div_ceil(2)),
            metadata: ThreadPool::new("metadata", settings.recovery_threads_per_dir * settings.log_dirs.len()),
            upkeep: ThreadPool::new("upkeep", settings.recovery_threads_per_dir * settings.log_dirs.len()),
            cleaner: ThreadPool::new("cleaner", 1),
            scrub: ThreadPool::new("scrub", 2),
        }
    }
}

/// A read that cannot go on without waiting.
#[derive(Debug)]
pub(crate) struct Cold;

/// Takes `work` as far as it goes on this thread, from memory and cached pages, and finishes it in the thread pool.
///
/// `step` must carry on from where it stopped.
pub(crate) async fn finish<W: Send + 'static>(
    pool: &ThreadPool,
    mut work: W,
    step: fn(&mut W, Io) -> Result<(), Cold>,
) -> W {
    if step(&mut work, Io::CachedOnly).is_ok() {
        return work;
    }
    Box::pin(pool.run(move || {
        step(&mut work, Io::Blocking).expect("a blocking read is never cold");
        work
    }))
    .await
}
