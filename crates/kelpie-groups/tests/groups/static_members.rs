//! Members with an instance id, in both protocols.

use kelpie_wire::ErrorCode;

use crate::clients::{Classic, Modern, settle};
use crate::host::Host;

#[test]
fn a_classic_member_that_returns_with_other_topics_starts_a_rebalance() {
    for (topics, expected) in [
        (&["u", "t"][..], ErrorCode::NONE),
        (&["t"], ErrorCode::REBALANCE_IN_PROGRESS),
        (&["t", "u", "v"], ErrorCode::REBALANCE_IN_PROGRESS),
    ] {
        let (mut host, mut other) = (Host::new(), Classic::new());
        settle(&mut host, &mut [&mut other, &mut Classic::with_instance("i").subscribing_to(&["t", "u"])]);
        host.reload();
        Classic::with_instance("i").subscribing_to(topics).join(&mut host);
        assert_eq!(other.heartbeat(&mut host), expected, "{topics:?}");
    }
}

#[test]
fn a_modern_member_that_returns_has_only_what_it_asks_for() {
    let subscriptions = [(Some("t"), None, 4), (None, Some("u.*"), 1), (Some("u"), None, 1), (Some("t"), Some("u"), 5)];
    for (before, after) in subscriptions.iter().flat_map(|before| subscriptions.iter().map(move |it| (before, it))) {
        let mut host = Host::new();
        host.create_topic("u", 1);
        for (id, &(name, pattern, partitions)) in [("first", before), ("second", after)] {
            let mut member = Modern::with_instance(id, "i");
            member.request.subscribed_topic_names = name.map(|name| vec![name.into()]);
            member.request.subscribed_topic_regex = pattern.map(Into::into);
            settle(&mut host, &mut [&mut member]);
            assert_eq!(member.owned.len(), partitions, "{before:?}, then {after:?}");
            member.leave(&mut host, -2);
        }
    }
}

#[test]
fn a_modern_member_may_repeat_its_join() {
    let (mut host, mut member) = (Host::new(), Modern::with_instance("m", "i"));
    for _answer_is_lost in 0..2 {
        assert_eq!(member.clone().heartbeat(&mut host), ErrorCode::NONE);
        host.reload();
    }
    assert_eq!((member.heartbeat(&mut host), member.assigned.len()), (ErrorCode::NONE, 4));
    assert_eq!(Modern::with_instance("other", "i").heartbeat(&mut host), ErrorCode::UNRELEASED_INSTANCE_ID);
}

#[test]
fn a_classic_member_is_not_fenced_by_a_join_that_it_gave_up() {
    let (mut host, mut other, mut member) = (Host::new(), Classic::new(), Classic::with_instance("i"));
    settle(&mut host, &mut [&mut other]);
    assert_eq!(member.join(&mut host), None);
    assert_eq!(Classic::with_instance("i").join(&mut host), None);
    assert_eq!(member.poll(&mut host), Some(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS));
    settle(&mut host, &mut [&mut member, &mut other]);
    assert_eq!(member.owned.len(), 2);

    // One that knows its id has been replaced by another process.
    assert_eq!(member.clone().subscribing_to(&["u"]).join(&mut host), None);
    assert_eq!(member.join(&mut host), None);
    Classic::with_instance("i").join(&mut host);
    assert_eq!(member.poll(&mut host), Some(ErrorCode::FENCED_INSTANCE_ID));
}

#[test]
fn a_classic_member_is_not_fenced_by_its_former_self_after_a_failover() {
    let (mut host, mut oldest, mut logged) = (Host::new(), Classic::with_instance("i"), Classic::with_instance("i"));
    settle(&mut host, &mut [&mut oldest]);
    settle(&mut host, &mut [&mut logged]);
    let mut latest = Classic::with_instance("i").subscribing_to(&["t", "u"]);
    assert_eq!(latest.join(&mut host), Some(ErrorCode::NONE));
    host.reload();
    assert_eq!(oldest.heartbeat(&mut host), ErrorCode::FENCED_INSTANCE_ID);
    assert_eq!(latest.heartbeat(&mut host), ErrorCode::UNKNOWN_MEMBER_ID);
    assert_eq!(latest.join(&mut host), Some(ErrorCode::UNKNOWN_MEMBER_ID));
    settle(&mut host, &mut [&mut latest]);
    assert_eq!((latest.owned.len(), logged.heartbeat(&mut host)), (4, ErrorCode::FENCED_INSTANCE_ID));
}
