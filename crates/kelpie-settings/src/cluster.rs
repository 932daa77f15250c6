//! A node's roles in a cluster and how it reaches the other nodes, as typed fields.

use std::time::Duration;

use kelpie_wire::NodeId;

use crate::error::SettingError;
use crate::given::Given;
use crate::listeners::{self, Address, Listener, Protocol};

const VOTERS: &str = "controller.quorum.voters";
const BOOTSTRAP_SERVERS: &str = "controller.quorum.bootstrap.servers";
/// Half of what a connection to another node will read as one response.
const MAX_FETCH_BYTES: i32 = 64 << 20;

/// The settings that concern other nodes. `docs/configuration.md` says what each one means.
#[derive(Debug, Clone)]
pub struct ClusterSettings {
    /// Whether `process.roles` has `broker`.
    pub is_broker: bool,
    /// Whether it has `controller`.
    pub is_controller: bool,
    /// Where to look for the quorum. Empty for a node that is alone.
    pub seeds: Vec<Seed>,
    /// Where this node's controller is reached.
    pub controller_listener: Option<Listener>,
    /// The name and protocol of the listener on which it reaches any controller.
    pub to_controllers: Option<(String, Protocol)>,
    /// `controller.quorum.auto.join.enable`
    pub auto_join: bool,
    /// `controller.quorum.election.timeout.ms`
    pub election_timeout: Duration,
    /// `broker.heartbeat.interval.ms`
    pub heartbeat_interval: Duration,
    /// `broker.session.timeout.ms`
    pub session_timeout: Duration,
    /// `leader.imbalance.check.interval.seconds`, if `auto.leader.rebalance.enable` is set.
    pub rebalance_interval: Option<Duration>,
    /// `inter.broker.listener.name`, in upper case. Empty on a node that is no broker.
    pub inter_broker_listener: String,
    /// `replica.lag.time.max.ms`
    pub max_lag: Duration,
    /// `replica.fetch.wait.max.ms`
    pub fetch_wait: Duration,
    /// `replica.fetch.max.bytes`
    pub fetch_partition_bytes: i32,
    /// `replica.fetch.response.max.bytes`
    pub fetch_response_bytes: i32,
    /// Whether `replica.selector.class` is set.
    pub reads_by_rack: bool,
    /// `metadata.log.max.record.bytes.between.snapshots`
    pub snapshot_bytes: usize,
    /// `metadata.log.segment.ms`
    pub metadata_segment_age: Duration,
    /// `metadata.max.retention.bytes`
    pub metadata_retention_bytes: u64,
}

/// A controller that the settings name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Seed {
    /// Given only by `controller.quorum.voters`.
    pub id: Option<NodeId>,
    /// Where its controller listener is.
    pub address: Address,
}

impl ClusterSettings {
    pub(crate) fn new(given: &Given, node: NodeId, listeners: &[Listener]) -> Result<Self, SettingError> {
        let [is_broker, is_controller] = ["broker", "controller"].map(|role| given.has_role(role));
        let millis = |name| Duration::from_millis(given.get(name));
        let settings = Self {
            is_broker,
            is_controller,
            seeds: seeds(given)?,
            controller_listener: listeners::controller_listener(given)?,
            to_controllers: listeners::to_controllers(given)?,
            auto_join: given.get("controller.quorum.auto.join.enable"),
            election_timeout: millis("controller.quorum.election.timeout.ms"),
            heartbeat_interval: millis("broker.heartbeat.interval.ms"),
            session_timeout: millis("broker.session.timeout.ms"),
            rebalance_interval: (given.get::<bool>("auto.leader.rebalance.enable"))
                .then(|| Duration::from_secs(given.get("leader.imbalance.check.interval.seconds"))),
            inter_broker_listener: listeners::inter_broker_name(given, listeners)?,
            max_lag: millis("replica.lag.time.max.ms"),
            fetch_wait: millis("replica.fetch.wait.max.ms"),
            fetch_partition_bytes: given.get("replica.fetch.max.bytes"),
            fetch_response_bytes: given.get::<i32>("replica.fetch.response.max.bytes").min(MAX_FETCH_BYTES),
            reads_by_rack: given.0.contains_key("replica.selector.class"),
            snapshot_bytes: given.get("metadata.log.max.record.bytes.between.snapshots"),
            metadata_segment_age: millis("metadata.log.segment.ms"),
            metadata_retention_bytes: given.get("metadata.max.retention.bytes"),
        };
        settings.check(node).map(|()| settings)
    }

    /// Whether the settings name no controller but this node, which may therefore found a cluster by itself.
    pub fn is_alone(&self, node: NodeId) -> bool {
        let is_here = |seed: &Seed| match (seed.id, &self.controller_listener) {
            (Some(id), _) => id == node,
            (None, Some(own)) => own.is_at(&seed.address),
            (None, None) => false,
        };
        self.is_controller && self.seeds.len() <= 1 && self.seeds.iter().all(is_here)
    }

    /// How many controllers there are taken to be. Addresses without ids may be only some of them.
    pub(crate) fn presumed_voters(&self, node: NodeId) -> usize {
        let is_complete = self.is_alone(node) || self.seeds.iter().all(|seed| seed.id.is_some());
        if is_complete { self.seeds.len() } else { self.seeds.len().max(3) }
    }

    fn check(&self, node: NodeId) -> Result<(), SettingError> {
        let is_listed = self.seeds.iter().any(|seed| seed.id == Some(node));
        let lists_ids = self.seeds.iter().any(|seed| seed.id.is_some());
        match (self.is_broker, self.is_controller) {
            (false, false) => Err(SettingError::Invalid {
                name: "process.roles",
                value: String::new(),
                accepted: "broker, controller or both".into(),
            }),
            (true, false) if self.seeds.is_empty() => Err(SettingError::NoControllers),
            (true, false) if is_listed => Err(SettingError::VoterWithoutRole { node_id: node.0 }),
            (_, true) if lists_ids && !is_listed => Err(SettingError::NotAVoter { node_id: node.0 }),
            (_, true) if self.controller_listener.is_none() && !(self.is_broker && self.is_alone(node)) => {
                Err(SettingError::NoControllerListener)
            }
            _ => Ok(()),
        }
    }
}

fn seeds(given: &Given) -> Result<Vec<Seed>, SettingError> {
    let has_ids = !given.list(VOTERS).is_empty();
    let (name, form) = if has_ids { (VOTERS, "id@host:port") } else { (BOOTSTRAP_SERVERS, "host:port") };
    let parse = |entry: &str| {
        let (id, address) = match entry.split_once('@') {
            Some((id, address)) if has_ids => (Some(NodeId(id.parse().ok().filter(|&id| id >= 0)?)), address),
            None if !has_ids => (None, entry),
            _ => return None,
        };
        Some(Seed { id, address: listeners::address(address)? })
    };
    let mut seeds: Vec<Seed> = Vec::new();
    for entry in given.list(name) {
        let Some(seed) = parse(&entry) else { return Err(SettingError::Malformed { name, entry, form }) };
        if let Some(id) = seed.id.filter(|&id| seeds.iter().any(|earlier| earlier.id == Some(id))) {
            return Err(SettingError::Repeated { name, entry: format!("node {id}") });
        } else if seeds.iter().any(|earlier| earlier.address == seed.address) {
            return Err(SettingError::Repeated { name, entry: seed.address.to_string() });
        }
        seeds.push(seed);
    }
    Ok(seeds)
}
