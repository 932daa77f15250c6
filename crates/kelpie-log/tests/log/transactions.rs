//! Who may write to a transaction, when readers may pass it, and how they learn that it was aborted.

use kelpie_log::{ActiveProducer, Append, AppendError, Io, Origin, Retention, View};
use kelpie_wire::batch::TxnResult::{Abort, Commit};
use kelpie_wire::batch::{Attributes, Codec, ProducerStamp};
use kelpie_wire::{LeaderEpoch, Offset};

use crate::clients::*;
use crate::fixture::*;

fn last_stable(log: &TestLog) -> i64 {
    log.view().last_stable().offset().0
}

#[test]
fn a_write_that_arrives_after_its_transaction_ended_is_refused() {
    let disk = Disk::with_segments_of(100);
    let (log, mut producer) = (disk.create(), Transactor::classic(1));
    let is_refused =
        |producer: &Transactor, at| matches!(producer.try_send(&log, "a", at), Err(AppendError::Unverified { .. }));
    assert!(is_refused(&producer, None));
    producer.end(&log, Abort);
    assert!(is_refused(&producer, Some(0)), "the marker overtook it");
    log.expire_producers(NOW).unwrap();
    assert!(is_refused(&producer, Some(0)), "even if the producer has been forgotten since");

    producer.send(&log, "a=1");
    assert!(!is_refused(&producer, None), "an open transaction needs no verifying");
    producer.producer.epoch += 1;
    assert!(is_refused(&producer, None), "except in another epoch");
}

#[test]
fn a_retry_is_recognised_after_the_marker_and_a_restart() {
    let disk = Disk::with_segments_of(100);
    let (log, mut producer) = (disk.create(), Transactor::classic(1));
    let (retrying, original) = (producer, producer.send(&log, "a=1"));
    producer.append.now = NOW;
    producer.end(&log, Commit);
    log.stop();
    let log = disk.open();
    assert_eq!(retrying.try_send(&log, "a=1", None).unwrap(), original);
    let (last_sequence, coordinator_epoch) = (Some(0), Some(LeaderEpoch(0)));
    let producer = producer.producer;
    let expected =
        ActiveProducer { producer, last_sequence, last_timestamp: NOW, coordinator_epoch, transaction_start: None };
    assert_eq!(log.producers().unwrap(), [expected]);
}

#[test]
fn a_marker_that_raises_the_epoch_fences_the_old_one_and_restarts_the_sequence() {
    let disk = Disk::with_segments_of(100);
    let (log, mut producer) = (disk.create(), Transactor::kip_890(1));
    let zombie = producer;
    producer.transact(&log, "a=1", Commit);
    log.stop();
    let log = disk.open();
    assert!(matches!(zombie.try_send(&log, "a=1", Some(2)), Err(AppendError::StaleProducerEpoch { .. })));
    assert!(matches!(zombie.try_mark(&log, Abort), Err(AppendError::StaleProducerEpoch { .. })));
    for skipping in [producer, Transactor::kip_890(2)].map(|producer| Transactor { sequence: 1, ..producer }) {
        assert!(matches!(skipping.try_send(&log, "a=2", Some(2)), Err(AppendError::OutOfSequence { expected: 0, .. })));
    }
    producer.send(&log, "a=2");
}

#[test]
fn a_marker_may_be_repeated_until_the_next_transaction_begins() {
    let disk = Disk::with_segments_of(100);
    let (log, mut producer) = (disk.create(), Transactor { coordinator_epoch: 5, ..Transactor::kip_890(1) });
    producer.transact(&log, "a=1", Abort);
    producer.try_mark(&log, Abort).unwrap();
    log.stop();
    let (log, deposed) = (disk.open(), Transactor { coordinator_epoch: 4, ..producer });
    assert!(matches!(deposed.try_mark(&log, Abort), Err(AppendError::StaleCoordinatorEpoch { .. })));
    producer.send(&log, "a=2");
    assert!(matches!(producer.try_mark(&log, Abort), Err(AppendError::StaleProducerEpoch { .. })));
    producer.end(&log, Commit);
    assert_eq!(log.committed(0), "a=2");
}

#[test]
fn an_open_transaction_takes_only_transactional_batches_and_a_coordinators_need_no_sequence() {
    let disk = Disk::with_segments_of(100);
    let (log, mut producer) = (disk.create(), Transactor::classic(1));
    producer.send(&log, "a=1");
    let outside = log.append(words(Attributes::default(), producer.stamp(), "b=1", 0, Codec::None), PLAIN, &log.config);
    assert!(matches!(outside, Err(AppendError::OutsideTransaction { .. })));
    let staged = words(Attributes::TRANSACTIONAL, ProducerStamp::unsequenced(producer.producer), "c=1", 0, Codec::None);
    for offset in [1, 2] {
        assert_eq!(
            log.put(staged.clone(), Append { origin: Origin::Coordinator, ..PLAIN }).base_offset,
            Offset(offset)
        );
    }
}

