//! A topic's settings, in the terms of the code that obeys them.

use kelpie_log::{Compaction, LogConfig, Retention};
use kelpie_metadata::{Image, Topic, is_internal_topic};
use kelpie_settings::{Settings, SyncPolicy, TopicSettings};
use kelpie_wire::batch::{Codec, Compression, Rules, TimestampType};
use kelpie_wire::{Offset, Timestamp};

use crate::clock;

/// How many replicas must have a batch before the producer is answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Acks {
    /// None: it is not answered.
    None,
    /// The leader.
    Leader,
    /// All that are in the ISR.
    All,
}

/// The settings in force for one topic on this broker.
#[derive(Debug, Clone)]
pub struct TopicRules {
    pub(crate) log: LogConfig,
    pub(crate) retention: Retention,
    pub(crate) compaction: Option<Compaction>,
    pub(crate) tiering: Option<TierRules>,
    /// Whether consumers are sent to followers, which makes their latest batches worth keeping in memory.
    pub(crate) is_read_from_followers: bool,
    settings: TopicSettings,
    sync_policy: SyncPolicy,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct TierRules {
    /// See [`kelpie_tier::TierParams::local_retention`].
    pub(crate) local_retention: Option<Retention>,
}

impl TopicRules {
    pub(crate) fn new(node: &Settings, image: &Image, topic: &Topic) -> Self {
        let settings = node.of_topic(image, &topic.configs);
        let log = LogConfig {
            segment_bytes: settings.segment_bytes.into(),
            segment_age: settings.segment_age,
            segment_age_jitter: settings.segment_jitter,
            index_bytes: settings.segment_index_bytes.into(),
            index_interval_bytes: settings.index_interval_bytes.into(),
        };
        let retention = match settings.cleanup_delete {
            true => Retention { age: settings.retention, bytes: settings.retention_bytes },
            false => Retention::default(),
        };
        // A coordinator reads its whole log from the disk.
        let tiering = settings.tiering.filter(|_| !is_internal_topic(&topic.name)).map(|tiering| {
            let local = Retention { age: tiering.local_retention, bytes: tiering.local_retention_bytes };
            TierRules { local_retention: tiering.uploads.then_some(local) }
        });
        // Only a change of the brokers' default can ask for both.
        let compaction = (settings.cleanup_compact && tiering.is_none()).then_some(Compaction {
            min_dirty_ratio: settings.min_cleanable_dirty_ratio,
            min_lag: settings.min_compaction_lag,
            max_lag: settings.max_compaction_lag,
            delete_retention: settings.delete_retention,
            // The cleaner raises these two for each log.
            purge_before: Offset(0),
            key_map_bytes: 0,
        });
        // The background flush honours any longer `flush.ms`. Syncing every write honours any shorter one.
        let flushes_sooner = settings.flush_interval.is_some_and(|interval| interval < node.flush_interval);
        let sync_policy = if flushes_sooner { SyncPolicy::Always } else { node.sync_policy };
        Self {
            log,
            retention,
            compaction,
            tiering,
            is_read_from_followers: node.cluster.reads_by_rack,
            settings,
            sync_policy,
        }
    }

    /// Whether the settings say that what the topic has in tiered storage is to be deleted.
    pub(crate) fn deletes_tier(&self) -> bool {
        self.tiering.is_none() && self.settings.deletes_tier_on_disable
    }

    /// What a batch that is produced at `now` must satisfy.
    pub(crate) fn for_batch(&self, now: Timestamp, zstd_allowed: bool) -> Rules {
        let settings = &self.settings;
        let level = |codec| if codec == Codec::Zstd { Some(settings.zstd_level) } else { settings.gzip_level };
        Rules {
            max_batch_bytes: settings.max_message_bytes,
            max_record_bytes: settings.max_decompressed_message_bytes,
            compression: settings.compression.map(|codec| Compression { codec, level: level(codec) }),
            append_time: self.stamps_append_time().then_some(now),
            timestamps: clock::before(now, settings.timestamp_before_max)
                ..=clock::after(now, settings.timestamp_after_max),
            keys_required: settings.cleanup_compact,
            zstd_allowed,
        }
    }

    /// The largest batch that the log takes, and that a consumer with default settings can be expected to read.
    pub fn max_batch_bytes(&self) -> usize {
        self.settings.max_message_bytes.min(self.settings.segment_bytes as usize)
    }

    /// Whether its records have the time of their append.
    pub fn stamps_append_time(&self) -> bool {
        self.settings.timestamp_type == TimestampType::LogAppendTime
    }

    /// Its `min.insync.replicas`.
    pub fn min_insync_replicas(&self) -> usize {
        self.settings.min_insync_replicas
    }

    pub(crate) fn is_throttled_as_leader(&self, index: i32) -> bool {
        self.settings.throttled_as_leader.contains(index)
    }

    pub(crate) fn is_throttled_as_follower(&self, index: i32) -> bool {
        self.settings.throttled_as_follower.contains(index)
    }

    /// A topic that is only compacted promises to keep each key's last value.
    pub(crate) fn allows_deleting_records(&self) -> bool {
        self.settings.cleanup_delete || !self.settings.cleanup_compact
    }

    /// See [`kelpie_log::Append::sync_every`]. Replicas may all lose their power at once, so only disks make `acks=all` true.
    pub(crate) fn sync_every(&self, acks: Acks) -> Option<u64> {
        match self.sync_policy {
            SyncPolicy::Always => Some(1),
            SyncPolicy::Auto if acks == Acks::All => Some(1),
            SyncPolicy::Auto | SyncPolicy::Never => self.settings.flush_messages,
        }
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::Uuid;

    use super::*;

    #[test]
    fn a_write_waits_for_a_sync_where_the_policy_or_the_topic_says_so() {
        for (policy, topic_setting, acks, expected) in [
            ("auto", None, Acks::All, Some(1)),
            ("auto", None, Acks::Leader, None),
            ("always", None, Acks::None, Some(1)),
            ("never", None, Acks::All, None),
            ("never", Some(("flush.messages", "5")), Acks::Leader, Some(5)),
            ("never", Some(("flush.ms", "10")), Acks::Leader, Some(1)),
            ("never", Some(("flush.ms", "60000")), Acks::Leader, None),
        ] {
            let (node, _) = Settings::new([("log.sync.policy".into(), policy.into())]).unwrap();
            let configs = topic_setting.iter().map(|&(name, value)| (name.into(), value.into())).collect();
            let topic = Topic { name: "orders".into(), id: Uuid::ZERO, partitions: Vec::new(), configs };
            let rules = TopicRules::new(&node, &Image::default(), &topic);
            assert_eq!(rules.sync_every(acks), expected, "{policy}, {topic_setting:?}, {acks:?}");
        }
    }
}
