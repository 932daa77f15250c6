//! Checking that the store is the cluster's, and having the controller record which that is.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kelpie_tier::{Expected, Tier, TierError};
use kelpie_wire::Uuid;
use kelpie_wire::messages::report_store::ReportStoreRequest;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::schedule::Schedule;
use crate::cluster::Membership;
use crate::{Catalog, Partition, ReplicaManager};

const REPORT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct StoreIdentity {
    tier: Arc<Tier>,
    replicas: Arc<ReplicaManager>,
    membership: Arc<Membership>,
    /// Rung when the metadata could record the store's id, and has not.
    unrecorded: Notify,
    is_wrong: AtomicBool,
}

impl StoreIdentity {
    pub(super) fn new(tier: &Arc<Tier>, replicas: &Arc<ReplicaManager>, membership: Arc<Membership>) -> Arc<Self> {
        let (tier, replicas) = (Arc::clone(tier), Arc::clone(replicas));
        Arc::new(Self { tier, replicas, membership, unrecorded: Notify::new(), is_wrong: AtomicBool::new(false) })
    }

    pub(super) fn is_wrong(&self) -> bool {
        self.is_wrong.load(Ordering::Relaxed)
    }

    /// Tells the tier what a new catalog expects of the store.
    pub(super) fn follow(&self, catalog: &Catalog) {
        let expected = expected(catalog);
        self.tier.expect(expected);
        if !matches!(expected, Expected::Id(_)) && catalog.image.has_kelpie_version(1) {
            self.unrecorded.notify_one();
        }
    }

    pub(super) async fn watch(self: Arc<Self>, interval: Duration) {
        let mut schedule = Schedule::new(interval);
        loop {
            let outcome = self.tier.identify().await;
            let is_wrong = matches!(outcome, Err(TierError::WrongStore { .. } | TierError::Damaged { .. }));
            let is_news = is_wrong != self.is_wrong.swap(is_wrong, Ordering::Relaxed);
            match &outcome {
                Err(error) if is_wrong && is_news => {
                    tracing::error!(%error, "nothing is uploaded, and no segment leaves the disk");
                }
                Ok(_) if is_news => tracing::info!("the store is back"),
                _ => {}
            }
            if let Ok(id) = outcome
                && self.replicas.with_image(|image| image.store_id().is_none())
            {
                self.send(id, ReportStoreRequest::default()).await;
            }
            let pause = schedule.after(outcome, |error| tracing::warn!(%error, "cannot use the store"));
            // Either way, it is time to look again.
            let _ = timeout(pause, self.unrecorded.notified()).await;
        }
    }

    /// Has the controller record what a leader has found in the store.
    pub(super) async fn report(&self, findings: ReportStoreRequest) -> Result<(), TierError> {
        self.send(self.tier.identify().await?, findings).await;
        Ok(())
    }

    /// Has the controller record the store's id, unless it has one, and whatever else `findings` has.
    async fn send(&self, store_id: Uuid, findings: ReportStoreRequest) {
        if !self.replicas.with_image(|image| image.has_kelpie_version(1)) {
            return;
        }
        let Membership { broker_id, broker_epoch, .. } = *self.membership;
        let request = ReportStoreRequest { broker_id, broker_epoch, store_id, ..findings };
        // The metadata shows the outcome, and until it does the caller comes again.
        self.membership.controller.call(&request, REPORT_TIMEOUT, |response| response.error_code).await;
    }
}

/// What the metadata and this broker's logs say of the store.
fn expected(catalog: &Catalog) -> Expected {
    if let Some(id) = catalog.image.store_id() {
        return Expected::Id(id);
    }
    let tiered = Vec::from_iter(catalog.topics().filter(|topic| topic.rules.tiering.is_some()));
    let mut held = tiered.iter().flat_map(|topic| topic.partitions()).peekable();
    let has_offloaded = |partition: &Arc<Partition>| {
        let view = partition.log().peek();
        view.start() < view.local_start()
    };
    // A broker that holds nothing of the tiered topics cannot tell, and leaves the first use to one that does.
    let is_unused = tiered.is_empty() || held.peek().is_some() && !held.any(has_offloaded);
    if is_unused { Expected::Anything } else { Expected::Used }
}
