//! A truncation, and the reads, syncs and compactions that are under way when it comes.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc;
use std::thread;

use kelpie_host::fs::File;
use kelpie_log::{Append, CacheLimits, Caches, Cursor, DataDir, Io, Loaded, Log, ReadError, StorageError, View};
use kelpie_wire::{NodeId, Offset};

use crate::clients::*;
use crate::fixture::*;

/// The times of the batches that one fetch gives.
fn try_fetch(view: &View, offset: i64, cursor: &mut Cursor) -> Result<Vec<i64>, StorageError> {
    let place = view.locate(Offset(offset), view.end(), cursor, Io::Blocking).map_err(ReadError::into_storage)?;
    let bytes = view.load(place, EVERYTHING, cursor, Io::Blocking).map_err(ReadError::into_storage)?.into_bytes()?;
    Ok(batches_in(Loaded::Bytes(bytes)).iter().map(|batch| batch.header.max_timestamp.0).collect())
}

#[test]
fn an_old_view_never_reads_the_batches_that_replace_its_own() {
    let disk = Disk::with_segments_of(2);
    let log = disk.replica();
    log.fill(6);
    let old = log.view();
    log.cut_at(3);
    for time in 100..103 {
        log.put(batch(time), PLAIN);
    }
    for offset in 2..6 {
        assert!(matches!(try_fetch(&old, offset, &mut Cursor::default()), Err(StorageError::Closed)), "at {offset}");
    }
    assert_eq!(try_fetch(&log.view(), 2, &mut Cursor::default()).unwrap(), [2, 100]);
}

#[test]
fn an_unfinished_send_cannot_go_on() {
    let disk = Disk::with_segments_of(100);
    let log = disk.replica();
    log.fill(50);
    let is_copied = matches!(fetch(&log.view(), 0, EVERYTHING, &mut Cursor::default()), Loaded::Bytes(_));
    assert!(is_copied, "bytes above the high watermark may change");
    log.commit(50);
    let Loaded::File(range) = fetch(&log.view(), 0, EVERYTHING, &mut Cursor::default()) else { panic!("a copy") };
    log.cut_at(10);
    log.fill(40);
    assert!(range.if_warm().is_none());
    assert!(matches!(range.warm(), Err(StorageError::Closed)));
}

#[test]
fn remembered_positions_and_the_tail_are_void() {
    let (disk, kept) = (Disk::with_segments_of(9), Append { keep_in_tail: true, ..PLAIN });
    let (log, mut cursor) = (disk.replica(), Cursor::default());
    for time in 0..3 {
        log.put(batch(time), kept);
    }
    fetch(&log.view(), 1, ONE_BATCH, &mut cursor);
    log.cut_at(1);
    log.send("shorter", 100);
    log.put(batch(101), kept);
    assert_eq!(try_fetch(&log.view(), 2, &mut cursor).unwrap(), [101]);
}

#[test]
fn a_compaction_gives_way_and_what_is_written_next_is_dirty() {
    let disk = Disk::with_segments_of(9);
    let log = disk.replica();
    (0..2).for_each(|_| log.send("a=1", 0));
    log.commit(2);
    log.clean(TOTAL, NOW);
    (0..2).for_each(|_| log.send("b=1", 0));
    log.commit(4);

    let (begun, has_begun) = mpsc::channel();
    thread::scope(|scope| {
        let slowly = move || {
            let _ = begun.send(());
            thread::yield_now();
            false
        };
        let log = &log;
        scope.spawn(move || log.compact(&TOTAL, &log.config, NOW, &slowly).unwrap());
        has_begun.recv().unwrap();
        log.cut_at(1);
    });
    ["c=1", "c=2"].into_iter().for_each(|text| log.send(text, 0));
    log.commit(9);
    log.clean(TOTAL, NOW);
    log.crash();
    assert_eq!(disk.open().story(), "c=2");
}

