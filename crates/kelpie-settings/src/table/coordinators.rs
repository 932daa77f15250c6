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
        "The shortest session timeout that a member of a classic group may ask for.",
    ),
    Setting::new(
        "group.max.session.timeout.ms",
        int(0),
        "1800000",
        "The longest session timeout that a member of a classic group may ask for.",
    ),
    Setting::new("group.max.size", int(1), "2147483647", "The most members in a classic group."),
    Setting::new(
        "group.consumer.session.timeout.ms",
        int(1),
        "45000",
        "A member of a group that uses the consumer protocol is removed after this long without a heartbeat.",
    ),
    Setting::new(
        "group.consumer.heartbeat.interval.ms",
        int(1),
        "5000",
        "How often the members of a group that uses the consumer protocol are told to send heartbeats.",
    ),
    Setting::new(
        "group.consumer.min.session.timeout.ms",
        int(1),
        "45000",
        "The shortest consumer.session.timeout.ms that a group may be given.",
    ),
    Setting::new(
        "group.consumer.max.session.timeout.ms",
        int(1),
        "60000",
        "The longest consumer.session.timeout.ms that a group may be given.",
    ),
    Setting::new(
        "group.consumer.min.heartbeat.interval.ms",
        int(1),
        "5000",
        "The shortest consumer.heartbeat.interval.ms that a group may be given.",
    ),
    Setting::new(
        "group.consumer.max.heartbeat.interval.ms",
        int(1),
        "15000",
        "The longest consumer.heartbeat.interval.ms that a group may be given.",
    ),
    Setting::new(
        "group.consumer.max.size",
        int(1),
        "2147483647",
        "The most members in a group that uses the consumer protocol.",
    ),
    Setting::new(
        "group.consumer.assignors",
        Kind::AnyOf(&["uniform", "range"]),
        "uniform,range",
        "The server-side assignors that members may ask for. The first is the default.",
    ),
    Setting::new(
        "group.consumer.migration.policy",
        Kind::OneOf(&["bidirectional", "upgrade", "downgrade", "disabled"]),
        "bidirectional",
        "Which way a group that has members may change protocol. An upgrade is from the classic protocol to the \
         consumer protocol.",
    ),
    Setting::new(
        "legacy.lag.monitors.enable",
        Kind::Boolean,
        "false",
        "Serves lag monitors that predate Kafka 4, such as Burrow 1.2: ListOffsets v0 is answered, and committed \
         offsets are stored without their topic's id.",
    ),
    Setting::new(
        "offset.metadata.max.bytes",
        int(0),
        "4096",
        "The most bytes of metadata that a committed offset may carry.",
    ),
    Setting::new(
        "offsets.retention.minutes",
        int(1),
        "10080",
        "How long committed offsets are kept once their group is empty, or no longer subscribes to their topic.",
    ),
    Setting::new(
        "offsets.retention.check.interval.ms",
        int(1),
        "600000",
        "How often expired committed offsets are removed.",
    ),
    Setting::new(
        "offsets.topic.num.partitions",
        PARTITIONS,
        "50",
        "The number of partitions that __consumer_offsets is created with.",
    ),
    Setting::new(
        "offsets.topic.replication.factor",
        REPLICAS,
        "1",
        "The replication factor of __consumer_offsets. Unset: 3 once three brokers are registered, and until then \
         the number of controllers, up to 3.",
    ),
    Setting::new("offsets.topic.segment.bytes", SEGMENT_BYTES, "104857600", "The segment.bytes of __consumer_offsets."),
    Setting::new(
        "transaction.max.timeout.ms",
        int(1),
        "900000",
        "The longest transaction timeout that a producer may ask for.",
    ),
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
        "The number of partitions that __transaction_state is created with.",
    ),
    Setting::new(
        "transaction.state.log.replication.factor",
        REPLICAS,
        "1",
        "The replication factor of __transaction_state. Unset: 3 once three brokers are registered, and until then \
         the number of controllers, up to 3.",
    ),
    Setting::new(
        "transaction.state.log.min.isr",
        int(1),
        "1",
        "The min.insync.replicas of __transaction_state. Unset: 2 if it has three or more replicas.",
    ),
    Setting::new(
        "transaction.state.log.segment.bytes",
        SEGMENT_BYTES,
        "104857600",
        "The segment.bytes of __transaction_state.",
    ),
];
