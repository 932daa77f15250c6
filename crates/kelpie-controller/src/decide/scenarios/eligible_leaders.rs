//! Who may lead once the ISR has fallen below its minimum (KIP-966).

use kelpie_wire::ErrorCode;

use super::script::Step::{self, *};
use crate::decide::fixture::Cluster;

#[track_caller]
fn check(start: &Cluster, cases: &[(&str, &[Step<'_>], &str)]) {
    for (why, steps, expected) in cases {
        assert_eq!(start.clone().after(steps).state(), format!("on 123, {expected}").trim_end_matches(", "), "{why}");
    }
}

#[test]
fn a_replica_is_eligible_if_its_leaving_stopped_the_high_watermark() {
    check(
        &Cluster::with_partition(&[1, 2, 3], 2),
        &[
            ("enough are left", &[Fence(3)], "led by 1, isr 12"),
            ("too few are left", &[Fence(3), Fence(2)], "led by 1, isr 1, elr 2"),
            ("two leave at once", &[InSync(&[1])], "led by 1, isr 1, elr 23"),
            ("enough again", &[InSync(&[1]), InSync(&[1, 3])], "led by 1, isr 13"),
            ("a clean restart loses nothing", &[InSync(&[1]), Restart(2)], "led by 1, isr 1, elr 23"),
            ("a crash may", &[InSync(&[1]), Crash(2)], "led by 1, isr 1, elr 3"),
            ("a crash of one in sync", &[Fence(3), Crash(2)], "led by 1, isr 1"),
            ("new disks", &[InSync(&[1]), NewDisks(2)], "led by 1, isr 1, elr 3"),
            ("gone for good", &[InSync(&[1]), Unregister(3)], "led by 1, isr 1, elr 2"),
            ("a lower minimum lets writes go on", &[InSync(&[1]), MinInSync(1)], "led by 1, isr 1"),
            ("a higher one adds nobody", &[Fence(3), MinInSync(3)], "led by 1, isr 12"),
            ("lower, but still not met", &[MinInSync(3), InSync(&[1]), MinInSync(2)], "led by 1, isr 1, elr 23"),
            (
                "a minimum over the replicas",
                &[MinInSync(5), Fence(3), Unfence(3), InSync(&[1, 2, 3])],
                "led by 1, isr 123",
            ),
        ],
    );
}

#[test]
fn a_lost_leader_is_followed_by_one_in_sync_or_else_an_eligible_one() {
    check(
        &Cluster::with_partition(&[1, 2, 3], 2),
        &[
            ("fenced", &[Fence(1)], "led by 2, isr 23"),
            ("crashed", &[Crash(1)], "led by 2, isr 23"),
            ("unregistered", &[Unregister(1)], "led by 2, isr 23"),
            ("in sync beats eligible", &[MinInSync(3), InSync(&[1, 3]), Fence(1)], "led by 3, isr 3, elr 12"),
            ("eligible beats first", &[InSync(&[1, 3]), InSync(&[1]), Fence(1)], "led by 3, isr 3, elr 1"),
            ("the only one in sync resigns", &[InSync(&[1]), InSync(&[])], "led by 2, isr 2, elr 3"),
            ("eligible beats crashed", &[InSync(&[1]), Crash(1)], "led by 2, isr 2, elr 3"),
        ],
    );
}

#[test]
fn with_every_broker_down_the_first_back_leads_only_if_it_has_everything() {
    check(
        &Cluster::with_partition(&[1, 2, 3], 2).after(&[Fence(3), Fence(2), Fence(1)]),
        &[
            ("nobody", &[], "elr 12, last 1"),
            ("one that was behind", &[Restart(3)], "elr 12, last 1"),
            ("an eligible one", &[Restart(2)], "led by 2, isr 2, elr 1"),
            ("the last leader", &[Unfence(1)], "led by 1, isr 1, elr 2"),
            ("the last leader, crashed", &[Crash(1)], "elr 2, last 1"),
            ("then an eligible one", &[Crash(1), Restart(2)], "led by 2, isr 2"),
            ("all crashed, and the last leader has most", &[Crash(1), Crash(2)], "led by 1, isr 1"),
            ("which is waited for", &[Crash(2), Crash(3)], "elr 1, last 12"),
            ("the same in the other order", &[Crash(2), Crash(1)], "led by 1, isr 1"),
            ("the last leader has new disks", &[NewDisks(1), Restart(3)], "elr 2"),
            ("its log is on the disk that it kept", &[Crash(2), OneNewDisk(1)], "led by 1, isr 1"),
            ("or its id has passed to another", &[Unregister(1), NewDisks(1)], "elr 2"),
            ("a lower minimum takes nobody's claim", &[MinInSync(1)], "elr 12, last 1"),
        ],
    );
}

#[test]
fn a_replica_that_is_behind_leads_only_by_leave() {
    let offline = Cluster::with_partition(&[1, 2, 3], 2).after(&[InSync(&[1, 2]), Fence(2), Fence(1)]);
    check(
        &offline,
        &[
            ("no leave", &[Balance], "elr 12, last 1"),
            ("the topic's", &[AllowUnclean], "led by 3, isr 3"),
            ("an operator's", &[ElectUnclean], "led by 3, isr 3"),
            ("the old leader has no claim after that", &[ElectUnclean, Fence(3), Unfence(1)], "elr 3, last 3"),
            (
                "leave is not used needlessly",
                &[Unfence(2), AllowUnclean, Unfence(1), Fence(2)],
                "led by 1, isr 1, elr 2",
            ),
        ],
    );
    assert_eq!(offline.after(&[NewDisks(1), NewDisks(2)]).state(), "on 123", "it would give offsets out again");
}

#[test]
fn a_sole_replica_leads_whatever_it_has_lost() {
    for steps in [&[Restart(1)][..], &[Crash(1)], &[NewDisks(1)], &[Unregister(1), NewDisks(1)]] {
        let cluster = Cluster::with_partition(&[1], 2).after(steps);
        assert_eq!((&*cluster.state(), cluster.partition().leader_epoch.0), ("on 1, led by 1, isr 1", 2), "{steps:?}");
    }
}

#[test]
fn a_broker_is_unregistered_once() {
    let mut cluster = Cluster::with_partition(&[1, 2], 1);
    let heartbeat = cluster.heartbeat(1);
    assert_eq!(
        [Unregister(1); 2].map(|step| cluster.take(step)),
        [ErrorCode::NONE, ErrorCode::BROKER_ID_NOT_REGISTERED]
    );
    assert_eq!(cluster.run(heartbeat).error_code, ErrorCode::STALE_BROKER_EPOCH);
}
