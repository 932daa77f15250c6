//! The way to the active controller, whether it is in this process or another.

use std::sync::Arc;
use std::time::Duration;

use kelpie_client::{Address, Peers};
use kelpie_controller::{Controller, Refusable};
use kelpie_metadata::{Image, METADATA_TOPIC};
use kelpie_security::{Identity, Security};
use kelpie_wire::frame::{self, SIZE_BYTES};
use kelpie_wire::messages::api_versions::ApiVersionsRequest;
use kelpie_wire::messages::describe_quorum::{
    DescribeQuorumRequest, DescribeQuorumResponse, PartitionQuery, TopicQuery,
};
use kelpie_wire::messages::{ApiKey, Request};
use kelpie_wire::{Bytes, ErrorCode, LeaderEpoch, NodeId, Offset};
use tokio::sync::watch;
use tokio::time;

/// How long a broker tries to learn what the controller has decided, before it goes on without.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_BACKOFF: Duration = Duration::from_millis(100);

/// The active controller.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Active {
    /// Its `node.id`.
    pub id: NodeId,
    pub(crate) epoch: LeaderEpoch,
    /// `None` if it is in this process.
    pub(super) address: Option<Address>,
}

/// A broker's way to the controller, and the metadata that has come from there.
pub struct ControllerLink {
    pub(super) local: Option<Controller>,
    pub(super) active: watch::Sender<Option<Active>>,
    pub(super) images: watch::Sender<Arc<Image>>,
    /// The address of the controller that the image has last been seen to have all the committed metadata of.
    pub(super) level_with: watch::Sender<Option<Address>>,
    pub(crate) security: Arc<Security>,
    peers: Peers,
}

impl ControllerLink {
    /// `local` is this node's own controller, if it has one.
    pub fn new(local: Option<Controller>, node: NodeId, security: Arc<Security>) -> Self {
        let peers = Peers::new(format!("broker-{node}"), security.to_controllers());
        Self {
            local,
            active: watch::Sender::default(),
            images: watch::Sender::default(),
            level_with: watch::Sender::default(),
            security,
            peers,
        }
    }

    /// The latest metadata that has reached this node. All of it is committed.
    pub fn images(&self) -> watch::Receiver<Arc<Image>> {
        self.images.subscribe()
    }

    /// The controller that this broker is in touch with, if any.
    pub fn active(&self) -> watch::Receiver<Option<Active>> {
        self.active.subscribe()
    }

    /// Asks until an active controller answers, which is when `code` of the response is other than `NOT_CONTROLLER`.
    /// Gives `None` if none has in time, and then the request may or may not have taken effect.
    pub async fn call<R: Request>(
        &self,
        request: &R,
        timeout: Duration,
        code: impl Fn(&R::Response) -> ErrorCode,
    ) -> Option<R::Response> {
        self.call_over(&self.peers, request, timeout, code).await
    }

    /// As [`Self::call`], on connections that the caller keeps for itself.
    pub(super) async fn call_over<R: Request>(
        &self,
        peers: &Peers,
        request: &R,
        timeout: Duration,
        code: impl Fn(&R::Response) -> ErrorCode,
    ) -> Option<R::Response> {
        let mut active = self.active();
        let attempts = async {
            loop {
                let asked = active.borrow_and_update().clone();
                let attempt = async {
                    match &asked.as_ref()?.address {
                        None => self.local.as_ref()?.call(request).await.ok(),
                        Some(address) => peers.call(address, request, timeout).await.ok(),
                    }
                };
                // The one that was asked may never answer, and may yet be the next one to lead.
                let has_moved = |now: &Option<Active>| now.is_some() && *now != asked;
                let response = tokio::select! {
                    biased;
                    response = attempt => response,
                    _ = active.wait_for(has_moved) => continue,
                };
                match response.filter(|response| code(response) != ErrorCode::NOT_CONTROLLER) {
                    Some(response) => return response,
                    None => drop(time::timeout(RETRY_BACKOFF, active.changed()).await),
                }
            }
        };
        time::timeout(timeout, attempts).await.ok()
    }

