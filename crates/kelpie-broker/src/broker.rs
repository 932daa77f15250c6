//! What every connection shares.

use std::sync::Arc;

use kelpie_controller::Controller;
use kelpie_metadata::Settings;

use crate::fetch::Sessions;
use crate::lanes::Lanes;
use crate::network::Memory;
use crate::producer_ids::ProducerIds;
use crate::replicas::Replicas;

pub(crate) struct Broker {
    pub(crate) settings: Arc<Settings>,
    pub(crate) cluster_id: String,
    pub(crate) controller: Controller,
    pub(crate) replicas: Replicas,
    pub(crate) sessions: Sessions,
    pub(crate) producer_ids: ProducerIds,
    pub(crate) lanes: Lanes,
    pub(crate) memory: Memory,
}

impl Broker {
    /// Waits until the partitions reflect all that the controller has decided so far.
    ///
    /// An administrative request ends with this, so that a client can use what it has just been told exists.
    pub(crate) async fn catch_up(&self) {
        let decided = self.controller.images().borrow().end_offset();
        self.replicas.applied(decided).await;
    }
}
