//! Moving a partition to other brokers.

use kelpie_wire::ErrorCode;
use kelpie_wire::messages::alter_partition_reassignments::AlterPartitionReassignmentsRequest;
use kelpie_wire::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;

use super::script::Step::{self, *};
use super::script::{node, reassignment};
use crate::decide::fixture::{Cluster, registration};

#[test]
fn a_move_ends_when_its_new_replicas_are_in_sync_and_enough_stay() {
    let cases: [(&str, &[Step<'_>], &str); _] = [
        ("begun", &[Move(&[3, 4])], "on 3412 +34 -12, led by 1, isr 12"),
        ("half done", &[Move(&[3, 4]), InSync(&[1, 2, 3])], "on 3412 +34 -12, led by 1, isr 123"),
        ("done", &[Move(&[3, 4]), InSync(&[1, 2, 3, 4])], "on 34, led by 3, isr 34"),
        ("reordered", &[Move(&[2, 1])], "on 21, led by 1, isr 12"),
        ("grown", &[Move(&[1, 2, 3]), InSync(&[1, 2, 3])], "on 123, led by 1, isr 123"),
        ("too few would stay", &[Fence(2), Move(&[2, 3]), InSync(&[1, 3])], "on 231 +3 -1, led by 1, isr 13"),
        ("until fewer do", &[Fence(2), Move(&[2, 3]), InSync(&[1, 3]), MinInSync(1)], "on 23, led by 3, isr 3"),
        ("shrunk", &[Move(&[2])], "on 2, led by 2, isr 2"),
        ("shrunk to one behind", &[InSync(&[1]), Move(&[2])], "on 21 -1, led by 1, isr 1, elr 2"),
        ("which catches up", &[InSync(&[1]), Move(&[2]), InSync(&[1, 2])], "on 2, led by 2, isr 2"),
        ("or is elected", &[InSync(&[1]), Move(&[2]), Fence(1)], "on 2, led by 2, isr 2"),
        ("away from a dead broker", &[Unregister(2), Move(&[1, 3]), InSync(&[1, 3])], "on 13, led by 1, isr 13"),
        ("cancelled", &[Move(&[3, 4]), InSync(&[1, 2, 3]), Cancel], "on 12, led by 1, isr 12"),
        ("under a new leader", &[Move(&[3, 4]), InSync(&[1, 2, 3]), Fence(1), Cancel], "on 12, led by 2, isr 2"),
        ("asked twice", &[Move(&[3, 4]), Move(&[3, 4])], "on 3412 +34 -12, led by 1, isr 12"),
        ("replaced", &[Move(&[3, 4]), Move(&[3, 5])], "on 35412 +354 -412, led by 1, isr 12"),
        ("and cancelled", &[Move(&[3, 4]), InSync(&[1, 2, 4]), Move(&[3, 5]), Cancel], "on 12, led by 1, isr 12"),
        ("replaced twice", &[Move(&[3, 4]), Move(&[3, 5]), Move(&[4, 1]), Cancel], "on 12, led by 1, isr 12"),
        ("and done", &[Move(&[3, 4]), Move(&[3, 5]), InSync(&[1, 3, 5])], "on 35, led by 3, isr 35"),
        ("replaced by the original", &[Move(&[3, 4]), Move(&[1, 2])], "on 12, led by 1, isr 12"),
    ];
    for (why, steps, expected) in cases {
        assert_eq!(Cluster::with_partition(&[1, 2], 2).after(steps).state(), expected, "{why}");
    }
}

#[test]
fn a_move_is_not_cancelled_at_the_cost_of_records_without_leave() {
    let outrun = Cluster::with_partition(&[1], 1).after(&[Move(&[3, 4]), InSync(&[1, 3]), Restart(1)]);
    // In the last the new replica has crashed, and is fenced before it can lead again.
    let mut crashed = outrun.clone();
    crashed.run(registration(3, 1));
    for mut cluster in [outrun.clone(), outrun.after(&[Fence(3)]), crashed] {
        assert_eq!(cluster.take(Cancel), ErrorCode::INVALID_REPLICA_ASSIGNMENT, "{}", cluster.state());
        assert_eq!(cluster.after(&[AllowUnclean, Cancel]).state(), "on 1, led by 1, isr 1");
    }
}

#[test]
fn a_replica_that_a_new_target_leaves_out_stays_while_it_alone_has_the_records() {
    let steps = [Move(&[3, 4]), InSync(&[1, 3]), Restart(1), Move(&[1])];
    let mut cluster = Cluster::with_partition(&[1], 1).after(&steps);
    assert_eq!(cluster.state(), "on 134 +34 -34, led by 3, isr 3");
    assert_eq!(cluster.take(Cancel), ErrorCode::INVALID_REPLICA_ASSIGNMENT);
    assert_eq!(cluster.after(&[InSync(&[3, 1])]).state(), "on 1, led by 1, isr 1");
}

#[test]
fn a_move_is_not_cancelled_once_its_old_replicas_have_lost_their_disks() {
    let steps = [Move(&[3, 4]), Mute(3), InSync(&[1, 3]), Fence(3), NewDisks(1), Missing(1)];
    assert_eq!(Cluster::with_partition(&[1], 1).after(&steps).take(Cancel), ErrorCode::INVALID_REPLICA_ASSIGNMENT);
}

#[test]
fn a_removed_replica_may_delete_its_log_only_if_those_that_stay_have_its_records() {
    let cases: [(&str, &[Step<'_>], bool); _] = [
        ("in sync", &[Move(&[3]), InSync(&[1, 2, 3])], true),
        ("away", &[Fence(1), Move(&[3]), InSync(&[2, 3])], true),
        ("the new replica is elected", &[InSync(&[1]), Fence(2), Move(&[3]), Fence(1), ElectUnclean], false),
        ("an earlier election", &[InSync(&[1]), Fence(1), ElectUnclean, Move(&[3]), InSync(&[2, 3])], false),
        ("back since", &[InSync(&[1]), Fence(1), ElectUnclean, Unfence(1), InSync(&[1, 2]), Move(&[2])], true),
    ];
    for (why, steps, may_delete) in cases {
        let cluster = Cluster::with_partition(&[1, 2], 1).after(steps);
        assert!(!cluster.partition().replicas.contains(&node(1)), "{why}: {}", cluster.state());
        assert_eq!(cluster.partition().removed_in(node(1)).is_some(), may_delete, "{why}");
    }
}

#[test]
fn a_move_that_makes_no_sense_is_refused() {
    let mut cluster = Cluster::with_partition(&[1, 2], 2);
    let before = cluster.image.clone();
    for target in [&[][..], &[3, 3], &[1, 9]] {
        assert_eq!(cluster.take(Move(target)), ErrorCode::INVALID_REPLICA_ASSIGNMENT, "{target:?}");
    }
    assert_eq!(cluster.take(Cancel), ErrorCode::NO_REASSIGNMENT_IN_PROGRESS);

    type Change = fn(&mut AlterPartitionReassignmentsRequest);
    let cases: [(Change, ErrorCode); _] = [
        (|it| it.allow_replication_factor_change = false, ErrorCode::INVALID_REPLICATION_FACTOR),
        (|it| it.topics[0].name = "u".into(), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (|it| it.topics[0].partitions[0].partition_index = 1, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (|it| it.topics.push(it.topics[0].clone()), ErrorCode::INVALID_REQUEST),
    ];
    for (change, expected) in cases {
        let mut request = reassignment(Some(&[3]));
        change(&mut request);
        assert_eq!(cluster.run(request).responses[0].partitions[0].error_code, expected);
    }
    assert_eq!(cluster.image, before);
}

#[test]
fn only_moves_under_way_are_listed() {
    let mut cluster = Cluster::with_partition(&[1, 2], 2).with_topic("still", &[&[1]]).after(&[Move(&[2, 3])]);
    let all = ListPartitionReassignmentsRequest { topics: None, ..Default::default() };
    let [topic] = &cluster.run(all.clone()).topics[..] else { panic!("one topic is moving") };
    let listed = &topic.partitions[0];
    assert_eq!([&listed.adding_replicas, &listed.removing_replicas], [&[node(3)], &[node(1)]]);
    assert!(
        cluster.run(ListPartitionReassignmentsRequest { topics: Some(Vec::new()), ..all.clone() }).topics.is_empty()
    );
    assert!(cluster.after(&[InSync(&[2, 3, 1])]).run(all).topics.is_empty());
}
