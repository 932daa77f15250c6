//! A group with one member and one partition of 100 offsets, changed in one way after another.

mod share;
mod window;

use std::sync::Arc;
use std::time::Duration;

use kelpie_client::{Error, Group, Member, Partition, TopicPartition};
use kelpie_wire::batch::Moment;
use kelpie_wire::{ErrorCode, NodeId, Offset, Timestamp};

use super::observation::Observation;
use super::sample::{Layout, Sample};
use super::{Cause, Diagnosis, Status};
use crate::Application;
use crate::lag::{Bounds, GroupLag, PartitionLag};
use crate::survey::Each;

fn partition() -> TopicPartition {
    TopicPartition { topic: "orders".into(), partition: 0 }
}

fn member() -> Member {
    let (id, client_id, host) = ("app-1".into(), "app".into(), "10.0.0.7".into());
    Member { id, instance_id: None, client_id, host, assignment: [partition()].into(), target: None, thread: None }
}

fn at(committed: i64) -> Sample {
    let (protocol_type, state) = ("consumer".into(), "Stable".into());
    let group = Group { protocol_type, state, epoch: None, members: vec![member()] };
    let next = (committed < 100).then_some(Moment { offset: Offset(committed.max(10)), timestamp: Timestamp(0) });
    let bounds = Bounds { earliest: Offset(10), last_stable: Offset(100), end: Offset(100) };
    let partition_lag = PartitionLag {
        committed: Some(Offset(committed)),
        progress: None,
        bounds: Some(bounds),
        next: Ok(next.map(Into::into).unwrap_or_default()),
    };
    let lag = GroupLag { group, partitions: [(partition(), partition_lag)].into() };
    Sample { lag, layout: Layout { log_ends: [(partition(), Offset(100))].into(), ..Layout::default() }.into() }
}

impl Sample {
    fn in_state(mut self, state: &str) -> Self {
        self.lag.group.state = state.into();
        self
    }

    fn without_members(mut self) -> Self {
        self.lag.group.members.clear();
        self.in_state("Empty")
    }

    fn with(mut self, change: impl FnOnce(&mut PartitionLag)) -> Self {
        change(self.lag.partitions.get_mut(&partition()).unwrap());
        self
    }

    fn without_read(self) -> Self {
        self.with(|partition_lag| {
            partition_lag.next = Err(Error::Partition(ErrorCode::TOPIC_AUTHORIZATION_FAILED).into());
        })
    }

    fn stable_up_to(mut self, offset: i64) -> Self {
        self.lag.partitions.get_mut(&partition()).unwrap().bounds.as_mut().unwrap().last_stable = Offset(offset);
        self
    }
}

fn watch(samples: impl IntoIterator<Item = Sample>) -> Observation {
    let mut samples = samples.into_iter();
    let mut seen = Observation::new(samples.next().unwrap());
    samples.for_each(|sample| seen.push(sample));
    seen
}

fn diagnose(application: Application, seconds: u64, samples: impl IntoIterator<Item = Sample>) -> (Status, Vec<Cause>) {
    verdict(Diagnosis::of(watch(samples), application, Duration::from_secs(seconds), &Each::new(), &Each::new()))
}

fn verdict(diagnosis: Diagnosis) -> (Status, Vec<Cause>) {
    (diagnosis.status(), diagnosis.findings.into_iter().map(|finding| finding.cause).collect())
}

fn causes(samples: impl IntoIterator<Item = Sample>) -> Vec<Cause> {
    diagnose(Application::Consumers, 6, samples).1
}

#[test]
fn a_group_that_is_caught_up_or_moving_is_left_in_peace() {
    assert!(!watch([at(100)]).is_in_doubt());
    assert!(watch([at(50), at(50)]).is_in_doubt());
    assert!(!watch([at(50), at(51)]).is_in_doubt());
    assert_eq!(causes([at(50), at(51)]), []);
    assert_eq!(causes([at(50).without_members(), at(51).without_members()]), [], "it assigns itself partitions");
    assert_eq!(causes([at(100).in_state("PreparingRebalance"), at(100)]), [], "the rebalance ended");
}

#[test]
fn a_standstill_is_put_down_to_whoever_should_commit() {
    assert_eq!(causes([at(50), at(50)]), [Cause::NotCommitting(member().id)]);
    assert_eq!(causes([at(50).without_members()]), [Cause::NoMembers]);
    let mut unassigned = at(50);
    unassigned.lag.group.members[0].assignment.clear();
    assert_eq!(causes([unassigned]), [Cause::Unassigned]);
}

