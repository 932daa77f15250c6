//! The partitions that this broker holds, and their upkeep.

mod applied;
mod checkpointing;
mod delete_records;
mod dropped;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_fetch::ReplicationThrottle;
use kelpie_fetch::source::LogSource;
use kelpie_host::process;
use kelpie_host::threads::ThreadPool;
use kelpie_log::{CacheLimits, Caches, DataDir, StorageError};
use kelpie_metadata::Image;
use kelpie_settings::{DynamicSettings, Settings};
use tokio::sync::watch;
use tokio::time::sleep;

pub use self::applied::Applied;
pub(crate) use self::applied::Unfinished;
use crate::catalog::CatalogCell;
use crate::clock::{self, Clock};
use crate::partition::{SYNC_THREADS, WorkQueues};
use crate::sources::Sources;
use crate::{Catalog, HostedTopic};

/// Larger files let segments gather more before they are synced, and give a start after a crash more to read.
const JOURNAL_FILE_BYTES: u64 = 256 << 20;

/// A broker's replicas.
#[derive(Debug)]
pub struct ReplicaManager {
    settings: Arc<Settings>,
    directories: Vec<Arc<DataDir>>,
    clock: Clock,
    pools: Pools,
    /// Whether the controllers were Apache Kafka's when the broker registered.
    started_under_kafka: bool,
    pub(crate) caches: Arc<Caches>,
    pub(crate) catalogs: Arc<CatalogCell>,
    pub(crate) applied: watch::Sender<Applied>,
    pub(crate) queues: Arc<WorkQueues>,
    pub(crate) sources: Sources,
    pub(crate) leader_throttle: ReplicationThrottle,
}

/// Where the work on open logs is done.
#[derive(Debug)]
pub struct Pools {
    /// Validating and appending batches, and deleting records.
    pub write: ThreadPool,
    /// The syncs that a producer or a fetcher is waiting for.
    pub sync: ThreadPool,
    /// Checkpoints, retention, and loading coordinators.
    pub upkeep: ThreadPool,
}

impl ReplicaManager {
    /// It has no partitions until a [`Reconciler`](crate::Reconciler) has opened them.
    pub fn new(settings: &Arc<Settings>, directories: Vec<Arc<DataDir>>, started_under_kafka: bool) -> Arc<Self> {
        let last_known = clock::recall(&Vec::from_iter(directories.iter().map(|directory| directory.path())));
        let caches = Caches::new(CacheLimits {
            open_files: settings.max_open_files.unwrap_or_else(|| process::open_file_limit() / 2),
            index_bytes: settings.index_cache_bytes,
            tail_bytes: settings.tail_cache_bytes,
        });
        let pools = Pools {
            write: ThreadPool::new("write", settings.at_start.io_threads),
            sync: ThreadPool::new("sync", SYNC_THREADS * settings.log_dirs.len()),
            upkeep: ThreadPool::new("upkeep", settings.at_start.recovery_threads_per_dir * settings.log_dirs.len()),
        };
        Arc::new(Self {
            settings: Arc::clone(settings),
            directories,
            clock: Clock::new(settings.clock_settle, last_known),
            pools,
            started_under_kafka,
            caches,
            catalogs: CatalogCell::new(Catalog::empty(settings)),
            applied: watch::Sender::default(),
            queues: Arc::default(),
            sources: Sources::default(),
            leader_throttle: ReplicationThrottle::default(),
        })
    }

    /// Those that the node started with.
    #[inline]
    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    /// The present values of those that may change.
    pub fn in_force(&self) -> DynamicSettings {
        self.catalogs.peek().in_force
    }

    /// Gives the pools the sizes that these settings ask for.
    pub(crate) fn resize_pools(&self, in_force: &DynamicSettings) {
        self.pools.write.resize(in_force.io_threads);
        self.pools.upkeep.resize(in_force.recovery_threads_per_dir * self.settings.log_dirs.len());
    }

    /// The id of the cluster that its directories belong to.
    pub fn cluster_id(&self) -> &str {
        self.directories[0].cluster_id()
    }

    /// The directories that partitions are in.
    pub fn directories(&self) -> &[Arc<DataDir>] {
        &self.directories
    }

    /// The time for records.
    #[inline]
    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    /// Where work on its logs is done.
    #[inline]
    pub fn pools(&self) -> &Pools {
        &self.pools
    }

