//! Crashes and a failing store lose nothing, bring nothing back, and leave nothing behind.

use std::fs;
use std::sync::Arc;

use fastrand::Rng;
use kelpie_wire::Offset;
use kelpie_wire::batch::Codec;
use object_store::local::LocalFileSystem;
use object_store::path::Path;

use super::fixture::*;
use super::weather::Forecast;
use crate::index::Index;
use crate::{Store, TierError, frame};

#[tokio::test]
async fn any_history_leaves_the_log_as_its_model() {
    for seed in 0..12 {
        println!("seed {seed}");
        let (store, random) = (scratch(), &mut Rng::with_seed(seed));
        let (mut replica, mut deleted) = (Replica::new(&store), 0);
        for _ in 0..150 {
            match random.u8(..20) {
                0..9 => {
                    let times: Vec<_> = (0..random.usize(1..4)).map(|_| random.i64(0..100)).collect();
                    let codec = random.choice([Codec::None, Codec::None, Codec::Lz4]).unwrap();
                    replica.append(batch_of(&times, random.usize(..300), codec));
                }
                9..16 => {
                    replica.weather(Forecast::Changeable(random.fork()));
                    let _ = replica.manager.lead(replica.params).await;
                }
                16 => replica = replica.crash(),
                17 if random.u8(..3) == 0 => {
                    deleted = random.i64(deleted..=replica.end().0.min(deleted + 25));
                    replica.delete_before(deleted);
                }
                _ => {
                    replica.weather(Forecast::Fair);
                    replica.manager.lead(replica.params).await.unwrap();
                    replica.check(random).await;
                }
            }
            assert_eq!(replica.starts()[0], deleted);
        }
        replica.weather(Forecast::Fair);
        replica.settle().await.unwrap();
        replica.check(random).await;
        replica.check_nothing_leaks();
    }
}

#[tokio::test]
async fn a_crash_at_any_request_loses_nothing_and_leaks_nothing() {
    for (after, lands) in (0..).flat_map(|after| [(after, false), (after, true)]) {
        let store = scratch();
        let mut replica = Replica::new(&store);
        // The first segment has two parts, and retention will delete it.
        replica.config.segment_bytes = 40_000;
        replica.fill(37);
        replica.config = CONFIG;
        replica.fill(5);
        replica.params.retention.bytes = Some(5000);
        replica.weather(Forecast::Ending { after, lands });
        let outcome = replica.settle().await;

        let mut replica = replica.crash();
        replica.settle().await.unwrap();
        assert_eq!(replica.starts(), [37, 41], "after {after} requests");
        replica.check(&mut Rng::with_seed(0)).await;
        replica.check_nothing_leaks();
        if outcome.is_ok() {
            return assert!(after > 20);
        }
    }
}

#[tokio::test]
async fn a_file_that_a_crash_left_half_written_is_removed() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.fill(3);
    replica.settle().await.unwrap();
    let segment = replica.files().pop_last().unwrap();
    fs::write(segment.with_file_name("00000000000000000002-0-x.0.log#1"), "half").unwrap();
    let mut replica = replica.crash();
    replica.settle().await.unwrap();
    replica.check_nothing_leaks();
}

#[tokio::test]
async fn nothing_leaves_the_disk_while_the_store_is_down() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.settle().await.unwrap();
    replica.fill(5);
    replica.weather(Forecast::Ending { after: 0, lands: false });
    for _ in 0..3 {
        assert!(matches!(replica.settle().await, Err(TierError::Unavailable { .. })));
    }
    assert_eq!(replica.starts(), [0, 0]);
    replica.weather(Forecast::Fair);
    replica.settle().await.unwrap();
    assert_eq!(replica.starts(), [0, 4]);
}

#[tokio::test]
async fn an_upload_that_keeps_failing_does_not_pile_up_objects() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.settle().await.unwrap();
    replica.fill(3);
    // Each try writes two objects of three. Before that, it reads the store's id, and all but the first
    // list the folder and delete two.
    for after in [3, 6, 6, 6] {
        replica.weather(Forecast::Ending { after, lands: false });
        assert!(replica.settle().await.is_err() && replica.files().len() == 3, "{:?}", replica.files());
    }
}

#[tokio::test]
async fn expired_records_that_keep_coming_are_rolled_once_between_pauses() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.params.local_retention = Some(kelpie_log::Retention { age: None, bytes: Some(0) });
    let mut rounds = 0;
    while rounds < 10 && replica.manager.lead(replica.params).await.unwrap() {
        replica.append(batch_of(&[1], 1, Codec::None));
        rounds += 1;
    }
    assert_eq!((rounds, replica.archive.manifest().entries.len()), (3, 1));
}

#[tokio::test]
async fn a_crash_just_after_a_deletion_in_the_tier_brings_nothing_back() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.fill(7);
    replica.settle().await.unwrap();
    replica.delete_before(3);
    let mut replica = replica.crash();
    assert_eq!(replica.starts(), [3, 6]);
    replica.settle().await.unwrap();
    assert_eq!(replica.find_time(0).await.unwrap().unwrap().offset, Offset(3));
}

