//! A topic's settings as typed fields.

mod tiering;

use std::collections::BTreeSet;
use std::str::FromStr;
use std::time::Duration;

use kelpie_wire::NodeId;
use kelpie_wire::batch::{Codec, TimestampType};

pub use self::tiering::Tiering;
use crate::kind::items;
use crate::layers::Layers;
use crate::{ClusterView, Configs, Settings, table};

/// The settings in force for one topic on this broker. `docs/configuration.md` says what each one means.
#[derive(Debug, Clone, PartialEq)]
pub struct TopicSettings {
    /// Whether `cleanup.policy` has `delete`.
    pub cleanup_delete: bool,
    /// Whether `cleanup.policy` has `compact`.
    pub cleanup_compact: bool,
    /// `compression.type`; `None` keeps the producer's codec.
    pub compression: Option<Codec>,
    /// `compression.gzip.level`; `None` is the codec's default.
    pub gzip_level: Option<i32>,
    /// `compression.zstd.level`
    pub zstd_level: i32,
    /// `max.message.bytes`
    pub max_message_bytes: usize,
    /// `max.decompressed.message.bytes`
    pub max_decompressed_message_bytes: usize,
    /// `message.timestamp.type`
    pub timestamp_type: TimestampType,
    /// `message.timestamp.before.max.ms`, which is `i64::MAX` milliseconds unless it is set.
    pub timestamp_before_max: Duration,
    /// `message.timestamp.after.max.ms`
    pub timestamp_after_max: Duration,
    /// `internal.segment.bytes`, or else `segment.bytes`.
    pub segment_bytes: u32,
    /// `segment.ms`
    pub segment_age: Duration,
    /// `segment.jitter.ms`
    pub segment_jitter: Duration,
    /// `segment.index.bytes`
    pub segment_index_bytes: u32,
    /// `index.interval.bytes`
    pub index_interval_bytes: u32,
    /// `retention.ms`; `None` is no limit.
    pub retention: Option<Duration>,
    /// `retention.bytes`; `None` is no limit.
    pub retention_bytes: Option<u64>,
    /// `None` unless `remote.storage.enable` is set.
    pub tiering: Option<Tiering>,
    /// `remote.log.delete.on.disable`
    pub deletes_tier_on_disable: bool,
    /// `min.cleanable.dirty.ratio`
    pub min_cleanable_dirty_ratio: f64,
    /// `min.compaction.lag.ms`
    pub min_compaction_lag: Duration,
    /// `max.compaction.lag.ms`; `None` is no limit.
    pub max_compaction_lag: Option<Duration>,
    /// `delete.retention.ms`
    pub delete_retention: Duration,
    /// `flush.messages`; `None` is never.
    pub flush_messages: Option<u64>,
    /// `flush.ms`; `None` is never.
    pub flush_interval: Option<Duration>,
    /// `min.insync.replicas`
    pub min_insync_replicas: usize,
    /// `unclean.leader.election.enable`
    pub unclean_election: bool,
    /// This broker's part of `leader.replication.throttled.replicas`.
    pub throttled_as_leader: Throttled,
    /// Its part of `follower.replication.throttled.replicas`.
    pub throttled_as_follower: Throttled,
}

/// Some of a topic's partitions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Throttled {
    /// All of them.
    All,
    /// Those with these indexes.
    Only(BTreeSet<i32>),
}

impl Throttled {
    fn of(node: NodeId, replicas: &str) -> Self {
        let own = |pair: &str| {
            let (partition, broker) = pair.split_once(':')?;
            partition.parse().ok().filter(|_| broker.parse() == Ok(node.0))
        };
        if replicas == "*" { Self::All } else { Self::Only(items(replicas).filter_map(own).collect()) }
    }

    /// Whether the partition is among them.
    pub fn contains(&self, index: i32) -> bool {
        match self {
            Self::All => true,
            Self::Only(indexes) => indexes.contains(&index),
        }
    }
}

