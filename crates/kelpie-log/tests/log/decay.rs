//! Single bits that flip on the disk, and reads that fail.

use std::fs;
use std::path::Path;

use kelpie_log::{Cursor, DataDir, Io, Loaded, ReadError, StorageError, View};
use kelpie_wire::{LeaderEpoch, NodeId, Offset, Timestamp, Uuid};

use crate::fixture::*;

/// Lets `check` at the file with each of these bytes' bits flipped in turn, and then puts it back.
fn with_each_flip(path: &Path, bytes: impl Iterator<Item = usize>, mut check: impl FnMut(usize)) {
    let intact = fs::read(path).unwrap();
    for bit in bytes.take_while(|&byte| byte < intact.len()).flat_map(|byte| byte * 8..byte * 8 + 8) {
        let mut flipped = intact.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        fs::write(path, flipped).unwrap();
        check(bit);
    }
    fs::write(path, intact).unwrap();
}

fn scrub(view: &View, offset: i64) -> Vec<StorageError> {
    let mut scrub = view.scrub(Offset(offset));
    std::iter::from_fn(|| (!scrub.is_done()).then(|| scrub.step())).filter_map(Result::err).collect()
}

fn try_fetch(view: &View, offset: i64, io: Io) -> Result<Loaded, ReadError> {
    let cursor = &mut Cursor::default();
    view.load(view.locate(Offset(offset), view.end(), cursor, io)?, EVERYTHING, cursor, io)
}

#[test]
fn a_scrub_blames_the_batch_with_a_flipped_bit_and_no_reader_gets_it() {
    const LEADER_EPOCH: std::ops::Range<usize> = 12..16;
    let disk = Disk::with_segments_of(4);
    disk.filled(10).stop();
    assert!([0, 4, 8].iter().all(|&base| scrub(&disk.open().view(), base).is_empty()));
    for (bad, start) in [(4, 0), (5, 1000), (7, 3000)] {
        let bytes = (0..18).chain([26, 42, 500]).filter(|byte| !LEADER_EPOCH.contains(byte)).map(|byte| start + byte);
        with_each_flip(&disk.file(4, "log"), bytes, |bit| {
            let view = disk.open().view();
            let errors = scrub(&view, 4);
            let is_blamed =
                matches!(errors[..], [StorageError::Damaged { position, .. }, ..] if position == start as u64);
            assert!(is_blamed, "bit {bit}: {errors:?}");
            assert_eq!(errors[0].damaged_segment(), Some(Offset(4)));
            for offset in 0..10 {
                match try_fetch(&view, offset, Io::Blocking).map(batches_in) {
                    Ok(batches) => assert!(batches.iter().zip(offset..).all(|(it, offset)| {
                        offset != bad && (it.header.base_offset.0, it.header.max_timestamp.0) == (offset, offset)
                    })),
                    Err(_) => assert!((bad..8).contains(&offset), "bit {bit} keeps offset {offset} from readers"),
                }
                let found = view.find_time(Timestamp(offset), view.end(), Io::Blocking);
                assert!(found.is_err() || found.unwrap().unwrap().offset == Offset(offset), "bit {bit}");
            }
        });
    }
}

#[test]
fn a_lost_sector_keeps_only_its_neighbourhood_from_readers() {
    for (sector, byte) in [(0, 0), (5, 0), (5, 0x7f)] {
        let disk = Disk::with_segments_of(60);
        disk.filled(70).stop();
        let view = disk.open().view();
        let file = std::fs::File::options().write(true).open(disk.file(0, "log")).unwrap();
        std::os::unix::fs::FileExt::write_all_at(&file, &[byte; 4096], sector * 4096).unwrap();
        assert!(!scrub(&view, 0).is_empty());
        assert!(try_fetch(&view, (sector * 4096 / BATCH_BYTES) as i64, Io::Blocking).is_err());
        assert_eq!(batches_in(try_fetch(&view, 35, Io::Blocking).unwrap()).len(), 25);
    }
}

#[test]
fn a_last_batch_whose_offset_has_grown_is_refused() {
    let disk = Disk::with_segments_of(100);
    disk.filled(3).stop();
    with_each_flip(&disk.file(0, "log"), 2000..2008, |_| {
        assert!(matches!(disk.refusal(), StorageError::Damaged { position: 2000, .. }));
    });
}

#[test]
fn once_a_read_has_failed_a_range_is_read_before_it_is_promised() {
    let disk = Disk::with_segments_of(100);
    let view = disk.filled(50).view();
    let Ok(Loaded::File(range)) = try_fetch(&view, 0, Io::Blocking) else { panic!("it is to be sent from the file") };
    cut(&disk.file(0, "log"), 100);
    assert_eq!(range.warm().unwrap_err().damaged_segment(), Some(Offset(0)));
    assert!(matches!(try_fetch(&view, 0, Io::CachedOnly), Err(ReadError::Cold)));
    assert!(try_fetch(&view, 0, Io::Blocking).unwrap_err().into_storage().is_damage());
}

#[test]
fn damage_that_a_truncation_meets_leaves_the_directory_online() {
    let disk = Disk::with_segments_of(100);
    let log = disk.replica();
    log.fill(5);
    log.checkpoint().unwrap();
    log.directory().mark_clean_stop(1).unwrap();
    drop(log);
    flip(&disk.file(0, "log"), 1500);
    let log = disk.open_replica();
    assert!(log.truncate(Offset(4), PLAIN.leader_epoch, &disk.config, NOW).is_err());
    assert!(!log.directory().is_offline());
}

#[test]
fn no_flipped_bit_changes_where_an_epoch_begins() {
    let disk = Disk::with_segments_of(100);
    let log = disk.create();
    for offset in 0..6 {
        log.put(batch(offset), kelpie_log::Append::new(LeaderEpoch(offset as i32 / 3 * 4), NOW));
    }
    let expected = log.view().epochs().clone();
    log.stop();
    with_each_flip(&disk.folder().join(EPOCHS), 4.., |bit| assert_eq!(*disk.open().view().epochs(), expected, "{bit}"));
}

#[test]
fn no_flipped_bit_changes_a_log_start_or_an_id_unnoticed() {
    let disk = Disk::with_segments_of(100);
    let log = disk.filled(20);
    log.delete_records(12);
    let ids = |directory: &DataDir| (directory.id(), directory.cluster_id().to_owned());
    let expected = ids(log.directory());
    log.stop();
    let open = || DataDir::open_all(&[disk.root().to_owned()], NodeId(1), None, 0).map(|mut all| all.remove(0));

    with_each_flip(&disk.root().join("meta.properties"), 0.., |bit| {
        assert!(open().ok().is_none_or(|directory| ids(&directory) == expected), "bit {bit}");
    });
    with_each_flip(&disk.root().join("log-start-offset-checkpoint"), 0.., |bit| {
        assert!(open().is_err() || disk.open().offsets() == (12..20), "bit {bit}");
    });
    let directory = open().unwrap();
    with_each_flip(&disk.folder().join("partition.metadata"), 0.., |bit| {
        assert!(directory.topic_id_near(&name(), TOPIC_ID).ok().is_none_or(|id| id == Some(TOPIC_ID)), "bit {bit}");
    });
    assert_eq!(directory.topic_id_near(&name(), Uuid([8; 16])).unwrap(), Some(TOPIC_ID), "an earlier topic's");
}
