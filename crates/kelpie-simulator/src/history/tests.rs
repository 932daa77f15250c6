//! Each check fails on the smallest history that breaks it.

use std::collections::BTreeSet;
use std::time::Duration;

use kelpie_client::TopicPartition;
use kelpie_wire::batch::{Batch, BatchBuilder, Record, TxnResult};
use kelpie_wire::messages::fetch::PartitionData;
use kelpie_wire::messages::list_offsets::PartitionResponse;
use kelpie_wire::{IsolationLevel, NodeId, Offset, Records, Timestamp};

use super::{Commits, Doubt, PartitionHistory, Query, Reading, Transaction};
use crate::clock;
use crate::scenario::Topic;

fn name() -> TopicPartition {
    TopicPartition { topic: "orders".into(), partition: 0 }
}

fn time(millis: i64) -> Timestamp {
    Timestamp(1_900_000_000_000 + millis)
}

/// Three acknowledged records of one key, at the times 10, 30 and 20. The last is a tombstone.
fn acknowledged(is_compacted: bool, transaction: Option<&Transaction>) -> (PartitionHistory, Vec<Batch>) {
    let topic =
        Topic { name: "orders", partitions: 1, replicas: 3, is_compacted, is_tiered: false, retention: Duration::ZERO };
    let mut history = PartitionHistory::new(name(), 0, topic);
    let mut send = |(millis, value): (i64, Option<&'static str>)| {
        history.send(time(millis), "key".into(), value.map(Into::into), transaction)
    };
    let records = [(10, Some("a")), (30, Some("b")), (20, None)].map(&mut send);
    history.acknowledge(&records, Offset(0));
    (history, records.iter().zip(0..).map(|(record, offset)| batch(record, offset)).collect())
}

fn batch(record: &Record, offset: i64) -> Batch {
    let mut builder = BatchBuilder::default();
    assert!(builder.push_within(record, usize::MAX));
    let mut batch = builder.finish();
    batch.header.base_offset = Offset(offset);
    batch
}

fn read<'a>(history: &mut PartitionHistory, batches: impl IntoIterator<Item = &'a Batch>) -> Reading {
    let records = Some(Records::Bytes(batches.into_iter().flat_map(Batch::to_vec).collect()));
    let mut reading = Reading::default();
    let fetch = history.begin_fetch(&reading, IsolationLevel::ReadCommitted);
    let answer = PartitionData { records, high_watermark: Some(Offset(3)), ..Default::default() };
    history.end_fetch(&fetch, answer, &mut reading).unwrap();
    reading
}

fn look_up(query: Query, offset: i64, millis: i64) {
    let (mut history, batches) = acknowledged(false, None);
    read(&mut history, &batches);
    let lookup = history.begin_lookup(query, IsolationLevel::ReadUncommitted);
    let (offset, timestamp) = (Some(Offset(offset)), Some(time(millis)));
    history.end_lookup(&lookup, &PartitionResponse { offset, timestamp, ..Default::default() });
}

#[test]
#[should_panic = "has lost offset 1"]
fn a_fetch_may_not_pass_over_a_record() {
    let (mut history, batches) = acknowledged(false, None);
    read(&mut history, [&batches[0], &batches[2]]);
}

#[test]
#[should_panic = "is on no disk"]
fn a_record_that_was_given_up_need_not_be_served_but_must_be_kept() {
    let (mut history, mut batches) = acknowledged(false, None);
    batches.remove(1);
    history.give_up_all_but(&batches, Offset(1000), Doubt::EitherWay);
    read(&mut history, &batches);
    history.require_last_copies(&BTreeSet::from([history.id(0), history.id(2)]));
}

#[test]
#[should_panic = "names two records"]
fn an_offset_that_was_given_up_may_not_be_used_again() {
    let (mut history, _) = acknowledged(false, None);
    history.give_up_all_but(&[], Offset(1000), Doubt::EitherWay);
    let record = history.send(time(40), "key".into(), None, None);
    history.acknowledge(&[record], Offset(0));
}

#[test]
#[should_panic = "lacks offset 2"]
fn a_replica_in_sync_may_not_be_short() {
    let (mut history, batches) = acknowledged(false, None);
    history.check_replica(NodeId(1), &batches[..2]);
}

#[test]
#[should_panic = "but it was set to None at 2"]
fn a_deleted_key_may_not_return() {
    let (mut history, batches) = acknowledged(true, None);
    let reading = read(&mut history, [&batches[1]]);
    history.conclude_reading(Offset(0), &reading);
}

#[test]
#[should_panic = "has not asked to commit"]
fn read_committed_may_not_get_an_aborted_record() {
    let transaction = Transaction::begin();
    let (mut history, batches) = acknowledged(false, Some(&transaction));
    transaction.ended(TxnResult::Abort, "its producer was told so");
    read(&mut history, &batches);
}

#[test]
#[should_panic = "it missed offset 1"]
fn a_lookup_may_not_prefer_the_nearest_time_to_the_lowest_offset() {
    look_up(Query::AtOrAfter(time(20)), 2, 20);
}

#[test]
#[should_panic = "an earlier answer was 3"]
fn the_latest_offset_may_not_go_back() {
    look_up(Query::Latest, 2, 0);
}

#[test]
#[should_panic = "has lost a commit"]
fn an_acknowledged_commit_may_not_give_way_to_an_earlier_one() {
    let (mut commits, group) = (Commits::default(), "billing".into());
    let [first, _] = [(); 2].map(|()| {
        clock::tick();
        let offset = commits.send(&group, &name());
        commits.acknowledge(offset);
        offset
    });
    commits.check(&group, &name(), Some(first));
}
