//! Files that have gone while the node was down.

use std::fs;

use kelpie_log::{CacheLimits, Caches, DataDir, Log, Repair, StorageError, Survey};
use kelpie_wire::{LeaderEpoch, NodeId, Offset, Uuid};

use crate::fixture::*;

/// Its segments begin at 0, 2, 4 and 6.
fn disk_without(bases: &[i64]) -> Disk {
    let disk = Disk::with_segments_of(2);
    disk.filled(7).stop();
    for entry in fs::read_dir(disk.folder()).unwrap().map(Result::unwrap) {
        if bases.iter().any(|base| entry.file_name().to_string_lossy().starts_with(&format!("{base:020}."))) {
            fs::remove_file(entry.path()).unwrap();
        }
    }
    disk
}

fn directory(disk: &Disk) -> std::sync::Arc<DataDir> {
    DataDir::open_all(&[disk.root().to_owned()], NodeId(1), None, 4096).unwrap().remove(0)
}

#[test]
fn a_lost_segment_keeps_the_log_closed_until_it_is_back() {
    for (base, offsets) in [(0, "0 to 1"), (2, "2 to 3"), (4, "4 to 5"), (6, "6 to 6")] {
        let disk = disk_without(&[]);
        let (segment, away) = (disk.file(base, "log"), disk.root().join("away"));
        fs::rename(&segment, &away).unwrap();
        assert!(Survey::of(disk.root()).unwrap().audit(&name()).faults.iter().any(|fault| fault.is_fatal));
        let refusal = disk.refusal();
        assert!(matches!(&refusal, StorageError::Missing { what, .. } if what.ends_with(offsets)), "{refusal}");
        fs::rename(&away, &segment).unwrap();
        assert_holds(&disk.open().view(), 0..7);
    }
}

#[test]
fn a_lost_recovery_point_is_written_again_before_the_last_segment_can_go() {
    let disk = disk_without(&[]);
    fs::remove_file(disk.folder().join(crate::fixture::SYNCED_POINT)).unwrap();
    disk.open().crash();
    fs::remove_file(disk.file(6, "log")).unwrap();
    assert!(matches!(disk.refusal(), StorageError::Missing { .. }));
}

#[test]
fn a_power_cut_hides_no_lost_folder_that_was_synced() {
    let config = Disk::with_segments_of(2).config;
    for (seed, is_synced_with_others) in (0..20).zip([false, true].into_iter().cycle()) {
        let disk = kelpie_blackout::Disk::at("/simulated", seed);
        let open = || DataDir::open_all(&[disk.path().to_owned()], NodeId(1), None, 64).unwrap().remove(0);
        let (directory, caches) =
            (open(), Caches::new(CacheLimits { open_files: 4, index_bytes: 1 << 20, tail_bytes: 0 }));
        directory.begin_ledger(1, |_, _| true, Vec::new());
        directory.save_ledger().unwrap();
        let log = Log::create(&directory, name(), TOPIC_ID, &caches, NOW).unwrap();
        let end = log.append(batch(0), SYNCED, &config).unwrap().next_offset;
        assert!(if is_synced_with_others { directory.sync_together([&log])[0] } else { log.sync_through(end).is_ok() });
        disk.cut_power();
        drop((log, directory));
        disk.restart();
        assert!(open().has_held(&name(), TOPIC_ID), "seed {seed}");
    }
}

#[test]
fn a_power_cut_hides_no_lost_segment_that_was_closed_or_has_been_missed() {
    let config = Disk::with_segments_of(2).config;
    let caches = || Caches::new(CacheLimits { open_files: 4, index_bytes: 1 << 20, tail_bytes: 0 });
    for (seed, (base, is_missed_first)) in (0..20).zip([(4, false), (6, true)].into_iter().cycle()) {
        let disk = kelpie_blackout::Disk::at("/simulated", seed);
        let directory = || DataDir::open_all(&[disk.path().to_owned()], NodeId(1), None, 64).unwrap().remove(0);
        let is_missed = || {
            disk.restart();
            matches!(Log::open(&directory(), name(), &config, &caches(), NOW), Err(StorageError::Missing { .. }))
        };
        let log = Log::create(&directory(), name(), TOPIC_ID, &caches(), NOW).unwrap();
        for number in 0..7 {
            log.sync_through(log.append(batch(number), SYNCED, &config).unwrap().next_offset).unwrap();
        }
        disk.kill_process();
        drop(log);
        assert!(disk.lose(format!("{}/{base:020}.log", name())));
        assert!(!is_missed_first || is_missed());
        disk.cut_power();
        assert!(is_missed(), "segment {base}, with seed {seed}");
    }
}

