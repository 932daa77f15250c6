//! What all of a broker's tiered partitions share.

use std::sync::Arc;

use kelpie_host::threads::{Permits, Spawner};
use kelpie_wire::Bytes;
use tokio::sync::Semaphore;

use crate::cache::Cache;
use crate::index::Index;
use crate::throttle::Throttle;
use crate::{Counts, Outage, Store};

/// Until [`Tier::set_limits`] says otherwise. Each holds one part in memory.
const UPLOADS_AT_ONCE: usize = 4;
/// Each holds one block index.
pub(crate) const BLOCK_DOWNLOADS_AT_ONCE: usize = 4;

/// A store, and a cache of it.
#[derive(Debug)]
pub struct Tier {
    pub(crate) store: Arc<Store>,
    /// Apart from the batches, which would otherwise push out the index that they cannot be read without.
    pub(crate) indexes: Arc<Cache<Arc<Index>>>,
    pub(crate) batches: Arc<Cache<Bytes>>,
    pub(crate) uploads: Permits,
    pub(crate) upload_throttle: Throttle,
    pub(crate) download_throttle: Arc<Throttle>,
    pub(crate) block_downloads: Semaphore,
    pub(crate) spawner: Spawner,
}

impl Tier {
    /// Downloads run on `spawner`, whichever thread asks for them.
    pub fn new(store: Store, cache_bytes: usize, spawner: Spawner) -> Arc<Self> {
        let store = Arc::new(store);
        Arc::new(Self {
            indexes: Cache::new(cache_bytes / 4, &store, &spawner),
            batches: Cache::new(cache_bytes - cache_bytes / 4, &store, &spawner),
            uploads: Permits::new(UPLOADS_AT_ONCE),
            upload_throttle: Throttle::default(),
            download_throttle: Arc::default(),
            block_downloads: Semaphore::new(BLOCK_DOWNLOADS_AT_ONCE),
            store,
            spawner,
        })
    }

    /// The rates are in bytes a second. Only records count toward that of downloads.
    pub fn set_limits(&self, uploads_at_once: usize, upload_rate: Option<u64>, download_rate: Option<u64>) {
        self.uploads.resize(uploads_at_once);
        self.upload_throttle.set_rate(upload_rate);
        self.download_throttle.set_rate(download_rate);
    }

    /// What is wrong with the store, to judge by the latest requests.
    pub fn outage(&self) -> Option<Outage> {
        self.store.meters.outages.current()
    }

    /// For the metrics.
    pub fn counts(&self) -> Counts {
        let meters = &self.store.meters;
        Counts {
            reads: meters.reads.get(),
            writes: meters.writes.get(),
            listings: meters.listings.get(),
            deletions: meters.deletions.get(),
            failures: meters.failures.get(),
            read_bytes: meters.read_bytes.get(),
            written_bytes: meters.written_bytes.get(),
            cache_hits: meters.cache_hits.get(),
            cache_misses: meters.cache_misses.get(),
            cache_bytes: (self.indexes.bytes() + self.batches.bytes()) as u64,
        }
    }
}
