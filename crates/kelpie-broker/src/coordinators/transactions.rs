//! Hosting the transaction coordinator, and calling it.

use std::sync::Arc;
use std::time::Duration;

use kelpie_coordinator::Step;
use kelpie_coordinator::runtime::Shards;
use kelpie_host::threads::ThreadPool;
use kelpie_log::Origin;
use kelpie_replicas::ReplicaManager;
use kelpie_replicas::cluster::{BrokerClient, Membership};
use kelpie_transactions::{Filter, Markers, Transactions};
use kelpie_wire::batch::Marker;
use kelpie_wire::messages::list_transactions::{ListTransactionsRequest, ListTransactionsResponse};
use kelpie_wire::{ErrorCode, Str};
use tokio::time::{Instant, timeout_at};

use super::marker_delivery::{TransactionHost, deliver};
use super::marker_writer::write_markers;
use super::producer_ids::ProducerIds;
use super::{Coordinators, GroupCoordinator};
use crate::internal_topics::InternalTopic;

/// How long a request waits for the markers of its producer's last transaction. A client that is told to try again
/// backs off for far longer than they usually take.
const COMPLETION_TIMEOUT: Duration = Duration::from_millis(500);

/// A broker's part of the transactions, and its way to the coordinators on other brokers.
pub struct TransactionCoordinator {
    shards: Coordinators<TransactionHost>,
    pub(crate) producer_ids: ProducerIds,
    pub(crate) replicas: Arc<ReplicaManager>,
    pub(super) groups: Arc<GroupCoordinator>,
    pub(super) to_coordinators: BrokerClient,
    /// For compiling a client's pattern, which may take long.
    pool: ThreadPool,
}

impl TransactionCoordinator {
    /// It has no shards until those [follow](Coordinators::follow) the catalog.
    pub fn new(
        replicas: &Arc<ReplicaManager>,
        membership: &Arc<Membership>,
        groups: &Arc<GroupCoordinator>,
        pool: &ThreadPool,
    ) -> Arc<Self> {
        let client = |purpose| BrokerClient::new(purpose, replicas.settings(), &membership.controller);
        let host = TransactionHost { groups: Arc::clone(groups), to_leaders: client("markers") };
        let shards = Shards::new(host, |shard, markers| drop(tokio::spawn(deliver(Arc::clone(shard), markers))));
        Arc::new(Self {
            shards: Coordinators {
                shards,
                replicas: Arc::clone(replicas),
                appends: Arc::default(),
                topic: InternalTopic::Transactions,
            },
            producer_ids: ProducerIds::new(membership),
            replicas: Arc::clone(replicas),
            groups: Arc::clone(groups),
            to_coordinators: client("verifier"),
            pool: pool.clone(),
        })
    }

    /// The shards that this broker runs.
    pub fn shards(&self) -> &Coordinators<TransactionHost> {
        &self.shards
    }

    /// Calls a transactional id's coordinator. While `code` of the result says that the last transaction is still
    /// ending, waits for that and calls again.
    pub(crate) async fn call<T>(
        &self,
        transactional_id: &str,
        mut call: impl FnMut(&mut Transactions, &mut Step<'_, Markers>) -> T,
        code: impl Fn(&T) -> ErrorCode,
    ) -> Result<T, ErrorCode> {
        let (shard, deadline) = (self.shards.of(transactional_id)?, Instant::now() + COMPLETION_TIMEOUT);
        loop {
            let progress = shard.progress();
            let output = shard.call(&mut call).await?;
            let is_early = code(&output) == ErrorCode::CONCURRENT_TRANSACTIONS;
            if !is_early || Instant::now() >= deadline || timeout_at(deadline, progress).await.is_err() {
                return Ok(output);
            }
        }
    }

    /// All of this broker's transactions that pass the request's filters.
    pub(crate) async fn list(&self, request: ListTransactionsRequest) -> Result<ListTransactionsResponse, ErrorCode> {
        let filter = self.pool.run(move || Filter::new(&request)).await?;
        let listed = self.shards.gather(|transactions, step| transactions.list(&filter, step.now.wall));
        let (transaction_states, unknown_state_filters) = (listed.await?, filter.unknown_states());
        Ok(ListTransactionsResponse { unknown_state_filters, transaction_states, ..Default::default() })
    }

    /// Appends a marker that another broker or an operator has sent. Gives a code for each partition, in their order.
    pub(crate) async fn write_markers(
        &self,
        marker: Marker,
        origin: Origin,
        transaction_version: i8,
        partitions: Vec<(Str, i32)>,
    ) -> Vec<ErrorCode> {
        write_markers(&self.groups, marker, origin, transaction_version, partitions).await
    }
}
