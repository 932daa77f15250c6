//! DescribeTransactions, ListTransactions, and the oldest open transaction.

use std::time::Duration;

use kelpie_transactions::{AddPartitionsMode, Filter};
use kelpie_wire::batch::TxnResult::Commit;
use kelpie_wire::messages::describe_transactions::{Topic, TransactionState};
use kelpie_wire::messages::list_transactions::ListTransactionsRequest as Request;
use kelpie_wire::{ErrorCode, ProducerId};

use crate::host::{CLASSIC, Host, ID};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_description_has_the_whole_transaction() {
    let mut host = Host::new();
    let holder = host.open(ID);
    host.add_partitions(ID, holder, &[("b", 2), ("a", 0)], AddPartitionsMode::Add);
    let expected = TransactionState {
        error_code: ErrorCode::NONE,
        transactional_id: ID.into(),
        transaction_state: "Ongoing".into(),
        transaction_timeout_ms: 60_000,
        transaction_start_time_ms: Some(host.now.wall),
        producer_id: holder.id,
        producer_epoch: holder.epoch,
        topics: vec![
            Topic { topic: "a".into(), partitions: vec![0, 1] },
            Topic { topic: "b".into(), partitions: vec![2] },
        ],
    };
    assert_eq!(host.coordinator.describe(&ID.into()), expected);
    assert_eq!(host.coordinator.describe(&"other".into()).error_code, ErrorCode::TRANSACTIONAL_ID_NOT_FOUND);
    assert_eq!(host.coordinator.describe(&"".into()).error_code, ErrorCode::INVALID_REQUEST);
}

fn matching(pattern: &str) -> Request {
    Request { transactional_id_pattern: Some(pattern.into()), ..Request::default() }
}

fn in_states(states: &[&str]) -> Request {
    Request { state_filters: states.iter().map(|&state| state.into()).collect(), ..Request::default() }
}

#[test]
fn a_list_obeys_each_filter() {
    let mut host = Host::new();
    host.open("old");
    host.wait(SECOND);
    host.open("young");
    host.wait(SECOND);
    host.init("idle", None).unwrap();
    for (request, expected) in [
        (Request::default(), &["idle", "old", "young"][..]),
        (in_states(&["Ongoing", "Sleepy"]), &["old", "young"]),
        (in_states(&["Sleepy"]), &[]),
        (Request { producer_id_filters: vec![ProducerId(2)], ..Request::default() }, &["young"]),
        (Request { duration_filter: 1000, ..Request::default() }, &["idle", "old"]),
        (matching("o.*|dle"), &["old"]),
        (matching(""), &["idle", "old", "young"]),
    ] {
        let listed = host.coordinator.list(&Filter::new(&request).unwrap(), host.now.wall);
        assert_eq!(listed.iter().map(|one| &*one.transactional_id).collect::<Vec<_>>(), expected, "{request:?}");
    }
}

#[test]
fn senseless_filters_are_reported() {
    assert_eq!(Filter::new(&in_states(&["Empty", "Sleepy", "Dead", "Sleepy"])).unwrap().unknown_states(), ["Sleepy"]);
    for pattern in ["(", "a)(b", "(a{1000}){1000}"] {
        assert_eq!(Filter::new(&matching(pattern)).err(), Some(ErrorCode::INVALID_REGULAR_EXPRESSION), "{pattern}");
    }
}

#[test]
fn a_transaction_is_open_until_it_has_its_markers() {
    let mut host = Host::new();
    let (first, began) = (host.open(ID), host.now.wall);
    host.wait(SECOND);
    host.open("later");
    host.end(ID, first, Commit, CLASSIC).unwrap();
    assert_eq!(host.coordinator.oldest_open(), Some(began));
    host.write_markers();
    assert_eq!(host.coordinator.oldest_open(), Some(host.now.wall));
}
