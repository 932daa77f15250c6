//! What a broker does for the store as a whole: it checks that the store is the cluster's, and clears deleted topics out.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use kelpie_host::collections::HashSet;
use kelpie_tier::{Expected, TierError};
use kelpie_wire::Uuid;
use kelpie_wire::messages::report_store::ReportStoreRequest;
use tokio::time::timeout;

use super::{Pace, Tiering};
use crate::broker::Broker;
use crate::replicas::{Catalog, Partition};

/// Deleted topics are looked for when one is deleted, and after this many intervals for what was missed then.
const INTERVALS_BETWEEN_SEARCHES: u32 = 10;
const REPORT_TIMEOUT: Duration = Duration::from_secs(5);

/// What the metadata and this broker's logs say of the store.
pub(super) fn expected(catalog: &Catalog) -> Expected {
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

/// Has the controller record the store's id, unless it has one, and whatever else `findings` has.
pub(super) async fn report(broker: &Broker, store_id: Uuid, findings: ReportStoreRequest) {
    if !broker.replicas.with_image(|image| image.has_kelpie_version(1)) {
        return;
    }
    let (broker_id, broker_epoch) = (broker.membership.broker_id, broker.membership.broker_epoch);
    let request = ReportStoreRequest { broker_id, broker_epoch, store_id, ..findings };
    // The metadata shows the outcome, and until it does the caller comes again.
    broker.controller.call(&request, REPORT_TIMEOUT, |response| response.error_code).await;
}

pub(super) async fn watch_identity(broker: Arc<Broker>) {
    let Some(tiering) = &broker.tiering else { return };
    let mut pace = Pace::new(tiering.interval);
    loop {
        let outcome = tiering.tier.identify().await;
        let is_wrong = matches!(outcome, Err(TierError::WrongStore { .. } | TierError::Damaged { .. }));
        let is_news = is_wrong != tiering.is_store_wrong.swap(is_wrong, Ordering::Relaxed);
        match &outcome {
            Err(error) if is_wrong && is_news => {
                tracing::error!(%error, "nothing is uploaded, and no segment leaves the disk");
            }
            Ok(_) if is_news => tracing::info!("the store is back"),
            _ => {}
        }
        if let Ok(id) = outcome
            && broker.replicas.with_image(|image| image.store_id().is_none())
        {
            report(&broker, id, ReportStoreRequest::default()).await;
        }
        let pause = pace.after(outcome, |error| tracing::warn!(%error, "cannot use the store"));
        // Either way, it is time to look again.
        let _ = timeout(pause, tiering.unrecorded.notified()).await;
    }
}

pub(super) async fn delete_leftovers(broker: Arc<Broker>) {
    let Some(tiering) = &broker.tiering else { return };
    let mut pace = Pace::new(tiering.interval.saturating_mul(INTERVALS_BETWEEN_SEARCHES));
    let mut unknown = HashSet::default();
    loop {
        let outcome = tiering.search(&broker, &mut unknown).await;
        let pause = pace.after(outcome, |error| tracing::warn!(%error, "cannot look for deleted topics in the store"));
        // Either way, it is time to look again.
        let _ = timeout(pause, tiering.deletion.notified()).await;
    }
}

impl Tiering {
    /// `unknown` are the topics that have been reported as neither in the metadata nor deleted.
    async fn search(&self, broker: &Arc<Broker>, unknown: &mut HashSet<Uuid>) -> Result<(), TierError> {
        let mut outcome = Ok(());
        for id in self.tier.topics().await? {
            let catalog = broker.replicas.catalog();
            match catalog.topic_by_id(id) {
                // Tiering may have been turned off while this broker was down.
                Ok(topic) => self.keep(broker, topic),
                Err(_) if catalog.image.is_topic_deleted(id) => outcome = outcome.and(self.tier.delete_topic(id).await),
                Err(_) if unknown.insert(id) => tracing::warn!(
                    topic_id = %id,
                    "the store has a topic that the metadata knows nothing of. It is kept; remove its folder if it is not wanted"
                ),
                Err(_) => {}
            }
        }
        outcome
    }
}
