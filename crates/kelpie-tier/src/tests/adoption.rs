//! A leader whose log lacks what the store has. The store is never cut to fit it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use kelpie_log::{Append, Retention};
use kelpie_wire::batch::{Attributes, BatchBuilder, Codec, Marker, Producer, ProducerStamp, TxnResult};
use kelpie_wire::{LeaderEpoch, Offset, ProducerId, Timestamp};
use tempfile::TempDir;

use super::fixture::*;
use super::weather::Forecast;
use crate::TierError;

/// A leader of epoch 0 with seven records, of which six are in the store alone.
async fn uploader(store: &TempDir) -> Replica {
    let mut replica = Replica::new(store);
    replica.fill(7);
    replica.settle().await.unwrap();
    replica
}

/// Leaves no sign that there was such a segment, so that the log still opens.
fn lose_segment(folder: &Path, base: i64) {
    fs::remove_file(folder.join(format!("{base:020}.log"))).unwrap();
    let _ = fs::remove_file(folder.join("kelpie-segments"));
}

impl Replica {
    fn segments(&self) -> BTreeSet<PathBuf> {
        self.files().into_iter().filter(|path| path.parent().unwrap().ends_with("segments")).collect()
    }

    /// Checks that it has gone on after all that `uploader` uploaded, and can go on from there.
    async fn check_succeeds(mut self, uploader: &Self) {
        let end = uploader.archive.uploaded().end;
        assert_eq!((self.starts(), self.end(), self.archive.is_ahead()), ([0, end.0], end, false));
        self.batches = uploader.batches[..end.0 as usize].to_vec();
        self.fill(3);
        let mut replica = self.crash();
        replica.settle().await.unwrap();
        replica.check(&mut Rng::with_seed(0)).await;
        replica.check_nothing_leaks();
    }
}

#[tokio::test]
async fn a_log_that_is_behind_the_store_adopts_it_and_goes_on() {
    for kept in 0..6 {
        let store = scratch();
        let (lost, mut successor) = (uploader(&store).await, Replica::new(&store));
        let segments = lost.segments();
        successor.copy(&lost, kept);
        successor.take_over(1);
        successor.settle().await.unwrap();
        assert_eq!(
            (successor.manager.take_adoption(), successor.segments(), successor.set_aside()),
            (Some(Offset(6)), segments, vec![])
        );
        successor.check_succeeds(&lost).await;
    }
}

#[tokio::test]
async fn an_adoption_that_fails_at_any_request_is_finished_after_a_crash() {
    for after in 0.. {
        let store = scratch();
        let (lost, mut successor) = (uploader(&store).await, Replica::new(&store));
        successor.copy(&lost, 3);
        successor.take_over(1);
        successor.weather(Forecast::Ending { after, lands: true });
        let outcome = successor.settle().await;
        let mut successor = successor.crash();
        successor.settle().await.unwrap();
        successor.check_succeeds(&lost).await;
        if outcome.is_ok() {
            return assert!(after > 5);
        }
    }
}

#[tokio::test]
async fn followers_go_on_where_their_leader_has_adopted() {
    let store = scratch();
    let (lost, mut successor, mut follower) = (uploader(&store).await, Replica::new(&store), Replica::new(&store));
    successor.copy(&lost, 2);
    follower.copy(&lost, 1);
    successor.take_over(1);
    successor.settle().await.unwrap();
    follower.manager.skip(Offset(0)..Offset(6), successor.params).await.unwrap();
    follower.take_over(2);
    follower.settle().await.unwrap();
    follower.check_succeeds(&lost).await;
}

#[tokio::test]
async fn what_a_leader_took_while_the_store_was_away_is_set_aside() {
    // Metadata from a backup gives epoch 0 out again, so that only the batches differ.
    for epoch in [0, 1] {
        let store = scratch();
        let (lost, mut successor) = (uploader(&store).await, Replica::new(&store));
        successor.copy(&lost, 2);
        successor.take_over(epoch);
        successor.append(batch_of(&[77], 1000, Codec::None));
        successor.settle().await.unwrap();
        assert!(successor.set_aside().contains(&2), "epoch {epoch}");
        successor.check_succeeds(&lost).await;
    }
}

