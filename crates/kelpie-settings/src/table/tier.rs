//! The settings of tiered storage.

use super::{Kind, Setting, long};

pub(crate) static TIER: &[Setting] = &[
    Setting::optional(
        "remote.log.storage.url",
        Kind::Url,
        "The store, the same on every broker: file:///directory, or s3://, gs:// or az:// with a bucket and any prefix.",
    ),
    Setting::optional(
        "remote.log.storage.endpoint",
        Kind::Url,
        "The address of a store that is compatible with the URL's, such as https://host:9000. Unset: that cloud's own.",
    ),
    Setting::new(
        "remote.log.storage.system.enable",
        Kind::Boolean,
        "false",
        "Whether topics may be tiered. Unless it is set, they may wherever remote.log.storage.url is.",
    ),
    Setting::new(
        "remote.log.manager.task.interval.ms",
        long(1),
        "30000",
        "How often closed segments are uploaded, and retention is applied to tiered topics.",
    ),
    Setting::new(
        "remote.log.cache.bytes",
        long(16 << 20),
        "134217728",
        "The memory for what is read from the store, downloads under way included. A quarter is for indexes.",
    ),
    Setting::new(
        "remote.list.offsets.request.timeout.ms",
        long(1),
        "30000",
        "How long a lookup may wait for the store, if its request does not say.",
    ),
];
