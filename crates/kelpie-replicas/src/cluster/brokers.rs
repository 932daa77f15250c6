//! Requests to other brokers.

use std::sync::Arc;
use std::time::Duration;

use kelpie_client::{Address, Peers};
use kelpie_metadata::Image;
use kelpie_settings::Settings;
use kelpie_wire::NodeId;
use kelpie_wire::messages::Request;
use tokio::sync::watch;

use super::ControllerLink;

/// Connections to the other brokers, for one purpose, so that no purpose queues behind another.
#[derive(Debug)]
pub struct BrokerClient {
    settings: Arc<Settings>,
    peers: Peers,
    images: watch::Receiver<Arc<Image>>,
}

impl BrokerClient {
    /// The purpose ends its client id.
    pub fn new(purpose: &str, settings: &Arc<Settings>, link: &ControllerLink) -> Self {
        let peers = Peers::new(format!("broker-{}-{purpose}", settings.node_id), link.security.to_brokers());
        Self { settings: Arc::clone(settings), peers, images: link.images() }
    }

    /// `None` if the broker does not answer in time, or is fenced meanwhile.
    pub async fn ask<R: Request>(&self, id: NodeId, request: &R, timeout: Duration) -> Option<R::Response> {
        let mut images = self.images.clone();
        let address = address_of(&self.settings, &images.borrow(), id)?;
        tokio::select! {
            biased;
            response = self.peers.call(&address, request, timeout) => response.ok(),
            _ = images.wait_for(|image| image.live_broker(id).is_none()) => None,
        }
    }
}

/// Where another broker is reached.
pub(crate) fn address_of(settings: &Settings, image: &Image, id: NodeId) -> Option<Address> {
    let endpoint = image.broker(id)?.endpoint(&settings.cluster.inter_broker_listener)?;
    Some(Address::new(&endpoint.host, endpoint.port))
}