#[test]
fn a_log_whose_loss_is_accepted_keeps_the_rest_and_skips_ahead() {
    const NEXT: i64 = 5_000_000_000;
    for (lost, start, first_from_2) in
        [(&[0][..], 2, 2), (&[2], 0, 4), (&[4, 6], 0, 2), (&[0, 2, 4, 6], NEXT - 1, NEXT - 1)]
    {
        let disk = disk_without(lost);
        assert!(matches!(disk.refusal(), StorageError::Missing { .. }), "{lost:?}");
        assert_eq!(directory(&disk).has_end_of(&name()).unwrap(), !lost.contains(&6), "{lost:?}");
        let caches = Caches::new(CacheLimits { open_files: 4, index_bytes: 1 << 20, tail_bytes: 0 });
        Log::accept_loss(&directory(&disk), &name(), TOPIC_ID, Offset(NEXT), &caches).unwrap();
        let log = disk.open();
        log.skip_to(Offset(NEXT), LeaderEpoch(0), &disk.config, NOW).unwrap();
        log.crash();

        let log = disk.open();
        assert_eq!(log.put(batch(0), PLAIN).base_offset, Offset(NEXT), "{lost:?}");
        assert_eq!(log.offsets(), start..NEXT + 1, "{lost:?}");
        let read = batches_in(fetch(&log.view(), start.max(2), ONE_BATCH, &mut Default::default()));
        assert_eq!(read[0].header.base_offset.0, first_from_2, "{lost:?}");
    }
}

#[test]
fn a_log_from_a_backup_stays_closed_until_its_loss_is_accepted() {
    let disk = disk_without(&[]);
    directory(&disk).mark_outdated(&[name()]).unwrap();
    assert!(matches!(disk.refusal(), StorageError::Missing { .. }));
    Log::accept_loss(&directory(&disk), &name(), TOPIC_ID, Offset(100), &Caches::new(disk.limits)).unwrap();
    assert_holds(&disk.open().view(), 0..7);
}

#[test]
fn a_repair_gives_up_a_lost_segment() {
    let disk = disk_without(&[2]);
    let repair = Repair::plan(disk.root(), &name()).unwrap();
    assert!(repair.losses.iter().map(|loss| loss.offsets.clone()).eq([Offset(2)..Offset(4)]));
    repair.execute().unwrap();
    assert_eq!(disk.open().offsets(), 0..7);
}

#[test]
fn deleted_records_stay_deleted_if_either_record_of_the_start_is_lost() {
    let disk = Disk::with_segments_of(10);
    let log = disk.filled(5);
    log.delete_records(3);
    log.crash();
    for path in
        [disk.root().join("log-start-offset-checkpoint"), disk.folder().join("kelpie-segments")].iter().cycle().take(3)
    {
        fs::remove_file(path).unwrap();
        let log = disk.open();
        assert_eq!(log.offsets(), 3..5, "{path:?}");
        log.stop();
    }
}

#[test]
fn a_lost_checkpoint_of_the_starts_is_written_again_at_once() {
    let disk = Disk::with_segments_of(10);
    let log = disk.filled(5);
    log.delete_records(3);
    log.stop();
    for path in [disk.root().join("log-start-offset-checkpoint"), disk.folder().join("kelpie-segments")] {
        fs::remove_file(path).unwrap();
        assert_eq!(disk.open().offsets(), 3..5);
    }
}

#[test]
fn the_ledger_has_a_partition_from_its_first_sync_until_its_deletion() {
    let disk = Disk::with_segments_of(10);
    let log = disk.create();
    log.directory().begin_ledger(1, |_, _| true, Vec::new());
    log.directory().save_ledger().unwrap();
    assert!(!log.directory().has_held(&name(), TOPIC_ID));
    log.sync_through(log.put(batch(0), SYNCED).next_offset).unwrap();
    log.crash();
    assert!(directory(&disk).has_held(&name(), TOPIC_ID));
    assert!(!directory(&disk).has_held(&name(), Uuid([8; 16])));

    let log = disk.open();
    log.delete().unwrap();
    log.directory().save_ledger().unwrap();
    log.crash();
    assert!(!directory(&disk).has_held(&name(), TOPIC_ID));
}
