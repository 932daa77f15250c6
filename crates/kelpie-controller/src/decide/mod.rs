//! What the controller makes of each request: the records to commit, and the reply to give once they are.
//!
//! Nothing here does IO, reads a clock or changes the image. Clients show a refusal's text to people and tools match
//! on it, so those texts are the ones that Kafka sends.

mod acls;
mod allocate_producer_ids;
mod alter_client_quotas;
mod alter_configs;
mod alter_partition;
mod alter_scram_credentials;
mod broker_heartbeat;
mod create_partitions;
mod create_topics;
pub(crate) mod delete_topics;
mod elect_leaders;
#[cfg(test)]
mod fixture;
mod leadership;
mod log_reports;
pub(crate) mod offset_bounds;
mod placement;
mod reassignments;
mod recover_partitions;
mod recovery;
mod register_broker;
mod report_log_ends;
mod report_store;
#[cfg(test)]
mod scenarios;
mod unregister_broker;
mod update_features;
pub(crate) mod upkeep;

use std::collections::HashMap;
use std::hash::Hash;

use kelpie_metadata::records::Record;
use kelpie_metadata::{Broker, Image, OFFSETS_TOPIC, SHARE_STATE_TOPIC, TRANSACTIONS_TOPIC};
use kelpie_security::Authorizer;
use kelpie_settings::Settings;
use kelpie_wire::messages::Request;
use kelpie_wire::{ErrorCode, NodeId};

pub(crate) use self::log_reports::LogReports;
use crate::refusal::{Refusable, Refusal};

/// A request that the controller decides.
pub(crate) trait Operation: Request<Response: Send> + Send + Sync + 'static {
    /// An `Err` refuses the request as a whole. A refusal of one of its items is part of the reply.
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal>;

    /// The reply when the whole request is refused, or its records cannot be committed.
    fn refuse(&self, refusal: &Refusal) -> Self::Response;
}

impl<O: Operation> Refusable for O {
    fn refused(&self, code: ErrorCode, message: &str) -> O::Response {
        self.refuse(&Refusal::new(code, message))
    }
}

/// All that a decision may depend on.
pub(crate) struct Context<'a> {
    /// Has every earlier decision applied.
    pub(crate) image: &'a Image,
    pub(crate) settings: &'a Settings,
    pub(crate) cluster_id: &'a str,
    pub(crate) log_reports: &'a LogReports,
    /// Whether the node with this id is in the quorum.
    pub(crate) is_controller: &'a dyn Fn(NodeId) -> bool,
    /// The client's, for a request whose items are authorized one by one.
    pub(crate) authorizer: Authorizer,
    pub(crate) random: fastrand::Rng,
}

/// The records take effect together, and before the reply is given.
pub(crate) struct Decision<Reply> {
    pub(crate) records: Vec<Record>,
    pub(crate) reply: Reply,
}

impl Context<'_> {
    /// The broker that sent a request, unless it has been replaced since.
    fn sender(&self, id: NodeId, epoch: i64) -> Result<&Broker, Refusal> {
        let broker = self.image.broker(id).filter(|broker| broker.epoch == epoch);
        broker
            .ok_or_else(|| Refusal::new(ErrorCode::STALE_BROKER_EPOCH, format!("Broker {id} is not in epoch {epoch}.")))
    }
}

impl<Reply> Decision<Reply> {
    /// The most that a client may have committed at once. It is one batch, which every broker must fetch whole.
    const MAX_CLIENT_RECORDS: usize = 10_000;

    /// The decision on a client's request, which may have asked only what the reply would be.
    fn for_client(records: Vec<Record>, reply: Reply, validate_only: bool) -> Result<Self, Refusal> {
        if records.len() > Self::MAX_CLIENT_RECORDS {
            let message = "Unable to perform excessively large batch operation.";
            return Err(Refusal::new(ErrorCode::POLICY_VIOLATION, message));
        }
        Ok(Self { records: if validate_only { Vec::new() } else { records }, reply })
    }
}

/// Whether a coordinator keeps its state in the topic. Each id's partition follows from how many there are.
fn is_coordinators_topic(name: &str) -> bool {
    matches!(name, OFFSETS_TOPIC | TRANSACTIONS_TOPIC | SHARE_STATE_TOPIC)
}

/// How many times each key occurs.
fn tally<Key: Hash + Eq>(keys: impl IntoIterator<Item = Key>) -> HashMap<Key, usize> {
    let mut counts = HashMap::new();
    for key in keys {
        *counts.entry(key).or_default() += 1;
    }
    counts
}

/// The first item with each key, and whether a later one repeats it. Kafka answers such a key once, with an error.
fn distinct<'a, Item, Key: Hash + Eq>(items: &'a [Item], key: impl Fn(&'a Item) -> Key) -> Vec<(&'a Item, bool)> {
    let mut counts = tally(items.iter().map(&key));
    items.iter().filter_map(|item| Some((item, counts.remove(&key(item))? > 1))).collect()
}
