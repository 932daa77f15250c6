//! Streams groups: their limits and their expiry, and seeded runs of threads that lose answers, crash and restart.

use std::collections::BTreeSet;
use std::time::Duration;

use kelpie_wire::batch::{Producer, TxnResult};
use kelpie_wire::messages::offset_commit::{self, OffsetCommitRequest};
use kelpie_wire::messages::streams_group_describe::{DescribedGroup, Endpoint, TaskIds, TopicInfo};
use kelpie_wire::messages::streams_group_heartbeat::{
    Status, StreamsGroupHeartbeatRequest as Request, StreamsGroupHeartbeatResponse as Response, Subtopology, Topology,
};
use kelpie_wire::messages::txn_offset_commit::{self, TxnOffsetCommitRequest};
use kelpie_wire::{ErrorCode, Offset, Str};

use crate::host::{GROUP, Host, RETENTION_SECONDS, client};

type Task = (Str, i32);

fn host() -> Host {
    Host::with(|settings| settings.streams.initial_rebalance_delay = Duration::ZERO)
}

fn reading(id: usize, topic: &str) -> Subtopology {
    Subtopology { subtopology_id: id.to_string().into(), source_topics: vec![topic.into()], ..Default::default() }
}

fn internal(name: &str) -> Vec<TopicInfo> {
    vec![TopicInfo { name: name.into(), ..Default::default() }]
}

/// Counts `t` through a repartition topic, and also reads `u` without state.
fn counting() -> Vec<Subtopology> {
    let (repartition_source_topics, state_changelog_topics) = (internal("shuffled"), internal("counts"));
    vec![
        Subtopology { repartition_sink_topics: vec!["shuffled".into()], ..reading(0, "t") },
        Subtopology {
            subtopology_id: "1".into(),
            repartition_source_topics,
            state_changelog_topics,
            ..Default::default()
        },
        reading(2, "u"),
    ]
}

fn joining(id: &str, process: &str, subtopologies: Vec<Subtopology>) -> Request {
    Request {
        group_id: GROUP.into(),
        member_id: id.into(),
        rebalance_timeout_ms: 30_000,
        process_id: Some(process.into()),
        topology: Some(Topology { epoch: 0, subtopologies }),
        active_tasks: Some(Vec::new()),
        standby_tasks: Some(Vec::new()),
        warmup_tasks: Some(Vec::new()),
        ..Default::default()
    }
}

/// Makes a request the one that follows an answer.
fn follow(next: &mut Request, response: Response) {
    (next.member_epoch, next.topology) = (response.member_epoch, None);
    next.endpoint_information_epoch = response.endpoint_information_epoch;
    if response.active_tasks.is_some() {
        (next.active_tasks, next.standby_tasks) = (response.active_tasks, response.standby_tasks);
    }
}

fn tasks(list: &[TaskIds]) -> impl Iterator<Item = Task> {
    list.iter().flat_map(|ids| ids.partitions.iter().map(|&partition| (ids.subtopology_id.clone(), partition)))
}

impl Host {
    /// Creates the internal topics that the heartbeat calls for.
    fn streams_beat(&mut self, request: &Request) -> Response {
        let (response, missing) = self.step(|groups, step| groups.streams_heartbeat(request, client(1), step));
        missing.iter().for_each(|topic| self.create_topic(&topic.name, topic.num_partitions as usize));
        response
    }

    fn describe_streams(&self) -> DescribedGroup {
        self.groups.describe_streams(GROUP, false, &self.image)
    }
}

/// One seed's run. Each thread is its next heartbeat.
struct Run {
    seed: u64,
    random: fastrand::Rng,
    host: Host,
    threads: Vec<Request>,
    started: usize,
}

impl Run {
    fn start_thread(&mut self, process: &str, instance_id: Option<Str>) {
        self.started += 1;
        let user_endpoint = Some(Endpoint { host: process.into(), port: 80 });
        let request = joining(&format!("m{}", self.started), process, counting());
        self.threads.push(Request { instance_id, user_endpoint, ..request });
    }

    fn beat(&mut self, index: usize, loses_answer: bool) {
        let response = self.host.streams_beat(&self.threads[index]);
        let thread = &mut self.threads[index];
        match response.error_code {
            _ if loses_answer => {}
            ErrorCode::NONE => follow(thread, response),
            ErrorCode::FENCED_MEMBER_EPOCH | ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::GROUP_ID_NOT_FOUND => {
                let again = joining(&thread.member_id, thread.process_id.as_ref().unwrap(), counting());
                *thread = Request { instance_id: thread.instance_id.take(), ..again };
            }
            code => panic!("seed {}: {code}", self.seed),
        }
    }

    fn stop_thread(&mut self, index: usize) {
        let thread = self.threads.swap_remove(index);
        if thread.instance_id.is_some() {
            let (process, instance_id) = (thread.process_id.clone().unwrap(), thread.instance_id.clone());
            self.host.streams_beat(&Request { member_epoch: -2, topology: None, ..thread });
            self.start_thread(&process, instance_id);
        } else if self.random.bool() {
            self.host.streams_beat(&Request { member_epoch: -1, topology: None, ..thread });
        }
    }

