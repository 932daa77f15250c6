//! The settings of the group and transaction coordinators, which are fixed while the node runs.

use super::{Kind, Setting, int};

const REPLICAS: Kind = Kind::Int { min: 1, max: i16::MAX as i32 };
/// One request may create no more partitions than this.
const PARTITIONS: Kind = Kind::Int { min: 1, max: 9000 };
const SEGMENT_BYTES: Kind = int(1 << 20);

/// Grouped by subject, which is the order of the reference page.
pub(crate) static COORDINATORS: &[Setting] = &[
    Setting::new(
        "group.initial.rebalance.delay.ms",
        int(0),
        "3000",
        "How long a new classic group waits for more members.",
    ),
    Setting::new(
        "group.min.session.timeout.ms",
        int(0),
        "6000",
        "The shortest session that a classic member may ask for.",
    ),
    Setting::new(
        "group.max.session.timeout.ms",
        int(0),
        "1800000",
        "The longest session that a classic member may ask for.",
    ),
    Setting::new("group.max.size", int(1), "2147483647", "The most members in a classic group."),
    Setting::new(
        "group.consumer.session.timeout.ms",
        int(1),
        "45000",
        "How long a member of a consumer group may be silent.",
    ),
    Setting::new(
        "group.consumer.heartbeat.interval.ms",
        int(1),
        "5000",
        "How often such a member is told to send heartbeats.",
    ),
    Setting::new("group.consumer.max.size", int(1), "2147483647", "The most members in a consumer group."),
    Setting::new(
        "group.consumer.assignors",
        Kind::AnyOf(&["uniform", "range"]),
        "uniform,range",
        "The assignors that members may name. The first is the default.",
    ),
    Setting::new(
        "group.consumer.migration.policy",
        Kind::OneOf(&["bidirectional", "upgrade", "downgrade", "disabled"]),
        "bidirectional",
        "Which way a group with members may move: an upgrade is from the classic protocol to the consumer protocol.",
    ),
    Setting::new(
        "legacy.lag.monitors.enable",
        Kind::Boolean,
        "false",
        "Serves lag monitors that predate Kafka 4, such as Burrow 1.2: ListOffsets v0 is answered, and commits are \
         stored without their topic's id.",
    ),
    Setting::new("offset.metadata.max.bytes", int(0), "4096", "The longest text that a commit may carry."),
    Setting::new(
        "offsets.retention.minutes",
        int(1),
        "10080",
        "How long commits outlive their group's interest in them.",
    ),
    Setting::new("offsets.retention.check.interval.ms", int(1), "600000", "How often expired commits are removed."),
    Setting::new(
        "offsets.topic.num.partitions",
        PARTITIONS,
        "50",
        "The partitions that __consumer_offsets is made with.",
    ),
    Setting::new(
        "offsets.topic.replication.factor",
        REPLICAS,
        "1",
        "Its replicas. Unset: 3 once three brokers are registered, and until then one for each controller, up to 3.",
    ),
    Setting::new("offsets.topic.segment.bytes", SEGMENT_BYTES, "104857600", "Its segment.bytes."),
    Setting::new("transaction.max.timeout.ms", int(1), "900000", "The longest timeout that a producer may ask for."),
    Setting::new(
        "transactional.id.expiration.ms",
        int(1),
        "604800000",
        "How long an unused transactional id is remembered.",
    ),
    Setting::new(
        "transaction.remove.expired.transaction.cleanup.interval.ms",
        int(1),
        "3600000",
        "How often expired transactional ids are removed.",
    ),
    Setting::new(
        "transaction.state.log.num.partitions",
        PARTITIONS,
        "50",
        "The partitions that __transaction_state is made with.",
    ),
    Setting::new(
        "transaction.state.log.replication.factor",
        REPLICAS,
        "1",
        "Its replicas. Unset: 3 once three brokers are registered, and until then one for each controller, up to 3.",
    ),
    Setting::new(
        "transaction.state.log.min.isr",
        int(1),
        "1",
        "Its min.insync.replicas. Unset: 2 if it has three or more replicas.",
    ),
    Setting::new("transaction.state.log.segment.bytes", SEGMENT_BYTES, "104857600", "Its segment.bytes."),
];
