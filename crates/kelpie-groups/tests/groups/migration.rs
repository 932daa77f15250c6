//! A live group's move between the protocols.

use kelpie_wire::ErrorCode;
use kelpie_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, TopicPartitions,
};
use kelpie_wire::messages::sync_group::Assignment;

use crate::clients::{Classic, Modern, embed, settle};
use crate::host::Host;

#[test]
fn a_group_goes_to_the_new_protocol_and_back_without_losing_a_member() {
    let (mut host, mut old, mut new) = (Host::new(), Classic::new(), Modern::new("new"));
    settle(&mut host, &mut [&mut old]);
    let id = old.id();
    new.heartbeat(&mut host);
    assert_eq!((host.state(), new.assigned.len()), ("consumer Reconciling".into(), 0));
    assert_eq!(old.heartbeat(&mut host), ErrorCode::REBALANCE_IN_PROGRESS);
    settle(&mut host, &mut [&mut old, &mut new]);
    assert_eq!((host.state(), old.owned.len(), new.owned.len()), ("consumer Stable".into(), 2, 2));

    new.leave(&mut host, -1);
    host.reload();
    assert_eq!(host.state(), "classic PreparingRebalance");
    assert_eq!(old.heartbeat(&mut host), ErrorCode::REBALANCE_IN_PROGRESS);
    settle(&mut host, &mut [&mut old]);
    assert_eq!((old.id(), old.owned.len()), (id, 4));
}

#[test]
fn a_cooperative_classic_member_gives_up_partitions_in_two_rounds() {
    let (mut host, mut old, mut new) = (Host::new(), Classic::new(), Modern::new("new"));
    settle(&mut host, &mut [&mut old]);
    new.heartbeat(&mut host);
    for (generation, for_the_newcomer, then) in [(1, 0, ErrorCode::REBALANCE_IN_PROGRESS), (2, 2, ErrorCode::NONE)] {
        let partitions = old.owned.iter().map(|&(_, index)| index).collect();
        let owned_partitions = vec![TopicPartitions { topic: "t".into(), partitions }];
        let subscription =
            ConsumerProtocolSubscription { topics: vec!["t".into()], owned_partitions, ..Default::default() };
        old.request.protocols[0].metadata = embed(&subscription);
        old.join(&mut host);
        old.sync(&mut host);
        new.heartbeat(&mut host);
        assert_eq!((old.joined.generation_id, old.owned.len(), new.assigned.len()), (generation, 2, for_the_newcomer));
        assert_eq!(old.heartbeat(&mut host), then);
    }
}

#[test]
fn a_static_member_changes_its_protocol_without_a_rebalance() {
    let (mut host, mut other, mut first) = (Host::new(), Classic::new(), Classic::with_instance("i"));
    settle(&mut host, &mut [&mut other, &mut first]);
    let mut second = Modern::with_instance("second", "i");
    second.heartbeat(&mut host);
    assert_eq!((host.state(), &second.assigned), ("consumer Stable".into(), &first.owned));

    let mut third = Classic::with_instance("i");
    settle(&mut host, &mut [&mut third]);
    assert_eq!((host.state(), &third.owned), ("classic Stable".into(), &first.owned));
    assert_eq!(other.heartbeat(&mut host), ErrorCode::NONE);
}

