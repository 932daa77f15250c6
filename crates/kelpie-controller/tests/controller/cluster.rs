//! Nodes that share their settings, and what the tests ask of them.

use std::ops::{Index, IndexMut};
use std::time::Duration;

use kelpie_metadata::{FEATURES, METADATA_TOPIC};
use kelpie_wire::messages::Request;
use kelpie_wire::messages::broker_heartbeat::BrokerHeartbeatRequest;
use kelpie_wire::messages::broker_registration::{BrokerRegistrationRequest, Feature, Listener};
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, NewTopic};
use kelpie_wire::messages::describe_quorum::{DescribeQuorumRequest, PartitionQuery, TopicQuery};
use kelpie_wire::{ErrorCode, NodeId, Uuid};

use crate::node::{HOST, Node, Port};
use crate::waiting::{eventually, until};

pub(crate) const ELECTION_TIMEOUT: Duration = Duration::from_millis(200);
pub(crate) const BROKER: NodeId = NodeId(100);
/// Enough partitions to bring on a snapshot.
pub(crate) const MANY: i32 = 2_500;

/// A node's index is its id.
pub(crate) struct Cluster {
    pub(crate) nodes: Vec<Node>,
    pub(crate) settings: String,
    /// The topics whose creation was acknowledged.
    topics: Vec<String>,
}

impl Cluster {
    /// So many nodes, which list one another as voters and have not started.
    pub(crate) fn planned(size: i32) -> Self {
        let nodes: Vec<_> = (0..size).map(Node::new).collect();
        let (voters, timeout) = (voters_setting(&nodes), ELECTION_TIMEOUT.as_millis());
        let settings =
            format!("{voters} controller.quorum.election.timeout.ms={timeout} broker.session.timeout.ms=3600000");
        Self { nodes, settings, topics: Vec::new() }
    }

    /// Three voters that agree, and a broker to put topics on. `settings` override the usual ones.
    pub(crate) async fn of_three(settings: &str) -> Self {
        let mut cluster = Self::planned(3);
        cluster.settings += &format!(" {settings}");
        for index in 0..3 {
            cluster.start(index).await;
        }
        cluster.register_broker(BROKER, None).await;
        cluster.agree().await;
        cluster
    }

    pub(crate) async fn start(&mut self, index: usize) {
        self.nodes[index].start(&self.settings).await;
    }

    pub(crate) fn running(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.is_running())
    }

    pub(crate) fn present_leader(&self) -> Option<usize> {
        let leaders = self.running().filter(|node| node.active_controller().is_leading);
        leaders.max_by_key(|node| node.active_controller().epoch).map(|node| node.id.0 as usize)
    }

    pub(crate) async fn leader(&self) -> usize {
        eventually("a leader", async || self.present_leader()).await
    }

    /// Asks whoever leads, until one answers that still does.
    pub(crate) async fn ask<R: Request>(&self, request: &R, code: impl Fn(&R::Response) -> ErrorCode) -> R::Response {
        let deposed = [ErrorCode::NOT_CONTROLLER, ErrorCode::NOT_LEADER_OR_FOLLOWER];
        eventually("an answer from a leader", async || {
            Some(self[self.present_leader()?].call(request).await).filter(|it| !deposed.contains(&code(it)))
        })
        .await
    }

    /// Brings a broker into service, and gives its heartbeat.
    pub(crate) async fn register_broker(&self, id: NodeId, port: Option<&Port>) -> BrokerHeartbeatRequest {
        let features = FEATURES.map(|(name, levels)| Feature {
            name: name.into(),
            min_supported_version: *levels.start(),
            max_supported_version: *levels.end(),
        });
        let listener = |port: &Port| Listener { host: HOST.into(), port: port.number(), ..Default::default() };
        let registration = BrokerRegistrationRequest {
            broker_id: id,
            cluster_id: "c".into(),
            listeners: port.map(listener).into_iter().collect(),
            features: features.into(),
            log_dirs: vec![Uuid([id.0 as u8; 16])],
            ..Default::default()
        };
        let broker_epoch = self.ask(&registration, |it| it.error_code).await.broker_epoch;
        let current_metadata_offset = broker_epoch;
        let beat =
            BrokerHeartbeatRequest { broker_id: id, broker_epoch, current_metadata_offset, ..Default::default() };
        assert!(!self.ask(&beat, |it| it.error_code).await.is_fenced);
        beat
    }

    /// Commits a new topic.
    pub(crate) async fn commit(&mut self, partitions: i32) {
        let name = format!("t{}", self.topics.len());
        let code = self.ask(&creation(&name, partitions), |it| it.topics[0].error_code).await.topics[0].error_code;
        // An attempt that was cut short by an election may have taken effect.
        assert!([ErrorCode::NONE, ErrorCode::TOPIC_ALREADY_EXISTS].contains(&code), "{code}");
        self.topics.push(name);
    }

    /// Waits until the running nodes have the leader's image, which must have all that was acknowledged.
    pub(crate) async fn agree(&self) {
        let image = eventually("the images to agree", async || {
            let image = self[self.present_leader()?].image();
            self.running().all(|node| node.image() == image).then_some(image)
        });
        let image = image.await;
        for name in &self.topics {
            assert!(image.topic(name).is_some(), "{name} is lost");
        }
    }

    /// Waits until these nodes, with the disks that they have now, are the only members.
    pub(crate) async fn has_voters(&self, indexes: &[usize]) {
        let expected: Vec<_> = indexes.iter().map(|&index| (self[index].id, self[index].directory_id)).collect();
        let topics =
            vec![TopicQuery { topic_name: METADATA_TOPIC.into(), partitions: vec![PartitionQuery::default()] }];
        let request = DescribeQuorumRequest { topics };
        eventually(&format!("the voters to be {indexes:?}"), async || {
            let response = self[self.present_leader()?].call(&request).await;
            let quorum = &response.topics[0].partitions[0];
            let voters = quorum.current_voters.iter().map(|voter| (voter.replica_id, voter.replica_directory_id));
            (voters.eq(expected.iter().copied()) && quorum.observers.is_empty()).then_some(())
        })
        .await;
        until("the voters to know it", || {
            let voters = self.running().filter(|node| indexes.contains(&(node.id.0 as usize)));
            voters.map(|node| node.controller().voters().0).all(|count| count == indexes.len())
        })
        .await;
    }
}

impl Index<usize> for Cluster {
    type Output = Node;

    fn index(&self, index: usize) -> &Node {
        &self.nodes[index]
    }
}

impl IndexMut<usize> for Cluster {
    fn index_mut(&mut self, index: usize) -> &mut Node {
        &mut self.nodes[index]
    }
}

/// The other two of three nodes.
pub(crate) fn others(index: usize) -> [usize; 2] {
    [[1, 2], [0, 2], [0, 1]][index]
}

pub(crate) fn voters_setting<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> String {
    let voters: Vec<_> = nodes.into_iter().map(|node| format!("{}@{}", node.id, node.port.address())).collect();
    format!("controller.quorum.voters={}", voters.join(","))
}

pub(crate) fn creation(name: &str, num_partitions: i32) -> CreateTopicsRequest {
    let topics = vec![NewTopic { name: name.into(), num_partitions, replication_factor: 1, ..Default::default() }];
    CreateTopicsRequest { topics, ..Default::default() }
}
