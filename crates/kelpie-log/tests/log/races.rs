//! Readers, a writer and the background work, all at once.

use std::thread;

use kelpie_log::{Append, CacheLimits, Cursor, Io, Limit, Retention};
use kelpie_wire::{Offset, Timestamp};

use crate::fixture::*;

const BATCHES: i64 = 1500;

#[test]
fn readers_see_whole_ordered_batches_while_the_log_rolls_and_is_deleted() {
    let mut disk = Disk::with_segments_of(50);
    disk.limits = CacheLimits { open_files: 1, index_bytes: 200, tail_bytes: 5000 };
    let log = disk.create();
    thread::scope(|scope| {
        let writer = scope.spawn(|| write(&log));
        let is_done = std::sync::Arc::new(move || writer.is_finished());
        for seed in 0..2 {
            let (log, is_done) = (&log, is_done.clone());
            scope.spawn(move || read_until(log, seed, &*is_done));
        }
        while !is_done() {
            log.checkpoint().unwrap();
            log.retain(Retention { age: None, bytes: Some(100 * BATCH_BYTES) });
            log.caches.release_deleted();
            thread::yield_now();
        }
    });
    let offsets = log.offsets();
    assert_eq!(offsets.end, BATCHES);
    log.stop();
    assert_holds(&disk.open().view(), offsets);
}

fn write(log: &TestLog) {
    for offset in 0..BATCHES {
        let appended = log.put(batch(offset), Append { keep_in_tail: offset % 7 > 0, sync_every: Some(30), ..PLAIN });
        if let Some(end) = appended.unsynced {
            log.sync_through(end).unwrap();
            assert!(log.offsets().end >= end.0);
        }
        if offset % 400 == 399 {
            log.delete_before(Offset(offset + 1), NOW).unwrap();
        }
    }
}

fn read_until(log: &TestLog, seed: u64, is_done: &dyn Fn() -> bool) {
    let (mut random, mut cursor, mut next) = (fastrand::Rng::with_seed(seed), Cursor::default(), 0);
    while !is_done() {
        let view = log.view();
        thread::yield_now();
        let offsets = view.start().0..view.end().offset().0;
        if offsets.is_empty() {
            continue;
        } else if !offsets.contains(&next) {
            next = random.i64(offsets);
        }
        let found = view.find_time(Timestamp(next), view.end(), Io::Blocking).unwrap();
        assert_eq!(found.unwrap().offset.0, next);
        let limit = Limit { max_bytes: random.usize(..60_000), at_least_one: true };
        for batch in batches_in(fetch(&view, next, limit, &mut cursor)) {
            assert_eq!((batch.header.base_offset.0, batch.header.max_timestamp.0), (next, next));
            next += 1;
        }
    }
}
