//! What compaction keeps, and when it is due.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use kelpie_log::{Compaction, Cursor, Io};
use kelpie_wire::batch::TxnResult::{Abort, Commit};
use kelpie_wire::batch::{Attributes, Codec, ProducerStamp};
use kelpie_wire::{Offset, Timestamp, crc32c};

use crate::clients::*;
use crate::fixture::*;

#[test]
fn each_keys_last_record_stays_with_its_offset_and_time_however_few_keys_fit() {
    for (codec, key_map_bytes) in Codec::ALL.into_iter().zip([1 << 20, 0, 100, 1 << 20, 0]) {
        let disk = Disk::with_segments_of(100);
        let log = disk.create();
        for (text, time) in [("a=1 b=1 c=1 b=2 d=1", 900), ("c=2 a=2 d=2", 200), ("b=3", 300)] {
            log.put(words(Attributes::default(), ProducerStamp::NONE, text, time, codec), PLAIN);
        }
        let mut before = consume(&log.view(), Offset(0), EVERYTHING, &mut Cursor::default());
        log.clean(Compaction { key_map_bytes, ..TOTAL }, NOW);
        let view = log.view();
        assert_eq!(consume(&view, Offset(0), EVERYTHING, &mut Cursor::default()), before.split_off(5));
        assert_eq!(view.find_max_timestamp(view.end(), Io::Blocking).unwrap().unwrap().offset, Offset(8));
        assert_eq!(log.offsets(), 0..9);
    }
}

#[test]
fn a_tombstone_falls_due_without_new_writes_also_after_a_restart() {
    let disk = Disk::with_segments_of(100);
    let log = disk.create();
    log.send("a=1 b=", 1);
    log.send("a", 2);
    log.clean(TOTAL, NOW);
    log.crash();
    let log = disk.open();
    assert_eq!((&*log.story(), log.compaction_due(&TOTAL, Timestamp(HORIZON.0 - 1))), ("b= a", None));
    assert_eq!(log.compaction_due(&TOTAL, HORIZON), Some(0.0));
    log.clean(TOTAL, HORIZON);
    assert_eq!((&*log.story(), log.compaction_due(&TOTAL, HORIZON)), ("b= _", None));
    let view = log.view();
    assert_eq!(view.find_max_timestamp(view.end(), Io::Blocking).unwrap().unwrap().offset, Offset(1));
}

#[test]
fn aborted_records_go_at_once_and_a_marker_some_time_after_its_records() {
    let disk = Disk::with_segments_of(100);
    let (log, mut producer) = (disk.create(), Transactor::classic(1));
    for (text, txn_result) in [("a=1", Commit), ("b=1", Commit), ("a=2 c=1", Abort), ("b=2", Commit)] {
        producer.transact(&log, text, txn_result);
    }
    log.clean(TOTAL, NOW);
    assert_eq!(log.story(), "a=1 Commit Commit Abort b=2 Commit");
    assert!(disk.offsets_of("txnindex").is_empty());
    log.clean(TOTAL, HORIZON);
    assert_eq!(log.story(), "a=1 Commit b=2 Commit");
}

#[test]
fn tombstones_and_markers_stay_until_every_replica_has_them() {
    let disk = Disk::with_segments_of(100);
    let (log, mut producer) = (disk.create(), Transactor::classic(1));
    log.send("a b", 0);
    for (text, txn_result) in [("c=1", Abort), ("d=1", Commit)] {
        producer.transact(&log, text, txn_result);
    }
    log.clean(TOTAL, NOW);
    for (replicated, expected) in [(0, "a b Abort d=1 Commit"), (3, "Abort d=1 Commit"), (6, "d=1 Commit")] {
        let settings = Compaction { purge_before: Offset(replicated), ..TOTAL };
        assert!(log.view().has_reached_delete_horizon(HORIZON));
        log.clean(settings, HORIZON);
        assert_eq!((&*log.story(), log.compaction_due(&settings, HORIZON)), (expected, None));
    }
}

