//! The steps that scenarios are made of, and a partition's state as a line of text.

use kelpie_metadata::Partition;
use kelpie_metadata::records::ConfigRecord;
use kelpie_wire::messages::alter_partition::{AlterPartitionRequest, BrokerState, PartitionData, TopicData};
use kelpie_wire::messages::alter_partition_reassignments::{self as moves, AlterPartitionReassignmentsRequest};
use kelpie_wire::messages::broker_heartbeat::BrokerHeartbeatRequest;
use kelpie_wire::messages::broker_registration::BrokerRegistrationRequest;
use kelpie_wire::messages::elect_leaders::{ElectLeadersRequest, TopicPartitions};
use kelpie_wire::messages::incremental_alter_configs::{Alteration, IncrementalAlterConfigsRequest, Resource};
use kelpie_wire::messages::report_log_ends::{LogReport, ReportLogEndsRequest, ReportLogEndsResponse};
use kelpie_wire::messages::unregister_broker::UnregisterBrokerRequest;
use kelpie_wire::{ErrorCode, LeaderEpoch, NodeId, Offset, Uuid};

use crate::decide::fixture::{Cluster, outdated_registration, registration};
use crate::decide::upkeep;

pub(super) const BROKERS: u8 = 5;

#[derive(Debug, Clone, Copy)]
pub(super) enum Step<'a> {
    /// The broker's session runs out.
    Fence(u8),
    /// It is heard from again, in the same life.
    Unfence(u8),
    /// It does a controlled shutdown, and comes back.
    Restart(u8),
    /// It comes back without what it had not synced.
    Crash(u8),
    /// It does a controlled shutdown, and comes back on a copy of its disks.
    Copied(u8),
    /// It comes back with empty disks.
    NewDisks(u8),
    /// It comes back with one disk of its two empty.
    OneNewDisk(u8),
    Unregister(u8),
    /// It stops reporting its log, until it starts again.
    Mute(u8),
    /// Its log has this last epoch, or -1 for none, and this end. Until then, a lower id has a longer log.
    Holds(u8, i32, i64),
    Unreadable(u8),
    Missing(u8),
    /// The leader asks for this ISR.
    InSync(&'a [u8]),
    MinInSync(usize),
    AllowUnclean,
    ElectPreferred,
    ElectUnclean,
    Balance,
    Move(&'a [u8]),
    Cancel,
}

impl Cluster {
    /// Has topic `t`, of one partition.
    pub(super) fn with_partition(replicas: &[i32], min_in_sync: usize) -> Self {
        let mut cluster = Self::of(BROKERS).with_topic("t", &[replicas]);
        cluster.take(Step::MinInSync(min_in_sync));
        cluster
    }

    pub(super) fn partition(&self) -> &Partition {
        &self.image.topic("t").unwrap().partitions[0]
    }

    /// Takes steps that must all be accepted.
    #[track_caller]
    pub(super) fn after(mut self, steps: &[Step<'_>]) -> Self {
        for &step in steps {
            assert_eq!(self.take(step), ErrorCode::NONE, "{step:?} of {steps:?}, at {}", self.state());
        }
        self
    }

    /// Takes a step, after which the live brokers report their logs.
    pub(super) fn take(&mut self, step: Step<'_>) -> ErrorCode {
        let code = self.take_alone(step);
        for id in 1..=BROKERS {
            if self.image.live_broker(node(id)).is_some() && !self.muted.contains(&id) {
                assert_eq!(self.report(self.log_report(id)).error_code, ErrorCode::NONE);
            }
        }
        code
    }

    /// What a broker sends once the partition has long been without a leader.
    pub(super) fn log_report(&self, id: u8) -> ReportLogEndsRequest {
        let Partition { leader_epoch, partition_epoch, .. } = *self.partition();
        let log = self.logs.get(&id).cloned().unwrap_or_else(|| log_to(0, (10 - id).into()));
        let topic_id = self.image.topic("t").unwrap().id;
        let partitions = vec![LogReport { topic_id, leader_epoch, partition_epoch, leaderless_ms: 60_000, ..log }];
        ReportLogEndsRequest { broker_id: node(id), broker_epoch: self.heartbeat(id).broker_epoch, partitions }
    }

    pub(super) fn report(&mut self, request: ReportLogEndsRequest) -> ReportLogEndsResponse {
        self.log_reports.note(&self.image, &request);
        self.run(request)
    }

    fn set_log(&mut self, id: u8, log: LogReport) -> ErrorCode {
        self.logs.insert(id, log);
        ErrorCode::NONE
    }

    fn take_alone(&mut self, step: Step<'_>) -> ErrorCode {
        match step {
            Step::Mute(id) => {
                self.muted.insert(id);
                ErrorCode::NONE
            }
            Step::Holds(id, epoch, end) => self.set_log(id, log_to(epoch, end)),
            Step::Unreadable(id) => self.set_log(id, LogReport { log_state: LogReport::UNREADABLE, ..log_to(-1, 0) }),
            Step::Missing(id) => self.set_log(id, LogReport { log_state: LogReport::MISSING, ..log_to(-1, 0) }),
            Step::Fence(id) => {
                let BrokerHeartbeatRequest { broker_id, broker_epoch, .. } = self.heartbeat(id);
                self.carry_out(|context| upkeep::fence(context, broker_id, broker_epoch));
                ErrorCode::NONE
            }
            Step::Unfence(id) => self.run(self.heartbeat(id)).error_code,
            Step::Restart(id) | Step::Copied(id) => {
                self.run(BrokerHeartbeatRequest { want_shut_down: true, ..self.heartbeat(id) });
                let previous_broker_epoch = self.heartbeat(id).broker_epoch;
                let is_copy = matches!(step, Step::Copied(_));
                self.start(BrokerRegistrationRequest { previous_broker_epoch, is_copy, ..self.next_life(id) })
            }
            Step::Crash(id) => self.start(self.next_life(id)),
            Step::NewDisks(id) => {
                if self.image.broker(node(id)).is_some() {
                    self.take_alone(Step::Fence(id));
                }
                self.set_log(id, log_to(-1, 0));
                self.start(BrokerRegistrationRequest { log_dirs: vec![self.unused_id()], ..self.next_life(id) })
            }
            Step::OneNewDisk(id) => {
                let mut registration = self.next_life(id);
                registration.log_dirs[1] = self.unused_id();
                self.start(registration)
            }
            Step::Unregister(id) => self.run(UnregisterBrokerRequest { broker_id: node(id) }).error_code,
            Step::InSync(ids) => self.run(self.proposal(ids)).topics[0].partitions[0].error_code,
            Step::MinInSync(count) => self.configure("min.insync.replicas", &count.to_string()),
            Step::AllowUnclean => self.configure("unclean.leader.election.enable", "true"),
            Step::ElectPreferred => self.elect(0),
            Step::ElectUnclean => self.elect(1),
            Step::Balance => {
                self.carry_out(upkeep::balance_leaders);
                ErrorCode::NONE
            }
            Step::Move(ids) => self.run(reassignment(Some(ids))).responses[0].partitions[0].error_code,
            Step::Cancel => self.run(reassignment(None)).responses[0].partitions[0].error_code,
        }
    }

    /// Such as `on 312 +3 -2, led by 1, isr 1, elr 2`. Brokers are digits, and a list that is empty is left out.
    pub(super) fn state(&self) -> String {
        let Partition { replicas, adding, removing, leader, isr, elr, last_known_elr, .. } = self.partition();
        let last_known_elr = &Vec::from_iter(last_known_elr.iter().copied().filter(|_| leader.is_none()));
        let leader = Vec::from_iter(*leader);
        let labels = ["on ", " +", " -", ", led by ", ", isr ", ", elr ", ", last "];
        let lists = labels.iter().zip([replicas, adding, removing, &leader, isr, elr, last_known_elr]);
        let show =
            |(label, ids): (&&str, &Vec<NodeId>)| ids.iter().fold(label.to_string(), |text, id| format!("{text}{id}"));
        lists.filter(|(_, ids)| !ids.is_empty()).map(show).collect()
    }

    /// What the leader sends to ask for an ISR.
    pub(super) fn proposal(&self, ids: &[u8]) -> AlterPartitionRequest {
        let epoch_of = |id| self.image.broker(id).map_or(-1, |broker| broker.epoch);
        let member = |&id: &u8| BrokerState { broker_id: node(id), broker_epoch: epoch_of(node(id)) };
        let Partition { leader, leader_epoch, partition_epoch, .. } = *self.partition();
        let new_isr_with_epochs = ids.iter().map(member).collect();
        let partitions =
            vec![PartitionData { leader_epoch, partition_epoch, new_isr_with_epochs, ..Default::default() }];
        let (broker_id, topic_id) = (leader.unwrap(), self.image.topic("t").unwrap().id);
        AlterPartitionRequest {
            broker_id,
            broker_epoch: epoch_of(broker_id),
            topics: vec![TopicData { topic_id, partitions }],
        }
    }

    fn next_life(&self, id: u8) -> BrokerRegistrationRequest {
        let log_dirs = self.image.broker(node(id)).map(|broker| broker.log_dirs.clone()).unwrap_or_default();
        let registration = if self.image.has_kelpie_version(1) { registration } else { outdated_registration };
        BrokerRegistrationRequest { incarnation_id: self.unused_id(), log_dirs, ..registration(id, 0) }
    }

    fn unused_id(&self) -> Uuid {
        Uuid((self.image.end_offset().0 as u128 + 1000).to_be_bytes())
    }

    fn start(&mut self, registration: BrokerRegistrationRequest) -> ErrorCode {
        let id = registration.broker_id.0 as u8;
        assert_eq!(self.run(registration).error_code, ErrorCode::NONE);
        self.muted.remove(&id);
        self.take_alone(Step::Unfence(id))
    }

    fn configure(&mut self, name: &str, value: &str) -> ErrorCode {
        let configs = vec![Alteration { name: name.into(), config_operation: 0, value: Some(value.into()) }];
        let resources = vec![Resource { resource_type: ConfigRecord::TOPIC, resource_name: "t".into(), configs }];
        let response = self.run(IncrementalAlterConfigsRequest { resources, validate_only: false });
        self.carry_out(|context| upkeep::obey_settings_of(context, &[(ConfigRecord::TOPIC, "t".into())]));
        response.responses[0].error_code
    }

    fn elect(&mut self, election_type: i8) -> ErrorCode {
        let topic_partitions = Some(vec![TopicPartitions { topic: "t".into(), partitions: vec![0] }]);
        let response = self.run(ElectLeadersRequest { election_type, topic_partitions, ..Default::default() });
        response.replica_election_results[0].partition_result[0].error_code
    }
}

fn log_to(epoch: i32, end: i64) -> LogReport {
    LogReport { last_epoch: (epoch >= 0).then_some(LeaderEpoch(epoch)), end_offset: Offset(end), ..Default::default() }
}

pub(super) fn node(id: u8) -> NodeId {
    NodeId(id.into())
}

pub(super) fn reassignment(target: Option<&[u8]>) -> AlterPartitionReassignmentsRequest {
    let replicas = target.map(|ids| ids.iter().copied().map(node).collect());
    let partitions = vec![moves::Partition { partition_index: 0, replicas }];
    AlterPartitionReassignmentsRequest {
        topics: vec![moves::Topic { name: "t".into(), partitions }],
        ..Default::default()
    }
}
