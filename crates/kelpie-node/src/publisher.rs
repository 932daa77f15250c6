//! Passing each new image of the metadata through the parts that must act on it before a client is told of it.

use std::sync::Arc;

use kelpie_broker::{GroupCoordinator, ShareCoordinator, SharePartitionManager, TransactionCoordinator};
use kelpie_metadata::Image;
use kelpie_replicas::{Reconciler, Tiering};
use tokio::sync::watch;

pub(crate) struct MetadataPublisher {
    pub(crate) reconciler: Reconciler,
    pub(crate) tiering: Option<Arc<Tiering>>,
    pub(crate) groups: Arc<GroupCoordinator>,
    pub(crate) transactions: Arc<TransactionCoordinator>,
    pub(crate) share_states: Arc<ShareCoordinator>,
    pub(crate) share_partitions: Arc<SharePartitionManager>,
}

impl MetadataPublisher {
    /// Runs for as long as there are images.
    pub(crate) async fn run(mut self, mut images: watch::Receiver<Arc<Image>>) {
        loop {
            let image = Arc::clone(&images.borrow_and_update());
            self.reconciler.apply(image).await;
            self.tiering.iter().for_each(|tiering| tiering.follow());
            self.groups.follow();
            self.transactions.shards().follow();
            self.share_states.follow();
            self.share_partitions.follow();
            self.reconciler.confirm();
            tokio::select! {
                changed = images.changed() => if changed.is_err() { return },
                () = self.reconciler.more_to_do() => {}
            }
        }
    }
}
