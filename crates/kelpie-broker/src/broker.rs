//! What every connection shares.

use std::sync::Arc;

use kelpie_controller::Controller;
use kelpie_groups::Groups;
use kelpie_metadata::Settings;
use kelpie_transactions::Transactions;
use kelpie_wire::Offset;
use tokio::sync::watch;

use crate::cleaner::Cleaner;
use crate::coordination::{Shards, Turns};
use crate::fetch::Sessions;
use crate::lanes::Lanes;
use crate::metrics::Meters;
use crate::network::Memory;
use crate::producer_ids::ProducerIds;
use crate::replicas::Replicas;

pub(crate) struct Broker {
    pub(crate) settings: Arc<Settings>,
    pub(crate) cluster_id: String,
    pub(crate) controller: Controller,
    pub(crate) replicas: Replicas,
    pub(crate) sessions: Sessions,
    pub(crate) groups: Shards<Groups>,
    pub(crate) transactions: Shards<Transactions>,
    pub(crate) turns: Arc<Turns>,
    pub(crate) producer_ids: ProducerIds,
    pub(crate) cleaner: Cleaner,
    pub(crate) meters: Option<Meters>,
    pub(crate) lanes: Lanes,
    pub(crate) memory: Memory,
    /// The end of the metadata that the partitions and the coordinators reflect.
    pub(crate) applied: watch::Sender<Offset>,
}

impl Broker {
    /// Waits until the partitions reflect all that the controller has decided so far.
    ///
    /// An administrative request ends with this, so that a client can use what it has just been told exists.
    pub(crate) async fn catch_up(&self) {
        let decided = self.controller.images().borrow().end_offset();
        // The sender is `self`'s, so the wait cannot fail.
        let _ = self.applied.subscribe().wait_for(|&applied| applied >= decided).await;
    }
}
