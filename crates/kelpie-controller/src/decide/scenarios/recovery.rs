//! Who leads when no replica is known to be whole.

use kelpie_metadata::records::RemoveTopicRecord;
use kelpie_wire::{ErrorCode, LeaderEpoch};

use super::script::Step::{self, *};
use super::script::node;
use crate::decide::fixture::Cluster;

#[track_caller]
fn check(start: &[Step<'_>], cases: &[(&str, &[Step<'_>], Option<u8>)]) {
    for min_in_sync in [1, 2] {
        let start = Cluster::with_partition(&[1, 2, 3], min_in_sync).after(start);
        for (why, steps, leader) in cases {
            assert_eq!(start.clone().after(steps).partition().leader, leader.map(node), "{why}, of {min_in_sync}");
        }
    }
}

/// All three die at once, and the controller notices one at a time. The last leader it knows of is 1.
const BLACKOUT: [Step<'static>; 6] = [Mute(1), Mute(2), Mute(3), Fence(3), Fence(2), Fence(1)];

#[test]
fn after_a_crash_of_all_the_best_log_leads_once_all_have_answered() {
    check(
        &[&BLACKOUT[..], &[Holds(1, 0, 10), Holds(2, 0, 10), Holds(3, 0, 1000)]].concat(),
        &[
            ("the first to be fenced may have most", &[Crash(1), Crash(2)], None),
            ("the longest", &[Crash(1), Crash(2), Crash(3)], Some(3)),
            ("in any order", &[Crash(3), Crash(2), Crash(1)], Some(3)),
            ("an epoch beats length", &[Holds(2, 1, 5), Crash(1), Crash(2), Crash(3)], Some(2)),
            ("the first of equals", &[Holds(2, 0, 1000), Crash(3), Crash(2), Crash(1)], Some(2)),
            ("all its records have expired", &[Holds(2, -1, 2000), Crash(1), Crash(2), Crash(3)], Some(2)),
            ("the best has gone again", &[Crash(3), Fence(3), Crash(1), Crash(2)], None),
            ("one that is beaten has gone again", &[Crash(2), Fence(2), Crash(1), Crash(3)], Some(3)),
            ("an answer ends with its broker's run", &[Crash(3), NewDisks(3), Crash(1), Crash(2)], Some(1)),
            ("an operator has given one up", &[Crash(1), Crash(2), Unregister(3)], Some(1)),
            ("empty disks have answered", &[NewDisks(2), NewDisks(3), Crash(1)], Some(1)),
            ("no disk is as it was", &[NewDisks(1), NewDisks(2), NewDisks(3)], None),
            ("one has lost files", &[Missing(2), Crash(1), Crash(2), Crash(3)], Some(3)),
            ("all that were in sync have", &[Missing(1), Missing(2), Crash(1), Crash(2), Crash(3)], None),
            ("or have begun a new copy", &[Missing(1), Holds(2, -1, 0), Crash(1), Crash(2), Crash(3)], None),
            ("one has lost an unused log", &[Holds(1, -1, 0), Missing(2), Crash(1), Crash(2), NewDisks(3)], Some(1)),
            ("one log is damaged", &[Unreadable(2), Crash(1), Crash(2), Crash(3)], Some(3)),
            ("all that were in sync are", &[Unreadable(1), Unreadable(2), Crash(1), Crash(2), Crash(3)], None),
            ("nothing was ever written", &[Holds(1, -1, 0), NewDisks(2), NewDisks(3), Crash(1)], Some(1)),
        ],
    );
}

#[test]
fn a_replica_that_left_earlier_is_waited_for_only_if_it_may_have_more() {
    check(
        &[Holds(1, 0, 100), Fence(3), Mute(1), Mute(2), Fence(2), Fence(1), Holds(2, 0, 10)],
        &[
            ("the others have all that it can have", &[Crash(1), Crash(2)], Some(1)),
            ("they have lost some of that", &[Holds(1, 0, 99), Crash(1), Crash(2)], None),
            ("it has been back since", &[Mute(3), Unfence(3), Fence(3), Crash(1), Crash(2)], None),
        ],
    );
}

#[test]
fn a_replica_that_was_behind_is_not_elected_unasked_when_those_in_sync_are_gone() {
    for loss in [Unregister(1), NewDisks(1)] {
        let cluster = Cluster::with_partition(&[1, 2], 1).after(&[InSync(&[1]), Fence(1), loss]);
        assert_eq!(cluster.partition().leader, None, "{loss:?}");
        assert!(cluster.partition().has_lost_all_in_sync());
        assert_eq!(cluster.after(&[ElectUnclean]).partition().leader, Some(node(2)));
    }
}

#[test]
fn a_replica_that_crashed_shows_how_far_the_log_went_only_until_writes_go_on_without_it() {
    for (why, min_in_sync, steps, leader) in [
        ("writes have stopped", 2, &[Fence(3), Crash(2)][..], Some(2)),
        ("the leader goes on alone", 1, &[Fence(3), Crash(2)], None),
        ("it goes on with another", 2, &[Fence(3), Crash(2), Unfence(3), InSync(&[1, 3]), Fence(3)], None),
        ("the minimum is lowered", 2, &[Fence(3), Crash(2), MinInSync(1)], None),
    ] {
        let cluster = Cluster::with_partition(&[1, 2, 3], min_in_sync).after(steps);
        assert_eq!(cluster.after(&[Unregister(3), Unregister(1)]).partition().leader, leader.map(node), "{why}");
    }
}

#[test]
fn a_replica_that_crashed_still_shows_that_after_an_election_which_has_committed_nothing() {
    for (why, steps, leader) in [
        ("the leader has restarted", &[Crash(2), Restart(1)][..], Some(2)),
        ("its equal was elected", &[Holds(2, 0, 9), Crash(2), Crash(1)], Some(2)),
        ("a better log was elected", &[Crash(2), Crash(1)], None),
        (
            "the operator gave its records up",
            &[Crash(2), Fence(2), Fence(1), NewDisks(3), ElectUnclean, Unfence(2)],
            None,
        ),
    ] {
        let cluster = Cluster::with_partition(&[1, 2, 3], 2).after(&[Fence(3)]).after(steps);
        assert!(cluster.partition().leader.is_some(), "{why}");
        assert_eq!(cluster.after(&[Unregister(3), Unregister(1)]).partition().leader, leader.map(node), "{why}");
    }
}

#[test]
fn the_bounds_of_a_broker_that_is_away_go_with_their_topic() {
    let mut cluster = Cluster::with_partition(&[1, 2], 1).after(&[Fence(2)]);
    let bounds = |cluster: &Cluster| cluster.image.broker(node(2)).unwrap().log_end_bounds.len();
    assert_eq!(bounds(&cluster), 1);
    let topic_id = cluster.image.topic("t").unwrap().id;
    cluster.image.apply(RemoveTopicRecord { topic_id }.into()).unwrap();
    assert_eq!(bounds(&cluster), 0);
}

#[test]
fn an_unclean_election_picks_the_best_that_answers() {
    for leave in [AllowUnclean, ElectUnclean] {
        check(
            &[&BLACKOUT[..], &[Holds(3, 0, 50)]].concat(),
            &[
                ("not an empty disk", &[NewDisks(2), Crash(3), leave], Some(3)),
                ("not a short log", &[Holds(2, 0, 49), Crash(2), Crash(3), leave], Some(3)),
                ("not one whose files have gone", &[Missing(2), Crash(2), Crash(3), leave], Some(3)),
                ("unless there is no other", &[Missing(2), Crash(2), leave], Some(2)),
            ],
        );
    }
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 1).after(&BLACKOUT).after(&[NewDisks(2), Unfence(3)]);
    assert_eq!(cluster.take(ElectUnclean), ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE, "3 is up, and has not answered");
}