#[tokio::test]
async fn a_long_tail_from_an_earlier_leader_gives_way_to_the_store() {
    let store = scratch();
    let (mut deposed, mut later) = (Replica::new(&store), Replica::new(&store));
    deposed.fill(12);
    later.copy(&deposed, 2);
    later.take_over(1);
    later.fill(5);
    later.settle().await.unwrap();
    deposed.take_over(2);
    deposed.settle().await.unwrap();
    assert_eq!(deposed.set_aside(), Vec::from_iter(2..12));
    deposed.check_succeeds(&later).await;
}

#[tokio::test]
async fn a_log_that_has_outgrown_other_records_in_the_store_loses_neither() {
    for epoch in [0, 1] {
        let store = scratch();
        let (lost, mut successor) = (uploader(&store).await, Replica::new(&store));
        let files = lost.files();
        successor.copy(&lost, 2);
        successor.take_over(epoch);
        for _ in 0..7 {
            successor.append(batch_of(&[77], 1000, Codec::None));
        }
        assert!(matches!(successor.settle().await, Err(TierError::Forked { end: Offset(6), .. })));
        assert_eq!((successor.files(), successor.starts(), successor.archive.is_ahead()), (files, [0, 0], false));
        successor.check(&mut Rng::with_seed(0)).await;

        successor.delete_before(6);
        successor.settle().await.unwrap();
        assert_eq!(successor.starts(), [6, 8]);
        successor.check(&mut Rng::with_seed(0)).await;
        successor.check_nothing_leaks();
    }
}

#[tokio::test]
async fn a_follower_drops_no_segment_for_other_records_of_the_same_epoch() {
    let store = scratch();
    let (_lost, mut follower) = (uploader(&store).await, Replica::new(&store));
    for _ in 0..7 {
        follower.append(batch_of(&[77], 1000, Codec::None));
    }
    assert!(matches!(follower.manager.follow(follower.params).await, Err(TierError::Forked { .. })));
    assert_eq!(follower.starts(), [0, 0]);
}

#[tokio::test]
async fn a_leader_with_metadata_from_a_backup_waits_for_an_epoch_that_is_new() {
    let store = scratch();
    let mut lost = uploader(&store).await.crash().crash();
    lost.settle().await.unwrap();
    let mut restored = Replica::new(&store);
    assert!(matches!(restored.settle().await, Err(TierError::LaterEpoch(LeaderEpoch(2)))));
    assert!(restored.archive.is_ahead());
    restored.take_over(3);
    restored.settle().await.unwrap();
    restored.check_succeeds(&lost).await;
}

#[tokio::test]
async fn records_that_were_deleted_stay_deleted_for_a_log_that_adopts() {
    for deleted in [3, 7] {
        let store = scratch();
        let (mut lost, mut successor) = (uploader(&store).await, Replica::new(&store));
        lost.delete_before(deleted);
        lost.settle().await.unwrap();
        successor.copy(&lost, 2);
        successor.take_over(1);
        successor.settle().await.unwrap();
        let start = lost.archive.uploaded().start.0;
        assert_eq!((successor.starts()[0], successor.end()), (start, Offset(start.max(6))));
    }
}

/// An empty leader of epoch 1. The store has offsets 0 and 1, and lacks the marker of the transaction at 0.
async fn successor_without_marker(store: &TempDir, txn_result: TxnResult) -> Replica {
    let (mut lost, mut successor) = (Replica::new(store), Replica::new(store));
    let producer = Producer { id: ProducerId(7), epoch: 0 };
    let stamp = ProducerStamp { id: producer.id, epoch: 0, base_sequence: 0 };
    let mut batch = BatchBuilder::new(Attributes::TRANSACTIONAL, stamp);
    batch.push(Timestamp(1), None, Some(&[0; 1000]));
    let append = Append { verified_at: Some(Offset(0)), ..Append::new(LeaderEpoch(0), NOW) };
    lost.log.0.append(batch.finish(), append, &CONFIG).unwrap();
    lost.fill(2);
    let marker = Marker { producer, txn_result, coordinator_epoch: LeaderEpoch(3) };
    lost.log.0.append_marker(marker, append, &CONFIG).unwrap();
    lost.settle().await.unwrap();
    successor.take_over(1);
    successor
}

#[tokio::test]
async fn a_transaction_whose_marker_was_lost_ends_as_it_did() {
    for txn_result in [TxnResult::Commit, TxnResult::Abort] {
        let store = scratch();
        let mut successor = successor_without_marker(&store, txn_result).await;
        successor.settle().await.unwrap();
        let view = successor.log.0.view();
        let marker = Marker::from_batch(&view.batches(Offset(2)).next().unwrap().unwrap()).unwrap().unwrap();
        assert_eq!((marker.txn_result, view.last_stable().offset()), (txn_result, Offset(3)));
    }
}

