//! The cases that a model would only repeat.

use std::ops::Range;
use std::time::Instant;

use kelpie_share::{Acquisition, FetchedBatch, Rules, SharePartition, check_acknowledgements, sort_batches};
use kelpie_wire::batch::{Attributes, BatchBuilder, Marker, Producer, ProducerStamp, TxnResult};
use kelpie_wire::messages::fetch::AbortedTransaction;
use kelpie_wire::messages::share_acknowledge::{ACCEPT, AcknowledgementBatch, RENEW};
use kelpie_wire::messages::share_group_state::StateBatch;
use kelpie_wire::{ErrorCode, LeaderEpoch, Offset, ProducerId, Timestamp};

use crate::host::RULES;

/// Gives the first offset, the last and the delivery count of each run.
fn acquire(partition: &mut SharePartition, batches: &[Range<i64>], rules: &Rules) -> Vec<(i64, i64, i16)> {
    let batch =
        |it: &Range<i64>| FetchedBatch { offsets: Offset(it.start)..Offset(it.end), bytes: 0..0, is_deliverable: true };
    let mut acquisition = Acquisition { member_id: "m".into(), max_records: 500, is_strict: false };
    let (from, batches) = (partition.next_offset(rules).unwrap(), Vec::from_iter(batches.iter().map(batch)));
    let acquired = partition.acquire(&mut acquisition, from, &batches, Instant::now(), rules);
    acquired.iter().map(|run| (run.first_offset.0, run.last_offset.0, run.delivery_count)).collect()
}

#[test]
fn a_last_delivery_goes_alone() {
    let tired = StateBatch { first_offset: Offset(1), last_offset: Offset(2), delivery_state: 0, delivery_count: 3 };
    let mut partition = SharePartition::new(Offset(0), &[tired], &RULES);
    for expected in [(0, 0, 1), (1, 1, 4), (2, 2, 4), (3, 5, 1)] {
        assert_eq!(acquire(&mut partition, &[0..4, 4..6], &RULES), [expected]);
    }
}

#[test]
fn a_vast_gap_or_batch_costs_no_memory() {
    let (mut partition, far) = (SharePartition::new(Offset(0), &[], &RULES), 1 << 50);
    assert_eq!(
        acquire(&mut partition, &[far..far + (1 << 31), far + (1 << 31)..far + (1 << 32)], &RULES),
        [(far, far + 2011, 1)]
    );
    assert_eq!(partition.take_write().start_offset, Some(Offset(far)));
}

#[test]
fn acknowledgements_must_be_in_order_and_have_a_type_for_each_offset() {
    let batch = |first, last, types: &[i8]| AcknowledgementBatch {
        first_offset: Offset(first),
        last_offset: Offset(last),
        acknowledge_types: types.to_vec(),
    };
    assert_eq!(check_acknowledgements(&[batch(0, 1, &[ACCEPT, RENEW]), batch(2, i64::MAX, &[ACCEPT])], true), Ok(()));
    for batches in [
        vec![batch(0, 0, &[RENEW])],
        vec![batch(-1, 0, &[ACCEPT])],
        vec![batch(i64::MAX, i64::MAX, &[])],
        vec![batch(0, 2, &[ACCEPT, ACCEPT])],
        vec![batch(0, 1, &[ACCEPT]), batch(1, 2, &[ACCEPT])],
    ] {
        assert_eq!(check_acknowledgements(&batches, false), Err(ErrorCode::INVALID_REQUEST), "{batches:?}");
    }
}

#[test]
fn an_aborted_transaction_hides_only_its_own_batches() {
    let producer = |id| Producer { id: ProducerId(id), epoch: 0 };
    let data = |id| {
        let mut batch = BatchBuilder::new(Attributes::TRANSACTIONAL, ProducerStamp::unsequenced(producer(id)));
        batch.push(Timestamp(1), None, None);
        batch.finish()
    };
    let marker = |id, txn_result| {
        Marker { producer: producer(id), txn_result, coordinator_epoch: LeaderEpoch(0) }.to_batch(Timestamp(1))
    };
    let log = [data(1), marker(1, TxnResult::Commit), data(1), data(2), marker(1, TxnResult::Abort), data(1)];
    let bytes = Vec::from_iter(log.into_iter().zip(0..).flat_map(|(mut batch, offset)| {
        batch.header.base_offset = Offset(offset);
        batch.to_vec()
    }));
    let aborted = vec![AbortedTransaction { producer_id: ProducerId(1), first_offset: Offset(2) }];
    let sorted = sort_batches(&bytes, aborted).unwrap();
    assert_eq!(Vec::from_iter(sorted.iter().map(|it| it.is_deliverable)), [true, false, false, true, false, true]);
    assert!(sort_batches(&bytes[..bytes.len() - 1], Vec::new()).is_err());
}
