//! A log as one of several replicas: its high watermark, its leaders' epochs, and the batches that it copies.

use kelpie_log::{Append, AppendError, Io};
use kelpie_wire::batch::TxnResult::{Abort, Commit};
use kelpie_wire::batch::{Batch, Marker};
use kelpie_wire::{LeaderEpoch, Offset};

use crate::clients::*;
use crate::fixture::*;

fn copy_of(mut batch: Batch, offset: i64) -> [(Batch, Option<Marker>); 1] {
    (batch.header.base_offset, batch.header.leader_epoch) = (Offset(offset), LeaderEpoch(0));
    [(batch, None)]
}

#[test]
fn what_was_decided_in_an_earlier_epoch_changes_nothing() {
    let disk = Disk::with_segments_of(2);
    let log = disk.replica();
    log.fill(3);
    log.follow(LeaderEpoch(1)).unwrap();
    let stale = PLAIN.leader_epoch;
    for outcome in [
        log.append(batch(3), PLAIN, &log.config).map(drop),
        log.append_copies(&copy_of(batch(3), 3), PLAIN, &log.config).map(drop),
        log.truncate(Offset(1), stale, &log.config, NOW),
        log.restart_at(Offset(9), stale, &log.config, NOW),
    ] {
        assert!(matches!(outcome, Err(AppendError::StaleLeaderEpoch { .. })), "{outcome:?}");
    }
    assert!(!log.raise_high_watermark(Offset(3), stale, Io::Blocking).unwrap());
    assert_holds(&log.view(), 0..3);

    log.truncate(Offset(2), LeaderEpoch(1), &log.config, NOW).unwrap();
    assert!(log.append(batch(2), PLAIN, &log.config).is_err(), "a truncation forgot the epoch");
}

#[test]
fn a_copy_that_overlaps_the_log_is_refused() {
    let disk = Disk::with_segments_of(2);
    let log = disk.replica();
    log.fill(2);
    let outcome = log.append_copies(&copy_of(batch(1), 1), PLAIN, &log.config);
    assert!(matches!(outcome, Err(AppendError::Overlap { base: Offset(1), end: Offset(2) })));
}

#[test]
fn a_gap_too_wide_for_an_index_begins_a_segment() {
    let (disk, far) = (Disk::with_segments_of(9), 1 << 40);
    let log = disk.replica();
    log.append_copies(&copy_of(batch(0), far), PLAIN, &log.config).unwrap();
    log.crash();
    assert_eq!(disk.open().view().batches(Offset(0)).next().unwrap().unwrap().header.base_offset, Offset(far));
}

#[test]
fn the_high_watermark_waits_for_a_sync_as_well_as_for_the_replicas() {
    let disk = Disk::with_segments_of(9);
    let log = disk.replica();
    let unsynced = log.append_copies(&copy_of(batch(0), 0), Append { sync_every: Some(1), ..PLAIN }, &log.config);
    log.commit(1);
    assert_eq!(log.offsets(), 0..0);
    log.sync_through(unsynced.unwrap().unwrap()).unwrap();
    assert_eq!(log.offsets(), 0..1);

    log.fill(1);
    assert_eq!(log.offsets(), 0..1);
    log.set_replicated(false).unwrap();
    assert_eq!(log.offsets(), 0..2, "the last replica waits for nobody");
}

#[test]
fn a_recorded_high_watermark_does_not_vouch_for_the_records_that_replace_lost_ones() {
    let disk = Disk::with_segments_of(9);
    let log = disk.replica();
    log.fill(3);
    log.commit(3);
    log.checkpoint().unwrap();
    log.directory().save_high_watermarks().unwrap();
    log.crash();
    disk.lose_end_of(0, BATCH_BYTES);

    let log = disk.open_replica();
    log.fill(2);
    log.crash();
    assert_eq!(disk.open_replica().offsets(), 0..1);
}

#[test]
fn a_transaction_is_unstable_until_its_marker_is_committed_whatever_comes_between() {
    for txn_result in [Commit, Abort] {
        let disk = Disk::with_segments_of(9);
        let log = disk.replica();
        log.send("a=1", 0);
        Transactor::classic(1).transact(&log, "b=1", txn_result);
        log.send("c=1", 0);
        log.commit(2);
        log.cut_at(3);
        assert_eq!(log.view().last_stable().offset(), Offset(1), "after a truncation");
        log.stop();

        let log = disk.open_replica();
        assert_eq!(log.view().last_stable().offset(), Offset(1), "after a restart");
        log.commit(3);
        assert_eq!(log.view().last_stable().offset(), Offset(3));
    }
}

#[test]
fn a_snapshot_of_the_producers_is_kept_at_or_below_the_high_watermark() {
    let disk = Disk::with_segments_of(9);
    let log = disk.replica();
    for (high_watermark, snapshots) in [(0, &[1][..]), (1, &[1, 2]), (1, &[1, 3]), (3, &[3, 4]), (5, &[5])] {
        log.fill(1);
        log.commit(high_watermark);
        log.checkpoint().unwrap();
        assert_eq!(disk.offsets_of("snapshot"), snapshots);
    }
}

#[test]
fn a_producer_is_remembered_across_a_gap_between_segments() {
    let disk = Disk::with_segments_of(1);
    let log = disk.replica();
    log.put(sequenced(0), PLAIN);
    log.append_copies(&copy_of(batch(5), 5), PLAIN, &log.config).unwrap();
    log.commit(6);
    log.delete_records(5);
    log.crash();
    assert_eq!(disk.open().producers().unwrap().len(), 1);
}
