//! The partitions that this broker holds.

mod catalog;
mod opening;
mod partition;
mod reading;
mod reconcile;
mod rules;
mod watch;

use std::sync::Arc;

use arc_swap::ArcSwap;
pub(crate) use catalog::{Catalog, HostedTopic, Led, Naming, Unavailable};
use futures_util::future::join_all;
use kelpie_log::{Caches, DataDir, StorageError};
use kelpie_metadata::Settings;
use kelpie_wire::Offset;
use parking_lot::Mutex;
pub(crate) use partition::{Partition, WriteError};
pub(crate) use reading::{Bounds, Listed, OffsetQuery, ReadFailure, Reader, Standing, Stop};
pub(crate) use rules::{Acks, TopicRules};
pub(crate) use watch::{Inbox, Subscription};

use crate::clock;
use crate::lanes::Lane;

#[derive(Debug)]
pub(crate) struct Replicas {
    settings: Arc<Settings>,
    directories: Vec<Arc<DataDir>>,
    caches: Arc<Caches>,
    catalog: ArcSwap<Catalog>,
    /// The end of the metadata that the catalog reflects.
    applied: tokio::sync::watch::Sender<Offset>,
    /// The partitions written since their last checkpoint, so that idle ones are never visited.
    changed: Mutex<Vec<Arc<Partition>>>,
}

impl Replicas {
    pub(crate) fn new(settings: &Arc<Settings>, directories: Vec<Arc<DataDir>>, caches: Arc<Caches>) -> Self {
        Self {
            settings: Arc::clone(settings),
            directories,
            caches,
            catalog: ArcSwap::from_pointee(Catalog::empty(settings.node_id)),
            applied: Default::default(),
            changed: Mutex::default(),
        }
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.catalog.load_full()
    }

    pub(crate) fn directories(&self) -> &[Arc<DataDir>] {
        &self.directories
    }

    /// Waits until the catalog reflects the metadata before `end`.
    pub(crate) async fn applied(&self, end: Offset) {
        // The sender is `self`'s, so the wait cannot fail.
        let _ = self.applied.subscribe().wait_for(|&applied| applied >= end).await;
    }

    /// Puts a partition on the list for the next checkpoint.
    pub(crate) fn note_change(&self, partition: &Arc<Partition>) {
        if partition.mark_changed() {
            self.changed.lock().push(Arc::clone(partition));
        }
    }

    pub(crate) async fn checkpoint_changed(&self, lane: &Lane) {
        let changed = std::mem::take(&mut *self.changed.lock());
        let checkpoints =
            changed.into_iter().map(|partition| lane.run(move || (!partition.checkpoint()).then_some(partition)));
        for failed in join_all(checkpoints).await.iter().flatten() {
            self.note_change(failed);
        }
        if self.caches.has_deleted() {
            let caches = Arc::clone(&self.caches);
            lane.run(move || caches.release_deleted()).await;
        }
    }

    /// Applies every partition's retention. Blocks.
    pub(crate) fn tidy(&self) {
        self.catalog().partitions().for_each(|(topic, partition)| partition.tidy(&topic.rules, clock::now()));
        for error in self.directories.iter().filter_map(|directory| directory.save_log_starts().err()) {
            tracing::error!(%error, "cannot record where the logs start");
        }
    }

    /// Closes every log. If all goes well, each directory records a clean stop.
    pub(crate) async fn close(&self, broker_epoch: i64, lane: &Lane) -> Result<(), StorageError> {
        let catalog = self.catalog();
        let closings = catalog.partitions().map(|(topic, partition)| {
            let (partition, config) = (Arc::clone(partition), topic.rules.log);
            lane.run(move || partition.log().close(&config))
        });
        join_all(closings).await.into_iter().collect::<Result<(), _>>()?;
        self.directories.iter().try_for_each(|directory| directory.mark_clean_stop(broker_epoch))
    }
}
