//! What a seed chooses before anything runs: the nodes, their settings and the topics.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use kelpie_client::TopicPartition;
use kelpie_settings::Settings;
use kelpie_wire::NodeId;

use crate::entropy::{number, one_in, pick};

const BROKER_PORT: u16 = 9092;
const CONTROLLER_PORT: u16 = 9093;

/// Longer than any run, and shorter than the jumps of the clocks.
const LONG_RETENTION: Duration = Duration::from_secs(24 * 60 * 60);
pub(crate) const DELETE_RETENTION: Duration = Duration::from_millis(2500);

/// Short times and small buffers, so that much happens in a few seconds.
const COMMON_SETTINGS: [(&str, &str); 34] = [
    ("cluster.id", "simulated"),
    ("controller.listener.names", "CONTROLLER"),
    ("controller.quorum.election.timeout.ms", "500"),
    ("broker.heartbeat.interval.ms", "400"),
    ("broker.session.timeout.ms", "1500"),
    ("leader.imbalance.check.interval.seconds", "7"),
    ("auto.create.topics.enable", "false"),
    ("log.dir.reserve.bytes", "32768"),
    ("log.initial.task.delay.ms", "500"),
    ("log.retention.check.interval.ms", "1000"),
    ("log.scrub.interval.ms", "5000"),
    ("log.cleaner.backoff.ms", "1000"),
    ("log.cleaner.dedupe.buffer.size", "4096"),
    ("log.index.interval.bytes", "512"),
    ("log.cleaner.min.cleanable.ratio", "0.1"),
    ("group.initial.rebalance.delay.ms", "100"),
    ("group.min.session.timeout.ms", "1000"),
    ("group.consumer.session.timeout.ms", "2000"),
    ("group.consumer.heartbeat.interval.ms", "300"),
    ("group.share.session.timeout.ms", "2000"),
    ("group.share.heartbeat.interval.ms", "300"),
    ("group.share.record.lock.duration.ms", "1000"),
    ("group.share.delivery.count.limit", "25"),
    ("group.share.partition.max.record.locks", "100"),
    ("share.coordinator.snapshot.update.records.per.snapshot", "5"),
    ("share.coordinator.state.topic.num.partitions", "1"),
    ("offsets.topic.num.partitions", "2"),
    ("offsets.retention.check.interval.ms", "1000"),
    ("transaction.state.log.num.partitions", "1"),
    ("transaction.remove.expired.transaction.cleanup.interval.ms", "1000"),
    ("producer.id.expiration.check.interval.ms", "1000"),
    ("remote.log.storage.url", "s3://simulated"),
    ("remote.log.manager.task.interval.ms", "700"),
    ("num.network.threads", "1"),
];

#[derive(Debug)]
pub(crate) struct Scenario {
    pub(crate) controllers: Vec<NodeId>,
    pub(crate) brokers: Vec<NodeId>,
    pub(crate) topics: Vec<Topic>,
    pub(crate) risk: Risk,
    /// The folder at which half of the faults of single files are aimed, so that they meet.
    pub(crate) target: &'static str,
    /// The longest that a job of a thread pool usually takes, in milliseconds.
    pub(crate) disk_latency: u64,
    log_dirs: usize,
    has_metadata_disk: bool,
    settings: Vec<(&'static str, String)>,
}

/// Which data a run puts at risk. Each choice keeps within what the docs promise of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Risk {
    /// Faults may destroy what is on the disks. Every write has `acks=all`.
    StoredData,
    /// The disks keep what was synced. Some writes have `acks=1`.
    UnsyncedData,
    /// `log.sync.policy=never`, and only this node may lose power.
    PageCacheOf(NodeId),
}

#[derive(Debug, Clone)]
pub(crate) struct Topic {
    pub(crate) name: &'static str,
    pub(crate) partitions: i32,
    pub(crate) replicas: usize,
    pub(crate) is_compacted: bool,
    pub(crate) is_tiered: bool,
    pub(crate) retention: Duration,
}

impl Scenario {
    pub(crate) fn choose() -> Self {
        let shapes = [
            (1..=3, 1..=3),
            (1..=3, 1..=3),
            (1..=3, 1..=4),
            (1..=3, 2..=5),
            (1..=3, 3..=5),
            (1..=5, 1..=5),
            (1..=1, 2..=4),
        ];
        let (controllers, brokers) = pick(shapes);
        let brokers = Vec::from_iter(brokers.map(NodeId));
        let fragile = brokers[number(0..brokers.len() as u64) as usize];
        let risk = if one_in(3) { pick([Risk::UnsyncedData, Risk::PageCacheOf(fragile)]) } else { Risk::StoredData };
        let sync_policy = if risk == Risk::PageCacheOf(fragile) { "never" } else { pick(["auto", "auto", "always"]) };
        let settings = [
            ("log.sync.policy", sync_policy.to_owned()),
            ("log.roll.ms", pick([1000, 2000, 4000]).to_string()),
            ("log.cleaner.delete.retention.ms", DELETE_RETENTION.as_millis().to_string()),
            ("log.flush.offset.checkpoint.interval.ms", pick([1000, 3000]).to_string()),
            ("log.tail.cache.bytes", pick([0, 1 << 20]).to_string()),
            ("log.open.files.max", pick([8, 1000]).to_string()),
            ("replica.lag.time.max.ms", pick([1000, 3000]).to_string()),
            ("replica.fetch.max.bytes", pick([2048, 1 << 20]).to_string()),
            ("metadata.log.max.record.bytes.between.snapshots", pick([4096, 1 << 20]).to_string()),
            ("metadata.max.retention.bytes", pick([1024, 1 << 20]).to_string()),
        ];
        Self {
            controllers: controllers.map(NodeId).collect(),
            brokers,
            topics: choose_topics(risk),
            risk,
            target: pick([
                "plain-0",
                "compacted-0",
                "tiered-0",
                "frail-0",
                "frail-0",
                "__consumer_offsets-0",
                "__transaction_state-0",
            ]),
            disk_latency: pick([1, 5, 25]),
            log_dirs: pick([1, 2]),
            has_metadata_disk: one_in(2),
            settings: settings.into(),
        }
    }

