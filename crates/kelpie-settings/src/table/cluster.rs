//! The settings that make nodes into a cluster.

use super::node::THREADS;
use super::{Kind, Setting, int, long};

/// The one `replica.selector.class` that changes anything.
const RACK_AWARE: &str = "org.apache.kafka.common.replica.RackAwareReplicaSelector";

pub(crate) static CLUSTER: &[Setting] = &[
    Setting::new(
        "process.roles",
        Kind::AnyOf(&["broker", "controller"]),
        "broker,controller",
        "Whether this node is a broker, a controller or both.",
    ),
    Setting::optional(
        "controller.quorum.voters",
        Kind::List,
        "The controllers, each as id@host:port. If neither this nor controller.quorum.bootstrap.servers is set, this \
         node is the only controller.",
    ),
    Setting::optional(
        "controller.quorum.bootstrap.servers",
        Kind::List,
        "The controllers without their ids, each as host:port. Used when controller.quorum.voters is unset.",
    ),
    Setting::new(
        "controller.quorum.auto.join.enable",
        Kind::Boolean,
        "false",
        "Makes a controller ask to become a voter when it starts, even if it is in neither controller.quorum.voters \
         nor controller.quorum.bootstrap.servers.",
    ),
    Setting::optional(
        "controller.listener.names",
        Kind::List,
        "The names of the listeners that are for controllers. Only the first is used. A cluster of one node needs \
         none.",
    ),
    Setting::optional(
        "inter.broker.listener.name",
        Kind::Text,
        "The listener on which brokers reach one another. Unset: PLAINTEXT, or else the first listener.",
    ),
    Setting::new(
        "controller.quorum.election.timeout.ms",
        Kind::Int { min: 50, max: 600_000 },
        "1000",
        "A voter starts an election when it has not heard from the active controller for 1.5 to 2 times this long.",
    ),
    Setting::new(
        "broker.heartbeat.interval.ms",
        int(1),
        "2000",
        "How often a broker sends a heartbeat to the active controller.",
    ),
    Setting::new(
        "broker.session.timeout.ms",
        int(1),
        "9000",
        "The controller fences a broker after this long without a heartbeat from it.",
    ),
    Setting::new(
        "auto.leader.rebalance.enable",
        Kind::Boolean,
        "true",
        "Periodically makes each partition's preferred replica its leader again, if that replica is in the ISR.",
    ),
    Setting::new(
        "leader.imbalance.check.interval.seconds",
        long(1),
        "300",
        "How often auto.leader.rebalance.enable moves leadership back to the preferred replicas.",
    ),
    Setting::new(
        "replica.lag.time.max.ms",
        long(1),
        "30000",
        "A follower is removed from the ISR once it has been behind the leader for this long.",
    ),
    Setting::new(
        "num.replica.fetchers",
        THREADS,
        "1",
        "The threads that copy from each leader, each with its own connection and its share of the partitions.",
    )
    .dynamic(),
    Setting::new("replica.fetch.wait.max.ms", int(0), "500", "How long a follower's fetch waits for records."),
    Setting::new(
        "replica.fetch.max.bytes",
        int(0),
        "1048576",
        "The most bytes that a follower asks for from one partition in one fetch.",
    ),
    Setting::new(
        "replica.fetch.response.max.bytes",
        int(0),
        "10485760",
        "The most bytes that a follower asks for in one fetch, over all partitions. A value over 64 MiB counts as 64 \
         MiB.",
    ),
    Setting::optional(
        "replica.selector.class",
        Kind::OneOf(&[RACK_AWARE]),
        "If set, a consumer that sets client.rack fetches from an in-sync replica in that rack.",
    ),
    Setting::optional(
        "leader.replication.throttled.rate",
        long(0),
        "The most bytes a second that a broker, as a leader, sends to throttled replicas outside the ISR.",
    )
    .dynamic(),
    Setting::optional(
        "follower.replication.throttled.rate",
        long(0),
        "The most bytes a second that a broker, as a follower, fetches for its throttled replicas outside the ISR.",
    )
    .dynamic(),
    Setting::optional(
        "replica.alter.log.dirs.io.max.bytes.per.second",
        long(0),
        "Accepted because Kafka's reassignment tool removes it. Kelpie does not move replicas between log \
         directories.",
    )
    .dynamic(),
    Setting::new(
        "metadata.log.max.record.bytes.between.snapshots",
        long(1),
        "20971520",
        "A metadata snapshot is taken after this many bytes of records, or sooner if there are many records.",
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
        "How many bytes of the metadata log are kept from before the latest snapshot. A negative value means \
         Kelpie's default. Kafka's default is 104857600.",
    ),
];