#[test]
fn a_member_that_is_behind_at_a_downgrade_can_commit_until_it_has_joined_again() {
    type Cause = fn(&mut Host, &mut Modern);
    let causes: [Cause; 2] = [
        |host, _| _ = Classic::with_instance("i").subscribing_to(&["u"]).join(host),
        |host, new| {
            host.add_partition("t");
            new.heartbeat(host);
            new.leave(host, -1);
        },
    ];
    for (cause, fails_over) in causes.into_iter().flat_map(|cause| [(cause, false), (cause, true)]) {
        let (mut host, mut old, mut new) = (Host::new(), Classic::new(), Modern::with_instance("new", "i"));
        host.create_topic("u", 1);
        settle(&mut host, &mut [&mut new, &mut old]);
        cause(&mut host, &mut new);
        let mut outdated = old.clone();
        if fails_over {
            host.reload();
        } else {
            outdated.joined.generation_id -= 1;
            assert_eq!(outdated.commit(&mut host), ErrorCode::ILLEGAL_GENERATION);
        }
        assert_eq!(host.state(), "classic PreparingRebalance");
        assert_eq!(
            (old.heartbeat(&mut host), old.commit(&mut host)),
            (ErrorCode::REBALANCE_IN_PROGRESS, ErrorCode::NONE)
        );

        outdated = old.clone();
        host.wait(5);
        old.join(&mut host);
        // Long enough for the session of a member that does not join again, and not for this one's.
        host.wait(5);
        settle(&mut host, &mut [&mut old]);
        assert_eq!(
            (outdated.commit(&mut host), old.commit(&mut host)),
            (ErrorCode::ILLEGAL_GENERATION, ErrorCode::NONE)
        );
    }
}

#[test]
fn an_upgrade_that_is_refused_leaves_the_classic_group_alone() {
    type Spoiler = fn(&mut Host, &mut Classic, &mut Modern);
    let spoilers: [(Spoiler, _); 6] = [
        (|host, _, _| host.settings.may_upgrade = false, ErrorCode::GROUP_ID_NOT_FOUND),
        (|_, old, _| old.request.protocol_type = "connect".into(), ErrorCode::GROUP_ID_NOT_FOUND),
        (|_, old, _| old.request.protocols[0].metadata = "?".into(), ErrorCode::GROUP_ID_NOT_FOUND),
        (|host, _, _| host.settings.consumer_max_size = 1, ErrorCode::GROUP_MAX_SIZE_REACHED),
        (|host, _, _| host.max_write_bytes = 300, ErrorCode::UNKNOWN_SERVER_ERROR),
        (|_, _, new| new.request.subscribed_topic_regex = Some("(".into()), ErrorCode::INVALID_REGULAR_EXPRESSION),
    ];
    for (spoil, code) in spoilers {
        let (mut host, mut old, mut new) = (Host::new(), Classic::new(), Modern::new("new"));
        spoil(&mut host, &mut old, &mut new);
        host.reload();
        settle(&mut host, &mut [&mut old]);
        assert_eq!((new.heartbeat(&mut host), host.state()), (code, "classic Stable".into()));
    }
}

#[test]
fn an_assignor_with_data_of_its_own_prevents_an_upgrade() {
    let (mut host, mut old) = (Host::new(), Classic::new());
    old.join(&mut host);
    let assignment = embed(&ConsumerProtocolAssignment { user_data: Some("tasks".into()), ..Default::default() });
    old.sync_with(&mut host, vec![Assignment { member_id: old.id(), assignment }]);
    assert_eq!(Modern::new("new").heartbeat(&mut host), ErrorCode::GROUP_ID_NOT_FOUND);
}

#[test]
fn classic_members_carry_on_in_a_group_that_may_not_go_back() {
    let mut host = Host::with(|settings| settings.may_downgrade = false);
    let (mut old, mut new) = (Classic::new(), Modern::new("new"));
    settle(&mut host, &mut [&mut new, &mut old]);
    new.leave(&mut host, -1);
    settle(&mut host, &mut [&mut old]);
    assert_eq!((host.state(), old.owned.len()), ("consumer Stable".into(), 4));
}

#[test]
fn without_migration_only_an_empty_group_changes_its_protocol() {
    let mut host = Host::with(|settings| (settings.may_upgrade, settings.may_downgrade) = (false, false));
    let (mut old, mut new) = (Classic::new(), Modern::new("new"));
    new.heartbeat(&mut host);
    assert_eq!(old.join(&mut host), Some(ErrorCode::INCONSISTENT_GROUP_PROTOCOL));
    new.leave(&mut host, -1);
    assert_eq!(old.join(&mut host), Some(ErrorCode::NONE));
}