    pub(crate) fn nodes(&self) -> Vec<NodeId> {
        let last = self.controllers.iter().chain(&self.brokers).max().expect("there are nodes");
        (1..=last.0).map(NodeId).collect()
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = (TopicPartition, &Topic)> {
        self.topics.iter().flat_map(|topic| {
            (0..topic.partitions).map(move |partition| (TopicPartition { topic: topic.name.into(), partition }, topic))
        })
    }

    /// Where a node's disks are mounted on the machine at `address`. A controller's metadata is on the first.
    pub(crate) fn mount_points(&self, node: NodeId, address: IpAddr) -> Vec<PathBuf> {
        let is_broker = self.brokers.contains(&node);
        let has_metadata_disk = self.controllers.contains(&node) && (self.has_metadata_disk || !is_broker);
        let data = (1..=self.log_dirs).filter(|_| is_broker).map(|number| format!("data{number}"));
        let names = has_metadata_disk.then(|| "metadata".to_owned()).into_iter().chain(data);
        names.map(|name| format!("/simulated/{address}/{name}").into()).collect()
    }

    /// The settings of a node that runs on the machine at `address`.
    pub(crate) fn settings(&self, node: NodeId, address: IpAddr) -> Settings {
        let (mut roles, mut listeners) = (Vec::new(), Vec::new());
        if self.brokers.contains(&node) {
            roles.push("broker");
            listeners.push(format!("PLAINTEXT://{address}:{BROKER_PORT}"));
        }
        if self.controllers.contains(&node) {
            roles.push("controller");
            listeners.push(format!("CONTROLLER://{address}:{CONTROLLER_PORT}"));
        }
        let quorum = Vec::from_iter(self.controllers.iter().map(|&id| format!("{}:{CONTROLLER_PORT}", address_of(id))));
        let disks = Vec::from_iter(self.mount_points(node, address).iter().map(|path| path.display().to_string()));
        let own = [
            ("node.id", node.to_string()),
            ("process.roles", roles.join(",")),
            ("listeners", listeners.join(",")),
            ("controller.quorum.bootstrap.servers", quorum.join(",")),
            ("metadata.log.dir", disks[0].clone()),
            ("log.dirs", disks[disks.len().saturating_sub(self.log_dirs)..].join(",")),
        ];
        let common = COMMON_SETTINGS.map(|(name, value)| (name, value.to_owned()));
        let pairs = common.into_iter().chain(self.settings.clone()).chain(own);
        let (settings, _warnings) =
            Settings::new(pairs.map(|(name, value)| (name.to_owned(), value))).expect("they are valid");
        settings
    }
}

fn choose_topics(risk: Risk) -> Vec<Topic> {
    let plain = |name| Topic {
        name,
        partitions: 1,
        replicas: 3,
        is_compacted: false,
        is_tiered: false,
        retention: LONG_RETENTION,
    };
    let mut topics = vec![
        Topic { partitions: 2, ..plain("plain") },
        Topic { is_compacted: true, ..plain("compacted") },
        Topic { is_tiered: true, ..plain("tiered") },
        Topic { retention: Duration::from_secs(6), is_tiered: one_in(3), ..plain("brief") },
    ];
    if !matches!(risk, Risk::PageCacheOf(_)) {
        topics.push(Topic { replicas: pick([1, 1, 2]), is_tiered: one_in(2), ..plain("frail") });
    }
    topics
}

impl Topic {
    /// The default, which no topic overrides.
    pub(crate) fn min_insync_replicas(&self) -> usize {
        if self.replicas >= 3 { 2 } else { 1 }
    }

    pub(crate) fn configs(&self) -> Vec<(&'static str, String)> {
        let mut configs = vec![("retention.ms", self.retention.as_millis().to_string())];
        if self.is_compacted {
            configs.push(("cleanup.policy", "compact".into()));
        }
        if self.is_tiered {
            configs.extend([("remote.storage.enable", "true".into()), ("local.retention.ms", "1500".into())]);
        }
        configs
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (controllers, brokers) = (list(&self.controllers), list(&self.brokers));
        write!(formatter, "controllers {controllers}; brokers {brokers}; at risk: {:?}", self.risk)?;
        self.topics.iter().filter(|topic| topic.replicas != 3).try_for_each(
            |Topic { name, replicas, is_tiered, .. }| {
                write!(
                    formatter,
                    "; {name} has replication factor {replicas}{}",
                    if *is_tiered { ", tiered" } else { "" }
                )
            },
        )
    }
}

pub(crate) fn list(nodes: &[NodeId]) -> String {
    Vec::from_iter(nodes.iter().map(NodeId::to_string)).join(",")
}

/// The machine that a node runs on.
pub(crate) fn address_of(node: NodeId) -> IpAddr {
    Ipv4Addr::new(10, 0, 0, node.0 as u8).into()
}

pub(crate) fn broker_address(node: NodeId) -> SocketAddr {
    (address_of(node), BROKER_PORT).into()
}
