//! The settings of tiered storage.

use super::{Kind, Setting, long};

pub(crate) static TIER: &[Setting] = &[
    Setting::optional(
        "remote.log.storage.url",
        Kind::Url,
        "The object store for tiered storage, the same on every broker: file:///directory, or s3://, gs:// or az:// \
         with a bucket and any prefix.",
    ),
    Setting::optional(
        "remote.log.storage.endpoint",
        Kind::Url,
        "The address of a service that is compatible with the cloud in remote.log.storage.url, such as \
         https://host:9000. Unset: that cloud's own.",
    ),
    Setting::new(
        "remote.log.storage.system.enable",
        Kind::Boolean,
        "false",
        "Whether topics may use tiered storage. Unset: true if remote.log.storage.url is set.",
    ),
    Setting::new(
        "remote.log.manager.task.interval.ms",
        long(1),
        "30000",
        "How often closed segments are uploaded, and retention is applied to tiered topics.",
    ),
    Setting::new(
        "remote.log.manager.copier.thread.pool.size",
        Kind::IntOrAuto { min: 1, max: 1024 },
        "4",
        "How many segments are uploaded at once. Each holds one part in memory. Kafka's default is 10.",
    )
    .dynamic(),
    Setting::optional(
        "remote.log.manager.copy.max.bytes.per.second",
        long(1),
        "The most bytes a second that a broker uploads.",
    )
    .dynamic(),
    Setting::optional(
        "remote.log.manager.fetch.max.bytes.per.second",
        long(1),
        "The most bytes of records a second that a broker downloads, for fetches and for lookups by time.",
    )
    .dynamic(),
    Setting::new(
        "remote.log.cache.bytes",
        long(16 << 20),
        "134217728",
        "Memory for what is read from tiered storage, including downloads under way. A quarter of it is for indexes.",
    ),
    Setting::new(
        "remote.list.offsets.request.timeout.ms",
        long(1),
        "30000",
        "How long ListOffsets may wait for tiered storage, if the request has no timeout of its own.",
    )
    .dynamic(),
];
