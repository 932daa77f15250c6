//! Several replicas over one store.

use fastrand::Rng;
use kelpie_log::{Append, Io, Retention};
use kelpie_wire::batch::{Attributes, BatchBuilder, ProducerStamp};
use kelpie_wire::{LeaderEpoch, Offset, ProducerId, Timestamp};

use super::fixture::*;
use crate::TierError;

impl Replica {
    /// Copies a leader's batches up to `end`, and commits them.
    pub(super) fn copy(&mut self, leader: &Self, end: i64) {
        let (log, epoch) = (&self.log.0, leader.params.epoch);
        log.follow(epoch).unwrap();
        self.batches = leader.batches.iter().filter(|batch| batch.header.base_offset.0 < end).cloned().collect();
        let new = self.batches.iter().filter(|batch| batch.header.base_offset >= self.end());
        let new: Vec<_> = new.map(|batch| (batch.clone(), None)).collect();
        log.append_copies(&new, Append::new(epoch, NOW), &self.config).unwrap();
        log.raise_high_watermark(Offset(end), epoch, Io::Blocking).unwrap();
        self.params.epoch = epoch;
    }

    pub(super) fn take_over(&mut self, epoch: i32) {
        self.params.epoch = LeaderEpoch(epoch);
        self.log.0.set_replicated(false).unwrap();
        self.log.0.begin_epoch(self.params.epoch).unwrap();
    }
}

#[tokio::test]
async fn a_successor_that_rolled_elsewhere_goes_on_where_the_uploads_end() {
    let store = scratch();
    let (mut first, mut second) = (Replica::new(&store), Replica::new(&store));
    first.fill(5);
    first.settle().await.unwrap();
    second.config.segment_bytes = 3500;
    second.copy(&first, 5);
    second.manager.follow(second.params).await.unwrap();
    assert_eq!((first.starts(), second.starts()), ([0, 4], [0, 3]));

    second.take_over(1);
    second.fill(2);
    second.settle().await.unwrap();
    assert_eq!(second.starts(), [0, 6]);
    second.check(&mut Rng::with_seed(0)).await;
    second.check_nothing_leaks();
}

#[tokio::test]
async fn a_deposed_leader_changes_nothing_however_far_behind_it_is() {
    for later_uploads in [0, 4] {
        let store = scratch();
        let (mut old, mut new) = (Replica::new(&store), Replica::new(&store));
        old.fill(3);
        old.settle().await.unwrap();
        new.copy(&old, 3);
        new.take_over(1);
        new.fill(later_uploads);
        new.settle().await.unwrap();

        old.fill(4);
        assert!(old.settle().await.is_err());
        assert!(matches!(old.settle().await, Err(TierError::LaterEpoch(LeaderEpoch(1)))));
        assert_eq!(old.starts(), [0, 2]);
        let mut new = new.crash();
        new.settle().await.unwrap();
        new.check(&mut Rng::with_seed(0)).await;
        new.check_nothing_leaks();
    }
}

#[tokio::test]
async fn a_follower_does_not_trust_uploads_that_its_leader_does_not_share() {
    let store = scratch();
    let (mut old, mut successor) = (Replica::new(&store), Replica::new(&store));
    old.params.local_retention = Some(Retention::default());
    old.fill(9);
    old.settle().await.unwrap();
    successor.copy(&old, 2);
    successor.take_over(1);
    successor.fill(5);

    old.log.0.truncate(Offset(2), successor.params.epoch, &CONFIG, NOW).unwrap();
    old.copy(&successor, 7);
    old.params.local_retention = Some(KEEP_LITTLE);
    old.manager.follow(old.params).await.unwrap();
    assert_eq!(old.starts(), [0, 2]);
}

#[tokio::test]
async fn an_old_start_does_not_delete_what_an_unclean_leader_wrote_before_it() {
    let store = scratch();
    let (mut old, mut successor) = (Replica::new(&store), Replica::new(&store));
    old.fill(7);
    old.settle().await.unwrap();
    old.delete_before(6);
    old.settle().await.unwrap();
    successor.copy(&old, 2);
    successor.take_over(1);
    successor.fill(7);
    let mut successor = successor.crash();
    successor.settle().await.unwrap();
    assert_eq!(successor.starts(), [2, 8]);
}

#[tokio::test]
async fn a_replica_that_skipped_the_tier_recognises_a_retry_and_knows_the_epochs() {
    let store = scratch();
    let (mut leader, mut newcomer) = (Replica::new(&store), Replica::new(&store));
    let mut builder =
        BatchBuilder::new(Attributes::default(), ProducerStamp { id: ProducerId(7), epoch: 0, base_sequence: 0 });
    builder.push(Timestamp(1), None, Some(b"once"));
    let batch = builder.finish();
    leader.fill(1);
    leader.append(batch.clone());
    let mut leader = leader.crash();
    leader.fill(4);
    leader.settle().await.unwrap();
    let [start, local_start] = leader.starts().map(Offset);

    newcomer.manager.skip(start..local_start, leader.params).await.unwrap();
    newcomer.copy(&leader, 6);
    let mut newcomer = newcomer.crash();
    newcomer.settle().await.unwrap();
    assert_eq!(newcomer.starts(), leader.starts());
    assert_eq!(
        [1, 2].map(|offset| newcomer.log.0.peek().epochs().at(Offset(offset))),
        [0, 1].map(|it| Some(LeaderEpoch(it)))
    );
    newcomer.check(&mut Rng::with_seed(0)).await;
    assert_eq!((newcomer.append(batch), newcomer.end()), (Offset(1), Offset(6)));
}

#[tokio::test]
async fn a_replica_that_skips_the_tier_saves_what_the_store_lacks() {
    let store = scratch();
    let (mut deposed, mut leader) = (Replica::new(&store), Replica::new(&store));
    deposed.fill(3);
    leader.copy(&deposed, 1);
    let mut leader = leader.crash();
    leader.fill(6);
    leader.settle().await.unwrap();
    let [start, local_start] = leader.starts().map(Offset);
    deposed.manager.skip(start..local_start, leader.params).await.unwrap();
    assert_eq!(deposed.set_aside(), [1, 2]);
}

#[tokio::test]
async fn a_leader_that_has_lost_its_mark_still_knows_where_each_epoch_ended() {
    let store = scratch();
    let mut leader = Replica::new(&store);
    leader.fill(1);
    let mut leader = leader.crash();
    leader.fill(6);
    leader.settle().await.unwrap();
    let leader = leader.crash_and(|folder| std::fs::remove_file(folder.join("kelpie-tiered")).unwrap());
    let end = leader.log.0.peek().epochs().end_of(LeaderEpoch(0), leader.end());
    assert_eq!(end.map(|end| end.offset), Some(Offset(1)));
}

#[tokio::test]
async fn a_truncation_into_the_tier_starts_the_replica_afresh() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.fill(5);
    replica.settle().await.unwrap();
    replica.delete_before(1);
    for (offset, starts, end) in [(4, [1, 4], 4), (3, [1, 1], 1)] {
        replica.log.0.truncate(Offset(offset), replica.params.epoch, &CONFIG, NOW).unwrap();
        assert_eq!((replica.starts(), replica.end()), (starts, Offset(end)));
    }
}
