//! Deleting records, segments and partitions.

use std::fs;
use std::path::Path;
use std::time::Duration;

use kelpie_log::{CacheLimits, Caches, Cursor, DataDir, Log, Retention};
use kelpie_wire::batch::BatchBuilder;
use kelpie_wire::{LeaderEpoch, NodeId, Offset, Timestamp};

use crate::fixture::*;

#[test]
fn retention_deletes_whole_segments_and_the_end_survives_them_all() {
    let older_than = |time: i64| Retention { age: Some(Duration::from_millis((NOW.0 - time) as u64)), bytes: None };
    let leaving = |bytes| Retention { age: None, bytes: Some(bytes) };
    for (retention, start) in
        [(older_than(3), 0), (older_than(4), 4), (older_than(10), 10), (leaving(6001), 0), (leaving(6000), 4)]
    {
        let disk = Disk::with_segments_of(4);
        disk.filled(10).retain(retention);
        assert_holds(&disk.open().view(), start..10);
    }
}

#[test]
fn nothing_is_deleted_before_readers_could_see_it() {
    let disk = Disk::with_segments_of(4);
    let log = disk.filled(5);
    log.put(batch(5), SYNCED);
    log.retain(KEEP_NOTHING);
    assert_eq!(log.offsets(), 4..5);
    assert_eq!(log.delete_before(Offset(6), NOW).unwrap(), Offset(5));
}

#[test]
fn a_recorded_start_beyond_the_end_is_where_the_log_goes_on() {
    for surviving_bytes in [0, 2000] {
        let disk = Disk::with_segments_of(100);
        disk.filled(10).delete_records(7);
        cut(&disk.file(0, "log"), surviving_bytes);
        disk.open().fill(2);
        assert_holds(&disk.open().view(), 7..9);
        assert_eq!(disk.offsets_of("log"), [7]);
    }
}

#[test]
fn an_acknowledged_deletion_holds_even_if_a_removed_segment_comes_back() {
    let disk = Disk::with_segments_of(4);
    let log = disk.filled(6);
    let oldest = disk.contents("log").remove(0);
    log.retain(Retention { age: None, bytes: Some(1) });
    log.delete_records(3);
    log.crash();
    fs::write(disk.file(0, "log"), oldest).unwrap();
    assert_holds(&disk.open().view(), 4..6);
}

#[test]
fn records_whose_deletion_was_never_saved_do_not_come_back_without_their_epoch() {
    let disk = Disk::with_segments_of(100);
    let log = disk.filled(6);
    log.delete_before(Offset(3), NOW).unwrap();
    log.crash_after_checkpoint();
    let view = disk.open().view();
    assert_eq!(view.epochs().at(view.start()), Some(LeaderEpoch(0)));
}

#[test]
fn closed_segments_expire_even_if_no_new_one_can_be_made() {
    let disk = Disk::with_segments_of(4);
    let log = disk.filled(10);
    fs::create_dir(disk.file(10, "index")).unwrap();
    assert!(log.tidy(KEEP_NOTHING, &disk.config, NOW).is_err());
    assert_eq!(disk.offsets_of("log"), [8]);
}

#[test]
fn a_recreated_topic_inherits_neither_a_start_nor_a_cursor() {
    let disk = Disk::with_segments_of(100);
    let (old, cursor) = (disk.filled(5), &mut Cursor::default());
    old.delete_records(2);
    fetch(&old.view(), 2, ONE_BATCH, cursor);

    let new = old.recreate();
    let mut small = BatchBuilder::default();
    small.push(Timestamp(0), None, None);
    new.put(small.finish(), PLAIN);
    new.fill(5);
    assert_eq!(batches_in(fetch(&new.view(), 3, ONE_BATCH, cursor))[0].header.base_offset, Offset(3));
    drop((old, new));
    assert_holds(&disk.open().view(), 0..6);
}

#[test]
fn creating_a_partition_that_exists_leaves_it_alone() {
    let disk = Disk::with_segments_of(100);
    let log = disk.filled(5);
    log.delete_records(2);
    assert!(Log::create(log.directory(), name(), TOPIC_ID, &log.caches, NOW).is_err());
    log.stop();
    assert_holds(&disk.open().view(), 2..5);
}

#[test]
fn deleting_a_log_again_spares_its_successor() {
    let disk = Disk::with_segments_of(100);
    let old = disk.filled(5);
    old.recreate().fill(2);
    old.delete().unwrap();
    assert_holds(&disk.open().view(), 0..2);
}

