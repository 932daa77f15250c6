//! A lone controller that does nothing by the clock, and every image that it has made.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use kelpie_controller::Config;
use kelpie_log::DataDir;
use kelpie_metadata::{FEATURES, Image, Partition};
use kelpie_settings::Settings;
use kelpie_wire::messages::Request;
use kelpie_wire::messages::alter_partition_reassignments::{self as moves, AlterPartitionReassignmentsRequest};
use kelpie_wire::messages::broker_heartbeat::BrokerHeartbeatRequest;
use kelpie_wire::messages::broker_registration::{BrokerRegistrationRequest, Feature};
use kelpie_wire::messages::create_topics::{Assignment, CreateTopicsRequest, NewConfig, NewTopic};
use kelpie_wire::{ErrorCode, NodeId, Uuid};

use super::{Event, Promise, TOPIC};

pub(super) const CLUSTER_ID: &str = "simulated";

pub(super) struct Controller {
    real: kelpie_controller::Controller,
    /// Oldest first.
    pub(super) images: Vec<Arc<Image>>,
    min_in_sync: usize,
}

impl Controller {
    pub(super) async fn start(root: &Path) -> Self {
        let settings = [("broker.session.timeout.ms", "3600000"), ("auto.leader.rebalance.enable", "false")];
        let (settings, _) = Settings::new(settings.map(|(name, value)| (name.into(), value.into()))).unwrap();
        let directory = DataDir::open_all(&[root.join("controller")], settings.node_id, Some(CLUSTER_ID), 0);
        let settings = Arc::new(settings);
        let security = kelpie_security::Security::new(&settings).unwrap();
        let config = Config { settings, security, directory: directory.unwrap().remove(0), listener: None };
        Self { real: kelpie_controller::Controller::start(config).await.unwrap(), images: Vec::new(), min_in_sync: 1 }
    }

    pub(super) async fn stop(&self) {
        self.real.shutdown().await;
    }

    pub(super) fn image(&self) -> Arc<Image> {
        Arc::clone(&self.real.images().borrow())
    }

    pub(super) fn state(&self) -> &Partition {
        self.images.last().and_then(|image| state_in(image)).unwrap()
    }

    pub(super) fn min_in_sync(&self) -> usize {
        self.state().min_isr(self.min_in_sync)
    }

    pub(super) async fn call<R: Request>(&mut self, request: &R) -> R::Response {
        let (response, image) = (self.real.call(request).await.unwrap(), self.image());
        if self.images.last().is_none_or(|last| last.end_offset() < image.end_offset()) {
            self.images.push(image);
        }
        response
    }

    /// Gives the broker's new epoch.
    pub(super) async fn register(&mut self, broker_id: NodeId, directory: &DataDir) -> i64 {
        let features = FEATURES.map(|(name, levels)| Feature {
            name: name.into(),
            min_supported_version: *levels.start(),
            max_supported_version: *levels.end(),
        });
        let request = BrokerRegistrationRequest {
            broker_id,
            cluster_id: CLUSTER_ID.into(),
            incarnation_id: Uuid((self.images.len() as u128).to_be_bytes()),
            features: features.into(),
            log_dirs: vec![directory.id()],
            previous_broker_epoch: directory.clean_stop_epoch().unwrap_or(-1),
            ..Default::default()
        };
        let response = self.call(&request).await;
        assert_eq!(response.error_code, ErrorCode::NONE);
        response.broker_epoch
    }

    /// Asking to be fenced has the same consequences as letting the session run out.
    pub(super) async fn set_fenced(&mut self, broker_id: NodeId, want_fence: bool) {
        let image = self.image();
        let broker = image.broker(broker_id).unwrap();
        if broker.fenced != want_fence {
            let (broker_epoch, current_metadata_offset) = (broker.epoch, broker.epoch);
            let request = BrokerHeartbeatRequest {
                broker_id,
                broker_epoch,
                current_metadata_offset,
                want_fence,
                ..Default::default()
            };
            assert_eq!(self.call(&request).await.is_fenced, want_fence);
        }
    }

    pub(super) async fn create_topic(&mut self, replicas: &[NodeId], min_in_sync: usize, promise: Promise) {
        let configs = [
            ("min.insync.replicas", min_in_sync.to_string()),
            ("unclean.leader.election.enable", (promise == Promise::Waived).to_string()),
            ("internal.segment.bytes", "1500".into()),
        ];
        let topic = NewTopic {
            name: TOPIC.into(),
            num_partitions: -1,
            replication_factor: -1,
            assignments: vec![Assignment { partition_index: 0, broker_ids: replicas.to_vec() }],
            configs: configs.map(|(name, value)| NewConfig { name: name.into(), value: Some(value.into()) }).into(),
        };
        let response = self.call(&CreateTopicsRequest { topics: vec![topic], ..Default::default() }).await;
        assert_eq!(response.topics[0].error_code, ErrorCode::NONE);
        self.min_in_sync = min_in_sync;
    }

    /// `None` cancels the move that is under way.
    pub(super) async fn reassign(&mut self, replicas: Option<Vec<NodeId>>) {
        let partitions = vec![moves::Partition { partition_index: 0, replicas }];
        let topics = vec![moves::Topic { name: TOPIC.into(), partitions }];
        self.call(&AlterPartitionReassignmentsRequest { topics, ..Default::default() }).await;
    }

    /// The elections and the finished moves that there have been.
    pub(super) fn events(&self) -> Vec<Event> {
        let states: Vec<_> = self.images.iter().filter_map(|image| state_in(image)).collect();
        let mut events = Vec::new();
        for (before, after) in states.iter().zip(&states[1..]) {
            let is_moved = before.removing.iter().any(|id| !after.replicas.contains(id));
            events.extend(is_moved.then_some(Event::Reassignment));
            events.extend(match after.leader.filter(|_| after.leader != before.leader) {
                Some(leader) if is_moved || before.isr.contains(&leader) => Some(Event::Election),
                Some(leader) if before.elr.contains(&leader) => Some(Event::EligibleElection),
                Some(leader) if !before.last_known_elr.contains(&leader) => Some(Event::UncleanElection),
                _ => None,
            });
        }
        events
    }
}

fn state_in(image: &Image) -> Option<&Partition> {
    image.topic(TOPIC)?.partition(0)
}

impl fmt::Display for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Partition { replicas, isr, elr, leader, leader_epoch, partition_epoch, .. } = self.state();
        let [replicas, isr, elr] = [replicas, isr, elr].map(|ids| Vec::from_iter(ids.iter().map(|id| id.0)));
        let (leader, min) = (leader.map_or(-1, |id| id.0), self.min_in_sync());
        write!(
            f,
            "#{partition_epoch} leader {leader} in {leader_epoch} of {replicas:?}, isr {isr:?}/{min}, elr {elr:?}"
        )
    }
}
