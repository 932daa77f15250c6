//! The partitions that this broker holds.

mod catalog;
mod checkpointing;
mod disposal;
mod dropped;
mod following;
mod healing;
mod leadership;
mod leading;
mod log_ends;
mod missing;
mod opening;
mod partition;
mod reading;
mod reconcile;
mod recovering;
mod rules;
#[cfg(test)]
mod simulation;
mod sources;
mod staleness;
mod syncing;
mod throttle;
mod tiered;
mod vetting;
mod watch;
mod writing;

use std::sync::Arc;

use arc_swap::ArcSwap;
pub(crate) use catalog::{Catalog, HostedTopic, Led, Naming, Unavailable};
pub(crate) use following::{CopyError, Following};
use futures_util::future::join_all;
use kelpie_log::{Caches, DataDir, StorageError};
use kelpie_metadata::Image;
use kelpie_settings::Settings;
use kelpie_wire::Uuid;
pub(crate) use leadership::{Proposal, has_enough_in_sync};
pub(crate) use leading::Receipt;
pub(crate) use partition::{Agenda, Partition};
pub(crate) use reading::{Bounds, Listed, OffsetQuery, ReadFailure, Reader, Standing, Stop};
pub(crate) use rules::{Acks, TopicRules};
pub(crate) use sources::{Source, Sources};
pub(crate) use syncing::SyncTicket;
use throttle::Throttle;
pub(crate) use tiered::{Question, Tiered};
pub(crate) use watch::{Inbox, Subscription};
pub(crate) use writing::{Submission, WriteError};

use crate::clock::{self, Clock};
use crate::pools::ThreadPool;

#[derive(Debug)]
pub(crate) struct Replicas {
    settings: Arc<Settings>,
    directories: Vec<Arc<DataDir>>,
    caches: Arc<Caches>,
    /// Whether the controllers are Apache Kafka's, and so a tiered topic is in a store that we cannot read.
    pub(crate) is_under_kafka: bool,
    pub(crate) clock: Clock,
    catalog: ArcSwap<Catalog>,
    pub(crate) agenda: Arc<Agenda>,
    pub(crate) leader_throttle: Throttle,
    pub(crate) follower_throttle: Throttle,
}

impl Replicas {
    pub(crate) fn new(
        settings: &Arc<Settings>,
        directories: Vec<Arc<DataDir>>,
        caches: Arc<Caches>,
        is_under_kafka: bool,
    ) -> Self {
        let last_known = clock::recall(&Vec::from_iter(directories.iter().map(|directory| directory.path())));
        Self {
            settings: Arc::clone(settings),
            clock: Clock::new(settings.clock_settle, last_known),
            directories,
            caches,
            is_under_kafka,
            catalog: ArcSwap::from_pointee(Catalog::empty(settings.node_id)),
            agenda: Arc::default(),
            leader_throttle: Throttle::default(),
            follower_throttle: Throttle::default(),
        }
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.catalog.load_full()
    }

    /// A topic as it is now, for work that has outlasted its catalog. `None` if it has been deleted.
    pub(crate) fn latest(&self, topic: &HostedTopic) -> Option<Arc<HostedTopic>> {
        self.catalog.load().topic_by_id(topic.metadata.id).ok().cloned()
    }

    /// Lets `subscribe` subscribe to partitions, and gives the catalog after which it will hear of every change.
    pub(crate) fn subscribing(&self, mut subscribe: impl FnMut(&Catalog)) -> Arc<Catalog> {
        loop {
            let catalog = self.catalog();
            subscribe(&catalog);
            if Arc::ptr_eq(&catalog, &self.catalog.load()) {
                return catalog;
            }
        }
    }

    /// A brief look at the catalog's image, which costs less than taking the catalog.
    #[inline]
    pub(crate) fn with_image<T>(&self, look: impl FnOnce(&Image) -> T) -> T {
        look(&self.catalog.load().image)
    }

    pub(crate) fn directories(&self) -> &[Arc<DataDir>] {
        &self.directories
    }

    pub(crate) fn has_directory(&self, id: Uuid) -> bool {
        self.directories.iter().any(|directory| directory.id() == id)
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
    pub(crate) async fn close(&self, broker_epoch: i64, pool: &ThreadPool) -> Result<(), StorageError> {
        let (catalog, mut outcome) = (self.catalog(), Ok(()));
        for directory in &self.directories {
            let here =
                catalog.partitions().filter(|(_, partition)| Arc::ptr_eq(partition.log().directory(), directory));
            let closings = here.map(|(topic, partition)| {
                let (partition, config) = (Arc::clone(partition), topic.rules.log);
                pool.run(move || partition.log().close(&config))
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

#[cfg(test)]
mod tests {
    use crate::fixture::TestBroker;

    #[tokio::test]
    async fn retention_obeys_a_change_made_since_its_sweep_began() {
        let broker = TestBroker::with_orders(&[("retention.bytes", "0")]).await;
        let (before, size) = (broker.replicas.catalog(), broker.size_of_orders());
        broker.configure_orders(&[("retention.bytes", "-1")]).await;
        broker.replicas.tidy(&before);
        assert_eq!(broker.size_of_orders(), size);

        broker.configure_orders(&[("retention.bytes", "0")]).await;
        broker.replicas.tidy(&before);
        assert_eq!(broker.size_of_orders(), 0);
    }
}
