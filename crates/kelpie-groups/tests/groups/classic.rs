//! The classic protocol.

use std::time::Duration;

use kelpie_wire::ErrorCode;
use kelpie_wire::messages::sync_group::Assignment;

use crate::clients::{Classic, protocols, settle};
use crate::host::Host;

const OK: Option<ErrorCode> = Some(ErrorCode::NONE);

/// The first one leads.
fn stable_pair(host: &mut Host, mut leader: Classic, mut follower: Classic) -> (Classic, Classic) {
    settle(host, &mut [&mut leader]);
    settle(host, &mut [&mut leader, &mut follower]);
    assert_eq!((host.state(), leader.owned.len(), follower.owned.len()), ("classic Stable".into(), 2, 2));
    (leader, follower)
}

#[test]
fn a_new_group_waits_for_as_long_as_members_keep_coming() {
    let mut host = Host::with(|settings| settings.initial_rebalance_delay = Duration::from_secs(3));
    let (mut first, mut second) = (Classic::new(), Classic::new());
    assert_eq!(first.join(&mut host), None);
    host.wait(2);
    assert_eq!(second.join(&mut host), None);
    host.wait(3);
    assert_eq!(first.poll(&mut host), None);
    host.wait(1);
    assert_eq!((first.poll(&mut host), second.poll(&mut host)), (OK, OK));
    assert_eq!((first.joined.generation_id, first.joined.members.len(), second.joined.members.len()), (1, 2, 0));
}

#[test]
fn a_round_waits_for_an_invited_member_until_its_session_ends() {
    let (mut host, mut leader) = (Host::new(), Classic::new());
    settle(&mut host, &mut [&mut leader]);
    assert_eq!(Classic::new().join_once(&mut host), Some(ErrorCode::MEMBER_ID_REQUIRED));
    assert_eq!(leader.join(&mut host), None);
    host.wait(10);
    assert_eq!(leader.poll(&mut host), OK);
}

#[test]
fn a_waiting_member_outlasts_its_session_and_one_that_only_heartbeats_is_dropped() {
    let mut host = Host::new();
    let (mut leader, mut stuck) = stable_pair(&mut host, Classic::new(), Classic::new());
    assert_eq!(leader.join(&mut host), None);
    for _ in 0..6 {
        assert_eq!(stuck.heartbeat(&mut host), ErrorCode::REBALANCE_IN_PROGRESS);
        host.wait(5);
    }
    assert_eq!((leader.poll(&mut host), leader.joined.members.len()), (OK, 1));
    assert_eq!(stuck.heartbeat(&mut host), ErrorCode::UNKNOWN_MEMBER_ID);
}

#[test]
fn a_leader_that_never_syncs_is_dropped() {
    let mut host = Host::new();
    let (mut leader, mut follower) = stable_pair(&mut host, Classic::new(), Classic::new());
    leader.join(&mut host);
    follower.join(&mut host);
    assert_eq!((leader.poll(&mut host), follower.sync(&mut host)), (OK, None));
    for _ in 0..6 {
        assert_eq!(leader.heartbeat(&mut host), ErrorCode::NONE);
        host.wait(5);
    }
    assert_eq!(follower.poll(&mut host), Some(ErrorCode::REBALANCE_IN_PROGRESS));
    assert_eq!((follower.join(&mut host), follower.joined.leader.clone()), (OK, follower.id()));
}

#[test]
fn a_repeated_join_gets_the_first_one_answered() {
    let mut host = Host::new();
    let (mut leader, _) = stable_pair(&mut host, Classic::new(), Classic::new());
    leader.join(&mut host);
    assert_eq!(leader.clone().join(&mut host), None);
    assert_eq!(leader.poll(&mut host), Some(ErrorCode::REBALANCE_IN_PROGRESS));
}

#[test]
fn the_protocol_is_the_favourite_of_most_among_those_that_all_offer() {
    let mut host = Host::new();
    let [mut a, mut b, mut c] = [&["x", "y", "z"][..], &["z", "y"], &["z", "y", "x"]].map(|names| {
        let mut member = Classic::new();
        member.request.protocols = protocols(names);
        member
    });
    settle(&mut host, &mut [&mut a, &mut b, &mut c]);
    assert_eq!(host.describe().protocol_data, "z");
    assert_eq!(Classic::new().join(&mut host), Some(ErrorCode::INCONSISTENT_GROUP_PROTOCOL));
}

#[test]
fn a_restarted_static_leader_is_kept_from_assigning() {
    for version in [8, 9] {
        let mut host = Host::new();
        let (mut former, mut follower) = stable_pair(&mut host, Classic::with_instance("a"), Classic::new());
        let mut restarted = Classic::with_instance("a");
        restarted.version = version;
        assert_eq!(restarted.join(&mut host), OK);
        let leads = restarted.joined.leader == restarted.id();
        assert_eq!((leads, restarted.joined.skip_assignment), (version == 9, version == 9));

        host.reload();
        assert_eq!((restarted.sync_with(&mut host, Vec::new()), &restarted.owned), (OK, &former.owned));
        assert_eq!(former.heartbeat(&mut host), ErrorCode::FENCED_INSTANCE_ID);
        assert_eq!(follower.heartbeat(&mut host), ErrorCode::NONE);
    }
}

#[test]
fn an_absent_static_member_keeps_its_place_but_not_the_lead() {
    let (mut host, mut patient) = (Host::new(), Classic::with_instance("a"));
    patient.request.session_timeout_ms = 100_000;
    let (_, mut follower) = stable_pair(&mut host, patient, Classic::new());
    follower.request.protocols = protocols(&["range", "sticky"]);
    follower.join(&mut host);
    host.wait(30);
    assert_eq!((follower.poll(&mut host), follower.joined.members.len()), (OK, 2));
}

#[test]
fn a_group_above_a_lowered_limit_shrinks_to_it() {
    let mut host = Host::new();
    let (mut first, mut second) = stable_pair(&mut host, Classic::new(), Classic::new());
    host.settings.max_size = 1;
    host.reload();
    assert_eq!((first.join(&mut host), second.join(&mut host)), (None, Some(ErrorCode::GROUP_MAX_SIZE_REACHED)));
    assert_eq!((first.poll(&mut host), first.joined.members.len()), (OK, 1));
}

#[test]
fn what_cannot_be_logged_is_refused() {
    let (mut host, mut leader) = (Host::new(), Classic::new());
    host.max_write_bytes = 1000;
    leader.join(&mut host);
    let huge = Assignment { member_id: leader.id(), assignment: vec![0; 1000].into() };
    assert_eq!(leader.sync_with(&mut host, vec![huge]), Some(ErrorCode::UNKNOWN_SERVER_ERROR));
    assert_eq!(host.state(), "classic PreparingRebalance");
    leader.request.protocols[0].metadata = vec![0; 1000].into();
    assert_eq!(leader.join(&mut host), Some(ErrorCode::UNKNOWN_SERVER_ERROR));
}

#[test]
fn a_refused_join_leaves_no_group_behind() {
    let (mut host, mut stranger) = (Host::new(), Classic::new());
    stranger.request.member_id = "made-up".into();
    assert_eq!(stranger.join(&mut host), Some(ErrorCode::UNKNOWN_MEMBER_ID));
    assert_eq!((host.state(), host.log.len()), ("none".into(), 0));
}