    /// The latest catalog.
    #[inline]
    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalogs.get()
    }

    /// A brief look at the catalog's image, which costs less than taking the catalog.
    #[inline]
    pub fn with_image<T>(&self, look: impl FnOnce(&Arc<Image>) -> T) -> T {
        look(&self.catalogs.peek().image)
    }

    /// Whether the controllers that made this image are Apache Kafka's. Ours set `kelpie.version` as they take over.
    pub fn is_under_kafka(&self, image: &Image) -> bool {
        self.started_under_kafka && !image.has_kelpie_version(1)
    }

    /// How much of the metadata the broker has acted on.
    pub fn applied(&self) -> watch::Receiver<Applied> {
        self.applied.subscribe()
    }

    /// A topic as it is now, for work that has outlasted its catalog. `None` if it has been deleted.
    pub(crate) fn latest(&self, topic: &HostedTopic) -> Option<Arc<HostedTopic>> {
        self.catalogs.peek().topic_by_id(topic.metadata.id).ok().cloned()
    }

    /// Waits until no rollback can follow, since neither Kafka nor an earlier release would read a journal after a crash.
    pub(crate) fn enable_journals(&self) {
        if self.with_image(|image| image.has_kelpie_version(1)) {
            self.directories.iter().filter(|it| !it.has_journal()).for_each(|it| it.enable_journal(JOURNAL_FILE_BYTES));
        }
    }

    /// Checkpoints, applies retention and expires producers, each at its interval, until it is dropped.
    pub async fn run(self: Arc<Self>) {
        let Settings { flush_interval, initial_task_delay, retention_check_interval, .. } = *self.settings;
        let expiry_interval = self.settings.producer_id_expiration_check_interval;
        let in_background = |job: fn(&Self)| {
            let this = Arc::clone(&self);
            self.pools.upkeep.run(move || job(&this))
        };
        tokio::join!(
            repeat(flush_interval, flush_interval, || self.checkpoint_changed()),
            repeat(initial_task_delay, retention_check_interval, || in_background(|it| it.tidy(&it.catalog()))),
            repeat(expiry_interval, expiry_interval, || in_background(Self::expire_producers)),
        );
    }

    /// Blocks.
    fn expire_producers(&self) {
        let (idle_for, now) = (self.in_force().producer_id_expiration, self.clock.now());
        self.catalog().partitions().for_each(|(_, partition)| partition.expire_producers(idle_for, now));
    }

    /// Applies retention to a catalog's partitions, each by the rules that hold when its turn comes. Blocks.
    pub(crate) fn tidy(&self, catalog: &Catalog) {
        for (topic, partition) in catalog.partitions() {
            if let Some(topic) = self.latest(topic) {
                partition.tidy(&topic.rules, self.clock.now());
            }
        }
        self.expire_dropped(self.clock.now().for_expiry());
        for error in self.directories.iter().filter_map(|directory| directory.save_log_starts().err()) {
            tracing::error!(%error, "cannot record where the logs start");
        }
    }

    /// Closes every log. A directory whose logs all close records a clean stop. Gives the first failure.
    pub async fn close(&self, broker_epoch: i64) -> Result<(), StorageError> {
        let (catalog, mut outcome) = (self.catalog(), Ok(()));
        for directory in &self.directories {
            let here =
                catalog.partitions().filter(|(_, partition)| Arc::ptr_eq(partition.log().directory(), directory));
            let closings = here.map(|(topic, partition)| {
                let (partition, config) = (Arc::clone(partition), topic.rules.log);
                self.pools.upkeep.run(move || partition.log().close(&config))
            });
            let closed = join_all(closings).await.into_iter().collect::<Result<(), _>>();
            // A log that was not opened is as the last stop left it.
            let is_clean = directory.clean_stop_epoch().is_some() || !catalog.has_unopened_in(directory);
            outcome = outcome
                .and(closed.and_then(|()| if is_clean { directory.mark_clean_stop(broker_epoch) } else { Ok(()) }));
        }
        outcome
    }
}

impl LogSource for ReplicaManager {
    type Catalog = Catalog;

    #[inline]
    fn catalog(&self) -> Arc<Catalog> {
        self.catalog()
    }

    #[inline]
    fn is_latest(&self, catalog: &Arc<Catalog>) -> bool {
        Arc::ptr_eq(catalog, &self.catalogs.peek())
    }

    fn leader_throttle(&self) -> &ReplicationThrottle {
        &self.leader_throttle
    }
}

async fn repeat<F: Future>(delay: Duration, interval: Duration, task: impl Fn() -> F) {
    sleep(delay).await;
    loop {
        task().await;
        sleep(interval).await;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Barrier};

    use futures_util::future::join_all;

    use crate::fixture::TestReplicas;

    #[tokio::test]
    async fn the_pools_grow_with_their_settings() {
        let broker = TestReplicas::with_orders(&[]).await;
        let pools = broker.pools();
        for (name, pool) in [("num.io.threads", &pools.write), ("num.recovery.threads.per.data.dir", &pools.upkeep)] {
            broker.configure_brokers(name, "12").await;
            let all_at_once = std::iter::repeat_n(Arc::new(Barrier::new(12)), 12);
            join_all(all_at_once.map(|barrier| pool.run(move || barrier.wait()))).await;
        }
    }

    #[tokio::test]
    async fn retention_obeys_a_change_made_since_its_sweep_began() {
        let broker = TestReplicas::with_orders(&[("retention.bytes", "0")]).await;
        let (before, size) = (broker.catalog(), broker.size_of_orders());
        broker.configure_orders(&[("retention.bytes", "-1")]).await;
        broker.tidy(&before);
        assert_eq!(broker.size_of_orders(), size);

        broker.configure_orders(&[("retention.bytes", "0")]).await;
        broker.tidy(&before);
        assert_eq!(broker.size_of_orders(), 0);
    }
}
