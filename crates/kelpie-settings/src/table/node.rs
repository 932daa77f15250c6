//! The settings of a node.

use super::{Kind, Setting, int, long};

/// The upper bound turns a slip of the keyboard into an error, where it would exhaust the machine.
pub(super) const THREADS: Kind = Kind::Int { min: 1, max: 1024 };

/// Grouped by subject, which is the order of the reference page.
pub(crate) static NODE: &[Setting] = &[
    Setting::new("node.id", int(0), "1", "This node's id. Each log directory records it."),
    Setting::new("broker.id", int(-1), "-1", "An older name for node.id. -1: unset."),
    Setting::optional(
        "cluster.id",
        Kind::Text,
        "The id that a new log directory gets, and that an existing one must have. Unset: a random id, in a cluster \
         of one node.",
    ),
    Setting::optional("broker.rack", Kind::Text, "The rack that this broker is in. Replicas are spread over racks."),
    Setting::new(
        "listeners",
        Kind::List,
        "PLAINTEXT://127.0.0.1:9092",
        "Where to listen, each as NAME://host:port. An empty host means every interface, an IPv6 address goes in \
         brackets, and port 0 takes any free port.",
    ),
    Setting::optional(
        "advertised.listeners",
        Kind::List,
        "The addresses that clients are told, by listener name, where they differ from listeners.",
    ),
    Setting::optional(
        "listener.security.protocol.map",
        Kind::List,
        "The protocol of each listener that is not named after its protocol, as NAME:PROTOCOL.",
    ),
    Setting::optional(
        "metrics.listener",
        Kind::Text,
        "Where to serve /metrics, /health and /live over HTTP, as host:port. Unset: nowhere.",
    ),
    Setting::optional("log.dirs", Kind::List, "The log directories, which hold the partitions. Unset: log.dir."),
    Setting::new("log.dir", Kind::List, "./kelpie-data", "The log directories, if log.dirs is unset."),
    Setting::optional(
        "metadata.log.dir",
        Kind::Text,
        "The directory of the metadata log. Unset: the first of log.dirs.",
    ),
    Setting::new(
        "log.dir.reserve.bytes",
        long(0),
        "2097152",
        "Space set aside in each log directory, so that deletions still work on a full disk.",
    ),
    Setting::new(
        "log.sync.policy",
        Kind::OneOf(&["auto", "always", "never"]),
        "auto",
        "Which writes are fsynced before they are acknowledged. With auto, those with acks=all are, on every replica \
         in the ISR.",
    ),
    Setting::new(
        "log.flush.offset.checkpoint.interval.ms",
        int(0),
        "3000",
        "How often changed logs are fsynced in the background, which bounds the recovery after a crash. Kafka's \
         default is 60000.",
    ),
    Setting::new("log.retention.check.interval.ms", long(1), "300000", "How often retention is applied."),
    Setting::new(
        "clock.settle.ms",
        long(0),
        "3600000",
        "How long a wall clock that has jumped must hold its new time before anything expires by it.",
    ),
    Setting::new(
        "log.initial.task.delay.ms",
        long(0),
        "30000",
        "How long after startup retention is first applied, and the background check for corrupt segments begins.",
    ),
    Setting::new(
        "log.scrub.bytes.per.second",
        long(0),
        "16777216",
        "How fast segments are read in the background to check them for corruption. 0: they are checked only where a \
         read has failed.",
    ),
    Setting::new(
        "log.scrub.interval.ms",
        long(1),
        "604800000",
        "The pause between one background check of all segments for corruption and the next.",
    ),
    Setting::new(
        "log.cleaner.enable",
        Kind::Boolean,
        "true",
        "Whether topics with cleanup.policy=compact are compacted.",
    ),
    Setting::new(
        "log.cleaner.backoff.ms",
        long(0),
        "15000",
        "How long the log cleaner sleeps when no log needs compaction.",
    )
    .dynamic(),
    Setting::new(
        "log.cleaner.dedupe.buffer.size",
        long(1024),
        "134217728",
        "The most memory that the log cleaner uses for keys, over all its threads. A log with more keys than fit \
         takes several passes.",
    )
    .dynamic(),
    Setting::new(
        "log.cleaner.threads",
        Kind::Int { min: 0, max: 1024 },
        "1",
        "How many logs are compacted at once. 0 counts as 1.",
    )
    .dynamic(),
    Setting::optional(
        "log.cleaner.io.max.bytes.per.second",
        Kind::Rate,
        "The most bytes a second that compaction reads and writes, over all its threads.",
    )
    .dynamic(),
    Setting::new(
        "log.tail.cache.bytes",
        long(0),
        "67108864",
        "Memory for the most recently appended batches of up to 32 KiB, which their readers share.",
    ),
    Setting::new("log.index.cache.bytes", long(0), "67108864", "Memory for the indexes of segments."),
    Setting::optional(
        "log.open.files.max",
        int(1),
        "How many log files may be open. Unset: half of the process's limit on open files.",
    ),
    Setting::new("num.partitions", int(1), "1", "The number of partitions of a topic that is created without one."),
    Setting::new(
        "default.replication.factor",
        Kind::Int { min: 1, max: 32_767 },
        "1",
        "The replication factor of a topic that is created without one. Unset: 3 once three brokers are registered.",
    ),
    Setting::new(
        "auto.create.topics.enable",
        Kind::Boolean,
        "true",
        "Lets a Metadata request create the topics that it names.",
    ),
    Setting::new("delete.topic.enable", Kind::Boolean, "true", "Lets topics be deleted."),
    Setting::new(
        "producer.id.expiration.ms",
        int(1),
        "86400000",
        "How long a partition remembers an idle idempotent producer.",
    )
    .dynamic(),
    Setting::new(
        "producer.id.expiration.check.interval.ms",
        int(1),
        "600000",
        "How often partitions look for producer ids that are past producer.id.expiration.ms.",
    ),
    Setting::optional(
        "num.network.threads",
        THREADS,
        "The threads that serve connections. Unset: one for each core, up to 8.",
    )
    .dynamic(),
    Setting::new("num.io.threads", THREADS, "8", "The threads that append to logs.").dynamic(),
    Setting::new(
        "num.recovery.threads.per.data.dir",
        THREADS,
        "8",
        "The threads that load and recover the logs of each log directory at startup. Kafka's default is 2.",
    )
    .dynamic(),
    Setting::new(
        "socket.request.max.bytes",
        int(1),
        "104857600",
        "The largest request. A larger one closes its connection.",
    ),
    Setting::new(
        "queued.max.bytes",
        long(1024),
        "805306368",
        "Memory for requests that are being read and responses that are not sent yet. At the limit, connections \
         wait. Requests get a third of it, and responses to consumers and to followers get half of the rest each.",
    ),
    Setting::new(
        "queued.max.request.bytes",
        Kind::LongOrAuto { min: 1 },
        "-1",
        "The part of queued.max.bytes that is for requests. -1, which is no limit in Kafka, means a third.",
    ),
    Setting::new(
        "connections.max.idle.ms",
        long(i64::MIN),
        "600000",
        "A connection is closed after this long without a request. Negative: never.",
    ),
    Setting::new(
        "connections.max.stall.ms",
        long(1),
        "30000",
        "A connection is closed after this long without progress in the middle of a request or a response.",
    ),
    Setting::new(
        "max.request.partition.size.limit",
        int(1),
        "2000",
        "The most partitions in one DescribeTopicPartitions response.",
    ),
    Setting::new(
        "fetch.max.bytes",
        int(1024),
        "57671680",
        "The most record bytes in one Fetch response, unless its first batch is larger.",
    ),
    Setting::new(
        "max.incremental.fetch.session.cache.slots",
        int(0),
        "2147483647",
        "The most fetch sessions. Kafka's default is 1000; here fetch.session.cache.bytes is the usual limit.",
    ),
    Setting::new("fetch.session.cache.bytes", long(0), "134217728", "Memory for fetch sessions."),
    Setting::new("fetch.cold.threads", THREADS, "8", "The threads that read records which are not in the page cache."),
    Setting::new(
        "fetch.read.ahead.bytes",
        long(0),
        "8388608",
        "How far ahead of a consumer the broker reads records that are not in the page cache.",
    ),
    Setting::optional(
        "fetch.replay.bytes.per.second",
        long(1),
        "The most bytes a second that all consumers together may read from disk while producers are writing. Unset: \
         what the disk gives without a queue, and at most 640 MiB for each core.",
    ),
    Setting::optional(
        "fetch.replay.cache.bytes",
        long(0),
        "The most page cache that replays leave filled for other consumers of the same history. Unset: a quarter of \
         the memory that the node may use.",
    ),
];
