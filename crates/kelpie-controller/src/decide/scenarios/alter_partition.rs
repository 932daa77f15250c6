//! What a leader may make of its ISR.

use kelpie_wire::messages::alter_partition::{AlterPartitionRequest, PartitionData};
use kelpie_wire::{ErrorCode, Uuid};

use super::script::Step::*;
use crate::decide::fixture::Cluster;

fn asked(request: &mut AlterPartitionRequest) -> &mut PartitionData {
    &mut request.topics[0].partitions[0]
}

#[test]
fn a_request_that_is_stale_or_unsound_changes_nothing() {
    type Change = fn(&mut AlterPartitionRequest);
    let mut cluster = Cluster::with_partition(&[1, 2, 3, 4], 2).after(&[Fence(4), Crash(1)]);
    let before = cluster.image.clone();
    let cases: [(&[u8], Change, ErrorCode); _] = [
        (&[2], |it| it.broker_epoch -= 1, ErrorCode::STALE_BROKER_EPOCH),
        (&[2], |it| it.topics.push(it.topics[0].clone()), ErrorCode::INVALID_REQUEST),
        (&[2], |it| it.topics[0].topic_id = Uuid([9; 16]), ErrorCode::UNKNOWN_TOPIC_ID),
        (&[2], |it| asked(it).partition_index = -1, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (&[2], |it| asked(it).leader_epoch.0 -= 1, ErrorCode::FENCED_LEADER_EPOCH),
        (&[2], |it| asked(it).leader_epoch.0 += 1, ErrorCode::NOT_CONTROLLER),
        (&[2], |it| asked(it).partition_epoch -= 1, ErrorCode::INVALID_UPDATE_VERSION),
        (&[2], |it| asked(it).partition_epoch += 1, ErrorCode::NOT_CONTROLLER),
        (
            &[3],
            |it| {
                let follower = asked(it).new_isr_with_epochs[0].clone();
                (it.broker_id, it.broker_epoch) = (follower.broker_id, follower.broker_epoch);
            },
            ErrorCode::INVALID_REQUEST,
        ),
        (&[], |_| {}, ErrorCode::INVALID_REQUEST),
        (&[2, 2], |_| {}, ErrorCode::INVALID_REQUEST),
        (&[2, 5], |_| {}, ErrorCode::INVALID_REQUEST),
        (&[2, 4], |_| {}, ErrorCode::INELIGIBLE_REPLICA),
        (&[2, 1], |it| asked(it).new_isr_with_epochs[1].broker_epoch -= 1, ErrorCode::INELIGIBLE_REPLICA),
    ];
    for (row, (isr, change, expected)) in cases.into_iter().enumerate() {
        let mut request = cluster.proposal(isr);
        change(&mut request);
        let response = cluster.run(request);
        let code = response.topics.first().map_or(response.error_code, |topic| topic.partitions[0].error_code);
        assert_eq!(code, expected, "row {row}");
        assert_eq!(cluster.image, before, "row {row}");
    }
}

#[test]
fn the_reply_is_the_new_state_and_the_request_cannot_take_effect_twice() {
    for (why, steps, isr, expected, leader_epoch) in [
        ("no change", &[][..], &[1, 2, 3][..], "on 123, led by 1, isr 123", 0),
        ("shrinking", &[], &[1, 3], "on 123, led by 1, isr 13", 0),
        ("the leader resigns", &[], &[3], "on 123, led by 3, isr 3, elr 2", 1),
        ("a move ends", &[Move(&[1, 2, 4])], &[1, 2, 3, 4], "on 124, led by 1, isr 124", 1),
        ("and takes the leader with it", &[Move(&[4, 2, 3])], &[1, 2, 3, 4], "on 423, led by 4, isr 234", 1),
    ] {
        let mut cluster = Cluster::with_partition(&[1, 2, 3], 2).after(steps);
        let request = cluster.proposal(isr);
        let reply = cluster.run(request.clone()).topics.remove(0).partitions.remove(0);
        let now = cluster.partition();
        assert_eq!((&*cluster.state(), now.leader_epoch.0), (expected, leader_epoch), "{why}");
        assert_eq!(
            (Some(reply.leader_id), reply.leader_epoch, &reply.isr, reply.partition_epoch),
            (now.leader, now.leader_epoch, &now.isr, now.partition_epoch),
            "{why}"
        );
        assert_ne!(cluster.run(request).topics[0].partitions[0].error_code, ErrorCode::NONE, "{why}");
    }
}

#[test]
fn a_full_leader_that_hands_over_stays_eligible() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2).after(&[Fence(3)]);
    let mut request = cluster.proposal(&[2]);
    asked(&mut request).keeps_log = true;
    cluster.run(request);
    assert_eq!(cluster.state(), "on 123, led by 2, isr 2, elr 1");
    assert_eq!(cluster.after(&[NewDisks(2)]).state(), "on 123, led by 1, isr 1");
}

#[test]
fn a_follower_may_take_itself_out_and_nobody_else() {
    for (why, steps, sender, isr, expected) in [
        ("from the ISR", &[][..], 3, &[1, 2][..], Some("on 123, led by 1, isr 12")),
        ("it is not eligible afterwards", &[InSync(&[1, 3])], 3, &[1], Some("on 123, led by 1, isr 1")),
        ("from the eligible ones", &[InSync(&[1])], 3, &[1], Some("on 123, led by 1, isr 1, elr 2")),
        ("from neither, for the epoch's sake", &[InSync(&[1, 2])], 3, &[1, 2], Some("on 123, led by 1, isr 12")),
        ("with another", &[], 3, &[1], None),
        ("another in its place", &[], 3, &[1, 3], None),
        ("it is no replica", &[], 4, &[1, 2, 3], None),
    ] {
        let mut cluster = Cluster::with_partition(&[1, 2, 3], 2).after(steps);
        let (sender, epoch) = (cluster.heartbeat(sender), cluster.partition().leader_epoch);
        let request = AlterPartitionRequest {
            broker_id: sender.broker_id,
            broker_epoch: sender.broker_epoch,
            ..cluster.proposal(isr)
        };
        let is_accepted = cluster.run(request).topics[0].partitions[0].error_code == ErrorCode::NONE;
        assert_eq!(is_accepted.then(|| cluster.state()).as_deref(), expected, "{why}");
        assert_eq!(cluster.partition().leader_epoch > epoch, is_accepted, "{why}");
    }
}
