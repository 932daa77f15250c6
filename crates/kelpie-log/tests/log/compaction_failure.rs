//! Compaction that is cut short, or that has company.

use std::time::Duration;
use std::{fs, thread};

use kelpie_log::{CacheLimits, Compaction, Cursor, Retention, StorageError};
use kelpie_wire::Offset;
use kelpie_wire::batch::TxnResult::{Abort, Commit};

use crate::clients::*;
use crate::fixture::*;

/// A closed segment in which the first batch is superseded.
fn dirty(disk: &Disk) -> TestLog {
    let log = disk.create();
    ["a=1", "a=2", "b=1"].into_iter().for_each(|text| log.send(text, 0));
    log.clean(Compaction { min_lag: Duration::MAX, ..TOTAL }, NOW);
    log
}

fn try_clean(log: &TestLog, is_cancelled: bool) -> Result<(), StorageError> {
    log.compact(&EAGER, &log.config, NOW, &|| is_cancelled)
}

fn files(disk: &Disk) -> usize {
    fs::read_dir(disk.folder()).unwrap().count()
}

#[test]
fn a_cancelled_pass_and_one_on_a_full_disk_leave_the_log_as_it_was() {
    let disk = Disk::with_segments_of(100);
    let (log, before) = (dirty(&disk), files(&disk));
    try_clean(&log, true).unwrap();
    disk.while_full(&log, || assert!(matches!(try_clean(&log, false), Err(StorageError::Full { .. }))));
    assert_eq!((&*log.story(), files(&disk)), ("a=1 a=2 b=1", before));
    try_clean(&log, false).unwrap();
    assert_eq!(log.story(), "a=2 b=1");
}

#[test]
fn a_damaged_batch_fails_the_pass_and_supersedes_nothing() {
    let disk = Disk::with_segments_of(100);
    let (log, before) = (dirty(&disk), files(&disk));
    flip(&disk.file(0, "log"), disk.contents("log")[0].len() as u64 - 2);
    let damaged = disk.contents("log");
    assert!(matches!(try_clean(&log, false), Err(StorageError::Damaged { .. })));
    assert_eq!((disk.contents("log"), files(&disk)), (damaged, before));
    log.send("c=1", 0);
}

#[test]
fn a_damaged_checkpoint_only_costs_another_pass() {
    let disk = Disk::with_segments_of(100);
    let log = dirty(&disk);
    log.clean(EAGER, NOW);
    log.stop();
    cut(&disk.root().join(CLEANER_CHECKPOINT), 5);
    assert_eq!(disk.open().compaction_due(&EAGER, NOW), Some(1.0));
}

#[test]
fn compaction_races_with_a_writer_a_reader_retention_and_deletion() {
    let mut disk = Disk::with_segments_of(1);
    disk.limits = CacheLimits { open_files: 1, index_bytes: 200, tail_bytes: 500 };
    let log = disk.create();
    thread::scope(|scope| {
        let cleaner = scope.spawn(|| {
            loop {
                if let Err(error) = try_clean(&log, false) {
                    return error;
                }
            }
        });
        let mut producer = Transactor::kip_890(1);
        for round in 0..150 {
            producer.transact(&log, &format!("{}=kept last={round}", round % 20), Commit);
            producer.transact(&log, "last=aborted", Abort);
            let view = log.view();
            let seen: Vec<_> =
                consume(&view, view.start(), EVERYTHING, &mut Cursor::default()).iter().map(word_of).collect();
            assert_eq!(seen.last(), Some(&format!("last={round}")));
            assert!(!seen.contains(&"last=aborted".into()));
            match round % 40 {
                19 => log.retain(Retention { age: None, bytes: Some(3 * BATCH_BYTES) }),
                39 => drop(log.delete_before(Offset(log.offsets().end - 30), NOW).unwrap()),
                _ => {}
            }
        }
        let successor = log.recreate();
        let before = files(&disk);
        assert!(matches!(cleaner.join().unwrap(), StorageError::Closed));
        assert_eq!((files(&disk), successor.compaction_due(&EAGER, NOW)), (before, None));
    });
}
