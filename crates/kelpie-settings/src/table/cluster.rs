//! The settings that make nodes into a cluster.

use super::{Kind, Setting, int, long};

/// The one `replica.selector.class` that changes anything.
const RACK_AWARE: &str = "org.apache.kafka.common.replica.RackAwareReplicaSelector";

pub(crate) static CLUSTER: &[Setting] = &[
    Setting::new("process.roles", Kind::AnyOf(&["broker", "controller"]), "broker,controller", "What this node is."),
    Setting::optional(
        "controller.quorum.voters",
        Kind::List,
        "The controllers, each as id@host:port. Unset, with no bootstrap servers either: this node alone.",
    ),
    Setting::optional(
        "controller.quorum.bootstrap.servers",
        Kind::List,
        "The controllers without their ids, each as host:port. Stands in when controller.quorum.voters is unset.",
    ),
    Setting::new(
        "controller.quorum.auto.join.enable",
        Kind::Boolean,
        "false",
        "Has a controller ask for a vote when it starts, even if it is in neither of those lists.",
    ),
    Setting::optional(
        "controller.listener.names",
        Kind::List,
        "The listeners that are for controllers. The first of them is bound. A node that is alone needs none.",
    ),
    Setting::optional(
        "inter.broker.listener.name",
        Kind::Text,
        "The listener on which brokers reach one another. Unset: PLAINTEXT, or else the first.",
    ),
    Setting::new(
        "controller.quorum.election.timeout.ms",
        Kind::Int { min: 50, max: 600_000 },
        "1000",
        "A voter calls an election after 1.5 to 2 times this long without word from the active controller.",
    ),
    Setting::new("broker.heartbeat.interval.ms", int(1), "2000", "How often a broker reports to the controller."),
    Setting::new("broker.session.timeout.ms", int(1), "9000", "A broker is fenced after this long without doing so."),
    Setting::new(
        "auto.leader.rebalance.enable",
        Kind::Boolean,
        "true",
        "Gives each partition back to its first replica, if that is in sync.",
    ),
    Setting::new("leader.imbalance.check.interval.seconds", long(1), "300", "How often that is done."),
    Setting::new(
        "replica.lag.time.max.ms",
        long(1),
        "30000",
        "A follower leaves the in-sync set once it has been behind for this long.",
    ),
    Setting::new("replica.fetch.wait.max.ms", int(0), "500", "How long a follower's fetch waits for records."),
    Setting::new(
        "replica.fetch.max.bytes",
        int(0),
        "1048576",
        "The most that a follower asks of one partition at once.",
    ),
    Setting::new(
        "replica.fetch.response.max.bytes",
        int(0),
        "10485760",
        "The most that it asks of all together. More than 64 MiB counts as that.",
    ),
    Setting::optional(
        "replica.selector.class",
        Kind::OneOf(&[RACK_AWARE]),
        "If set, a consumer that names its rack is sent to an in-sync replica there.",
    ),
    Setting::optional(
        "leader.replication.throttled.rate",
        long(0),
        "The bytes a second that a broker serves to throttled replicas which are out of sync. AlterConfigs may set it.",
    )
    .dynamic(),
    Setting::optional(
        "follower.replication.throttled.rate",
        long(0),
        "The bytes a second that it copies for those of its own. AlterConfigs may set it.",
    )
    .dynamic(),
    Setting::optional(
        "replica.alter.log.dirs.io.max.bytes.per.second",
        long(0),
        "Accepted because Kafka's reassignment tool removes it. No replica moves between directories.",
    )
    .dynamic(),
    Setting::new(
        "metadata.log.max.record.bytes.between.snapshots",
        long(1),
        "20971520",
        "A snapshot of the metadata is taken after this much, or sooner if there are many records.",
    ),
    Setting::new(
        "metadata.log.segment.ms",
        long(1),
        "604800000",
        "The age at which the metadata log starts a segment.",
    ),
    Setting::new(
        "metadata.max.retention.bytes",
        long(i64::MIN),
        "1048576",
        "How much of the metadata log stays behind a snapshot. Negative: this default. Kafka's default is 104857600.",
    ),
];