#[tokio::test]
async fn a_marker_that_is_written_again_takes_no_offset_that_a_recovery_gave_up() {
    for (why, recovered_in, end) in [("just recovered", 1, 101), ("gone back since its recovery", 0, 2)] {
        let store = scratch();
        let mut successor = successor_without_marker(&store, TxnResult::Commit).await;
        successor.params.recovered_to = Some(Offset(100));
        successor.params.recovered_in = Some(LeaderEpoch(recovered_in));
        successor.settle().await.unwrap();
        assert_eq!(successor.end(), Offset(end), "{why}");
    }
}

#[tokio::test]
async fn a_recovered_log_goes_on_from_the_store_though_it_has_aborted_a_transaction() {
    let store = scratch();
    let (lost, mut successor) = (uploader(&store).await, Replica::new(&store));
    successor.copy(&lost, 2);
    successor.take_over(1);
    let (log, epoch, producer) = (&successor.log.0, LeaderEpoch(1), Producer { id: ProducerId(7), epoch: 0 });
    log.skip_to(Offset(100), epoch, &CONFIG, NOW).unwrap();
    let marker = Marker { producer, txn_result: TxnResult::Abort, coordinator_epoch: LeaderEpoch(0) };
    log.append_marker(marker, Append::new(epoch, NOW), &CONFIG).unwrap();
    (successor.params.recovered_to, successor.params.recovered_in) = (Some(Offset(100)), Some(epoch));
    successor.settle().await.unwrap();
    assert_eq!(successor.replay(Offset(0), 1).await.unwrap(), lost.batches[..6]);
}

#[tokio::test]
async fn a_lost_marker_file_deletes_nothing_and_is_written_again() {
    let store = scratch();
    let replica = uploader(&store).await;
    replica.delete_before(1);
    let mut marker = PathBuf::new();
    let mut replica = replica.crash_and(|folder| {
        marker = folder.join("kelpie-tiered");
        fs::remove_file(&marker).unwrap();
    });
    assert_eq!(replica.starts(), [1, 6], "before the store has answered");
    replica.settle().await.unwrap();
    assert!(marker.exists());
    assert_eq!(replica.replay(Offset(1), 1).await.unwrap(), replica.batches[1..]);
}

#[tokio::test]
async fn a_log_that_began_late_and_was_never_uploaded_starts_on_its_disk() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.fill(5);
    let mut replica = replica.crash_and(|folder| lose_segment(folder, 0));
    replica.settle().await.unwrap();
    assert_eq!(replica.starts(), [2, 4]);
}

#[tokio::test]
async fn a_recovery_gives_up_only_what_is_in_neither_place() {
    let store = scratch();
    let mut replica = uploader(&store).await;
    replica.fill(4);
    let mut replica = replica.crash_and(|folder| lose_segment(folder, 6));
    assert!(matches!(replica.settle().await, Err(TierError::Gap { offset: Offset(6), .. })));

    let mut replica = replica.crash();
    replica.params.recovered_to = Some(Offset(100));
    replica.batches.drain(6..8);
    replica.settle().await.unwrap();
    assert_eq!(replica.starts(), [0, 10]);
    assert_eq!(replica.replay(Offset(0), 1).await.unwrap(), replica.batches);
}

#[tokio::test]
async fn a_recovered_log_keeps_the_records_after_a_lost_segment_that_the_store_ends_with() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.params.local_retention = Some(Retention::default());
    replica.fill(7);
    replica.settle().await.unwrap();
    assert_eq!((replica.starts(), replica.archive.uploaded().end), ([0, 0], Offset(6)));
    replica.fill(4);

    let mut replica = replica.crash_and(|folder| lose_segment(folder, 4));
    let epoch = replica.params.epoch;
    replica.log.0.skip_to(Offset(100), epoch, &CONFIG, NOW).unwrap();
    (replica.params.recovered_to, replica.params.recovered_in) = (Some(Offset(100)), Some(epoch));
    replica.settle().await.unwrap();
    assert!(replica.set_aside().is_empty());
    assert_eq!(replica.replay(Offset(6), 1).await.unwrap()[..5], replica.batches[6..]);
}
