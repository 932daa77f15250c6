//! Fencing, recovery (KIP-360), and what happens when a producer id runs out of epochs.

use kelpie_wire::ErrorCode;
use kelpie_wire::batch::TxnResult::{Abort, Commit};

use crate::host::{CLASSIC, Host, ID, KIP_890, TIMEOUT, producer};

const LAST: i16 = i16::MAX - 1;

#[test]
fn a_successor_aborts_the_open_transaction_under_a_higher_epoch() {
    for level in 0..=2 {
        let mut host = Host::at_level(level);
        let zombie = host.open(ID);
        assert_eq!([host.init(ID, None), host.init(ID, None)], [Err(ErrorCode::CONCURRENT_TRANSACTIONS); 2]);
        assert_eq!(host.markers[0].transaction_version, if level == 2 { 2 } else { 0 });
        assert_eq!(host.write_markers(), [(producer(1, 1), Abort)]);
        assert_eq!(host.init(ID, None), Ok(producer(1, 2)));
        assert_eq!(host.init(ID, Some(zombie)), Err(ErrorCode::PRODUCER_FENCED));
    }
}

#[test]
fn a_repeated_recovery_gets_the_same_answer() {
    for (epoch, next) in [(0, producer(1, 1)), (LAST - 1, producer(1, LAST)), (LAST, producer(2, 0))] {
        let (mut host, claim) = (Host::at_epoch(epoch), Some(producer(1, epoch)));
        assert_eq!([host.init(ID, claim), host.init(ID, claim)], [Ok(next); 2], "from epoch {epoch}");
    }
}

#[test]
fn a_coordinator_that_has_lost_records_gives_no_epoch_twice() {
    let mut host = Host::new();
    assert_eq!([host.init(ID, None), host.init(ID, None)], [Ok(producer(1, 0)), Ok(producer(1, 1))]);
    host.recover(1);
    assert_eq!(host.init(ID, None), Ok(producer(2, 0)));
    assert_eq!(host.init(ID, Some(producer(1, 1))), Err(ErrorCode::PRODUCER_FENCED));
}

#[test]
fn a_producer_cannot_recover_the_epoch_of_its_successor() {
    let mut host = Host::new();
    let zombie = host.init(ID, None).unwrap();
    host.init(ID, None).unwrap();
    assert_eq!(host.init(ID, Some(zombie)), Err(ErrorCode::PRODUCER_FENCED));
}

#[test]
fn a_zombie_cannot_pass_off_its_successors_classic_end_as_its_own() {
    let mut host = Host::new();
    let (zombie, successor) = (host.init(ID, None).unwrap(), host.open(ID));
    host.end(ID, successor, Commit, CLASSIC).unwrap();
    host.write_markers();
    assert_eq!(host.end(ID, zombie, Commit, KIP_890), Err(ErrorCode::PRODUCER_FENCED));
}

#[test]
fn the_end_of_the_last_epoch_brings_a_new_producer_id_even_across_a_reload() {
    let (mut host, old, new) = (Host::at_epoch(LAST), producer(1, LAST), producer(2, 0));
    host.add(ID, old).unwrap();
    assert_eq!(host.end(ID, old, Commit, KIP_890), Ok(new));
    host.reload();
    assert_eq!(host.add(ID, new), Err(ErrorCode::CONCURRENT_TRANSACTIONS));
    assert_eq!(host.end(ID, old, Commit, KIP_890), Err(ErrorCode::CONCURRENT_TRANSACTIONS));
    assert_eq!(host.write_markers(), [(producer(1, i16::MAX), Commit)]);
    host.reload();
    assert_eq!(host.end(ID, old, Commit, KIP_890), Ok(new), "a retry");
    assert_eq!(host.add(ID, new), Ok(()));
    assert_eq!(host.end(ID, old, Commit, KIP_890), Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING));
}

#[test]
fn the_classic_protocol_can_go_on_in_the_last_epoch() {
    let (mut host, holder) = (Host::at_epoch(LAST), producer(1, LAST));
    host.add(ID, holder).unwrap();
    host.end(ID, holder, Commit, CLASSIC).unwrap();
    assert_eq!(host.write_markers(), [(holder, Commit)]);
    assert_eq!(host.add(ID, holder), Ok(()));
}

#[test]
fn every_way_on_from_a_timeout_in_the_last_epoch_leads_to_a_new_producer_id() {
    let old = producer(1, LAST);
    let timed_out = || {
        let mut host = Host::at_epoch(LAST);
        host.add(ID, old).unwrap();
        host.wait(TIMEOUT);
        assert_eq!(host.write_markers(), [(producer(1, i16::MAX), Abort)]);
        host
    };
    assert_eq!(timed_out().add(ID, producer(1, i16::MAX)), Err(ErrorCode::PRODUCER_FENCED));
    assert_eq!(timed_out().init(ID, None), Ok(producer(2, 0)));
    assert_eq!(timed_out().init(ID, Some(old)), Ok(producer(2, 0)));
    assert_eq!(timed_out().end(ID, old, Abort, KIP_890), Ok(producer(2, 0)));
}

#[test]
fn without_a_spare_id_the_client_is_asked_to_retry() {
    let mut host = Host::at_epoch(LAST);
    host.spare_id = None;
    let answers = [host.init("new", None), host.init(ID, None), host.end(ID, producer(1, LAST), Abort, KIP_890)];
    assert_eq!(answers, [Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS); 3]);
    assert_eq!(host.log.len(), 1);
}
