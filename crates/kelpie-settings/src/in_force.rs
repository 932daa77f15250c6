//! The broker settings that may change while it runs, as typed fields.

use std::time::Duration;

use crate::given::Given;

/// The values at one moment. Topics' defaults, replication throttles, connection limits and key stores are not here.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DynamicSettings {
    /// `num.network.threads`
    pub network_threads: Option<usize>,
    /// `num.io.threads`
    pub io_threads: usize,
    /// `num.recovery.threads.per.data.dir`
    pub recovery_threads_per_dir: usize,
    /// `num.replica.fetchers`
    pub replica_fetchers: usize,
    /// `log.cleaner.threads`; at least 1.
    pub cleaner_threads: usize,
    /// `log.cleaner.backoff.ms`
    pub cleaner_backoff: Duration,
    /// `log.cleaner.dedupe.buffer.size`
    pub cleaner_buffer_bytes: usize,
    /// `log.cleaner.io.max.bytes.per.second`
    pub cleaner_bytes_per_second: Option<u64>,
    /// `producer.id.expiration.ms`
    pub producer_id_expiration: Duration,
    /// `remote.log.manager.copier.thread.pool.size`
    pub uploads_at_once: usize,
    /// `remote.log.manager.copy.max.bytes.per.second`
    pub upload_bytes_per_second: Option<u64>,
    /// `remote.log.manager.fetch.max.bytes.per.second`
    pub download_bytes_per_second: Option<u64>,
    /// `remote.list.offsets.request.timeout.ms`
    pub tier_lookup_timeout: Duration,
}

impl DynamicSettings {
    pub(crate) fn new(given: &Given) -> Self {
        let millis = |name| Duration::from_millis(given.get(name));
        let cleaner_rate = given.optional::<f64>("log.cleaner.io.max.bytes.per.second");
        Self {
            network_threads: given.optional("num.network.threads"),
            io_threads: given.get("num.io.threads"),
            recovery_threads_per_dir: given.get("num.recovery.threads.per.data.dir"),
            replica_fetchers: given.get("num.replica.fetchers"),
            cleaner_threads: given.get::<usize>("log.cleaner.threads").max(1),
            cleaner_backoff: millis("log.cleaner.backoff.ms"),
            cleaner_buffer_bytes: given.get("log.cleaner.dedupe.buffer.size"),
            cleaner_bytes_per_second: cleaner_rate.map(|rate| rate as u64),
            producer_id_expiration: millis("producer.id.expiration.ms"),
            uploads_at_once: given.get("remote.log.manager.copier.thread.pool.size"),
            upload_bytes_per_second: given.optional("remote.log.manager.copy.max.bytes.per.second"),
            download_bytes_per_second: given.optional("remote.log.manager.fetch.max.bytes.per.second"),
            tier_lookup_timeout: millis("remote.list.offsets.request.timeout.ms"),
        }
    }
}
