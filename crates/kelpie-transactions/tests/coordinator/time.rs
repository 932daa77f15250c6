//! Timeouts of transactions, and the expiry of transactional ids.

use std::time::Duration;

use kelpie_coordinator::Coordinator;
use kelpie_transactions::AddPartitionsMode;
use kelpie_wire::ErrorCode;
use kelpie_wire::batch::TxnResult::{Abort, Commit};

use crate::host::{CLASSIC, Host, ID, KIP_890, TIMEOUT, producer};

const MOMENT: Duration = Duration::from_millis(1);
const DAY: Duration = Duration::from_hours(24);

#[test]
fn a_timeout_counts_from_the_first_partition_whatever_happens_later() {
    for reloads in [false, true] {
        let mut host = Host::new();
        let holder = host.open(ID);
        host.wait(TIMEOUT - MOMENT);
        host.add_partitions(ID, holder, &[("b", 0)], AddPartitionsMode::Add);
        if reloads {
            host.reload();
        }
        assert_eq!(host.coordinator.next_deadline(), Some(host.now.instant + MOMENT));
        host.wait(MOMENT);
        assert_eq!(host.write_markers(), [(producer(1, 1), Abort)]);
    }
}

#[test]
fn a_transaction_does_not_inherit_the_deadline_of_the_last() {
    let mut host = Host::new();
    let holder = host.open(ID);
    host.end(ID, holder, Commit, CLASSIC).unwrap();
    host.write_markers();
    host.wait(MOMENT);
    host.add(ID, holder).unwrap();
    assert_eq!(host.coordinator.next_deadline(), Some(host.now.instant + TIMEOUT));
}

#[test]
fn a_clock_that_was_set_back_adds_no_more_than_the_timeout() {
    let mut host = Host::new();
    host.open(ID);
    host.now.wall.0 = 0;
    host.reload();
    assert_eq!(host.coordinator.next_deadline(), Some(host.now.instant + TIMEOUT));
}

#[test]
fn a_producer_that_timed_out_cannot_commit_but_can_go_on() {
    let mut host = Host::new();
    let slow = host.open(ID);
    host.wait(TIMEOUT);
    host.write_markers();
    assert_eq!(host.end(ID, slow, Commit, CLASSIC), Err(ErrorCode::PRODUCER_FENCED));
    assert_eq!(host.end(ID, slow, Commit, KIP_890), Err(ErrorCode::INVALID_TXN_STATE));
    assert_eq!(host.end(ID, slow, Abort, KIP_890), Ok(producer(1, 1)));
    assert_eq!(host.init(ID, Some(slow)), Ok(producer(1, 1)));
}

#[test]
fn only_idle_ids_expire() {
    let mut host = Host::new();
    host.max_write_bytes = 120;
    let idle: Vec<_> = (0..10).map(|number| format!("idle-{number}")).collect();
    let producers: Vec<_> = idle.iter().map(|id| host.init(id, None).unwrap()).collect();
    let unfinished = host.open(ID);
    host.end(ID, unfinished, Commit, CLASSIC).unwrap();
    host.wait(6 * DAY);
    host.init("recent", None).unwrap();
    host.wait(DAY);
    host.reload();
    assert!(idle.iter().all(|id| host.state(id).is_empty()));
    assert_eq!([host.state(ID), host.state("recent")], ["PrepareCommit", "Empty"]);
    assert_eq!(host.init(&idle[0], Some(producers[0])), Ok(producer(13, 0)));
}

#[test]
fn a_coordinator_without_ids_sleeps() {
    let mut host = Host::new();
    host.init(ID, None).unwrap();
    host.wait(7 * DAY);
    assert_eq!(host.coordinator.next_deadline(), None);
}

#[test]
fn a_clock_that_has_jumped_ahead_ends_no_transaction_and_no_id() {
    let mut host = Host::new();
    host.init("idle", None).unwrap();
    host.open(ID);
    host.now.doubt = 30 * DAY;
    host.now.wall.0 += host.now.doubt.as_millis() as i64;
    host.reload();
    assert_eq!(host.coordinator.next_deadline(), Some(host.now.instant + TIMEOUT));
    host.wait(DAY);
    assert_eq!(host.state("idle"), "Empty");

    host.now.doubt = Duration::ZERO;
    host.wait(DAY);
    assert_eq!(host.state("idle"), "");
}
