//! A node's settings as typed fields.

use std::path::PathBuf;
use std::time::Duration;

use kelpie_wire::NodeId;

use crate::cluster::ClusterSettings;
use crate::coordinators::{GroupSettings, TransactionSettings};
use crate::error::{SettingError, Warning};
use crate::given::Given;
use crate::in_force::DynamicSettings;
use crate::listeners::{self, Address, Listener};
use crate::security::{self, SecuritySettings};
use crate::tier::TierSettings;

/// The settings that a node starts with. `docs/configuration.md` says what each one means.
#[derive(Debug, Clone)]
pub struct Settings {
    /// `node.id`, or its older name `broker.id`.
    pub node_id: NodeId,
    /// `cluster.id`
    pub cluster_id: Option<String>,
    /// `broker.rack`
    pub rack: Option<String>,
    /// The listeners for clients. A broker has at least one.
    pub listeners: Vec<Listener>,
    /// `metrics.listener`
    pub metrics_listener: Option<Address>,
    /// `log.dirs` or `log.dir`; at least one.
    pub log_dirs: Vec<PathBuf>,
    /// `metadata.log.dir`, or else the first of `log_dirs`. It need not be among them.
    pub metadata_log_dir: PathBuf,
    /// `log.dir.reserve.bytes`
    pub log_dir_reserve_bytes: u64,
    /// `log.sync.policy`
    pub sync_policy: SyncPolicy,
    /// `log.flush.offset.checkpoint.interval.ms`
    pub flush_interval: Duration,
    /// `log.retention.check.interval.ms`
    pub retention_check_interval: Duration,
    /// `clock.settle.ms`
    pub clock_settle: Duration,
    /// `log.initial.task.delay.ms`
    pub initial_task_delay: Duration,
    /// `log.scrub.bytes.per.second`; `None` if it is 0.
    pub scrub_bytes_per_second: Option<u64>,
    /// `log.scrub.interval.ms`
    pub scrub_interval: Duration,
    /// `log.tail.cache.bytes`
    pub tail_cache_bytes: usize,
    /// `log.index.cache.bytes`
    pub index_cache_bytes: usize,
    /// `log.open.files.max`
    pub max_open_files: Option<usize>,
    /// `log.cleaner.enable`
    pub cleaner_enabled: bool,
    /// The first values of those that may change. See [`Self::in_force`].
    pub at_start: DynamicSettings,
    /// The settings that concern other nodes.
    pub cluster: ClusterSettings,
    /// The settings that protect it.
    pub security: SecuritySettings,
    /// `None` if topics may not be tiered.
    pub tier: Option<TierSettings>,
    /// The group coordinator's settings.
    pub groups: GroupSettings,
    /// The transaction coordinator's settings.
    pub transactions: TransactionSettings,
    /// `num.partitions`
    pub num_partitions: i32,
    /// `default.replication.factor`, if it is set. See [`Self::replication_factor`].
    pub default_replication_factor: Option<i16>,
    /// `auto.create.topics.enable`
    pub auto_create_topics: bool,
    /// `delete.topic.enable`
    pub delete_topic_enable: bool,
    /// `producer.id.expiration.check.interval.ms`
    pub producer_id_expiration_check_interval: Duration,
    /// `socket.request.max.bytes`
    pub socket_request_max_bytes: usize,
    /// `queued.max.request.bytes`, or else a third of `queued.max.bytes`.
    pub queued_max_request_bytes: usize,
    /// Half of the rest of that, for consumers. Followers have as much.
    pub queued_max_response_bytes: usize,
    /// `connections.max.idle.ms`; `None` if idle connections are kept.
    pub connections_max_idle: Option<Duration>,
    /// `connections.max.stall.ms`
    pub connections_max_stall: Duration,
    /// `max.request.partition.size.limit`
    pub max_request_partition_size_limit: usize,
    /// `fetch.max.bytes`
    pub fetch_max_bytes: usize,
    /// `max.incremental.fetch.session.cache.slots`
    pub fetch_session_slots: usize,
    /// `fetch.session.cache.bytes`
    pub fetch_session_cache_bytes: usize,
    /// `fetch.cold.threads`
    pub fetch_cold_threads: usize,
    /// `fetch.read.ahead.bytes`
    pub fetch_read_ahead_bytes: u64,
    /// `fetch.replay.bytes.per.second`
    pub fetch_replay_bytes_per_second: Option<u64>,
    /// `fetch.replay.cache.bytes`
    pub fetch_replay_cache_bytes: Option<u64>,
    pub(crate) given: Given,
}

/// Which writes are synced to disk before they are answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SyncPolicy {
    /// Those with `acks=all`, and all that a follower copies.
    Auto,
    /// All of them.
    Always,
    /// None, as in Kafka.
    Never,
}