    /// Passes a client's request on, in the version that the client chose.
    pub async fn forward<R: Refusable>(
        &self,
        request: &R,
        version: i16,
        client: &Identity,
        timeout: Duration,
    ) -> R::Response {
        let envelope = client.envelope(Bytes::from(frame::encode_request(request, version, 0, "")).slice(SIZE_BYTES..));
        let Some(response) = self.call(&envelope, timeout, |response| response.error_code).await else {
            return request.refused(
                ErrorCode::REQUEST_TIMED_OUT,
                "No active controller answered in time. The quorum may have lost its majority.",
            );
        };
        match response.response_data.map(|data| frame::decode_response::<R>(&data, version)) {
            Some(Ok((_, response))) => response,
            _ => request.refused(
                ErrorCode::UNKNOWN_SERVER_ERROR,
                &format!("The controller could not answer: {}.", response.error_code),
            ),
        }
    }

    /// Whether the controllers are Apache Kafka's. It waits for an active one.
    pub(crate) async fn is_to_kafka(&self) -> bool {
        let [client_software_name, client_software_version] = ["kelpie", env!("CARGO_PKG_VERSION")].map(Into::into);
        let request = ApiVersionsRequest { client_software_name, client_software_version, ..Default::default() };
        while self.local.is_none() {
            if let Some(response) = self.call(&request, Duration::from_secs(5), |_| ErrorCode::NONE).await {
                return response.api_keys.iter().all(|api| api.api_key != ApiKey::KelpieRaft as i16);
            }
        }
        false
    }

    /// Waits until the image has once caught up with a controller in another process. Gives its address too.
    pub(super) async fn first_current_image(&self) -> (Arc<Image>, String) {
        let address = self.level_with.subscribe().wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        (Arc::clone(&self.images.borrow()), address.expect("the sender is this link's").to_string())
    }

    /// Waits until the image has all that was committed when the node started.
    pub(super) async fn catch_up(&self, timeout: Duration) {
        // Asking is for a controller in this process, and for a cluster with no metadata yet.
        let asking = async {
            loop {
                if let Some(end) = self.committed_end(timeout).await {
                    return self.images().wait_for(|image| image.end_offset() >= end).await.is_ok();
                }
            }
        };
        tokio::select! {
            _ = asking => {}
            _ = self.first_current_image() => {}
        }
    }

    /// Waits until this node has all that the controller has decided so far, and gives where that ends.
    pub async fn receive_all_decided(&self) -> Option<Offset> {
        self.active.borrow().as_ref()?;
        let decided = self.committed_end(CATCH_UP_TIMEOUT).await?;
        let has_arrived = async { self.images().wait_for(|image| image.end_offset() >= decided).await.is_ok() };
        time::timeout(CATCH_UP_TIMEOUT, has_arrived).await.ok().map(|_| decided)
    }

    /// Where the committed metadata ends now.
    async fn committed_end(&self, timeout: Duration) -> Option<Offset> {
        if let Some(local) = self.local.as_ref().filter(|local| local.active_controller().borrow().is_leading) {
            return Some(local.images().borrow().end_offset());
        }
        let topics =
            vec![TopicQuery { topic_name: METADATA_TOPIC.into(), partitions: vec![PartitionQuery::default()] }];
        let end_in = |response: &DescribeQuorumResponse| {
            let quorum = response.topics.first()?.partitions.first()?;
            (quorum.error_code == ErrorCode::NONE).then_some(quorum.high_watermark)
        };
        let code = |response: &_| end_in(response).map_or(ErrorCode::NOT_CONTROLLER, |_| ErrorCode::NONE);
        end_in(&self.call(&DescribeQuorumRequest { topics }, timeout, code).await?)
    }
}
