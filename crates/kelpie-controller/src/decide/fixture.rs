//! A cluster for tests of decisions, in which every decision commits at once.

use std::collections::{BTreeMap, BTreeSet};

use kelpie_metadata::records::{FeatureLevelRecord, Record};
use kelpie_metadata::{
    FEATURES_OF_KELPIE_VERSION_1, Image, KELPIE_VERSION, KELPIE_VERSION_FEATURE, METADATA_VERSION,
    METADATA_VERSION_FEATURE,
};
use kelpie_settings::Settings;
use kelpie_wire::messages::broker_heartbeat::BrokerHeartbeatRequest;
use kelpie_wire::messages::broker_registration::{BrokerRegistrationRequest, Feature};
use kelpie_wire::messages::create_topics::{Assignment, CreateTopicsRequest, NewTopic};
use kelpie_wire::messages::report_log_ends::LogReport;
use kelpie_wire::{NodeId, Uuid};

use super::{Context, Decision, LogReports, Operation, upkeep};

const CLUSTER_ID: &str = "cluster";

#[derive(Clone)]
pub(super) struct Cluster {
    pub(super) image: Image,
    pub(super) settings: Settings,
    pub(super) log_reports: LogReports,
    /// What each broker would say of its log in a scenario, where that has been set.
    pub(super) logs: BTreeMap<u8, LogReport>,
    /// The brokers that say nothing.
    pub(super) muted: BTreeSet<u8>,
}

impl Cluster {
    /// So many brokers, numbered from 1 and unfenced.
    pub(super) fn of(brokers: u8) -> Self {
        let mut cluster = Self::registered(brokers, registration);
        cluster.carry_out(upkeep::raise_kelpie_version);
        cluster
    }

    /// The same, of a release that has no `kelpie.version`.
    pub(super) fn outdated(brokers: u8) -> Self {
        Self::registered(brokers, outdated_registration)
    }

    fn registered(brokers: u8, registration: fn(u8, u8) -> BrokerRegistrationRequest) -> Self {
        let mut cluster = Self {
            image: Image::default(),
            settings: Settings::new([]).unwrap().0,
            log_reports: LogReports::default(),
            logs: BTreeMap::new(),
            muted: BTreeSet::new(),
        };
        let level = FeatureLevelRecord { name: METADATA_VERSION_FEATURE.into(), feature_level: METADATA_VERSION };
        cluster.image.apply(level.into()).unwrap();
        for id in 1..=brokers {
            cluster.run(registration(id, 0));
            cluster.run(cluster.heartbeat(id));
        }
        cluster
    }

    pub(super) fn with_topic(mut self, name: &str, replicas: &[&[i32]]) -> Self {
        self.run(CreateTopicsRequest { topics: vec![assigned(name, replicas)], ..Default::default() });
        self
    }

    pub(super) fn run<O: Operation>(&mut self, request: O) -> O::Response {
        match request.decide(&mut self.context()) {
            Ok(Decision { records, reply }) => {
                records.into_iter().for_each(|record| self.image.apply(record).unwrap());
                reply
            }
            Err(refusal) => request.refuse(&refusal),
        }
    }

    pub(super) fn carry_out(&mut self, decide: impl FnOnce(&Context<'_>) -> Vec<Record>) {
        decide(&self.context()).into_iter().for_each(|record| self.image.apply(record).unwrap());
    }

    pub(super) fn context(&self) -> Context<'_> {
        let random = fastrand::Rng::with_seed(self.image.end_offset().0 as u64);
        Context {
            image: &self.image,
            settings: &self.settings,
            cluster_id: CLUSTER_ID,
            log_reports: &self.log_reports,
            is_controller: &|_| false,
            authorizer: Default::default(),
            random,
        }
    }

    /// The heartbeat of a broker that is caught up and wants to serve.
    pub(super) fn heartbeat(&self, id: u8) -> BrokerHeartbeatRequest {
        let broker = self.image.broker(NodeId(id.into())).unwrap();
        BrokerHeartbeatRequest {
            broker_id: broker.id,
            broker_epoch: broker.epoch,
            current_metadata_offset: self.image.last_offset().unwrap().0,
            ..Default::default()
        }
    }

    /// The leader, leader epoch and in-sync replicas of a topic's first partition.
    pub(super) fn leadership(&self, topic: &str) -> (Option<i32>, i32, Vec<i32>) {
        let partition = &self.image.topic(topic).unwrap().partitions[0];
        (partition.leader.map(|id| id.0), partition.leader_epoch.0, partition.isr.iter().map(|id| id.0).collect())
    }
}

/// The registration of a broker with two directories.
pub(super) fn registration(id: u8, incarnation: u8) -> BrokerRegistrationRequest {
    let mut request = outdated_registration(id, incarnation);
    for (name, level) in [(KELPIE_VERSION_FEATURE, KELPIE_VERSION)].into_iter().chain(FEATURES_OF_KELPIE_VERSION_1) {
        request.features.push(Feature { name: name.into(), min_supported_version: 0, max_supported_version: level });
    }
    request
}

/// The same, from a release that has no `kelpie.version`.
pub(super) fn outdated_registration(id: u8, incarnation: u8) -> BrokerRegistrationRequest {
    let (name, level) = (METADATA_VERSION_FEATURE.into(), METADATA_VERSION);
    BrokerRegistrationRequest {
        broker_id: NodeId(id.into()),
        cluster_id: CLUSTER_ID.into(),
        incarnation_id: Uuid([incarnation; 16]),
        features: vec![Feature { name, min_supported_version: level, max_supported_version: level }],
        log_dirs: vec![Uuid([100 + id; 16]), Uuid([200 + id; 16])],
        ..Default::default()
    }
}

pub(super) fn counted(name: &str, num_partitions: i32, replication_factor: i16) -> NewTopic {
    NewTopic { name: name.into(), num_partitions, replication_factor, ..Default::default() }
}

pub(super) fn assigned(name: &str, replicas: &[&[i32]]) -> NewTopic {
    let assignment = |(ids, partition_index): (&&[i32], i32)| Assignment {
        partition_index,
        broker_ids: ids.iter().copied().map(NodeId).collect(),
    };
    NewTopic { assignments: replicas.iter().zip(0..).map(assignment).collect(), ..counted(name, -1, -1) }
}
