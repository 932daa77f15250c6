//! What goes into the log.

use kelpie_coordinator::{Coordinator, Entry};
use kelpie_transactions::AddPartitionsMode;
use kelpie_wire::batch::TxnResult::{Abort, Commit};
use kelpie_wire::{Bytes, ErrorCode};

use crate::host::{Host, ID, KIP_890, TIMEOUT, producer};

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The expected bytes come from Kafka 4.4's own serializer.
#[test]
fn records_are_kafkas_byte_for_byte() {
    let last_value = |host: &Host| hex(host.log.last().unwrap().value.as_ref().unwrap());
    for (level, expected) in [
        (0, "0000000000000000000100000000ea6000ffffffff00000000000f4240ffffffffffffffff"),
        (2, "0001000000000000000100000000ea60000000000000000f4240ffffffffffffffff0100080000000000000001"),
    ] {
        let mut host = Host::at_level(level);
        host.init(ID, None).unwrap();
        assert_eq!(hex(&host.log[0].key), "00000003617070");
        assert_eq!(last_value(&host), expected, "Empty at level {level}");
    }

    let (mut host, holder) = (Host::at_epoch(i16::MAX - 1), producer(1, i16::MAX - 1));
    host.add(ID, holder).unwrap();
    host.end(ID, holder, Commit, KIP_890).unwrap();
    let (fields, tags) = (
        "000100000000000000017fff0000ea600202026102000000010000000000000f424000000000000f4240",
        "03000800000000000000010108000000000000000202020002",
    );
    assert_eq!(last_value(&host), [fields, tags].concat(), "PrepareCommit with every tag");
}

#[test]
fn an_entry_of_another_type_is_skipped_and_a_damaged_one_is_an_error() {
    let mut host = Host::new();
    host.open(ID);
    let foreign = Entry { key: Bytes::from_static(&[0, 9]), value: Some(Bytes::new()) };
    assert!(host.coordinator.replay(&foreign, None).is_ok());

    let Entry { key, value } = host.log[1].clone();
    let value = value.unwrap();
    let mut unknown_state = value.to_vec();
    unknown_state[16] = 99;
    for damaged in (0..value.len()).map(|length| value.slice(..length)).chain([unknown_state.into()]) {
        assert!(host.coordinator.replay(&Entry { key: key.clone(), value: Some(damaged) }, None).is_err());
    }
}

#[test]
fn a_transaction_grows_only_as_far_as_its_end_can_be_logged() {
    for limit in 110..125 {
        let (mut host, holder) = (Host::at_epoch(i16::MAX - 1), producer(1, i16::MAX - 1));
        host.max_write_bytes = limit;
        let partitions = [("a", 0), ("a", 1), ("b", 0), ("b", 1)];
        let codes =
            partitions.map(|partition| host.add_partitions(ID, holder, &[partition], AddPartitionsMode::Add)[0]);
        assert_eq!(codes[3], ErrorCode::UNKNOWN_SERVER_ERROR);
        host.end(ID, holder, Commit, KIP_890).unwrap();
        assert_eq!(host.markers[0].partitions.len(), codes.iter().filter(|&&code| code == ErrorCode::NONE).count());
    }
}

#[test]
fn an_end_that_a_lowered_limit_holds_up_goes_on_once_the_limit_is_back() {
    let mut host = Host::new();
    host.open(ID);
    for (held_up_in, marked) in [("Ongoing", 0), ("PrepareAbort", 1)] {
        let limit = std::mem::replace(&mut host.max_write_bytes, 10);
        host.wait(TIMEOUT);
        assert_eq!(host.write_markers().len(), marked);
        assert_eq!(host.state(ID), held_up_in);
        host.max_write_bytes = limit;
        host.wait(TIMEOUT);
    }
    assert_eq!(host.write_markers(), [(producer(1, 1), Abort)]);
    assert_eq!(host.state(ID), "CompleteAbort");
}