impl Settings {
    /// Checks pairs of name and value. Of two with the same name, the later one counts.
    pub fn new(pairs: impl IntoIterator<Item = (String, String)>) -> Result<(Self, Vec<Warning>), SettingError> {
        let (given, mut warnings) = Given::sort(pairs)?;
        let node_id = node_id(&given)?;
        let listeners = listeners::broker_listeners(&given)?;
        let cluster = ClusterSettings::new(&given, NodeId(node_id), &listeners)?;
        warnings.extend(security::doubts(&given, &listeners));
        let log_dirs = log_dirs(&given)?;
        let metadata_log_dir = given.optional("metadata.log.dir").unwrap_or_else(|| log_dirs[0].clone());
        let sync_policy = match given.get::<String>("log.sync.policy").as_str() {
            "always" => SyncPolicy::Always,
            "never" => SyncPolicy::Never,
            _ => SyncPolicy::Auto,
        };
        let millis = |name| Duration::from_millis(given.get(name));
        let queued_bytes: usize = given.get("queued.max.bytes");
        let request_bytes = given.optional("queued.max.request.bytes").unwrap_or(queued_bytes / 3);
        if request_bytes >= queued_bytes {
            let (value, accepted) = (request_bytes.to_string(), format!("less than queued.max.bytes, {queued_bytes}"));
            return Err(SettingError::Invalid { name: "queued.max.request.bytes", value, accepted });
        }
        let settings = Self {
            node_id: NodeId(node_id),
            cluster_id: given.optional("cluster.id"),
            rack: given.optional("broker.rack"),
            listeners,
            metrics_listener: listeners::metrics_listener(&given)?,
            log_dirs,
            metadata_log_dir,
            log_dir_reserve_bytes: given.get("log.dir.reserve.bytes"),
            sync_policy,
            flush_interval: millis("log.flush.offset.checkpoint.interval.ms"),
            retention_check_interval: millis("log.retention.check.interval.ms"),
            clock_settle: millis("clock.settle.ms"),
            initial_task_delay: millis("log.initial.task.delay.ms"),
            scrub_bytes_per_second: Some(given.get("log.scrub.bytes.per.second")).filter(|&rate| rate > 0),
            scrub_interval: millis("log.scrub.interval.ms"),
            tail_cache_bytes: given.get("log.tail.cache.bytes"),
            index_cache_bytes: given.get("log.index.cache.bytes"),
            max_open_files: given.optional("log.open.files.max"),
            cleaner_enabled: given.get("log.cleaner.enable"),
            at_start: DynamicSettings::new(&given),
            groups: GroupSettings::new(&given, cluster.presumed_voters(NodeId(node_id)))?,
            transactions: TransactionSettings::new(&given, cluster.presumed_voters(NodeId(node_id))),
            tier: TierSettings::new(&given, cluster.is_broker)?,
            cluster,
            security: SecuritySettings::new(&given),
            num_partitions: given.get("num.partitions"),
            default_replication_factor: given.if_set("default.replication.factor"),
            auto_create_topics: given.get("auto.create.topics.enable"),
            delete_topic_enable: given.get("delete.topic.enable"),
            producer_id_expiration_check_interval: millis("producer.id.expiration.check.interval.ms"),
            socket_request_max_bytes: given.get("socket.request.max.bytes"),
            queued_max_request_bytes: request_bytes,
            queued_max_response_bytes: (queued_bytes.saturating_sub(request_bytes) / 2).max(1),
            connections_max_idle: given.optional("connections.max.idle.ms").map(Duration::from_millis),
            connections_max_stall: millis("connections.max.stall.ms"),
            max_request_partition_size_limit: given.get("max.request.partition.size.limit"),
            fetch_max_bytes: given.get("fetch.max.bytes"),
            fetch_session_slots: given.get("max.incremental.fetch.session.cache.slots"),
            fetch_session_cache_bytes: given.get("fetch.session.cache.bytes"),
            fetch_cold_threads: given.get("fetch.cold.threads"),
            fetch_read_ahead_bytes: given.get("fetch.read.ahead.bytes"),
            fetch_replay_bytes_per_second: given.optional("fetch.replay.bytes.per.second"),
            fetch_replay_cache_bytes: given.optional("fetch.replay.cache.bytes"),
            given,
        };
        Ok((settings, warnings))
    }
}

fn node_id(given: &Given) -> Result<i32, SettingError> {
    match (given.get("node.id"), given.get("broker.id")) {
        (node_id, -1) => Ok(node_id),
        (node_id, broker_id) if node_id != broker_id && given.0.contains_key("node.id") => {
            Err(SettingError::TwoIds { node_id, broker_id })
        }
        (_, broker_id) => Ok(broker_id),
    }
}

fn log_dirs(given: &Given) -> Result<Vec<PathBuf>, SettingError> {
    let name = if given.0.contains_key("log.dirs") { "log.dirs" } else { "log.dir" };
    let mut dirs = Vec::new();
    for entry in given.list(name) {
        let dir = PathBuf::from(&entry);
        if dir.starts_with("~") {
            return Err(SettingError::Invalid {
                name,
                value: entry,
                accepted: "a path without ~, which only a shell expands".to_owned(),
            });
        } else if dirs.contains(&dir) {
            return Err(SettingError::Repeated { name, entry });
        }
        dirs.push(dir);
    }
    if dirs.is_empty() {
        return Err(SettingError::Invalid {
            name,
            value: String::new(),
            accepted: "at least one directory".to_owned(),
        });
    }
    Ok(dirs)
}
