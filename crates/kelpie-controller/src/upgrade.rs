//! Raising `kelpie.version` once the last node has been upgraded.
//!
//! A broker declares its levels when it registers. A controller leaves no such record, so each is asked.

use std::sync::Arc;
use std::time::Duration;

use kelpie_metadata::KELPIE_VERSION;
use kelpie_wire::NodeId;
use tokio::time::timeout;

use crate::decide::upkeep;
use crate::decider::Decider;
use crate::quorum::Quorum;

const RETRY_BACKOFF: Duration = Duration::from_millis(500);

/// Returns once the cluster runs at this release's level.
pub(crate) async fn finish(quorum: &Quorum, decider: &Arc<Decider>) {
    let mut images = quorum.images();
    let mut reported = None;
    loop {
        let image = Arc::clone(&images.borrow_and_update());
        if image.has_kelpie_version(KELPIE_VERSION) {
            return;
        } else if image.last_offset().is_none() {
            // The first decision founds the cluster, and sets the level.
            let _ = images.changed().await;
            continue;
        }
        let brokers = upkeep::outdated_brokers(&image);
        let controllers = quorum.outdated_members().await;
        if brokers.is_empty() && controllers.is_empty() {
            decider.carry_out(upkeep::raise_kelpie_version).await;
            if quorum.image().has_kelpie_version(KELPIE_VERSION) {
                return tracing::info!(level = KELPIE_VERSION, "every node is upgraded, so kelpie.version is raised");
            }
        } else if reported.as_ref() != Some(&(brokers.clone(), controllers.clone())) {
            let ids = |nodes: &[NodeId]| Vec::from_iter(nodes.iter().map(|id| id.0));
            tracing::info!(
                brokers = ?ids(&brokers),
                controllers = ?ids(&controllers),
                "kelpie.version stays as it is until these nodes run this release, or are removed"
            );
            reported = Some((brokers, controllers));
        }
        let _ = timeout(RETRY_BACKOFF, images.changed()).await;
    }
}
