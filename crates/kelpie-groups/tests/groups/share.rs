//! Share groups, with share coordinators that answer late or never.

use std::collections::{BTreeMap, BTreeSet};

use kelpie_groups::StateChange;
use kelpie_wire::messages::share_group_heartbeat::{ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse};
use kelpie_wire::{ErrorCode, Uuid};

use crate::host::{GROUP, Host, client};

type Partitions = BTreeSet<(Uuid, i32)>;

impl Host {
    fn share_beat(
        &mut self,
        id: &str,
        epoch: i32,
        topics: &[&str],
    ) -> (ShareGroupHeartbeatResponse, Option<StateChange>) {
        let request = ShareGroupHeartbeatRequest {
            group_id: GROUP.into(),
            member_id: id.into(),
            member_epoch: epoch,
            rack_id: None,
            subscribed_topic_names: Some(topics.iter().map(|&name| name.into()).collect()),
        };
        self.step(|groups, step| groups.share_heartbeat(&request, client(1), step))
    }

    fn initialized(&mut self, done: &[(Uuid, i32)]) {
        self.step(|groups, step| groups.finish_initializing(&GROUP.into(), done, step)).unwrap();
    }

    fn partitions_of(&self, topics: &[&str]) -> Partitions {
        let topics = topics.iter().filter_map(|name| self.image.topic(name));
        topics.flat_map(|topic| (0..topic.partitions.len() as i32).map(|index| (topic.id, index))).collect()
    }
}

fn assigned(response: &ShareGroupHeartbeatResponse) -> Partitions {
    let topics = response.assignment.iter().flat_map(|assignment| &assignment.topic_partitions);
    topics.flat_map(|topic| topic.partitions.iter().map(|&index| (topic.topic_id, index))).collect()
}

#[test]
fn an_initialization_whose_outcome_never_comes_is_asked_for_again() {
    let mut host = Host::new();
    let (joined, first) = host.share_beat("a", 0, &["t"]);
    assert_eq!((assigned(&joined).len(), first.as_ref().unwrap().partitions.len()), (0, 4));
    assert_eq!(host.share_beat("a", joined.member_epoch, &["t"]).1, None);
    host.wait(31);
    assert_eq!(host.share_beat("a", joined.member_epoch, &["t"]).1, first);
}

#[test]
fn only_partitions_that_are_newer_than_the_subscription_start_at_zero() {
    fn settle(host: &mut Host, topics: &[&str]) -> (usize, usize) {
        let change = host.share_beat("a", 0, topics).1.unwrap();
        host.initialized(&change.partitions);
        (change.partitions.len(), change.added.len())
    }
    let mut host = Host::new();
    let first = host.share_beat("a", 0, &["t"]).1.unwrap();
    host.initialized(&first.partitions[..1]);
    assert_eq!(settle(&mut host, &["t"]), (3, 0), "the rest of a first subscription");
    host.create_topic("u", 2);
    assert_eq!(settle(&mut host, &["t", "u"]), (2, 0), "a topic that was there before its subscription");

    host.delete_topic("u");
    host.create_topic("u", 3);
    host.reload();
    assert_eq!(settle(&mut host, &["t", "u"]), (3, 3), "a topic that was made again");

    host.share_beat("a", -1, &[]);
    host.add_partition("t");
    assert_eq!(host.share_beat("a", 0, &["t"]).1.unwrap().added.len(), 1, "added while the group was empty");
    host.reload();
    assert_eq!(settle(&mut host, &["t"]), (1, 1), "the same, under the next coordinator");
}

