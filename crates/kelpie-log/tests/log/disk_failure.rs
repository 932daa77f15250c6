//! Syncs that fail and disks that fill. Linux refuses to sync `/dev/null`, so a link to it is a file that cannot be.

use std::fs;
use std::os::unix::fs::symlink;

use kelpie_log::{AppendError, StorageError};
use kelpie_wire::Offset;

use crate::fixture::*;

#[test]
fn a_failed_sync_of_any_file_takes_the_directory_offline() {
    for file in
        ["orders-0/partition.metadata", "orders-0/leader-epoch-checkpoint.tmp", "log-start-offset-checkpoint.tmp"]
    {
        let disk = Disk::with_segments_of(100);
        let (log, path) = (disk.filled(2), disk.root().join(file));
        log.put(batch(2), SYNCED);
        log.delete_before(Offset(1), NOW).unwrap();
        let _ = fs::remove_file(&path);
        symlink("/dev/null", &path).unwrap();
        assert!(log.directory().save_log_starts().and_then(|()| log.checkpoint()).is_err(), "{file}");

        fs::remove_file(&path).unwrap();
        fs::write(&path, b"").unwrap();
        assert!(matches!(log.sync_through(Offset(3)), Err(StorageError::Offline { .. })), "{file}");
        assert!(log.append(batch(3), PLAIN, &disk.config).is_err());
        assert!(log.directory().mark_clean_stop(1).is_err());
        assert_eq!(log.offsets(), 1..2);
        assert_holds(&log.view(), 1..3);
    }
}

#[test]
fn a_file_that_cannot_be_opened_is_no_failed_sync() {
    let disk = Disk::with_segments_of(100);
    let (log, path, away) = (disk.create(), disk.folder().join("partition.metadata"), disk.root().join("away"));
    log.put(batch(0), SYNCED);
    fs::rename(&path, &away).unwrap();
    assert!(log.sync_through(Offset(1)).is_err());
    assert_eq!(log.offsets(), 0..0);

    fs::rename(&away, &path).unwrap();
    log.sync_through(Offset(1)).unwrap();
    assert_eq!(log.offsets(), 0..1);
}

#[test]
fn records_cannot_take_the_reserve_from_the_write_that_it_was_freed_for() {
    let disk = Disk::with_segments_of(100);
    let (log, reserve) = (disk.create(), disk.root().join("kelpie.reserve"));
    disk.while_full(&log, || {
        let meanwhile = log.append(batch(0), PLAIN, &disk.config);
        assert!(matches!(meanwhile, Err(AppendError::Storage(StorageError::Full { .. }))));
    });

    log.fill(1);
    assert!(reserve.exists(), "it is made again once there is room");
}

#[test]
fn a_checkpoint_that_found_the_disk_full_is_made_up_for() {
    let disk = Disk::with_segments_of(4);
    let (log, snapshot) = (disk.filled(4), disk.file(4, "snapshot"));
    symlink("/dev/full", &snapshot).unwrap();
    assert!(log.append(batch(4), PLAIN, &disk.config).is_err());

    fs::remove_file(snapshot).unwrap();
    log.fill(2);
    log.stop();
    assert_holds(&disk.open().view(), 0..6);
}

#[test]
fn a_snapshot_that_cannot_be_opened_is_not_taken_for_a_damaged_one() {
    let disk = Disk::with_segments_of(100);
    disk.filled(2).stop();
    let snapshot = disk.file(2, "snapshot");
    fs::remove_file(&snapshot).unwrap();
    symlink(&snapshot, &snapshot).unwrap();
    assert!(matches!(disk.refusal(), StorageError::Io { action: "open", .. }));
    assert!(snapshot.is_symlink());
}
