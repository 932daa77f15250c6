//! Rolling, and what waits for a sync.

use std::time::Duration;

use kelpie_log::{Append, AppendError, StorageError};
use kelpie_wire::batch::TxnResult;
use kelpie_wire::{LeaderEpoch, Offset};

use crate::clients::Transactor;
use crate::fixture::*;

#[test]
fn a_segment_rolls_by_its_records_time() {
    let mut disk = Disk::with_segments_of(100);
    disk.config.segment_age = Duration::from_millis(3);
    disk.filled(9);
    assert_eq!(disk.offsets_of("log"), [0, 4, 8]);
}

#[test]
fn a_segment_rolls_before_an_index_outgrows_its_limit() {
    let mut disk = Disk::with_segments_of(100);
    disk.config.index_bytes = 48;
    disk.filled(9).stop();
    assert_eq!(disk.offsets_of("log"), [0, 4, 8]);
    assert!(disk.contents("timeindex").iter().all(|index| index.len() <= 48));
}

#[test]
fn a_batch_larger_than_a_segment_is_refused() {
    let disk = Disk::with_segments_of(0);
    let refused = disk.create().append(batch(0), PLAIN, &disk.config);
    assert!(matches!(refused, Err(AppendError::LargerThanSegment { .. })));
}

#[test]
fn a_leader_that_has_been_replaced_appends_nothing() {
    let disk = Disk::with_segments_of(100);
    let log = disk.filled(1);
    log.begin_epoch(LeaderEpoch(1)).unwrap();
    for refused in [log.append(batch(1), PLAIN, &disk.config), Transactor::classic(1).try_mark(&log, TxnResult::Abort)]
    {
        assert!(matches!(refused, Err(AppendError::StaleLeaderEpoch { .. })));
    }
    assert_eq!(log.put(batch(1), Append { leader_epoch: LeaderEpoch(1), ..PLAIN }).base_offset, Offset(1));
}

#[test]
fn a_log_that_has_batches_of_a_later_epoch_than_its_leaders_takes_appends() {
    let disk = Disk::with_segments_of(100);
    let log = disk.create();
    log.put(batch(0), Append { leader_epoch: LeaderEpoch(9), ..PLAIN });
    log.stop();
    let log = disk.open();
    log.begin_epoch(PLAIN.leader_epoch).unwrap();
    assert_eq!(log.put(batch(1), PLAIN).base_offset, Offset(1));
}

#[test]
fn a_write_that_waits_for_a_sync_holds_back_those_after_it_and_its_retry() {
    let disk = Disk::with_segments_of(100);
    let log = disk.filled(2);
    assert_eq!(log.put(sequenced(0), SYNCED).unsynced, Some(Offset(3)));
    assert_eq!(log.put(batch(3), PLAIN).unsynced, Some(Offset(4)));
    assert_eq!(log.put(sequenced(0), PLAIN).unsynced, Some(Offset(3)));
    assert_eq!(log.offsets(), 0..2);

    log.sync_through(Offset(3)).unwrap();
    assert_eq!(log.offsets(), 0..4);
    assert_eq!(log.put(sequenced(0), SYNCED).unsynced, None);
}

#[test]
fn the_largest_count_between_syncs_is_never_reached() {
    let disk = Disk::with_segments_of(100);
    assert_eq!(disk.create().put(batch(0), Append { sync_every: Some(u64::MAX), ..PLAIN }).unsynced, None);
}

#[test]
fn a_closed_log_takes_nothing_and_can_still_be_read() {
    let disk = Disk::with_segments_of(2);
    let log = disk.filled(3);
    log.close(&disk.config).unwrap();
    assert!(matches!(log.append(batch(3), PLAIN, &disk.config), Err(AppendError::Storage(StorageError::Closed))));
    assert_holds(&log.view(), 0..3);
}
