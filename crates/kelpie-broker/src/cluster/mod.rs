//! A broker's dealings with other nodes: the controller, and the leaders that it follows.

mod fetcher;
mod fetchers;
mod in_sync;
pub(crate) mod kafka;
mod lineage;
mod link;
mod membership;
mod observer;
mod offset_bounds;
mod recovery;
mod session;
mod sources;

use std::time::Duration;

pub(crate) use fetchers::Fetchers;
pub(crate) use in_sync::keep_in_sync;
use kelpie_client::{Address, Peers};
use kelpie_metadata::Image;
use kelpie_wire::NodeId;
use kelpie_wire::messages::Request;
pub(crate) use lineage::Lineage;
pub(crate) use link::ControllerLink;
pub(crate) use membership::Membership;
pub(crate) use observer::follow_metadata;
pub(crate) use offset_bounds::keep_offset_bounds;
pub(crate) use recovery::report_log_ends;
pub(crate) use sources::confirm_sources;

use crate::broker::Broker;

impl Broker {
    /// Where another broker is reached.
    pub(crate) fn address_of(&self, image: &Image, id: NodeId) -> Option<Address> {
        let endpoint = image.broker(id)?.endpoint(&self.settings.cluster.inter_broker_listener)?;
        Some(Address::new(&endpoint.host, endpoint.port))
    }

    /// `None` if it does not answer in time, or is fenced meanwhile.
    pub(crate) async fn ask_broker<R: Request>(
        &self,
        peers: &Peers,
        id: NodeId,
        request: &R,
        timeout: Duration,
    ) -> Option<R::Response> {
        let mut images = self.controller.images();
        let address = self.address_of(&images.borrow(), id)?;
        tokio::select! {
            biased;
            response = peers.call(&address, request, timeout) => response.ok(),
            _ = images.wait_for(|image| image.live_broker(id).is_none()) => None,
        }
    }
}