#[test]
fn a_view_outlives_its_segments_and_its_partition() {
    for open_files in [1, 100] {
        let mut disk = Disk::with_segments_of(4);
        (disk.limits.open_files, disk.limits.index_bytes) = (open_files, 0);
        let log = disk.filled(10);
        let before_retention = log.view();
        log.retain(Retention { age: None, bytes: Some(6000) });
        let before_deletion = log.view();

        let successor = log.recreate();
        (0..10).for_each(|_| _ = successor.put(batch(999), PLAIN));
        log.caches.release_deleted();
        assert_holds(&before_retention, 0..10);
        assert_holds(&before_deletion, 4..10);
        assert_holds(&log.view(), 10..10);
    }
}

#[test]
fn a_segment_that_could_not_be_removed_goes_before_any_later_one() {
    let disk = Disk::with_segments_of(2);
    let (log, first, aside) = (disk.filled(8), disk.file(0, "log"), disk.root().join("aside"));
    fs::rename(&first, &aside).and_then(|()| fs::create_dir(&first)).unwrap();
    assert!(log.delete_before(Offset(2), NOW).is_err());
    fs::remove_dir(&first).and_then(|()| fs::rename(&aside, &first)).unwrap();
    log.delete_records(4);
    assert_eq!(disk.offsets_of("log"), [4, 6]);
}

#[test]
fn a_start_that_skips_deleted_records_which_were_lost_leaves_no_gap_after_a_power_cut() {
    let config = Disk::with_segments_of(4).config;
    let caches = Caches::new(CacheLimits { open_files: 10, index_bytes: 1 << 20, tail_bytes: 0 });
    let lock = |path: &Path| DataDir::open_all(&[path.to_owned()], NodeId(1), None, 0).unwrap().remove(0);
    let disk = kelpie_blackout::Disk::empty();
    let log = Log::create(&lock(disk.path()), name(), TOPIC_ID, &caches, NOW).unwrap();
    (0..6).for_each(|time| assert!(log.append(batch(time), PLAIN, &config).is_ok()));
    disk.moments();
    log.delete_before(Offset(6), NOW).unwrap();

    let mut random = fastrand::Rng::with_seed(1);
    let mut cuts_of = |disk: &kelpie_blackout::Disk| -> Vec<_> {
        disk.moments().0.iter().flat_map(|moment| [moment; 10]).map(|moment| moment.cut_power(&mut random)).collect()
    };
    let mut skips = 0;
    for first_cut in cuts_of(&disk) {
        let disk = kelpie_blackout::Disk::watched(&first_cut);
        let has_new_segment = || disk.files().iter().any(|(path, _)| path.ends_with(format!("{:020}.log", 6)));
        let had_new_segment = has_new_segment();
        Log::open(&lock(disk.path()), name(), &config, &caches, NOW).unwrap();
        if had_new_segment || !has_new_segment() {
            continue;
        }
        skips += 1;
        for second_cut in cuts_of(&disk) {
            let left = kelpie_blackout::Disk::unwatched(&second_cut);
            let view = Log::open(&lock(left.path()), name(), &config, &caches, NOW).unwrap().view();
            let count = view.batches(view.start()).count() as i64;
            assert_eq!(count, view.end().offset() - view.start(), "{second_cut}");
        }
    }
    assert!(skips > 0);
}

#[test]
fn a_record_from_the_future_holds_its_segment_only_if_that_is_the_last_copy() {
    let disk = Disk::with_segments_of(1);
    let (log, retention) = (disk.create(), Retention { age: Some(Duration::from_secs(1)), bytes: None });
    for (offset, time) in [(0, i64::MAX), (1, 0), (2, 20_000)] {
        log.put(batch(time), PLAIN);
        let file = fs::File::options().write(true).open(disk.file(offset, "log")).unwrap();
        file.set_modified(std::time::UNIX_EPOCH + Duration::from_millis(NOW.0 as u64)).unwrap();
    }
    let (uploaded, later) = (Offset(2), Timestamp(NOW.0 + 1001));
    log.tidy(retention, &log.config, later).unwrap();
    assert!(!log.has_expired(retention, NOW) && log.has_expired(retention, later));
    log.offload(uploaded, retention, later).unwrap();
    assert_eq!((log.peek().start(), log.peek().local_start()), (Offset(0), uploaded));
    assert!(log.roll_expired(uploaded, retention, later).unwrap(), "the active segment goes the same way");
}