    fn fail_over(&mut self) {
        let before = self.host.describe_streams();
        if self.random.bool() {
            self.host.compact();
        }
        self.host.reload();
        assert_eq!(self.host.describe_streams(), before, "seed {}", self.seed);
    }

    fn step(&mut self) {
        let index = self.random.usize(..self.threads.len().max(1));
        match self.random.u8(..40) {
            0..=2 if self.threads.len() < 7 => {
                let instance_id = (self.random.u8(..4) == 0).then(|| format!("i{}", self.started).into());
                let process = self.random.u8(..3).to_string();
                self.start_thread(&process, instance_id);
            }
            3 | 4 => self.fail_over(),
            5 => self.host.wait(self.random.u64(..25)),
            6 => self.host.configure_group("streams.num.standby.replicas", Some(&self.random.u8(..3).to_string())),
            7 if self.random.bool() => self.host.add_partition("u"),
            8 if self.host.image.topic("counts").is_some() && self.random.u8(..4) == 0 => {
                self.host.delete_topic("counts");
            }
            _ if self.threads.is_empty() => {}
            9 | 10 => self.stop_thread(index),
            roll => self.beat(index, roll < 15),
        }
    }

    /// Goes by what the threads believe, apart from those that were removed and have yet to hear of it.
    fn check_holders(&self) {
        let members = BTreeSet::from_iter(self.host.describe_streams().members.into_iter().map(|it| it.member_id));
        let (mut owned, mut held) = (BTreeSet::new(), BTreeSet::new());
        for thread in self.threads.iter().filter(|thread| members.contains(&thread.member_id)) {
            let [active, standby] = [&thread.active_tasks, &thread.standby_tasks].map(|it| it.as_deref().unwrap());
            for task in tasks(active) {
                assert!(owned.insert(task.clone()), "seed {}: {task:?} has two owners", self.seed);
            }
            for task in BTreeSet::from_iter(tasks(active).chain(tasks(standby))) {
                assert!(
                    held.insert((&thread.process_id, task.clone())),
                    "seed {}: a process has {task:?} twice",
                    self.seed
                );
            }
        }
    }
}

#[test]
fn no_task_ever_has_two_owners_and_the_log_gives_the_same_group() {
    for seed in 0..150 {
        let mut run =
            Run { seed, random: fastrand::Rng::with_seed(seed), host: host(), threads: Vec::new(), started: 0 };
        for (name, partitions) in [("u", 2), ("shuffled", 4), ("counts", 4)] {
            run.host.create_topic(name, partitions);
        }
        run.start_thread("0", None);
        for _ in 0..300 {
            run.step();
            run.check_holders();
        }

        // Left alone, the group settles, and each thread has its target.
        run.start_thread("0", None);
        for _ in 0..20 {
            for index in 0..run.threads.len() {
                run.beat(index, false);
                run.check_holders();
            }
            run.host.wait(5);
        }
        let group = run.host.describe_streams();
        assert_eq!((&*group.group_state, group.members.len()), ("Stable", run.threads.len()), "seed {seed}");
        for thread in &run.threads {
            let target = &group.members.iter().find(|it| it.member_id == thread.member_id).unwrap().target_assignment;
            assert_eq!(thread.active_tasks.as_ref(), Some(&target.active_tasks), "seed {seed}");
            assert_eq!(thread.standby_tasks.as_ref(), Some(&target.standby_tasks), "seed {seed}");
        }
        let active = group.members.iter().flat_map(|member| tasks(&member.assignment.active_tasks)).count();
        assert_eq!(active, 8 + run.host.image.topic("u").unwrap().partitions.len(), "seed {seed}");
    }
}

#[test]
fn a_topology_beyond_the_limits_is_refused_and_leaves_nothing() {
    let invalid = ErrorCode::STREAMS_INVALID_TOPOLOGY;
    let naming = |count: usize, length: usize| {
        let source_topics = (0..count).map(|number| format!("{number:0length$}").into()).collect();
        vec![Subtopology { source_topics, ..reading(0, "t") }]
    };
    for (why, subtopologies, expected) in [
        ("subtopologies", (0..1001).map(|id| reading(id, "t")).collect(), invalid),
        ("topics", naming(10_001, 5), invalid),
        ("bytes", naming(10_000, 200), ErrorCode::UNKNOWN_SERVER_ERROR),
        ("a long id", vec![Subtopology { subtopology_id: "x".repeat(256).into(), ..reading(0, "t") }], invalid),
        ("an id twice", vec![reading(0, "t"), reading(0, "u")], invalid),
    ] {
        let mut host = host();
        assert_eq!(host.streams_beat(&joining("a", "p", subtopologies)).error_code, expected, "{why}");
        assert_eq!((host.state(), host.log.len()), ("none".into(), 0), "{why}");
    }
}