#[test]
fn nothing_is_touched_from_the_segment_of_an_open_transaction_on() {
    let disk = Disk::with_segments_of(100);
    let (log, mut producer) = (disk.create(), Transactor::classic(1));
    log.send("a=1 a=2", 0);
    log.clean(Compaction { min_lag: Duration::MAX, ..TOTAL }, NOW);
    producer.send(&log, "a=3");
    log.send("b=1 b=2", 0);
    log.clean(TOTAL, NOW);
    assert_eq!((&*log.story(), &*log.committed(0)), ("a=2 a=3 b=1 b=2", "a=2"));
    producer.end(&log, Commit);
    log.clean(EAGER, NOW);
    assert_eq!(log.committed(0), "a=3 b=2");
}

#[test]
fn a_producers_last_batch_stays_as_a_header_until_the_producer_expires() {
    let disk = Disk::with_segments_of(100);
    let (log, mut producer) = (disk.create(), Transactor::classic(1));
    let retrying = producer;
    producer.transact(&log, "a=1", Abort);
    log.send("b=1", 0);
    log.clean(TOTAL, NOW);
    log.crash();
    disk.offsets_of("snapshot").into_iter().for_each(|offset| fs::remove_file(disk.file(offset, "snapshot")).unwrap());
    let log = disk.open();
    assert_eq!(log.story(), "_ Abort b=1");
    assert_eq!(retrying.try_send(&log, "a=1", None).unwrap().base_offset, Offset(0));

    log.expire_producers(NOW).unwrap();
    [NOW, HORIZON].into_iter().for_each(|now| log.clean(TOTAL, now));
    assert_eq!(log.story(), "b=1");
}

#[test]
fn readers_cross_segments_that_lost_everything_and_small_segments_are_merged() {
    let disk = Disk::with_segments_of(1);
    let (log, large) = (disk.create(), format!("a={}", "x".repeat(800)));
    (0..4).for_each(|_| log.send(&large, 0));
    let (old, mut cursor) = (log.view(), Cursor::default());
    fetch(&old, 0, ONE_BATCH, &mut cursor);
    log.clean(TOTAL, NOW);
    assert_eq!(batches_in(fetch(&log.view(), 1, ONE_BATCH, &mut cursor))[0].header.base_offset, Offset(3));
    assert_eq!(consume(&old, Offset(0), EVERYTHING, &mut cursor).len(), 4, "an old view has its own segments");

    log.clean(TOTAL, NOW);
    assert_eq!(disk.offsets_of("log"), [0, 4]);
    let inode = || disk.file(0, "log").metadata().unwrap().ino();
    let before = inode();
    log.clean(TOTAL, NOW);
    assert_eq!(inode(), before, "a clean segment is not written again");
}

#[test]
fn a_log_is_due_by_its_dirty_ratio_or_by_the_lags() {
    let disk = Disk::with_segments_of(100);
    let log = disk.create();
    log.send("a=1", 0);
    assert_eq!(log.compaction_due(&EAGER, NOW), None, "the active segment does not count");
    assert_eq!(log.compaction_due(&TOTAL, NOW), Some(0.0), "unless it is overdue");
    log.clean(TOTAL, NOW);
    log.send("a=2", NOW.0 - 50);
    log.clean(Compaction { min_lag: Duration::MAX, ..TOTAL }, NOW);
    let lag = Duration::from_millis;
    for (min_dirty_ratio, min_lag, max_lag, expected) in [
        (0.4, lag(50), None, Some(0.5)),
        (0.4, lag(51), None, None),
        (0.5, lag(0), Some(lag(50)), None),
        (0.5, lag(0), Some(lag(49)), Some(0.5)),
    ] {
        let settings = Compaction { min_dirty_ratio, min_lag, max_lag, ..EAGER };
        assert_eq!(log.compaction_due(&settings, NOW), expected, "{settings:?}");
    }
}

#[test]
fn progress_is_kept_in_kafkas_checkpoint_and_not_passed_on_to_a_new_topic() {
    let disk = Disk::with_segments_of(100);
    let (log, checkpoint) = (disk.create(), || fs::read_to_string(disk.root().join(CLEANER_CHECKPOINT)).unwrap());
    log.send("a=1 a=2", 0);
    log.clean(TOTAL, NOW);
    assert_eq!(checkpoint(), format!("0\n2\norders 0 2\n#crc32c 0 {}\n", crc32c::of(b"orders 0 2")));
    log.recreate();
    assert_eq!(checkpoint(), "0\n0\n");
}
