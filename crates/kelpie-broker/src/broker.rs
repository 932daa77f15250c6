//! What every connection shares.

use std::sync::Arc;
use std::time::Duration;

use kelpie_client::Peers;
use kelpie_controller::Refusable;
use kelpie_groups::Groups;
use kelpie_security::{Accounts, Identity, Security};
use kelpie_settings::Settings;
use kelpie_transactions::Transactions;
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, CreateTopicsResponse, NewTopic, TopicResult};
use kelpie_wire::{ErrorCode, Offset};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::cleaner::Cleaner;
use crate::cluster::{ControllerLink, Fetchers, Membership};
use crate::coordination::{Shards, Turns};
use crate::directories::Directories;
use crate::fetch::{HistoryRate, Sessions};
use crate::metrics::Meters;
use crate::network::Memory;
use crate::pools::ThreadPools;
use crate::producer_ids::ProducerIds;
use crate::replicas::Replicas;
use crate::tiering::Tiering;

/// How long a broker tries to learn what the controller has decided, before it answers without.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Broker {
    pub(crate) settings: Arc<Settings>,
    pub(crate) security: Arc<Security>,
    pub(crate) accounts: Accounts,
    pub(crate) cluster_id: String,
    pub(crate) controller: Arc<ControllerLink>,
    pub(crate) membership: Membership,
    /// To the transaction coordinators on other brokers.
    pub(crate) to_coordinators: Peers,
    /// To the leaders that get markers. Apart from those, because a question to a coordinator may wait for a marker.
    pub(crate) to_leaders: Peers,
    pub(crate) fetchers: Fetchers,
    pub(crate) directories: Arc<Directories>,
    pub(crate) replicas: Replicas,
    /// `None` unless the settings name a store.
    pub(crate) tiering: Option<Tiering>,
    pub(crate) sessions: Sessions,
    pub(crate) history_rate: HistoryRate,
    pub(crate) groups: Shards<Groups>,
    pub(crate) transactions: Shards<Transactions>,
    pub(crate) turns: Arc<Turns>,
    pub(crate) producer_ids: ProducerIds,
    pub(crate) cleaner: Cleaner,
    pub(crate) meters: Option<Meters>,
    pub(crate) pools: ThreadPools,
    pub(crate) memory: Memory,
    /// The end of the metadata that the partitions and the coordinators reflect.
    pub(crate) applied: watch::Sender<Offset>,
}

impl Broker {
    /// Waits until the partitions reflect all that the controller has decided so far.
    ///
    /// An administrative request ends with this, so that a client can use what it has just been told exists.
    pub(crate) async fn catch_up(&self) {
        self.try_to_catch_up().await;
    }

    /// Likewise, and says whether they do.
    pub(crate) async fn try_to_catch_up(&self) -> bool {
        if self.controller.active().borrow().is_none() {
            return false;
        }
        let Some(decided) = self.controller.committed_end(CATCH_UP_TIMEOUT).await else { return false };
        let has_arrived =
            async { self.controller.images().wait_for(|image| image.end_offset() >= decided).await.is_ok() };
        timeout(CATCH_UP_TIMEOUT, has_arrived).await.is_ok()
            && self.applied.subscribe().wait_for(|&applied| applied >= decided).await.is_ok()
    }

    /// Has the controller carry out a request that this broker makes for a client, and waits to see the result.
    pub(crate) async fn administer<R: Refusable>(&self, request: &R, client: &Identity) -> R::Response {
        let response = self.controller.forward(request, *R::VERSIONS.end(), client, CATCH_UP_TIMEOUT).await;
        self.catch_up().await;
        response
    }

    /// Likewise, and in this broker's own name. `None` if no controller answered.
    pub(crate) async fn create_own_topic(&self, topic: NewTopic) -> Option<TopicResult> {
        let request = CreateTopicsRequest { topics: vec![topic], timeout_ms: 5000, validate_only: false };
        let code =
            |response: &CreateTopicsResponse| response.topics.first().map_or(ErrorCode::NONE, |it| it.error_code);
        let response = self.controller.call(&request, CATCH_UP_TIMEOUT, code).await;
        self.catch_up().await;
        response?.topics.pop()
    }

    pub(crate) fn is_only_broker(&self) -> bool {
        self.replicas.catalog().image.brokers().nth(1).is_none()
    }
}