#[test]
fn a_topology_with_too_many_tasks_gets_neither_tasks_nor_topics() {
    let mut huge = counting();
    huge[1].repartition_source_topics[0].partitions = i32::MAX;
    for subtopologies in [huge, (0..1000).map(|id| reading(id, "u")).collect()] {
        let mut host = host();
        host.create_topic("u", 101);
        let statuses = host.streams_beat(&joining("a", "p", subtopologies)).status.unwrap();
        assert_eq!(statuses[0].status_code, Status::INCORRECTLY_PARTITIONED_TOPICS);
        assert_eq!((&*host.state(), host.image.topics().count()), ("streams NotReady", 2));
    }
}

#[test]
fn one_member_can_have_as_many_tasks_as_the_limit_allows() {
    let mut host = host();
    host.create_topic("u", 100);
    let response = host.streams_beat(&joining("a", "p", (0..1000).map(|id| reading(id, "u")).collect()));
    assert_eq!(tasks(&response.active_tasks.unwrap()).count(), 100_000);
    host.reload();
    assert_eq!(host.state(), "streams Stable");
}

#[test]
fn a_transaction_commits_only_for_a_member_that_still_has_the_task() {
    let (mut host, mut first) = (host(), joining("a", "p", vec![reading(0, "t")]));
    let response = host.streams_beat(&first);
    let epoch = response.member_epoch;
    follow(&mut first, response);
    host.streams_beat(&joining("b", "q", vec![reading(0, "t")]));
    for _ in 0..2 {
        let response = host.streams_beat(&first);
        follow(&mut first, response);
    }
    let commit = |(member_id, partition_index): (&str, i32)| {
        let partitions = vec![txn_offset_commit::Partition { partition_index, ..Default::default() }];
        let request = TxnOffsetCommitRequest {
            group_id: GROUP.into(),
            member_id: member_id.into(),
            generation_id_or_member_epoch: epoch,
            topics: vec![txn_offset_commit::Topic { name: "t".into(), partitions, ..Default::default() }],
            ..Default::default()
        };
        let response = host.step(|groups, step| groups.commit_transactional_offsets(&request, client(5), step));
        response.topics[0].partitions[0].error_code
    };
    let codes = [("a", 0), ("a", 3), ("c", 0)].map(commit);
    assert_eq!(codes, [ErrorCode::NONE, ErrorCode::ILLEGAL_GENERATION, ErrorCode::UNKNOWN_MEMBER_ID]);
    assert_eq!(host.groups.committed().count(), 0);
    let TxnOffsetCommitRequest { producer_id: id, producer_epoch: epoch, .. } = Default::default();
    host.end_transaction(Producer { id, epoch }, TxnResult::Commit);
    assert!(host.groups.committed().map(|(.., partition, _)| partition).eq([0]));
}

#[test]
fn a_full_group_takes_no_new_member() {
    let mut host = Host::with(|settings| settings.streams.max_size = 1);
    let codes = ["a", "b", "a"].map(|id| host.streams_beat(&joining(id, "p", vec![reading(0, "t")])).error_code);
    assert_eq!(codes, [ErrorCode::NONE, ErrorCode::GROUP_MAX_SIZE_REACHED, ErrorCode::NONE]);
}

#[test]
fn a_new_coordinator_sends_the_endpoints_and_asks_for_the_description_again() {
    let mut host = host();
    let user_endpoint = Some(Endpoint { host: "h".into(), port: 80 });
    let mut next = Request { user_endpoint, ..joining("a", "p", vec![reading(0, "t")]) };
    for _ in 0..2 {
        for expected in [true, false] {
            let response = host.streams_beat(&next);
            assert_eq!(response.partitions_by_user_endpoint.is_some(), expected);
            assert_eq!(response.topology_description_required, expected);
            follow(&mut next, response);
        }
        host.reload();
    }
}

#[test]
fn offsets_expire_once_the_members_have_gone_and_the_group_goes_with_them() {
    let (mut host, mut next) = (host(), joining("a", "p", vec![reading(0, "t")]));
    let response = host.streams_beat(&next);
    follow(&mut next, response);
    let partitions = vec![offset_commit::Partition { committed_offset: Offset(7), ..Default::default() }];
    let commit = OffsetCommitRequest {
        group_id: GROUP.into(),
        member_id: "a".into(),
        generation_id_or_member_epoch: next.member_epoch,
        topics: vec![offset_commit::Topic { name: "t".into(), partitions, ..Default::default() }],
        ..Default::default()
    };
    host.step(|groups, step| groups.commit_offsets(&commit, client(9), step));
    for _ in 0..RETENTION_SECONDS / 20 {
        host.wait(40);
        host.streams_beat(&next);
    }
    assert_eq!((host.groups.census(), host.groups.committed().count()), ([(("streams", "Stable"), 1)].into(), 1));
    host.wait(120);
    assert_eq!(host.state(), "none");
    host.compact();
    assert!(host.log.is_empty(), "{:?}", host.log);
}