#[tokio::test]
async fn tiering_that_begins_after_a_deletion_never_has_a_deleted_offset() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.fill(7);
    replica.delete_before(3);
    replica.settle().await.unwrap();
    assert_eq!((replica.starts(), replica.archive.uploaded()), ([3, 6], Offset(3)..Offset(6)));
    assert_eq!(replica.find_time(0).await.unwrap().unwrap().offset, Offset(3));
}

#[tokio::test]
async fn a_missing_or_damaged_object_is_an_error_that_names_it() {
    let flip = |path: &_| fs::write(path, fs::read(path).unwrap().iter().map(|byte| !byte).collect::<Vec<_>>());
    let harms: [&dyn Fn(&std::path::Path) -> _; 3] =
        [&|path| fs::remove_file(path), &|path| fs::write(path, "x"), &flip];
    for (kind, harm) in ["log", "index"].into_iter().flat_map(|kind| harms.map(|harm| (kind, harm))) {
        let store = scratch();
        let mut replica = Replica::new(&store);
        replica.fill(3);
        replica.settle().await.unwrap();
        let path = replica.files().into_iter().find(|path| path.extension().is_some_and(|it| it == kind)).unwrap();
        harm(&path).unwrap();
        for error in [replica.replay(Offset(0), 1).await.unwrap_err(), replica.find_time(0).await.unwrap_err()] {
            assert!(error.to_string().contains(path.file_name().unwrap().to_str().unwrap()), "{error}");
        }
    }
}

#[tokio::test]
async fn an_index_that_passes_its_checksum_must_still_make_sense() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.fill(3);
    replica.settle().await.unwrap();
    let path = replica.files().into_iter().find(|path| path.extension().is_some_and(|it| it == "index")).unwrap();
    let mut index: Index = frame::open(&fs::read(&path).unwrap().into()).unwrap();
    index.stretches[0].position = u32::MAX;
    fs::write(&path, frame::seal(&index)).unwrap();
    let error = replica.replay(Offset(0), 1).await.unwrap_err();
    assert!(error.to_string().contains("do not lie end to end"), "{error}");
}

#[tokio::test]
async fn a_size_from_a_manifest_takes_no_more_memory_than_its_object() {
    let store = scratch();
    let path = store.path().join("object");
    fs::write(&path, "x").unwrap();
    let store = Store::new(Arc::new(LocalFileSystem::new()), "".into(), Some(store.path().to_owned()));
    let error = store.read_range(&Path::from_absolute_path(path).unwrap(), 0..usize::MAX).await.unwrap_err();
    assert!(error.to_string().contains("too short"), "{error}");
}

#[tokio::test]
async fn an_empty_store_is_not_taken_for_a_log_that_was_deleted() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.fill(3);
    replica.settle().await.unwrap();
    fs::remove_dir_all(store.path().join("c")).unwrap();
    let mut replica = replica.crash();
    assert!(matches!(replica.settle().await, Err(TierError::Gap { offset: Offset(0), .. })));
    assert!(matches!(replica.replay(Offset(0), 1).await, Err(TierError::Gap { .. })));
    assert_eq!((replica.starts(), replica.files().len()), ([0, 2], 0));

    replica.delete_before(2);
    replica.settle().await.unwrap();
}

#[tokio::test]
async fn a_deletion_that_is_cut_short_at_any_request_is_finished_by_the_next() {
    for after in 0.. {
        let store = scratch();
        let mut replica = Replica::new(&store);
        replica.fill(3);
        replica.settle().await.unwrap();
        let tier = &replica.archive.tier;
        replica.weather(Forecast::Ending { after, lands: false });
        let outcome = tier.delete_topic(TOPIC).await;
        replica.weather(Forecast::Fair);
        for topic in tier.topics().await.unwrap() {
            tier.delete_topic(topic).await.unwrap();
        }
        assert!(replica.files().is_empty() && tier.topics().await.unwrap().is_empty());
        if outcome.is_ok() {
            return assert!(after > 5);
        }
    }
}

#[tokio::test]
async fn segments_whose_manifest_is_lost_are_not_swept() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.fill(5);
    replica.settle().await.unwrap();
    fs::remove_file(replica.files().pop_first().unwrap()).unwrap();
    let (files, mut wiped) = (replica.files(), Replica::new(&store));
    assert!(matches!(wiped.settle().await, Err(TierError::Missing { .. })));
    assert_eq!(wiped.files(), files);
}

#[tokio::test]
async fn settings_that_merely_lack_tiering_delete_nothing() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.fill(5);
    replica.settle().await.unwrap();
    let (files, mut replica) = (replica.files(), replica.crash());
    assert!(matches!(replica.manager.spare().await, Err(TierError::NotTiered)));
    replica.settle().await.unwrap();
    assert_eq!((replica.starts(), replica.files().len()), ([0, 4], files.len()));
}

#[tokio::test]
async fn turning_tiering_off_deletes_the_tier_and_it_can_be_turned_on_again() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.fill(5);
    replica.settle().await.unwrap();
    replica.log.0.leave_tier().unwrap();
    let mut replica = replica.crash();
    replica.manager.clear(replica.params, true).await.unwrap();
    assert_eq!((replica.starts(), replica.files().len()), ([4, 4], 1));

    replica.fill(2);
    replica.settle().await.unwrap();
    assert_eq!(replica.starts(), [4, 6]);
    replica.check(&mut Rng::with_seed(0)).await;
}
