//! The settings of a topic: all of Kafka 4.4's, so that whatever an application asks for is accepted.

use super::{Kind, Setting, Synonym, int, long};

/// `i64::MAX`, Kafka's way to write a limit that is never reached.
const NEVER: &str = "9223372036854775807";

/// In the order of their names, which is the order that they are described in.
pub(crate) static TOPIC: &[Setting] = &[
    Setting::new(
        "cleanup.policy",
        Kind::AnyOf(&["compact", "delete"]),
        "delete",
        "With delete, old segments are deleted by retention.ms and retention.bytes. With compact, records must have \
         keys, and compaction keeps the latest record of each key. An empty list keeps everything.",
    )
    .or_broker(&[Synonym::same("log.cleanup.policy")]),
    Setting::new(
        "compression.gzip.level",
        Kind::IntOrAuto { min: 1, max: 9 },
        "-1",
        "The level when the broker compresses with gzip.",
    )
    .or_broker(&[Synonym::same("compression.gzip.level")]),
    Setting::new(
        "compression.lz4.level",
        Kind::Int { min: 1, max: 17 },
        "9",
        "The level when the broker compresses with lz4.",
    )
    .or_broker(&[Synonym::same("compression.lz4.level")])
    .inert(),
    Setting::new(
        "compression.type",
        Kind::OneOf(&["uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"]),
        "producer",
        "The codec that batches are stored in. With producer, they are stored as they came.",
    )
    .or_broker(&[Synonym::same("compression.type")]),
    Setting::new(
        "compression.zstd.level",
        Kind::Int { min: -131_072, max: 22 },
        "3",
        "The level when the broker compresses with zstd.",
    )
    .or_broker(&[Synonym::same("compression.zstd.level")]),
    Setting::new("delete.retention.ms", long(0), "86400000", "How long compaction keeps a tombstone.")
        .or_broker(&[Synonym::same("log.cleaner.delete.retention.ms")]),
    Setting::new(
        "errors.deadletterqueue.group.enable",
        Kind::Boolean,
        "false",
        "Lets share groups send failed records here.",
    ),
    Setting::new("file.delete.delay.ms", long(0), "60000", "How long the files of a deleted segment stay on disk.")
        .or_broker(&[Synonym::same("log.segment.delete.delay.ms")])
        .inert(),
    Setting::new(
        "flush.messages",
        long(1),
        NEVER,
        "Fsyncs a partition's log once this many records have been written since the last fsync.",
    )
    .or_broker(&[Synonym::same("log.flush.interval.messages")]),
    Setting::new(
        "flush.ms",
        long(0),
        NEVER,
        "Fsyncs a partition's log once a record has waited this long for an fsync.",
    )
    .or_broker(&[Synonym::same("log.flush.interval.ms"), Synonym::same("log.flush.scheduler.interval.ms")]),
    Setting::new(
        "follower.replication.throttled.replicas",
        Kind::Replicas,
        "",
        "The follower replicas that follower.replication.throttled.rate applies to.",
    ),
    Setting::new("index.interval.bytes", int(0), "4096", "The bytes of log between two index entries.")
        .or_broker(&[Synonym::same("log.index.interval.bytes")]),
    Setting::optional("internal.default.min.insync.replicas", int(1), "The topic's default for min.insync.replicas.")
        .hidden(),
    Setting::optional("internal.segment.bytes", int(1), "Overrides segment.bytes, and may be tiny.").hidden(),
    Setting::new(
        "leader.replication.throttled.replicas",
        Kind::Replicas,
        "",
        "The leader replicas that leader.replication.throttled.rate applies to.",
    ),
    Setting::new(
        "local.retention.bytes",
        long(-2),
        "-2",
        "How much of a tiered log stays on the local disk. -2: as retention.bytes.",
    )
    .or_broker(&[Synonym::same("log.local.retention.bytes")]),
    Setting::new(
        "local.retention.ms",
        long(-2),
        "-2",
        "How long a tiered segment stays on the local disk. -2: as retention.ms.",
    )
    .or_broker(&[Synonym::same("log.local.retention.ms")]),
    Setting::new("max.compaction.lag.ms", long(1), NEVER, "The longest that a record waits for compaction.")
        .or_broker(&[Synonym::same("log.cleaner.max.compaction.lag.ms")]),
    Setting::new(
        "max.decompressed.message.bytes",
        Kind::Int { min: 1, max: 2_147_483_639 },
        "2147483639",
        "The largest record in a compressed batch, once decompressed. A whole batch may expand to 256 MiB at most.",
    )
    .or_broker(&[Synonym::same("max.decompressed.message.bytes")]),
    Setting::new("max.message.bytes", int(0), "1048588", "The largest batch that may be produced, as stored.")
        .or_broker(&[Synonym::same("message.max.bytes")]),
    Setting::new(
        "message.timestamp.after.max.ms",
        long(0),
        "3600000",
        "How far ahead of the broker's clock a record's CreateTime may be.",
    )
    .or_broker(&[Synonym::same("log.message.timestamp.after.max.ms")]),
    Setting::new(
        "message.timestamp.before.max.ms",
        long(0),
        NEVER,
        "How far behind the broker's clock a record's CreateTime may be.",
    )
    .or_broker(&[Synonym::same("log.message.timestamp.before.max.ms")]),
    Setting::new(
        "message.timestamp.type",
        Kind::OneOf(&["CreateTime", "LogAppendTime"]),
        "CreateTime",
        "Whether records keep the producer's timestamp or get the broker's.",
    )
    .or_broker(&[Synonym::same("log.message.timestamp.type")]),
    Setting::new(
        "min.cleanable.dirty.ratio",
        Kind::Ratio,
        "0.5",
        "The uncompacted share of a log that starts compaction.",
    )
    .or_broker(&[Synonym::same("log.cleaner.min.cleanable.ratio")]),
    Setting::new("min.compaction.lag.ms", long(0), "0", "How long a new record is safe from compaction.")
        .or_broker(&[Synonym::same("log.cleaner.min.compaction.lag.ms")]),
    Setting::new(
        "min.insync.replicas",
        int(1),
        "1",
        "How many replicas the ISR must have for a write with acks=all to be accepted. Unset: 2 for a topic that was \
         created with three or more replicas.",
    )
    .or_broker(&[Synonym::same("min.insync.replicas")]),
    Setting::new("preallocate", Kind::Boolean, "false", "Allocates a segment's file when it is created.")
        .or_broker(&[Synonym::same("log.preallocate")])
        .inert(),
    Setting::new("remote.copy.lag.bytes", long(-1), "-1", "How much log must follow a segment before it is tiered.")
        .or_broker(&[Synonym::same("log.remote.copy.lag.bytes")])
        .inert(),
    Setting::new("remote.copy.lag.ms", long(-1), "0", "How old a segment must be before it is tiered.")
        .or_broker(&[Synonym::same("log.remote.copy.lag.ms")])
        .inert(),
    Setting::new(
        "remote.log.copy.disable",
        Kind::Boolean,
        "false",
        "Stops uploads to tiered storage. What has been uploaded stays readable.",
    ),
    Setting::new(
        "remote.log.delete.on.disable",
        Kind::Boolean,
        "false",
        "Lets remote.storage.enable be turned off, which deletes the topic's data in tiered storage.",
    ),
    Setting::new("remote.storage.enable", Kind::Boolean, "false", "Whether closed segments go to tiered storage."),
    Setting::new(
        "retention.bytes",
        long(i64::MIN),
        "-1",
        "A partition's oldest segments are deleted while the rest is at least this large. Negative: no limit.",
    )
    .or_broker(&[Synonym::same("log.retention.bytes")]),
    Setting::new(
        "retention.ms",
        long(-1),
        "604800000",
        "A segment is deleted once its newest record is this old. -1: no limit.",
    )
    .or_broker(&[
        Synonym::same("log.retention.ms"),
        Synonym::minutes("log.retention.minutes"),
        Synonym::hours("log.retention.hours"),
    ]),
    Setting::new("segment.bytes", int(1_048_576), "1073741824", "The size at which a new segment is started.")
        .or_broker(&[Synonym::same("log.segment.bytes")]),
    Setting::new(
        "segment.index.bytes",
        int(4),
        "10485760",
        "A new segment is started when the active segment's index reaches this size.",
    )
    .or_broker(&[Synonym::same("log.index.size.max.bytes")]),
    Setting::new(
        "segment.jitter.ms",
        long(0),
        "0",
        "The most that is taken off segment.ms at random, so that partitions do not all roll at once.",
    )
    .or_broker(&[Synonym::same("log.roll.jitter.ms"), Synonym::hours("log.roll.jitter.hours")]),
    Setting::new("segment.ms", long(1), "604800000", "The age at which a new segment is started.")
        .or_broker(&[Synonym::same("log.roll.ms"), Synonym::hours("log.roll.hours")]),
    Setting::new(
        "unclean.leader.election.enable",
        Kind::Boolean,
        "false",
        "Lets a replica outside the ISR become the leader, which loses the records that it lacks.",
    )
    .or_broker(&[Synonym::same("unclean.leader.election.enable")]),
];