#[test]
fn rebalances_are_counted_and_excuse_the_members() {
    let rebalancing = || at(50).in_state("PreparingRebalance");
    assert_eq!(causes([rebalancing(), rebalancing()]), [Cause::Rebalancing(1)]);
    assert_eq!(causes([rebalancing(), at(50), rebalancing(), at(50)]), [Cause::Rebalancing(2)]);
}

#[test]
fn the_log_and_the_cluster_come_before_the_group() {
    assert_eq!(causes([at(3).without_members()]), [Cause::CommitDeleted, Cause::NoMembers]);
    assert_eq!(causes([at(120)]), [Cause::CommitBeyondEnd]);
    let (mut leaderless, replicas) = (at(100), vec![NodeId(2)]);
    let placement = Partition { leader: None, leader_epoch: None, replicas: replicas.clone(), isr: vec![] };
    Arc::make_mut(&mut leaderless.layout).partitions.insert(partition(), placement);
    assert_eq!(causes([leaderless]), [Cause::NoLeader(replicas)]);
}

#[test]
fn only_a_transaction_that_lasts_holds_a_group() {
    for (why, first, last, expected) in [
        ("the group waits at it", at(60).stable_up_to(60), at(60).stable_up_to(60), true),
        ("the group reaches it", at(50).stable_up_to(60), at(60).stable_up_to(60), true),
        ("it gave way to the next", at(60).stable_up_to(60), at(70).stable_up_to(70), false),
        ("the group reads uncommitted", at(70).stable_up_to(60), at(70).stable_up_to(60), false),
    ] {
        assert_eq!(watch([first, last]).is_held_by_transaction(&partition()), expected, "{why}");
    }
    assert_eq!(causes([at(60).stable_up_to(60)]), [], "the member is not to blame");
}

#[test]
fn records_beyond_a_still_watermark_point_at_the_replicas() {
    let mut held = at(100);
    Arc::make_mut(&mut held.layout).log_ends.insert(partition(), Offset(105));
    assert!(watch([held.clone(), held]).is_held_by_replica(&partition()));
    assert!(!watch([at(100)]).is_held_by_replica(&partition()));
}

#[test]
fn a_job_that_never_joins_is_not_called_stalled() {
    let job = |first, last| diagnose(Application::SelfAssigned, 6, [first, last].map(|it| at(it).without_members()));
    assert_eq!(job(50, 50), (Status::Unknown, vec![Cause::SelfAssigned]));
    assert_eq!(job(50, 60), (Status::Moving, vec![]));
    assert_eq!(job(100, 100), (Status::CaughtUp, vec![]));
    assert!(watch([at(50).without_members()]).is_in_doubt(), "it may use the name of a group that had members");
}

#[test]
fn streams_and_connect_are_given_their_time_to_commit() {
    let sink = || Application::ConnectSink("to-s3".into());
    for (application, seconds, expected) in [
        (Application::Consumers, 6, Status::Stalled),
        (Application::Streams, 6, Status::Unknown),
        (Application::Streams, 35, Status::Stalled),
        (sink(), 35, Status::Unknown),
        (sink(), 65, Status::Stalled),
    ] {
        assert_eq!(diagnose(application, seconds, [at(50), at(50)]).0, expected, "{seconds} s");
    }
}

#[test]
fn members_with_nothing_assigned_are_not_caught_up() {
    let mut idle = at(100);
    idle.lag.partitions.clear();
    for sample in [idle, at(100).in_state("NotReady")] {
        assert_eq!(diagnose(Application::Streams, 6, [sample]), (Status::Stalled, vec![Cause::Unassigned]));
    }
}

#[test]
fn an_empty_partition_needs_no_commit() {
    let empty = at(100).with(|partition_lag| partition_lag.committed = None);
    assert!(!watch([empty.clone()]).is_in_doubt());
    assert_eq!(diagnose(Application::Consumers, 6, [empty]), (Status::CaughtUp, vec![]));
}

#[test]
fn without_the_right_to_read_offsets_decide() {
    let judge = |first, last| diagnose(Application::Consumers, 6, [first, last].map(|it| at(it).without_read()));
    let silent = vec![Cause::NotCommitting(member().id)];
    assert_eq!(judge(50, 50), (Status::Stalled, silent.clone()));
    assert_eq!(judge(50, 60), (Status::Moving, vec![]));
    assert_eq!(judge(99, 99), (Status::Unknown, silent), "the last offset may be a marker");
    assert_eq!(causes([at(60).stable_up_to(60).without_read()]), [], "the member is not to blame");
}
