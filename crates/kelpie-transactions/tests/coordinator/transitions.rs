//! What each request does in each state.

use kelpie_transactions::AddPartitionsMode;
use kelpie_wire::batch::TxnResult::{self, Abort, Commit};
use kelpie_wire::messages::init_producer_id::InitProducerIdRequest;
use kelpie_wire::{ErrorCode, ProducerId};

use crate::host::{CLASSIC, Host, ID, KIP_890, producer};

const OK: ErrorCode = ErrorCode::NONE;
const BUSY: ErrorCode = ErrorCode::CONCURRENT_TRANSACTIONS;
const FENCED: ErrorCode = ErrorCode::PRODUCER_FENCED;
const INVALID: ErrorCode = ErrorCode::INVALID_TXN_STATE;
const ABORTABLE: ErrorCode = ErrorCode::TRANSACTION_ABORTABLE;

/// Producer 1 is at this epoch in every state.
const EPOCH: i16 = 7;

fn host_in(state: &str, version: i16) -> Host {
    let has_ended = !matches!(state, "Empty" | "Ongoing");
    let holder = producer(1, EPOCH - i16::from(has_ended && version == KIP_890));
    let mut host = Host::at_epoch(holder.epoch);
    if state != "Empty" {
        host.add(ID, holder).unwrap();
    }
    if has_ended {
        host.end(ID, holder, if state.ends_with("Commit") { Commit } else { Abort }, version).unwrap();
    }
    if state.starts_with("Complete") {
        host.write_markers();
    }
    assert_eq!(host.state(ID), state);
    host
}

#[derive(Debug, Clone, Copy)]
enum Ask {
    End(TxnResult),
    AddPartitionsMode(AddPartitionsMode),
    Recover,
}

/// A row is a state, and the answer to each request in that state. A request is sent at the epoch beside it.
fn check<const N: usize>(version: i16, requests: [(Ask, i16); N], table: [(&str, [ErrorCode; N]); 6]) {
    for (state, codes) in table {
        for ((ask, epoch), expected) in requests.into_iter().zip(codes) {
            let (mut host, by) = (host_in(state, version), producer(1, epoch));
            let code = match ask {
                Ask::End(txn_result) => host.end(ID, by, txn_result, version).err().unwrap_or(OK),
                Ask::AddPartitionsMode(how) => host.add_partitions(ID, by, &[("a", 1)], how)[0],
                Ask::Recover => host.init(ID, Some(by)).err().unwrap_or(OK),
            };
            assert_eq!(code, expected, "{ask:?} at epoch {epoch} in {state}");
            assert!([OK, BUSY].contains(&code) || host.state(ID) == state, "a refused {ask:?} changed {state}");
        }
    }
}

const ENDS: [(Ask, i16); 5] = [
    (Ask::End(Commit), EPOCH),
    (Ask::End(Abort), EPOCH),
    (Ask::End(Commit), EPOCH - 1),
    (Ask::End(Abort), EPOCH - 1),
    (Ask::End(Abort), EPOCH + 1),
];

#[test]
fn ending_in_the_classic_protocol() {
    let table = [
        ("Empty", [INVALID, INVALID, FENCED, FENCED, FENCED]),
        ("Ongoing", [OK, OK, FENCED, FENCED, FENCED]),
        ("PrepareCommit", [BUSY, INVALID, FENCED, FENCED, FENCED]),
        ("PrepareAbort", [INVALID, BUSY, FENCED, FENCED, FENCED]),
        ("CompleteCommit", [OK, INVALID, FENCED, FENCED, FENCED]),
        ("CompleteAbort", [INVALID, OK, FENCED, FENCED, FENCED]),
    ];
    check(CLASSIC, ENDS, table);
}

#[test]
fn ending_in_the_protocol_of_kip_890() {
    let table = [
        ("Empty", [INVALID, OK, FENCED, FENCED, FENCED]),
        ("Ongoing", [OK, OK, FENCED, FENCED, FENCED]),
        ("PrepareCommit", [BUSY, BUSY, BUSY, INVALID, FENCED]),
        ("PrepareAbort", [BUSY, BUSY, INVALID, BUSY, FENCED]),
        ("CompleteCommit", [INVALID, OK, OK, INVALID, FENCED]),
        ("CompleteAbort", [INVALID, OK, INVALID, OK, FENCED]),
    ];
    check(KIP_890, ENDS, table);
}

