//! Records that are on disk only in the directory's journal. The power cuts of the model cover its ordinary life.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant, UNIX_EPOCH};

use kelpie_log::{Log, PartitionName, Repair, StorageError, Survey};
use kelpie_wire::{LeaderEpoch, Offset};

use crate::fixture::{
    BATCH_BYTES, Disk, NOW, SYNCED, SYNCED_POINT, TOPIC_ID, TestLog, assert_holds, batch, cut, flip, name,
};

/// The segment itself has so many batches synced, in a log from [`journaled`].
const IN_SEGMENT: u64 = 2;

/// Appends and syncs a batch as a broker does, and says whether the journal took it.
fn write(log: &Log, config: &kelpie_log::LogConfig) -> bool {
    let end = log.append(batch(log.view().end().offset().0), SYNCED, config).unwrap().next_offset;
    let is_journaled = log.directory().sync_in_journal(&[log], |_| {})[0];
    assert_eq!(log.view().high_watermark().offset() == end, is_journaled);
    log.sync_through(end).unwrap();
    is_journaled
}

fn journaled(disk: &Disk, batches: u64) -> TestLog {
    let log = disk.create();
    log.directory().enable_journal(1 << 20);
    (0..batches).for_each(|number| assert_eq!(write(&log, &log.config), number >= IN_SEGMENT));
    log
}

/// Takes all that was written and not synced.
fn cut_power(disk: &Disk, log: TestLog) {
    log.crash();
    cut(&disk.file(0, "log"), IN_SEGMENT * BATCH_BYTES);
    fs::remove_file(disk.root().join("kelpie-synced-table")).unwrap();
}

fn journal_files(disk: &Disk) -> Vec<PathBuf> {
    let paths = fs::read_dir(disk.root()).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.file_name().unwrap().to_string_lossy().starts_with("kelpie-journal")).collect()
}

fn journal_bytes(disk: &Disk) -> u64 {
    journal_files(disk).iter().map(|path| fs::metadata(path).unwrap().len()).sum()
}

/// Where in the journal a record's value is.
fn position_of(disk: &Disk, number: u64) -> u64 {
    let (contents, body) = (fs::read(&journal_files(disk)[0]).unwrap(), batch(0).body);
    let mut positions = contents.windows(body.len()).enumerate().filter(|(_, window)| **window == body[..]);
    positions.nth((number - IN_SEGMENT) as usize).unwrap().0 as u64
}

#[test]
fn a_start_restores_the_segment_and_removes_the_journal() {
    let disk = Disk::with_segments_of(100);
    cut_power(&disk, journaled(&disk, 7));
    assert_holds(&disk.open().view(), 0..7);
    assert_eq!(journal_files(&disk), [] as [PathBuf; 0]);
}

#[test]
fn a_clean_stop_leaves_no_journal() {
    let disk = Disk::with_segments_of(100);
    journaled(&disk, 7).stop();
    assert_eq!(journal_files(&disk), [] as [PathBuf; 0]);
    assert_holds(&disk.open().view(), 0..7);
}

#[test]
fn entries_do_not_come_back_over_what_has_replaced_them() {
    let truncate = |log: TestLog| {
        log.truncate(Offset(3), LeaderEpoch(0), &log.config, NOW).unwrap();
        log
    };
    let make_again = |log: TestLog| {
        let again = log.recreate();
        again.fill(3);
        again
    };
    for replace in [truncate as fn(_) -> _, make_again] {
        let disk = Disk::with_segments_of(100);
        let log = replace(journaled(&disk, 7));
        log.append(batch(99), SYNCED, &log.config).unwrap();
        log.crash_after_sync();
        let before = disk.contents("log");
        assert_eq!(disk.open().view().end().offset(), Offset(4));
        assert!(disk.contents("log") == before);
    }
}

#[test]
fn a_directory_in_which_kafka_has_run_is_not_restored() {
    let disk = Disk::with_segments_of(100);
    cut_power(&disk, journaled(&disk, 7));
    fs::write(disk.root().join("recovery-point-offset-checkpoint"), "0\n0\n").unwrap();
    assert_holds(&disk.open().view(), 0..IN_SEGMENT as i64);
}

#[test]
fn a_torn_last_frame_is_dropped_and_a_damaged_earlier_one_is_reported() {
    // A frame's header is in the same sector as the start of its batch.
    let places: [fn(u64) -> u64; 2] = [|in_batch| in_batch, |in_batch| in_batch / 512 * 512 + 4];
    for ((damaged, end), place) in
        [(6, Some(6)), (4, None), (2, None)].into_iter().flat_map(|it| places.map(|place| (it, place)))
    {
        let disk = Disk::with_segments_of(100);
        cut_power(&disk, journaled(&disk, 7));
        flip(&journal_files(&disk)[0], place(position_of(&disk, damaged)));
        match (disk.try_open(), end) {
            (Ok(log), Some(end)) => assert_holds(&log.view(), 0..end),
            (Err(StorageError::Damaged { position, .. }), None) => assert_eq!(position, damaged * BATCH_BYTES),
            (outcome, _) => panic!("{:?}", outcome.err()),
        }
    }
}

#[test]
fn the_journal_is_kept_for_a_segment_that_is_away() {
    let disk = Disk::with_segments_of(100);
    cut_power(&disk, journaled(&disk, 7));
    let away = disk.root().join("away");
    fs::rename(disk.file(0, "log"), &away).unwrap();
    assert!(matches!(disk.refusal(), StorageError::Missing { .. }));
    fs::rename(away, disk.file(0, "log")).unwrap();
    assert_holds(&disk.open().view(), 0..7);
}