impl Settings {
    /// The settings of a topic on which `configs` are set. They can change with the topic, and with either of
    /// the image's [broker configs](ClusterView::broker_configs) for this node and for all.
    pub fn of_topic(&self, view: &dyn ClusterView, configs: &Configs) -> TopicSettings {
        let values = Values { layers: Layers::new(self, view), configs };
        let policy: String = values.get("cleanup.policy");
        let millis = |name| Duration::from_millis(values.get(name));
        let unless_never = |name| Some(values.get::<u64>(name)).filter(|&limit| limit != i64::MAX as u64);
        let throttled = |name| Throttled::of(self.node_id, &values.get::<String>(name));
        let local = |own, total| values.optional::<u64>(if values.get::<i64>(own) == -2 { total } else { own });
        TopicSettings {
            cleanup_delete: items(&policy).any(|item| item == "delete"),
            cleanup_compact: items(&policy).any(|item| item == "compact"),
            compression: match values.get::<String>("compression.type").as_str() {
                "uncompressed" => Some(Codec::None),
                "gzip" => Some(Codec::Gzip),
                "snappy" => Some(Codec::Snappy),
                "lz4" => Some(Codec::Lz4),
                "zstd" => Some(Codec::Zstd),
                _ => None,
            },
            gzip_level: Some(values.get("compression.gzip.level")).filter(|&level| level != -1),
            zstd_level: values.get("compression.zstd.level"),
            max_message_bytes: values.get("max.message.bytes"),
            max_decompressed_message_bytes: values.get("max.decompressed.message.bytes"),
            timestamp_type: match values.get::<String>("message.timestamp.type").as_str() {
                "LogAppendTime" => TimestampType::LogAppendTime,
                _ => TimestampType::CreateTime,
            },
            timestamp_before_max: millis("message.timestamp.before.max.ms"),
            timestamp_after_max: millis("message.timestamp.after.max.ms"),
            segment_bytes: values.optional("internal.segment.bytes").unwrap_or_else(|| values.get("segment.bytes")),
            segment_age: millis("segment.ms"),
            segment_jitter: millis("segment.jitter.ms"),
            segment_index_bytes: values.get("segment.index.bytes"),
            index_interval_bytes: values.get("index.interval.bytes"),
            retention: values.optional("retention.ms").map(Duration::from_millis),
            retention_bytes: values.optional("retention.bytes"),
            tiering: values.get::<bool>("remote.storage.enable").then(|| Tiering {
                uploads: !values.get::<bool>("remote.log.copy.disable"),
                local_retention: local("local.retention.ms", "retention.ms").map(Duration::from_millis),
                local_retention_bytes: local("local.retention.bytes", "retention.bytes"),
            }),
            deletes_tier_on_disable: values.get("remote.log.delete.on.disable"),
            min_cleanable_dirty_ratio: values.get("min.cleanable.dirty.ratio"),
            min_compaction_lag: millis("min.compaction.lag.ms"),
            max_compaction_lag: unless_never("max.compaction.lag.ms").map(Duration::from_millis),
            delete_retention: millis("delete.retention.ms"),
            flush_messages: unless_never("flush.messages"),
            flush_interval: unless_never("flush.ms").map(Duration::from_millis),
            min_insync_replicas: values.get("min.insync.replicas"),
            unclean_election: values.get("unclean.leader.election.enable"),
            throttled_as_leader: throttled("leader.replication.throttled.replicas"),
            throttled_as_follower: throttled("follower.replication.throttled.replicas"),
        }
    }
}

struct Values<'a> {
    layers: Layers<'a>,
    configs: &'a Configs,
}

impl Values<'_> {
    /// `None` if the setting is unset, or negative where `T` is unsigned.
    fn optional<T: FromStr>(&self, name: &str) -> Option<T> {
        let setting = table::topic_setting(name).unwrap_or_else(|| panic!("{name} is not in the table"));
        self.layers.resolve(setting, self.configs).0?.parse().ok()
    }

    /// For a setting that has a default, and whose whole range fits in `T`.
    fn get<T: FromStr>(&self, name: &str) -> T {
        self.optional(name).unwrap_or_else(|| panic!("the range of {name} does not fit its type"))
    }
}
