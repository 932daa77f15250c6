//! The same group in a series of looks, each at some second.

use std::time::Duration;

use kelpie_wire::ProducerId;
use tokio::time::Instant;

use super::{at, member, partition, verdict};
use crate::Application;
use crate::survey::Each;
use crate::why::sample::Sample;
use crate::why::window::Window;
use crate::why::{Cause, Diagnosis, Holder, Status};

const TOO_SOON: (Status, Vec<Cause>) = (Status::Unknown, vec![]);
const HOLDER: Holder = Holder::Hanging(ProducerId(7));

/// The diagnosis at each look. Some other group is always held by a transaction in the partition.
fn diagnoses(application: Application, looks: impl IntoIterator<Item = (u64, Sample)>) -> Vec<Diagnosis> {
    let start = Instant::now();
    let mut window = Window::default();
    let diagnose = |(second, sample)| {
        let evidence = window.push(sample, application.clone(), start + Duration::from_secs(second));
        evidence.diagnose(&[(partition(), HOLDER)].into(), &Each::new())
    };
    looks.into_iter().map(diagnose).collect()
}

fn after(looks: impl IntoIterator<Item = (u64, Sample)>) -> (Status, Vec<Cause>) {
    verdict(diagnoses(Application::Consumers, looks).pop().unwrap())
}

#[test]
fn a_cause_that_needs_time_is_held_back_until_it_has_lasted() {
    for (sample, cause) in [
        (at(50), Cause::NotCommitting(member().id)),
        (at(50).without_members(), Cause::NoMembers),
        (at(60).stable_up_to(60), Cause::OpenTransaction(HOLDER)),
        (at(100).in_state("PreparingRebalance"), Cause::Rebalancing(1)),
        (at(100).in_state("NotReady"), Cause::Unassigned),
    ] {
        let until = |last| after((0..=last).map(|second| (second, sample.clone())));
        assert_eq!([until(0), until(5)], [TOO_SOON; 2], "{cause:?}");
        assert_eq!([until(6), until(100)], [(); 2].map(|()| (Status::Stalled, vec![cause.clone()])));
    }
}

#[test]
fn what_one_look_proves_is_told_at_once() {
    assert_eq!(after([(0, at(3))]), (Status::Stalled, vec![Cause::CommitDeleted]));
    assert_eq!(after([(0, at(120))]), (Status::Stalled, vec![Cause::CommitBeyondEnd]));
    assert_eq!(after([(0, at(100))]), (Status::CaughtUp, vec![]));
    assert_eq!(after([(0, at(100).without_members())]), (Status::CaughtUp, vec![Cause::NoMembers]));
    assert_eq!(after([(0, at(50)), (2, at(51))]), (Status::Moving, vec![]));
}

#[test]
fn a_group_that_commits_as_often_as_its_kind_does_is_never_stalled_and_is_found_once_it_stops() {
    let sink = Application::ConnectSink("to-s3".into());
    for (application, interval, length) in
        [(Application::Consumers, 5, 6), (Application::Streams, 30, 36), (sink, 60, 66)]
    {
        let stop = 10 * interval;
        let looks = (0..stop + 2 * length).map(|second| (second, at(20 + (second.min(stop) / interval) as i64)));
        let diagnoses = diagnoses(application, looks);
        let found = diagnoses.iter().position(|it| it.status() == Status::Stalled).unwrap() as u64;
        assert!((length..=length * 4 / 3).contains(&(found - stop)), "{interval} s: {found}");
        assert!(diagnoses.iter().all(|it| it.watched.as_secs() <= length * 4 / 3), "older looks are dropped");
    }
}

#[test]
fn a_rebalance_counts_only_while_it_lasts() {
    let rebalancing = || at(100).in_state("PreparingRebalance");
    assert_eq!(after([(0, at(100)), (10, rebalancing())]), TOO_SOON);
    assert_eq!(after([(0, rebalancing()), (3, at(100)), (6, rebalancing())]), TOO_SOON);
    let after_one = |last| after([(0, at(50)), (2, at(50).in_state("Reconciling")), (4, at(50)), (last, at(50))]).1;
    assert_eq!(after_one(6), [Cause::Rebalancing(1)]);
    assert_eq!(after_one(10), [Cause::NotCommitting(member().id)]);
}

#[test]
fn a_group_that_has_gone_back_starts_afresh() {
    assert_eq!(after([(0, at(50)), (5, at(80)), (6, at(50))]), TOO_SOON, "it was rewound");
    let uncommitted = || at(10).with(|partition_lag| partition_lag.committed = None);
    assert_eq!(after([(0, uncommitted()), (5, at(80)), (6, uncommitted())]), TOO_SOON, "it lost its commit");
    let in_epoch = |epoch| {
        let mut sample = at(50);
        sample.lag.group.epoch = Some(epoch);
        sample
    };
    assert_eq!(after([(0, in_epoch(9)), (6, in_epoch(1))]), TOO_SOON, "it was made again");
}

#[test]
fn members_that_leave_are_not_taken_for_a_job_that_never_joins() {
    let left = || at(60).without_members();
    assert_eq!(after([(0, at(50)), (6, left())]), TOO_SOON);
    let stalled = (Status::Stalled, vec![Cause::NoMembers]);
    assert_eq!(after([(0, at(50)), (6, left()), (12, left())]), stalled);
    assert_eq!(after([(0, left()), (3, at(60)), (6, left())]), stalled, "it keeps crashing");
}