#[test]
fn a_log_that_cannot_be_restored_holds_up_no_other_and_is_tried_again() {
    let disk = Disk::with_segments_of(100);
    let (log, other_name) = (journaled(&disk, 7), PartitionName { index: 1, ..name() });
    let other = Log::create(log.directory(), other_name.clone(), TOPIC_ID, &log.caches, NOW).unwrap();
    assert!([(); 3].map(|()| write(&other, &log.config))[2]);
    let caches = std::sync::Arc::clone(&log.caches);
    drop(other);
    cut_power(&disk, log);
    let (point, away) = (disk.folder().join(SYNCED_POINT), disk.root().join("away"));
    fs::rename(&point, &away).and_then(|()| fs::create_dir(&point)).unwrap();

    let directory = disk.directory();
    let open = |name| Log::open(&directory, name, &disk.config, &caches, NOW);
    assert_holds(&open(other_name).unwrap().view(), 0..3);
    assert!(matches!(open(name()), Err(StorageError::Io { .. })));
    fs::remove_dir(&point).and_then(|()| fs::rename(&away, &point)).unwrap();
    directory.tend_journal(Instant::now()).unwrap();
    assert_holds(&open(name()).unwrap().view(), 0..7);
    assert_eq!(journal_files(&disk), [] as [PathBuf; 0]);
}

#[test]
fn a_start_that_can_write_neither_the_segment_nor_a_new_file_keeps_the_entries() {
    let disk = Disk::with_segments_of(100);
    journaled(&disk, 7).crash();
    let (segment, away) = (disk.file(0, "log"), disk.root().join("away"));
    let in_the_way = [segment.clone(), disk.folder().join("kelpie-synced.tmp")];
    cut(&segment, IN_SEGMENT * BATCH_BYTES);
    fs::rename(&segment, &away).unwrap();
    in_the_way.iter().for_each(|path| fs::create_dir(path).unwrap());
    assert!(disk.try_open().is_err());
    in_the_way.iter().for_each(|path| fs::remove_dir(path).unwrap());
    fs::rename(&away, &segment).unwrap();
    assert_holds(&disk.open().view(), 0..7);
}

#[test]
fn a_start_writes_again_what_the_page_cache_alone_may_have() {
    let disk = Disk::with_segments_of(100);
    journaled(&disk, 7).crash();
    let segment = fs::File::options().write(true).open(disk.file(0, "log")).unwrap();
    segment.set_modified(UNIX_EPOCH).unwrap();
    disk.directory();
    assert!(segment.metadata().unwrap().modified().unwrap() > UNIX_EPOCH);
}

#[test]
fn a_repair_gives_no_offset_again_that_the_journal_has_for_a_lost_segment() {
    let disk = Disk::with_segments_of(100);
    cut_power(&disk, journaled(&disk, 7));
    fs::remove_file(disk.file(0, "log")).unwrap();
    Repair::plan(disk.root(), &name()).unwrap().execute().unwrap();
    assert_eq!(disk.open().view().end().offset(), Offset(7));
}

#[test]
fn a_full_journal_takes_nothing_until_it_is_retired() {
    let disk = Disk::with_segments_of(100);
    let log = journaled(&disk, IN_SEGMENT);
    log.directory().enable_journal(BATCH_BYTES);
    assert_eq!([(); 3].map(|()| write(&log, &log.config)), [true, true, false]);
    assert!(log.directory().has_journal_to_retire());
    log.directory().retire_journal().unwrap();
    assert!(write(&log, &log.config));
}

#[test]
fn deleted_records_leave_a_busy_journal_and_an_idle_one_takes_no_space() {
    let disk = Disk::with_segments_of(100);
    let (log, start) = (journaled(&disk, 30).recreate(), Instant::now());
    let tend = |minutes: u64| log.directory().tend_journal(start + Duration::from_secs(60 * minutes)).unwrap();
    for minute in 0..8 {
        write(&log, &log.config);
        tend(minute);
    }
    assert!((1..15 * BATCH_BYTES).contains(&journal_bytes(&disk)));
    log.checkpoint().unwrap();
    tend(8);
    assert_eq!(journal_bytes(&disk), 0);
    assert!(!log.directory().has_journal_to_tend());
}

#[test]
fn an_audit_counts_what_is_in_the_journal_and_changes_nothing() {
    let disk = Disk::with_segments_of(100);
    cut_power(&disk, journaled(&disk, 7));
    let audit = Survey::of(disk.root()).unwrap().audit(&name());
    assert_eq!((audit.records, audit.end), (7, Offset(7)));
    assert!(matches!(&audit.faults[..], [fault] if !fault.is_fatal && fault.text.contains("lacks 5000 bytes")));
    assert_eq!(disk.contents("log")[0].len() as u64, IN_SEGMENT * BATCH_BYTES);
}

#[test]
fn a_repair_gives_up_nothing_that_the_journal_has() {
    let disk = Disk::with_segments_of(100);
    cut_power(&disk, journaled(&disk, 7));
    assert_eq!(Repair::plan(disk.root(), &name()).unwrap().losses, []);

    flip(&disk.file(0, "log"), 500);
    let repair = Repair::plan(disk.root(), &name()).unwrap();
    assert!(matches!(&repair.losses[..], [loss] if loss.offsets == (Offset(0)..Offset(1))));
    repair.execute().unwrap();
    let view = disk.open().view();
    let offsets = view.batches(Offset(0)).map(|batch| batch.unwrap().header.base_offset.0);
    assert_eq!(Vec::from_iter(offsets), Vec::from_iter(1..7));
}
