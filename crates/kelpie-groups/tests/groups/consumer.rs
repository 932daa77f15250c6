//! The consumer protocol.

use kelpie_wire::ErrorCode;

use crate::clients::{Act, Modern, settle};
use crate::host::{Host, Logged};

/// An owner of all four partitions that has just been told to give up two, and the newcomer who waits for them.
pub(crate) fn revoking_pair(host: &mut Host) -> (Modern, Modern) {
    let (mut owner, mut newcomer) = (Modern::new("owner"), Modern::new("newcomer"));
    settle(host, &mut [&mut owner]);
    newcomer.heartbeat(host);
    owner.heartbeat(host);
    assert_eq!([owner.owned.len(), owner.assigned.len(), newcomer.assigned.len()], [4, 2, 0]);
    (owner, newcomer)
}

#[test]
fn a_member_that_does_not_let_go_in_time_is_removed_even_across_a_reload() {
    let mut host = Host::new();
    let (mut owner, mut newcomer) = revoking_pair(&mut host);
    host.reload();
    for _ in 0..3 {
        assert_eq!((owner.heartbeat(&mut host), newcomer.heartbeat(&mut host)), (ErrorCode::NONE, ErrorCode::NONE));
        assert_eq!((host.state(), newcomer.assigned.len()), ("consumer Reconciling".into(), 0));
        host.wait(10);
    }
    assert_eq!(owner.heartbeat(&mut host), ErrorCode::UNKNOWN_MEMBER_ID);
    assert_eq!(host.state(), "consumer Assigning");
    newcomer.heartbeat(&mut host);
    assert_eq!((host.state(), newcomer.assigned.len()), ("consumer Stable".into(), 4));
}

#[test]
fn a_member_that_missed_an_answer_may_use_its_last_epoch_unless_it_claims_too_much() {
    let mut host = Host::new();
    let (mut owner, _) = revoking_pair(&mut host);
    owner.clone().act(&mut host);
    assert_eq!(owner.heartbeat(&mut host), ErrorCode::FENCED_MEMBER_EPOCH);
    owner.owned = owner.assigned.clone();
    assert_eq!((owner.heartbeat(&mut host), owner.request.member_epoch), (ErrorCode::NONE, 3));
}

#[test]
fn a_heartbeat_that_changes_nothing_writes_nothing() {
    let (mut host, mut member) = (Host::new(), Modern::new("a"));
    settle(&mut host, &mut [&mut member]);
    let written = host.log.len();
    host.create_topic("unrelated", 1);
    host.reload();
    member.heartbeat(&mut host);
    assert_eq!(host.log.len(), written);
}

#[test]
fn a_pattern_follows_topics_as_they_come_grow_and_go() {
    let (mut host, mut member) = (Host::new(), Modern::new("a"));
    member.request.subscribed_topic_regex = Some("u.?".into());
    let changes: [(fn(&mut Host), _); 5] = [
        (|host| host.create_topic("u1", 2), 6),
        (|host| host.create_topic("u12", 2), 6),
        (|host| host.add_partition("u1"), 7),
        (|host| host.delete_topic("t"), 3),
        (|host| host.create_topic("t", 1), 4),
    ];
    for (change, partitions) in changes {
        change(&mut host);
        settle(&mut host, &mut [&mut member]);
        assert_eq!(member.owned.len(), partitions);
    }
    member.request.subscribed_topic_regex = Some("".into());
    settle(&mut host, &mut [&mut member]);
    assert_eq!(member.owned.len(), 1);
}

#[test]
fn a_static_member_is_waited_for_even_in_a_full_group_but_only_for_a_session() {
    let mut host = Host::with(|settings| settings.consumer_max_size = 2);
    let (mut other, mut former) = (Modern::new("other"), Modern::with_instance("former", "i"));
    let mut restarted = Modern::with_instance("restarted", "i");
    settle(&mut host, &mut [&mut other, &mut former]);
    assert_eq!(Modern::new("third").heartbeat(&mut host), ErrorCode::GROUP_MAX_SIZE_REACHED);
    assert_eq!(restarted.heartbeat(&mut host), ErrorCode::UNRELEASED_INSTANCE_ID);

    let epoch = former.request.member_epoch;
    former.leave(&mut host, -2);
    restarted.heartbeat(&mut host);
    assert_eq!((restarted.request.member_epoch, &restarted.assigned), (epoch, &former.owned));
    assert_eq!(former.leave(&mut host, -1), ErrorCode::FENCED_INSTANCE_ID);

    restarted.leave(&mut host, -2);
    for partitions in [2, 4] {
        host.wait(30);
        other.heartbeat(&mut host);
        assert_eq!(other.assigned.len(), partitions);
    }
}

#[test]
fn a_new_favourite_assignor_assigns_anew() {
    let (mut host, mut member) = (Host::new(), Modern::new("a"));
    for (assignor, epoch) in [(None, 2), (Some("uniform"), 2), (Some("range"), 3)] {
        member.request.server_assignor = assignor.map(Into::into);
        member.act(&mut host);
        assert_eq!(member.request.member_epoch, epoch);
    }
}

#[test]
fn an_assignment_that_cannot_be_logged_is_refused_until_it_can() {
    let (mut host, mut first, mut second) = (Host::new(), Modern::new("a"), Modern::new("b"));
    host.max_write_bytes = 1000;
    host.delete_topic("t");
    host.create_topic("t", 200);
    assert_eq!(first.heartbeat(&mut host), ErrorCode::UNKNOWN_SERVER_ERROR);
    settle(&mut host, &mut [&mut first, &mut second]);
    assert_eq!([first.owned.len(), second.owned.len()], [100, 100]);
}

#[test]
fn a_crash_may_cut_the_log_of_a_rebalance_anywhere() {
    for kept in 0..12 {
        let (mut host, mut members) = (Host::new(), ["a", "b", "c"].map(Modern::new));
        let [a, b, c] = &mut members;
        settle(&mut host, &mut [a, b]);
        let before = host.log.len();
        c.clone().heartbeat(&mut host);
        host.log.truncate(before + kept);
        host.reload();
        settle(&mut host, &mut [a, b, c]);
        let mut loads = members.map(|member| member.owned.len());
        loads.sort_unstable();
        assert_eq!(loads, [1, 1, 2], "with {kept} entries");
    }
}

#[test]
fn a_member_record_says_that_it_is_not_classic_as_kafka_does() {
    let mut host = Host::new();
    Modern::new("a").heartbeat(&mut host);
    let value = host.log.iter().find_map(|logged| match logged {
        Logged::Entry(entry, _) if entry.key_type() == Ok(5) => entry.value.as_ref(),
        _ => None,
    });
    assert!(value.unwrap().ends_with(&[1, 0, 1, 0]), "one tagged field, number 0, of one byte, which is 0");
}

#[test]
fn a_groups_own_timeouts_apply_from_the_next_heartbeat() {
    let (mut host, mut member) = (Host::new(), Modern::new("m"));
    member.heartbeat(&mut host);
    for (session, interval, expected_ms) in [(Some("60000"), Some("7000"), 7000), (None, Some("unreadable"), 5000)] {
        host.configure_group("consumer.session.timeout.ms", session);
        host.configure_group("consumer.heartbeat.interval.ms", interval);
        let response = host
            .step(|groups, step| groups.consumer_heartbeat(&member.request, crate::host::client(1), &|_| true, step));
        host.wait(59);
        assert_eq!(
            (response.heartbeat_interval_ms, host.state() == "consumer Empty"),
            (expected_ms, session.is_none())
        );
    }
}