#[test]
fn adding_and_verifying() {
    let (add, verify) = (
        Ask::AddPartitionsMode(AddPartitionsMode::AddImplicitly),
        Ask::AddPartitionsMode(AddPartitionsMode::VerifyOnly),
    );
    let table = [
        ("Empty", [OK, ABORTABLE, FENCED, FENCED]),
        ("Ongoing", [OK, OK, FENCED, FENCED]),
        ("PrepareCommit", [BUSY, BUSY, FENCED, FENCED]),
        ("PrepareAbort", [BUSY, BUSY, FENCED, FENCED]),
        ("CompleteCommit", [OK, ABORTABLE, FENCED, FENCED]),
        ("CompleteAbort", [OK, ABORTABLE, FENCED, FENCED]),
    ];
    for version in [CLASSIC, KIP_890] {
        check(version, [(add, EPOCH), (verify, EPOCH), (add, EPOCH - 1), (verify, EPOCH - 1)], table);
    }
}

#[test]
fn recovering() {
    let table = [
        ("Empty", [OK, FENCED, FENCED]),
        ("Ongoing", [BUSY, FENCED, FENCED]),
        ("PrepareCommit", [BUSY, BUSY, BUSY]),
        ("PrepareAbort", [BUSY, BUSY, BUSY]),
        ("CompleteCommit", [OK, OK, FENCED]),
        ("CompleteAbort", [OK, OK, FENCED]),
    ];
    check(KIP_890, [EPOCH, EPOCH - 1, EPOCH - 2].map(|epoch| (Ask::Recover, epoch)), table);
}

#[test]
fn an_abort_without_a_transaction_raises_the_epoch_and_needs_no_markers() {
    let mut host = host_in("Empty", KIP_890);
    assert_eq!(host.end(ID, producer(1, EPOCH), Abort, KIP_890), Ok(producer(1, EPOCH + 1)));
    assert_eq!(host.state(ID), "CompleteAbort");
    assert_eq!(host.markers, []);
}

#[test]
fn partitions_are_added_together_but_verified_one_by_one() {
    let mut host = Host::new();
    let holder = host.open(ID);
    let unknown = ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
    let codes = host.add_partitions(ID, holder, &[("a", 0), ("a", 3), ("a", -1), ("c", 0)], AddPartitionsMode::Add);
    assert_eq!(codes, [ErrorCode::OPERATION_NOT_ATTEMPTED, unknown, unknown, unknown]);
    assert_eq!(host.add_partitions(ID, holder, &[("a", 0), ("a", 1)], AddPartitionsMode::VerifyOnly), [ABORTABLE, OK]);
    host.add(ID, holder).unwrap();
    assert_eq!(host.log.len(), 2, "nothing was logged since the transaction began");
}

#[test]
fn offsets_can_be_added_before_their_topic_exists() {
    let mut host = Host::new();
    let holder = host.init(ID, None).unwrap();
    host.call(|coordinator, _, step| coordinator.add_offsets(ID, holder, 4, step)).unwrap();
    host.end(ID, holder, Commit, CLASSIC).unwrap();
    assert_eq!(host.markers[0].partitions, [("__consumer_offsets".into(), 4)]);
}

#[test]
fn a_producer_must_name_its_own_transactional_id() {
    let mut host = Host::new();
    let (holder, stranger) = (host.open(ID), host.open("other"));
    let unmapped = ErrorCode::INVALID_PRODUCER_ID_MAPPING;
    for (id, by, code) in
        [(ID, stranger, unmapped), ("new", holder, unmapped), ("", holder, ErrorCode::INVALID_REQUEST)]
    {
        assert_eq!(host.add(id, by), Err(code));
        assert_eq!([CLASSIC, KIP_890].map(|version| host.end(id, by, Abort, version)), [Err(code); 2]);
    }
    assert_eq!(host.init(ID, Some(stranger)), Err(FENCED));
}

#[test]
fn a_malformed_init_is_refused() {
    for (id, transaction_timeout_ms, producer_id, producer_epoch, code) in [
        ("", 1, None, -1, ErrorCode::INVALID_REQUEST),
        (ID, 1, None, 0, ErrorCode::INVALID_REQUEST),
        (ID, 1, Some(ProducerId(1)), -1, ErrorCode::INVALID_REQUEST),
        (ID, 0, None, -1, ErrorCode::INVALID_TRANSACTION_TIMEOUT),
        (ID, 900_001, None, -1, ErrorCode::INVALID_TRANSACTION_TIMEOUT),
    ] {
        let transactional_id = Some(id.into());
        let request = InitProducerIdRequest { transactional_id, transaction_timeout_ms, producer_id, producer_epoch };
        assert_eq!(Host::new().send_init(&request), Err(code), "{request:?}");
    }
}
