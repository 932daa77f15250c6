//! The settings of the group, transaction and share coordinators, which are fixed while the node runs.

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
    Setting::new(
        "group.streams.session.timeout.ms",
        int(1),
        "45000",
        "A member of a streams group is removed after this long without a heartbeat.",
    ),
    Setting::new(
        "group.streams.min.session.timeout.ms",
        int(1),
        "45000",
        "The shortest streams.session.timeout.ms that a group may be given.",
    ),
    Setting::new(
        "group.streams.max.session.timeout.ms",
        int(1),
        "60000",
        "The longest streams.session.timeout.ms that a group may be given.",
    ),
    Setting::new(
        "group.streams.heartbeat.interval.ms",
        int(1),
        "5000",
        "How often the members of a streams group are told to send heartbeats.",
    ),
    Setting::new(
        "group.streams.min.heartbeat.interval.ms",
        int(1),
        "5000",
        "The shortest streams.heartbeat.interval.ms that a group may be given.",
    ),
    Setting::new(
        "group.streams.max.heartbeat.interval.ms",
        int(1),
        "15000",
        "The longest streams.heartbeat.interval.ms that a group may be given.",
    ),
    Setting::new("group.streams.max.size", int(1), "2147483647", "The most members in a streams group."),
    Setting::new(
        "group.streams.initial.rebalance.delay.ms",
        int(0),
        "3000",
        "How long a streams group that was empty waits for more members before it assigns tasks.",
    ),
    Setting::new(
        "group.streams.num.standby.replicas",
        int(0),
        "0",
        "How many other processes keep a copy of each task's state.",
    ),
    Setting::new(
        "group.streams.max.standby.replicas",
        int(0),
        "2",
        "The most streams.num.standby.replicas that a group may be given.",
    ),
    Setting::new(
        "group.streams.task.offset.interval.ms",
        int(1),
        "60000",
        "How often members are told to report how much of each task's state they have.",
    ),
    Setting::new(
        "group.streams.min.task.offset.interval.ms",
        int(1),
        "15000",
        "The shortest streams.task.offset.interval.ms that a group may be given.",
    ),
    Setting::new(
        "group.streams.acceptable.recovery.lag",
        Kind::Long { min: 0 },
        "10000",
        "How far behind its changelog a task counts as caught up. Members are told, and the assignor does not use it.",
    ),
    Setting::new(
        "group.streams.rack.aware.assignment.tags",
        Kind::List,
        "",
        "Client tags that a member is warned about if it lacks them. The assignor does not use them.",
    ),
    Setting::new(
        "group.share.session.timeout.ms",
        int(1),
        "45000",
        "A member of a share group is removed after this long without a heartbeat.",
    ),
    Setting::new(
        "group.share.heartbeat.interval.ms",
        int(1),
        "5000",
        "How often the members of a share group are told to send heartbeats.",
    ),
    Setting::new("group.share.max.size", Kind::Int { min: 1, max: 1000 }, "200", "The most members in a share group."),
    Setting::new(
        "group.share.record.lock.duration.ms",
        Kind::Int { min: 1000, max: 3_600_000 },
        "30000",
        "How long a member of a share group has to acknowledge a record, before it is delivered again.",
    ),
    Setting::new(
        "group.share.delivery.count.limit",
        Kind::Int { min: 2, max: 25 },
        "5",
        "How many times a share group is given a record at most.",
    ),
    Setting::new(
        "group.share.partition.max.record.locks",
        Kind::Int { min: 100, max: 10_000 },
        "2000",
        "How far a share group may read past the oldest record of a partition that it has yet to finish.",
    ),
    Setting::new(
        "group.share.min.session.timeout.ms",
        int(1),
        "45000",
        "The shortest share.session.timeout.ms that a group may be given.",
    ),
    Setting::new(
        "group.share.max.session.timeout.ms",
        int(1),
        "60000",
        "The longest share.session.timeout.ms that a group may be given.",
    ),
    Setting::new(
        "group.share.min.heartbeat.interval.ms",
        int(1),
        "5000",
        "The shortest share.heartbeat.interval.ms that a group may be given.",
    ),
    Setting::new(
        "group.share.max.heartbeat.interval.ms",
        int(1),
        "15000",
        "The longest share.heartbeat.interval.ms that a group may be given.",
    ),
    Setting::new(
        "group.share.min.record.lock.duration.ms",
        Kind::Int { min: 1000, max: 30_000 },
        "15000",
        "The shortest share.record.lock.duration.ms that a group may be given.",
    ),
    Setting::new(
        "group.share.max.record.lock.duration.ms",
        Kind::Int { min: 30_000, max: 3_600_000 },
        "60000",
        "The longest share.record.lock.duration.ms that a group may be given.",
    ),
    Setting::new(
        "group.share.min.delivery.count.limit",
        Kind::Int { min: 2, max: 5 },
        "2",
        "The lowest share.delivery.count.limit that a group may be given.",
    ),
    Setting::new(
        "group.share.max.delivery.count.limit",
        Kind::Int { min: 5, max: 25 },
        "10",
        "The highest share.delivery.count.limit that a group may be given.",
    ),
    Setting::new(
        "group.share.min.partition.max.record.locks",
        Kind::Int { min: 100, max: 2000 },
        "100",
        "The lowest share.partition.max.record.locks that a group may be given.",
    ),
    Setting::new(
        "group.share.max.partition.max.record.locks",
        Kind::Int { min: 2000, max: 10_000 },
        "4000",
        "The highest share.partition.max.record.locks that a group may be given.",
    ),
    Setting::new(
        "group.share.max.share.sessions",
        int(1),
        "2000",
        "The most share consumers that may fetch from this broker.",
    ),
    Setting::new(
        "errors.deadletterqueue.topic.name.prefix",
        Kind::Text,
        "dlq.",
        "What the name of a share group's dead-letter topic must begin with.",
    ),
    Setting::new(
        "errors.deadletterqueue.auto.create.topics.enable",
        Kind::Boolean,
        "false",
        "Creates a share group's dead-letter topic when it is first needed.",
    ),
    Setting::new(
        "share.coordinator.snapshot.update.records.per.snapshot",
        Kind::Int { min: 0, max: 500 },
        "500",
        "How many changes to a share partition are logged before its whole state is.",
    ),
    Setting::new(
        "share.coordinator.state.topic.num.partitions",
        PARTITIONS,
        "50",
        "The number of partitions that __share_group_state is created with.",
    ),
    Setting::new(
        "share.coordinator.state.topic.replication.factor",
        REPLICAS,
        "1",
        "The replication factor of __share_group_state. Unset: 3 once three brokers are registered, and until then \
         the number of controllers, up to 3.",
    ),
    Setting::new(
        "share.coordinator.state.topic.min.isr",
        int(1),
        "1",
        "The min.insync.replicas of __share_group_state. Unset: 2 if it has three or more replicas.",
    ),
    Setting::new(
        "share.coordinator.state.topic.segment.bytes",
        SEGMENT_BYTES,
        "104857600",
        "The segment.bytes of __share_group_state.",
    ),
];
