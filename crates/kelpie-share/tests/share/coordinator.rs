//! Requests that come late, twice, or for something that is gone.

use kelpie_wire::messages::share_group_state::{
    DeletePartition, DeleteShareGroupStateRequest, StateBatch, WritePartition,
};
use kelpie_wire::{ErrorCode, LeaderEpoch, Offset};

use crate::host::{Host, key};

fn write(state_epoch: i32, leader_epoch: i32, start: i64) -> WritePartition {
    let (leader_epoch, start_offset) = (Some(LeaderEpoch(leader_epoch)), Some(Offset(start)));
    WritePartition { state_epoch, leader_epoch, start_offset, ..WritePartition::default() }
}

fn acknowledged(offset: i64) -> StateBatch {
    StateBatch { first_offset: Offset(offset), last_offset: Offset(offset), delivery_state: 2, delivery_count: 1 }
}

#[test]
fn a_key_is_read_back_from_its_text() {
    assert_eq!(key().to_string().parse(), Ok(key()));
    for text in ["", "g:0", ":BwcHBwcHBwcHBwcHBwcHBw:0", "g:nonsense:0", "g:BwcHBwcHBwcHBwcHBwcHBw:x"] {
        assert_eq!(text.parse(), Err::<kelpie_share::SharePartitionKey, _>(ErrorCode::INVALID_REQUEST), "{text}");
    }
}

#[test]
fn a_new_leader_and_a_reset_each_fence_earlier_writes() {
    let mut host = Host::new();
    host.initialize(2, None).unwrap();
    host.read(5).unwrap();
    host.reload();
    assert_eq!(host.write(&write(2, 4, 9)), Err(ErrorCode::FENCED_LEADER_EPOCH));
    assert_eq!(host.read(4), Err(ErrorCode::FENCED_LEADER_EPOCH));
    host.initialize(3, Some(1)).unwrap();
    assert_eq!(host.write(&write(2, 5, 9)), Err(ErrorCode::FENCED_STATE_EPOCH));
    assert_eq!(host.initialize(2, None), Err(ErrorCode::FENCED_STATE_EPOCH));
    assert_eq!(host.read(5).unwrap().start_offset, Some(Offset(1)));
}

#[test]
fn a_repeated_initialization_keeps_what_has_been_read_since() {
    for start in [None, Some(0)] {
        let mut host = Host::new();
        host.initialize(2, start).unwrap();
        host.read(0).unwrap();
        host.write(&write(2, 0, 9)).unwrap();
        host.initialize(2, start).unwrap();
        assert_eq!(host.read(0).unwrap().start_offset, Some(Offset(9)), "{start:?}");
    }
}

#[test]
fn a_state_that_was_deleted_does_not_come_back() {
    let mut host = Host::new();
    host.initialize(9, Some(0)).unwrap();
    host.serve::<DeleteShareGroupStateRequest>(&DeletePartition { partition: 0 }).unwrap();
    assert_eq!(host.write(&write(9, 0, 5)), Err(ErrorCode::INVALID_REQUEST));
    host.reload();
    assert_eq!(host.read(0), Err(ErrorCode::INVALID_REQUEST));

    host.initialize(1, None).unwrap();
    assert_eq!(host.write(&write(9, 0, 5)), Err(ErrorCode::FENCED_STATE_EPOCH), "the group was made again");
    assert_eq!(host.write(&write(1, 0, 5)), Err(ErrorCode::FENCED_STATE_EPOCH), "and came to the same epoch");
    host.delete_topic();
    assert_eq!(host.log.last().unwrap().value, None);
}

#[test]
fn a_state_never_grows_too_large_for_a_snapshot() {
    let mut host = Host::new();
    host.initialize(1, Some(0)).unwrap();
    host.read(0).unwrap();
    let mut outcomes =
        (1..1000).map(|n| host.write(&WritePartition { state_batches: vec![acknowledged(2 * n)], ..write(1, 0, 0) }));
    assert_eq!(outcomes.find(Result::is_err), Some(Err(ErrorCode::MESSAGE_TOO_LARGE)));
    host.prune(host.log.len());
    assert!(host.log[0].size() <= 4096);
}

#[test]
fn a_log_that_keeps_growing_is_pruned() {
    let mut host = Host::new();
    host.initialize(1, Some(0)).unwrap();
    host.read(0).unwrap();
    (1..25_000).for_each(|start| host.write(&write(1, 0, start)).unwrap());
    assert_eq!(host.prunings_asked, 2);
}