#[test]
fn truncations_race_with_syncs_checkpoints_and_a_reader() {
    const ROUNDS: i64 = 60;
    let mut disk = Disk::with_segments_of(8);
    disk.limits = CacheLimits { open_files: 1, index_bytes: 200, tail_bytes: 2000 };
    let (log, is_done) = (disk.replica(), AtomicBool::new(false));
    let until_done = |work: &dyn Fn()| {
        while !is_done.load(SeqCst) {
            work();
            thread::yield_now();
        }
    };
    // Each round leaves one batch, whose time is its offset. Those that it takes back are marked with the round.
    let write = || {
        for round in 0..ROUNDS {
            log.put(batch(round), PLAIN);
            for _ in 0..3 {
                log.put(batch(ROUNDS + round), Append { keep_in_tail: true, ..PLAIN });
                thread::yield_now();
            }
            log.commit(round + 1);
            log.cut_at(round + 1);
            assert_eq!(log.offsets(), 0..round + 1);
        }
    };
    let read = || {
        let view = log.view();
        thread::yield_now();
        let times = try_fetch(&view, (view.end().offset().0 - 3).max(0), &mut Cursor::default());
        let is_of_view = |&time: &i64| time < ROUNDS || time - ROUNDS < view.high_watermark().offset().0 + 1;
        assert!(matches!(times, Err(StorageError::Closed)) || times.unwrap().iter().all(is_of_view));
    };
    thread::scope(|scope| {
        scope.spawn(|| until_done(&|| log.checkpoint().unwrap()));
        scope.spawn(|| until_done(&|| log.sync_through(log.view().end().offset()).unwrap()));
        scope.spawn(|| until_done(&read));
        let written = scope.spawn(write).join();
        is_done.store(true, SeqCst);
        written.unwrap();
    });
    log.crash();
    assert_holds(&disk.open().view(), 0..ROUNDS);
}

#[test]
fn a_power_cut_cannot_give_a_new_segment_the_summary_of_one_that_was_truncated() {
    let config = Disk::with_segments_of(4).config;
    let caches = Caches::new(CacheLimits { open_files: 10, index_bytes: 1 << 20, tail_bytes: 0 });
    let lock = |path: &Path| DataDir::open_all(&[path.to_owned()], NodeId(1), None, 0).unwrap().remove(0);
    for removed_bases in [&[4][..], &[4, 0]] {
        let disk = kelpie_blackout::Disk::empty();
        let log = Log::create(&lock(disk.path()), name(), TOPIC_ID, &caches, NOW).unwrap();
        (0..6).for_each(|time| assert!(log.append(batch(time), PLAIN, &config).is_ok()));
        log.close(&config).unwrap();
        File::open(disk.path()).unwrap().sync_file_system().unwrap();
        // What is left of a truncation that a power cut has interrupted.
        let folder = log.directory().folder(&name());
        let segments = removed_bases.iter().map(|base| format!("{base:020}.log"));
        for file in segments.chain(["kelpie-synced".into(), "kelpie-segments".into()]) {
            assert!(disk.lose(folder.join(file)));
        }

        disk.moments();
        let log = Log::open(&lock(disk.path()), name(), &config, &caches, NOW).unwrap();
        log.append(batch(9), PLAIN, &config).unwrap();
        let ((mut moments, last), mut random) = (disk.moments(), fastrand::Rng::with_seed(1));
        moments.push(last);
        for moment in moments.iter().flat_map(|moment| [moment; 30]).map(|moment| moment.cut_power(&mut random)) {
            let left = kelpie_blackout::Disk::unwatched(&moment);
            if let Err(error) = Log::open(&lock(left.path()), name(), &config, &caches, NOW) {
                panic!("{error}, with {moment}");
            }
        }
    }
}

#[test]
fn a_truncation_waits_for_room_and_leaves_the_directory_online() {
    let (disk, config) = (kelpie_blackout::Disk::empty(), Disk::with_segments_of(4).config);
    let caches = Caches::new(CacheLimits { open_files: 10, index_bytes: 1 << 20, tail_bytes: 0 });
    let directory = DataDir::open_all(&[disk.path().to_owned()], NodeId(1), None, 4096).unwrap().remove(0);
    let log = Log::create(&directory, name(), TOPIC_ID, &caches, NOW).unwrap();
    (0..6).for_each(|time| assert!(log.append(batch(time), PLAIN, &config).is_ok()));
    let truncate = || log.truncate(Offset(2), PLAIN.leader_epoch, &config, NOW);

    // Not even the reserve makes room.
    disk.set_capacity(1);
    assert!(log.append(batch(6), PLAIN, &config).is_err());
    assert!(truncate().is_err() && !directory.is_offline());
    disk.set_capacity(1 << 30);
    truncate().unwrap();
    assert_holds(&log.view(), 0..2);
}

#[test]
fn a_truncation_keeps_a_start_that_is_presumed_to_be_in_the_store() {
    let disk = Disk::with_segments_of(4);
    let log = disk.filled(10);
    log.offload(Offset(4), KEEP_NOTHING, NOW).unwrap();
    log.stop();
    std::fs::remove_file(disk.folder().join("kelpie-tiered")).unwrap();
    let log = disk.open_replica();
    log.presume_tier().unwrap();
    log.cut_at(9);
    assert_eq!((log.peek().start(), log.peek().local_start()), (Offset(0), Offset(4)));
}