#[test]
fn a_report_that_is_early_or_late_elects_nobody_and_the_answer_says_how_to_go_on() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 1).after(&BLACKOUT).after(&[AllowUnclean, Unfence(3)]);
    let (mut early, mut late) = (cluster.log_report(3), cluster.log_report(3));
    early.partitions[0].leaderless_ms = 100;
    late.partitions[0].leader_epoch = LeaderEpoch(0);
    assert!(cluster.report(late).offline_partitions.is_empty());
    let reason = cluster.report(early).offline_partitions.remove(0).reason;
    assert!(reason.contains("broker 1") && reason.ends_with("unclean --topic t --partition 0"), "{reason}");
    assert_eq!(cluster.partition().leader, None);
}

#[test]
fn a_log_that_cannot_be_read_is_given_up_by_recover() {
    let steps = [Unreadable(1), Missing(2), Crash(1), Crash(2), Crash(3)];
    let mut cluster = Cluster::with_partition(&[1, 2, 3], 2).after(&BLACKOUT).after(&steps);
    let reason = cluster.report(cluster.log_report(3)).offline_partitions.remove(0).reason;
    assert!(reason.contains("broker 1") && reason.ends_with("kelpie recover t:0"), "{reason}");
}

#[test]
fn the_new_copy_of_a_replica_that_has_resigned_shows_nothing() {
    for (why, copied, stale) in
        [("a part is copied", Holds(2, 0, 5), Holds(3, 0, 3)), ("all are empty", Holds(2, -1, 0), Holds(3, -1, 0))]
    {
        let mut cluster = Cluster::with_partition(&[1, 2, 3], 1).after(&[InSync(&[1, 2]), Crash(2)]);
        let mut resignation = cluster.proposal(&[1]);
        (resignation.broker_id, resignation.broker_epoch) = (node(2), cluster.heartbeat(2).broker_epoch);
        assert_eq!(cluster.run(resignation).topics[0].partitions[0].error_code, ErrorCode::NONE);
        assert_eq!(cluster.after(&[copied, stale, Missing(1), Crash(1)]).partition().leader, None, "{why}");
    }
}

#[test]
fn beside_an_older_release_the_last_leader_goes_on() {
    let cluster = Cluster::outdated(3).with_topic("t", &[&[1, 2, 3]]).after(&BLACKOUT);
    assert_eq!(cluster.clone().after(&[Crash(1)]).state(), "on 123, led by 1, isr 1");
    assert_eq!(cluster.clone().after(&[NewDisks(1), Crash(2)]).state(), "on 123");
    assert_eq!(cluster.after(&[Crash(2), ElectUnclean]).state(), "on 123, led by 2, isr 2");
}

#[test]
fn a_leader_that_has_lost_its_files_gives_way_to_those_that_crashed_while_eligible() {
    let steps = [Fence(1), Fence(2), Fence(3), Crash(2), Crash(3), Missing(1), Unfence(1)];
    let cluster = Cluster::with_partition(&[1, 2, 3], 3).after(&steps);
    assert_eq!((cluster.partition().leader, cluster.partition().elr.len()), (Some(node(1)), 0));
    assert_eq!(cluster.after(&[InSync(&[])]).partition().leader, Some(node(2)));
}
