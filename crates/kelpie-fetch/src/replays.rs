//! What follows a load from a segment's file: throttling a replay, reading ahead of it, and dropping history behind it.

use std::sync::Arc;
use std::time::Duration;

use kelpie_host::threads::ThreadPool;
use kelpie_host::{clock, process};
use kelpie_log::{Cursor, ReadAhead, ReadPosition, ReplayCache, Source, View};
use kelpie_settings::Settings;

use crate::replay_rate::DiskRead;
use crate::{Reader, ReplayThrottle};

/// Unless a setting says otherwise, replays may keep one part in so many of the node's memory cached.
const CACHE_PARTS: u64 = 4;

/// What all of a node's replays share.
#[derive(Debug)]
pub(crate) struct Replays {
    throttle: Arc<ReplayThrottle>,
    cache: Arc<ReplayCache>,
    read_ahead_pool: ThreadPool,
    read_ahead_bytes: u64,
}

/// Records that a reader has just been given from one partition.
#[derive(Clone, Copy)]
pub(crate) struct Load<'a> {
    pub(crate) view: &'a View,
    pub(crate) position: ReadPosition,
    pub(crate) bytes: usize,
    /// With those of the partitions after it in the fetch.
    pub(crate) bytes_left: usize,
    pub(crate) disk_read: Option<DiskRead>,
}

impl Replays {
    pub(crate) fn new(settings: &Settings) -> Self {
        let cache_bytes = settings.fetch_replay_cache_bytes.unwrap_or_else(|| process::memory_bytes() / CACHE_PARTS);
        Self {
            throttle: Arc::new(ReplayThrottle::new(settings.fetch_replay_bytes_per_second, clock::now())),
            cache: Arc::new(ReplayCache::new(cache_bytes)),
            read_ahead_pool: ThreadPool::new("read-ahead", settings.fetch_cold_threads.div_ceil(2)),
            read_ahead_bytes: settings.fetch_read_ahead_bytes,
        }
    }

    pub(crate) fn throttle(&self) -> &Arc<ReplayThrottle> {
        &self.throttle
    }

    /// Gives how long the reader's next request is to wait.
    #[inline]
    pub(crate) fn follow_up(&self, load: Load<'_>, reader: Reader, cursor: &mut Cursor) -> Duration {
        self.cache.note_read(load.view, load.position, load.bytes);
        if cursor.source() == Source::Disk { self.go_on(load, reader, cursor) } else { Duration::ZERO }
    }

    fn go_on(&self, load: Load<'_>, reader: Reader, cursor: &mut Cursor) -> Duration {
        let (Load { view, position, bytes, bytes_left, disk_read }, now) = (load, clock::now());
        // One that has reached the end is live, even if this read was cold.
        let may_throttle = !reader.is_follower() && position.available_bytes() > bytes as u64;
        let turn = if may_throttle { self.throttle.charge(bytes, bytes_left, now) } else { None };
        // Only reads that keep to the rate say anything about it.
        let throttle = turn.is_some().then(|| Arc::clone(&self.throttle));
        if let (Some(throttle), Some(read)) = (&throttle, disk_read) {
            throttle.note_read(read);
        }

        let turn = turn.unwrap_or(now..now);
        if let Some(step) = view.read_ahead(position, bytes, cursor, self.read_ahead_bytes) {
            let cache = Arc::clone(&self.cache);
            // In its turn, or a fetch of many partitions would put all of their reads in the disk's queue at once.
            self.read_ahead_pool.spawn_at(turn.start, move || run(step, throttle.as_deref(), &cache));
        }
        turn.end.saturating_duration_since(now)
    }
}

fn run(step: ReadAhead, throttle: Option<&ReplayThrottle>, cache: &ReplayCache) {
    let began = clock::now();
    step.page_in();
    if let Some(throttle) = throttle {
        throttle.note_read(DiskRead { bytes: step.bytes(), began, ended: clock::now() });
    }
    step.finish(cache);
}