#[test]
fn the_last_stable_offset_waits_for_the_marker_to_be_visible() {
    let disk = Disk::with_segments_of(100);
    let (log, mut producer) = (disk.filled(1), Transactor { append: SYNCED, ..Transactor::classic(1) });
    log.sync_through(producer.send(&log, "a=1").unsynced.unwrap()).unwrap();
    let unsynced = producer.end(&log, Commit).unsynced.unwrap();
    assert_eq!((last_stable(&log), log.offsets().end), (1, 2));
    log.sync_through(unsynced).unwrap();
    assert_eq!(last_stable(&log), 3);
}

#[test]
fn an_open_transaction_outlives_expiry_its_records_and_a_crash() {
    let disk = Disk::with_segments_of(2);
    let (log, mut producer) = (disk.create(), Transactor::classic(1));
    producer.send(&log, "a=1");
    log.fill(5);
    log.expire_producers(NOW).unwrap();
    log.delete_records(4);
    assert_eq!(last_stable(&log), 4);
    log.crash();
    let log = disk.open();
    assert_eq!(last_stable(&log), 4);
    assert!(log.view().has_open_transaction(producer.producer));
    producer.end(&log, Abort);
    assert_eq!(last_stable(&log), 7);
}

/// One transaction is aborted from 0 to 7, several segments on, and another from 2 to 3.
fn with_aborts(disk: &Disk) -> TestLog {
    let (log, mut long, mut short) = (disk.create(), Transactor::classic(1), Transactor::kip_890(2));
    long.send(&log, "long=1");
    log.fill(1);
    short.transact(&log, "short=1", Abort);
    log.fill(3);
    long.end(&log, Abort);
    long.transact(&log, "kept=1", Commit);
    log
}

fn first_offsets(view: &View, from: i64, until: i64) -> Vec<i64> {
    view.aborted(Offset(from), Offset(until), Io::Blocking).unwrap().iter().map(|abort| abort.first_offset.0).collect()
}

#[test]
fn the_aborted_list_has_exactly_the_transactions_that_overlap() {
    let disk = Disk::with_segments_of(2);
    let view = with_aborts(&disk).view();
    for (from, until, expected) in
        [(0, 2, &[0][..]), (0, 3, &[2, 0]), (3, 4, &[2, 0]), (4, 10, &[0]), (8, 10, &[]), (1, 1, &[])]
    {
        assert_eq!(first_offsets(&view, from, until), expected, "{from}..{until}");
    }
}

#[test]
fn the_transaction_index_is_kafkas_and_comes_back_as_it_was() {
    let entry = |fields: [i64; 4]| [&[0, 0], fields.map(i64::to_be_bytes).as_flattened()].concat();
    for harm in HARMS {
        for kinds in [&["txnindex"][..], &["txnindex", "snapshot"]] {
            let disk = Disk::with_segments_of(2);
            with_aborts(&disk).stop();
            kinds
                .iter()
                .for_each(|kind| disk.offsets_of(kind).into_iter().for_each(|base| harm(&disk.file(base, kind))));
            let log = disk.open();
            assert_eq!(first_offsets(&log.view(), 0, 10), [2, 0]);
            log.retain(Retention::default());
            assert_eq!(disk.contents("txnindex"), [entry([2, 2, 3, 0]), entry([1, 0, 7, 8])]);
        }
    }
}

#[test]
fn no_abort_is_worked_out_from_a_damaged_header() {
    for position in PRODUCER_FIELDS {
        let disk = Disk::with_segments_of(2);
        with_aborts(&disk).stop();
        // The last snapshot stays, so that nothing but the aborts is worked out again.
        let snapshots = disk.offsets_of("snapshot");
        snapshots.iter().rev().skip(1).for_each(|&offset| cut(&disk.file(offset, "snapshot"), 0));
        disk.offsets_of("txnindex").into_iter().for_each(|base| cut(&disk.file(base, "txnindex"), 0));
        flip(&disk.file(0, "log"), position);
        assert!(disk.refusal().is_damage(), "byte {position}");
    }
}

#[test]
fn an_old_view_keeps_its_aborted_list_when_the_partition_is_deleted() {
    let disk = Disk::with_segments_of(2);
    with_aborts(&disk).stop();
    let log = disk.open();
    let view = log.view();
    log.recreate();
    assert_eq!(first_offsets(&view, 0, 10), [2, 0]);
}

#[test]
fn a_marker_is_taken_while_the_disk_is_too_full_for_records() {
    let disk = Disk::with_segments_of(100);
    let (log, mut producer) = (disk.create(), Transactor::classic(1));
    producer.send(&log, "a=1");
    disk.while_full(&log, || {
        assert!(producer.try_send(&log, "a=2", None).is_err());
        producer.end(&log, Commit);
    });
    assert_eq!(log.committed(0), "a=1");
}
