//! What counts as a replay, and what one does to the page cache.

use kelpie_log::{Cursor, Io, Limit, ReadAhead, View};
use kelpie_wire::Offset;

use crate::fixture::*;

const FETCH: Limit = Limit { max_bytes: 40_000, at_least_one: true };

/// Fetches 40 batches, and gives the step that is due then.
fn replay(view: &View, offset: i64, cursor: &mut Cursor) -> Option<ReadAhead> {
    let place = view.locate(Offset(offset), view.end(), cursor, Io::Blocking).unwrap();
    let loaded = view.load(place, FETCH, cursor, Io::Blocking).unwrap();
    view.read_ahead(place, loaded.len(), cursor, 1 << 20)
}

/// A cursor that has had to wait for the disk at the start of the log.
fn replaying(view: &View) -> Cursor {
    let mut cursor = Cursor::default();
    view.locate(Offset(0), view.end(), &mut cursor, Io::Blocking).unwrap();
    cursor.begin_replay();
    cursor
}

#[test]
fn a_replay_has_one_step_under_way_and_survives_one_that_is_never_run() {
    let disk = Disk::with_segments_of(1000);
    let view = disk.filled(600).view();
    assert!(replay(&view, 0, &mut Cursor::default()).is_none(), "it has not waited for the disk");

    let cursor = &mut replaying(&view);
    let step = replay(&view, 0, cursor).unwrap();
    assert!((1..8).all(|fetch| replay(&view, 40 * fetch, cursor).is_none()));
    drop(step);
    assert!(replay(&view, 320, cursor).is_some());
}

#[test]
fn a_replay_ends_when_it_is_served_from_the_tail() {
    let disk = Disk::with_segments_of(1000);
    let log = disk.create();
    log.put(batch(0), kelpie_log::Append { keep_in_tail: true, ..PLAIN });
    let cursor = &mut replaying(&log.view());
    fetch(&log.view(), 0, EVERYTHING, cursor);
    log.put(batch(1), PLAIN);
    fetch(&log.view(), 1, EVERYTHING, cursor);
    assert_ne!(cursor.source(), kelpie_log::Source::Disk);
}

#[cfg(all(target_os = "linux", not(feature = "portable")))]
mod cached {
    use kelpie_log::{ReadError, ReplayCache, Source};

    use super::*;

    /// Segments of 120 batches, so that the kernel's own read-ahead cannot reach far. Only the one at `LIVE` is cached.
    struct History(std::sync::Arc<View>, #[expect(dead_code, reason = "it holds the files")] Disk);

    const LIVE: i64 = 240;

    impl History {
        fn new() -> Option<Self> {
            let disk = Disk::with_segments_of(120);
            let log = disk.filled(2400);
            log.checkpoint().unwrap();
            for base in disk.offsets_of("log").into_iter().filter(|&base| base != LIVE) {
                let file = std::fs::File::open(disk.file(base, "log")).unwrap();
                rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
            }
            let history = Self(log.view(), disk);
            if history.is_cached(120) || !history.is_cached(LIVE) {
                eprintln!("skipped: this file system does not show what is cached");
                return None;
            }
            Some(history)
        }

        fn is_cached(&self, base: i64) -> bool {
            let place = self.0.locate(Offset(base), self.0.end(), &mut Cursor::default(), Io::Blocking).unwrap();
            self.0.is_cached(place, usize::MAX)
        }

        fn replay(&self, fetches: i64, cache: &ReplayCache) {
            let mut cursor = replaying(&self.0);
            for step in (0..fetches).filter_map(|fetch| replay(&self.0, 40 * fetch, &mut cursor)) {
                step.page_in();
                step.finish(cache);
            }
        }
    }

    #[test]
    fn a_replay_reads_ahead_and_drops_only_its_own_pages() {
        let Some(history) = History::new() else { return };
        history.replay(40, &ReplayCache::new(0));
        assert!(history.is_cached(1680), "ahead of the reader");
        assert!(!history.is_cached(2040), "beyond the window");
        assert!([0, 120, 600].iter().all(|&base| !history.is_cached(base)), "behind the reader");
        assert!(history.is_cached(LIVE), "it was cached before the replay came");
    }

    #[test]
    fn a_replay_that_reaches_the_end_leaves_nothing() {
        let Some(history) = History::new() else { return };
        history.replay(60, &ReplayCache::new(0));
        assert!(!history.is_cached(2160) && !history.is_cached(2280));
    }

    #[test]
    fn the_newest_history_stays_while_there_is_room() {
        let Some(history) = History::new() else { return };
        history.replay(40, &ReplayCache::new(4 << 20));
        assert!(history.is_cached(1200) && !history.is_cached(600));
    }

    #[test]
    fn a_small_read_that_misses_is_a_replay_though_its_pages_are_there_by_the_second_try() {
        let Some(history) = History::new() else { return };
        let (view, cursor) = (&history.0, &mut Cursor::default());
        let place = view.locate(Offset(120), view.end(), cursor, Io::CachedOnly).unwrap();
        // A disk may be so quick that even a read that refuses to wait gets its pages.
        let has_missed = matches!(view.load(place, ONE_BATCH, cursor, Io::CachedOnly), Err(ReadError::Cold));
        view.load(place, ONE_BATCH, cursor, Io::Blocking).unwrap();
        assert_eq!(cursor.source(), if has_missed { Source::Disk } else { Source::Cache });
    }
}
