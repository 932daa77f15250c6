//! Keeping the records that a follower drops.

use std::fs;
use std::ops::Range;
use std::path::Path;

use kelpie_log::{AppendError, CacheLimits, Caches, DataDir, DroppedFolder, Folder, Log, SetAside, StorageError};
use kelpie_wire::{LeaderEpoch, NodeId, Offset};

use crate::fixture::*;

fn set_aside(log: &Log, offset: i64) -> Option<SetAside> {
    log.set_aside_from(Offset(offset), PLAIN.leader_epoch, NOW).unwrap()
}

/// With every checksum checked.
fn offsets_in(folder: &Path) -> Vec<i64> {
    let mut offsets = Vec::new();
    let visit = |batch: kelpie_wire::batch::Batch| {
        offsets.push(batch.header.base_offset.0);
        Ok::<_, StorageError>(())
    };
    Folder::open(folder).unwrap().read(Offset(0), visit).unwrap();
    offsets
}

#[test]
fn what_is_set_aside_outlasts_the_truncation_and_the_records_that_follow_it() {
    let cases: [(i64, Range<i64>); 5] = [(9, 9..10), (8, 8..10), (5, 5..10), (4, 4..10), (0, 1..10)];
    for (cut, kept) in cases {
        let disk = Disk::with_segments_of(4);
        let log = disk.replica();
        log.fill(10);
        log.commit(10);
        log.delete_records(1);
        let SetAside { folder, offsets } = set_aside(&log, cut).unwrap();
        log.cut_at(cut);
        log.fill(7);
        log.stop();

        let log = disk.open_replica();
        assert_holds(&log.view(), cut.min(1)..cut + 7);
        assert_eq!(offsets, Offset(kept.start)..Offset(kept.end));
        assert_eq!(offsets_in(&folder), Vec::from_iter(kept));
        assert_eq!(log.directory().partitions().unwrap(), [name()]);
        let expected = DroppedFolder { path: folder, topic_id: TOPIC_ID, dropped_at: NOW };
        assert_eq!(log.directory().dropped_folders().unwrap(), [expected]);
    }
}

#[test]
fn the_same_offsets_can_be_set_aside_twice() {
    let disk = Disk::with_segments_of(4);
    let log = disk.replica();
    let folders = [3, 2].map(|batches| {
        log.fill(batches);
        let folder = set_aside(&log, 0).unwrap().folder;
        log.cut_at(0);
        folder
    });
    assert_eq!(folders.map(|folder| offsets_in(&folder).len()), [3, 2]);
}

#[test]
fn no_folder_is_left_without_records_to_keep() {
    let disk = Disk::with_segments_of(4);
    let log = disk.replica();
    assert_eq!(set_aside(&log, 0), None);
    log.fill(6);
    assert_eq!(set_aside(&log, 6), None);

    fs::remove_file(disk.file(4, "log")).unwrap();
    assert!(log.set_aside_from(Offset(2), PLAIN.leader_epoch, NOW).is_err());
    log.follow(LeaderEpoch(1)).unwrap();
    assert!(matches!(log.set_aside_from(Offset(2), LeaderEpoch(0), NOW), Err(AppendError::StaleLeaderEpoch { .. })));
    assert_eq!(log.directory().dropped_folders().unwrap(), []);
}

#[test]
fn what_is_set_aside_survives_a_power_cut() {
    let (disk, config) = (kelpie_blackout::Disk::empty(), Disk::with_segments_of(4).config);
    let directory = DataDir::open_all(&[disk.path().to_owned()], NodeId(1), None, 0).unwrap().remove(0);
    let caches = Caches::new(CacheLimits { open_files: 10, index_bytes: 1 << 20, tail_bytes: 0 });
    let log = Log::create(&directory, name(), TOPIC_ID, &caches, NOW).unwrap();
    (0..6).for_each(|time| assert!(log.append(batch(time), PLAIN, &config).is_ok()));
    let folder = set_aside(&log, 2).unwrap().folder;
    let (_, moment) = disk.moments();
    for seed in 0..20 {
        let left = kelpie_blackout::Disk::unwatched(&moment.cut_power(&mut fastrand::Rng::with_seed(seed)));
        assert_eq!(offsets_in(&left.path().join(folder.file_name().unwrap())), [2, 3, 4, 5]);
    }
}

#[test]
fn the_start_of_a_log_is_set_aside_by_whole_segments() {
    for (before, kept) in [(4, 0..4), (5, 0..8), (9, 0..10), (99, 0..10)] {
        let disk = Disk::with_segments_of(4);
        let log = disk.filled(10);
        assert_eq!(log.set_aside_before(Offset(0), NOW).unwrap(), None);
        let SetAside { folder, offsets } = log.set_aside_before(Offset(before), NOW).unwrap().unwrap();
        log.fill(1);
        log.delete_records(11);
        assert_eq!((offsets, offsets_in(&folder)), (Offset(0)..Offset(before.min(10)), Vec::from_iter(kept)));
    }
}