#[test]
fn a_group_is_deleted_only_after_its_state() {
    let (mut host, id) = (Host::new(), GROUP.into());
    let change = host.share_beat("a", 0, &["t"]).1.unwrap();
    let begin = |host: &mut Host| host.step(|groups, step| groups.begin_deleting(&id, None, step));
    assert_eq!(begin(&mut host), Err(ErrorCode::NON_EMPTY_GROUP));
    host.wait(46);
    host.initialized(&change.partitions[..2]);
    assert_eq!(begin(&mut host).unwrap().partitions, change.partitions, "the rest may have state too");
    assert_eq!(begin(&mut host), Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS));

    host.reload();
    assert_eq!(host.step(|groups, step| groups.delete(GROUP, step)).error_code, ErrorCode::NON_EMPTY_GROUP);
    let topics = begin(&mut host).unwrap().partitions.iter().map(|&(topic, _)| topic).collect();
    host.step(|groups, step| groups.finish_deleting(&id, &topics, step)).unwrap();
    assert_eq!(host.step(|groups, step| groups.delete(GROUP, step)).error_code, ErrorCode::NONE);
    host.reload();
    assert_eq!(host.state(), "none");
    host.compact();
    assert!(host.log.is_empty(), "{:?}", host.log);
}

#[test]
fn a_refused_heartbeat_leaves_no_group_behind() {
    let mut host = Host::new();
    assert_eq!(host.share_beat("a", 3, &["t"]).0.error_code, ErrorCode::GROUP_ID_NOT_FOUND);
    host.max_write_bytes = 100;
    assert_eq!(host.share_beat(&"a".repeat(200), 0, &["t"]).0.error_code, ErrorCode::UNKNOWN_SERVER_ERROR);
    assert_eq!((host.state(), host.log.len()), ("none".into(), 0));
}

#[test]
fn every_subscribed_partition_is_initialized_once_and_then_read() {
    const SUBSCRIPTIONS: [&[&str]; 3] = [&["t"], &["u"], &["t", "u"]];
    for seed in 0..200 {
        let (mut host, mut random) = (Host::new(), fastrand::Rng::with_seed(seed));
        let (mut members, mut ready, mut under_way) = (BTreeMap::new(), Partitions::new(), None::<StateChange>);
        for round in 0..110 {
            let is_calm = round >= 80;
            let id = format!("member-{}", if is_calm { round % 6 } else { random.u8(0..6) });
            match if is_calm { u8::MAX } else { random.u8(0..14) } {
                0 if host.image.topic("u").is_some() => host.delete_topic("u"),
                0 => host.create_topic("u", random.usize(1..9)),
                1 => host.add_partition("t"),
                2 if members.remove(&id).is_some() => assert_eq!(host.share_beat(&id, -1, &[]).0.member_epoch, -1),
                3 => {
                    host.compact();
                    host.reload();
                    under_way = None;
                }
                _ => {
                    let (epoch, topics, share) =
                        members.entry(id.clone()).or_insert((0, SUBSCRIPTIONS[0], Partitions::new()));
                    if !is_calm && random.u8(0..4) == 0 {
                        *topics = SUBSCRIPTIONS[random.usize(..3)];
                    }
                    let (response, change) = host.share_beat(&id, *epoch, topics);
                    assert_eq!(response.error_code, ErrorCode::NONE, "seed {seed}");
                    (*epoch, *share) = (response.member_epoch, assigned(&response));
                    assert!(share.is_subset(&(&ready & &host.partitions_of(topics))), "seed {seed}");
                    if let Some(change) = change {
                        assert!(change.partitions.iter().all(|it| !ready.contains(it)), "seed {seed}");
                        assert_eq!(under_way.replace(change), None, "seed {seed}");
                    }
                }
            }
            if let Some(mut change) = under_way.take_if(|_| is_calm || random.bool()) {
                change.partitions.retain(|_| is_calm || random.bool());
                host.initialized(&change.partitions);
                ready.extend(change.partitions);
            }
        }
        let wanted = Partitions::from_iter(members.values().flat_map(|(_, topics, _)| host.partitions_of(topics)));
        assert_eq!(Partitions::from_iter(members.into_values().flat_map(|(_, _, share)| share)), wanted, "seed {seed}");
    }
}
