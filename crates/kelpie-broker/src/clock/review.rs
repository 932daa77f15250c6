//! The task that keeps a broker's [`Clock`](super::Clock) informed: it asks other brokers, and records the outcome.
//!
//! The question is a tagged field of ApiVersions, which Kafka and older releases pass over. They then have no say.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use kelpie_client::Peers;
use kelpie_metadata::Image;
use kelpie_wire::NodeId;
use kelpie_wire::messages::api_versions::ApiVersionsRequest;
use tokio::time::timeout;

use super::belief::TOLERANCE;
use super::memo;
use crate::broker::Broker;

const REVIEW_INTERVAL: Duration = Duration::from_secs(5);
const MEMO_INTERVAL: Duration = Duration::from_secs(30);
/// Enough to outvote three wrong clocks, without every broker of a large cluster asking every other.
const MAX_WITNESSES: usize = 6;

pub(crate) async fn keep_reviewing(broker: Arc<Broker>) {
    let (clock, node) = (&broker.replicas.clock, broker.settings.node_id);
    let peers = Peers::new(format!("broker-{node}-clock"), broker.security.to_brokers());
    let (mut images, mut was_in_doubt, mut recorded) = (broker.controller.images(), false, None::<Instant>);
    loop {
        let asked = witnesses(&images.borrow_and_update(), node);
        join_all(asked.iter().map(|&witness| ask(&broker, &peers, witness))).await;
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
        if recorded.is_none_or(|recorded| kelpie_host::clock::since(recorded) >= MEMO_INTERVAL) {
            recorded = Some(kelpie_host::clock::now());
            record(&broker).await;
        }
        // Either way, it is time to look again.
        if let Ok(Err(_controller_is_gone)) =
            timeout(REVIEW_INTERVAL, images.wait_for(|image| witnesses(image, node) != asked)).await
        {
            return;
        }
    }
}

/// The live brokers that follow this one in the order of their ids, going round.
fn witnesses(image: &Image, node: NodeId) -> Vec<NodeId> {
    let live = || image.brokers().filter(|broker| !broker.fenced).map(|broker| broker.id);
    live().filter(|&id| id > node).chain(live().filter(|&id| id < node)).take(MAX_WITNESSES).collect()
}

async fn ask(broker: &Broker, peers: &Peers, witness: NodeId) {
    let request = ApiVersionsRequest {
        client_software_name: "kelpie".into(),
        client_software_version: env!("CARGO_PKG_VERSION").into(),
        wants_time: true,
        ..Default::default()
    };
    let sent = kelpie_host::clock::now();
    // A slower answer could not tell a wrong clock from a long way.
    if let Some(time) = broker.ask_broker(peers, witness, &request, TOLERANCE).await.and_then(|response| response.time)
    {
        broker.replicas.clock.hear(witness, time, sent + kelpie_host::clock::since(sent) / 2);
    }
}

async fn record(broker: &Broker) {
    let (directories, time) = (broker.replicas.directories().to_vec(), broker.replicas.clock.believed());
    let write_all = move || {
        for directory in directories.iter().filter(|directory| !directory.is_offline()) {
            if let Err(error) = memo::write(directory.path(), time) {
                tracing::debug!(directory = ?directory.path(), %error, "cannot record the time");
            }
        }
    };
    broker.pools.upkeep.run(write_all).await;
}
