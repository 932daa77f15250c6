//! The task that keeps a broker's [`Clock`] informed: it asks other brokers, and records the outcome.
//!
//! The question is a tagged field of ApiVersions, which Kafka and older releases pass over. They then have no say.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use kelpie_host::clock as monotonic;
use kelpie_metadata::Image;
use kelpie_wire::NodeId;
use kelpie_wire::messages::api_versions::ApiVersionsRequest;
use tokio::time::timeout;

use crate::ReplicaManager;
use crate::clock::{self, Clock, TOLERANCE};
use crate::cluster::{BrokerClient, ControllerLink};

const REVIEW_INTERVAL: Duration = Duration::from_secs(5);
const MEMO_INTERVAL: Duration = Duration::from_secs(30);
/// Enough to outvote three wrong clocks, without every broker of a large cluster asking every other.
const MAX_WITNESSES: usize = 6;

/// Judges the wall clock again every few seconds, and whenever there are other brokers to ask.
pub async fn compare_clocks(replicas: Arc<ReplicaManager>, controller: Arc<ControllerLink>) {
    let (clock, node) = (replicas.clock(), replicas.settings().node_id);
    let brokers = BrokerClient::new("clock", replicas.settings(), &controller);
    let (mut images, mut was_in_doubt, mut recorded) = (controller.images(), false, None::<Instant>);
    loop {
        let asked = peers(&images.borrow_and_update(), node);
        join_all(asked.iter().map(|&peer| ask(clock, &brokers, peer))).await;
        clock.review();

        let doubt = clock.now().doubt();
        match (std::mem::replace(&mut was_in_doubt, !doubt.is_zero()), doubt.as_secs()) {
            (false, seconds @ 1..) => tracing::warn!(
                seconds,
                "the wall clock is not believed, because it has jumped, the node was down, or other brokers dispute \
                 it; things expire by the earlier time"
            ),
            (true, 0) => tracing::info!("the wall clock is believed again"),
            _ => {}
        }
        if recorded.is_none_or(|recorded| monotonic::since(recorded) >= MEMO_INTERVAL) {
            recorded = Some(monotonic::now());
            record(&replicas).await;
        }
        // Either way, it is time to look again.
        if let Ok(Err(_controller_is_gone)) =
            timeout(REVIEW_INTERVAL, images.wait_for(|image| peers(image, node) != asked)).await
        {
            return;
        }
    }
}

/// The live brokers that follow this one in the order of their ids, going round.
fn peers(image: &Image, node: NodeId) -> Vec<NodeId> {
    let live = || image.brokers().filter(|broker| !broker.fenced).map(|broker| broker.id);
    live().filter(|&id| id > node).chain(live().filter(|&id| id < node)).take(MAX_WITNESSES).collect()
}

async fn ask(clock: &Clock, brokers: &BrokerClient, peer: NodeId) {
    let request = ApiVersionsRequest {
        client_software_name: "kelpie".into(),
        client_software_version: env!("CARGO_PKG_VERSION").into(),
        wants_time: true,
        ..Default::default()
    };
    // A slower answer could not tell a wrong clock from a long way.
    if let Some(time) = brokers.ask(peer, &request, TOLERANCE).await.and_then(|response| response.time) {
        // However long the answer took, this does not put the other clock ahead, so nothing expires early by it.
        clock.hear(peer, time, monotonic::now());
    }
}

async fn record(replicas: &ReplicaManager) {
    let (directories, time) = (replicas.directories().to_vec(), replicas.clock().believed());
    let write_all = move || {
        for directory in directories.iter().filter(|directory| !directory.is_offline()) {
            if let Err(error) = clock::record(directory.path(), time) {
                tracing::debug!(directory = ?directory.path(), %error, "cannot record the time");
            }
        }
    };
    replicas.pools().upkeep.run(write_all).await;
}
