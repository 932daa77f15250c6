//! Reaching the share coordinators, on this broker or another.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_replicas::cluster::BrokerClient;
use kelpie_share::{Serve, SharePartitionKey};
use kelpie_wire::{ErrorCode, NodeId, Str, Uuid};
use tokio::time::{Instant, sleep};

use crate::internal_topics::InternalTopic;
use crate::{Admin, ShareCoordinator};

/// How long a coordinator has to answer, and how long one that is moving is looked for. This is Kafka's figure.
pub(super) const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_BACKOFF: Duration = Duration::from_millis(10);
const MAX_BACKOFF: Duration = Duration::from_millis(250);

pub(super) struct Persister {
    local: Arc<ShareCoordinator>,
    admin: Arc<Admin>,
    to_coordinators: BrokerClient,
}

/// Whether the same request may yet succeed. A coordinator can hear of a new partition later than this broker.
pub(super) fn may_pass(code: ErrorCode) -> bool {
    matches!(
        code,
        ErrorCode::COORDINATOR_NOT_AVAILABLE
            | ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
            | ErrorCode::NOT_COORDINATOR
            | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
    )
}

impl Persister {
    pub(super) fn new(purpose: &str, local: &Arc<ShareCoordinator>, admin: &Arc<Admin>) -> Self {
        let to_coordinators = BrokerClient::new(purpose, admin.replicas.settings(), &admin.controller);
        Self { local: Arc::clone(local), admin: Arc::clone(admin), to_coordinators }
    }

    /// Gives an outcome for each partition, in their order. It tries for a while where a failure [may pass](may_pass).
    pub(super) async fn call<R: Serve>(
        &self,
        group_id: &Str,
        partitions: Vec<(Uuid, R::Partition)>,
    ) -> Vec<Result<R::Result, ErrorCode>> {
        let (deadline, mut backoff) = (Instant::now() + WRITE_TIMEOUT, FIRST_BACKOFF);
        let mut outcomes = Vec::from_iter(partitions.iter().map(|_| Err(ErrorCode::COORDINATOR_NOT_AVAILABLE)));
        let mut open = Vec::from_iter(0..partitions.len());
        while !open.is_empty() {
            self.admin.create_internal_topic(InternalTopic::ShareState).await;
            let mut calls = Vec::new();
            for (coordinator, positions) in self.by_coordinator::<R>(group_id, &partitions, &open) {
                let request = R::new(group_id.clone(), positions.iter().map(|&at| partitions[at].clone()).collect());
                calls.push(self.ask(coordinator, request, positions));
            }
            for (positions, mut results) in join_all(calls).await {
                for position in positions {
                    let (topic_id, asked) = &partitions[position];
                    let result = results.remove(&(*topic_id, R::index(asked)));
                    outcomes[position] = result
                        .ok_or(ErrorCode::COORDINATOR_NOT_AVAILABLE)
                        .and_then(|result| R::outcome(&result).1.into_result().map(|()| result));
                }
            }
            open.retain(|&position| matches!(outcomes[position], Err(code) if may_pass(code)));
            if open.is_empty() || Instant::now() >= deadline {
                break;
            }
            sleep(backoff).await;
            backoff = MAX_BACKOFF.min(2 * backoff);
        }
        outcomes
    }

    /// As [`Self::call`], for one partition.
    pub(super) async fn call_one<R: Serve>(
        &self,
        key: &SharePartitionKey,
        asked: R::Partition,
    ) -> Result<R::Result, ErrorCode> {
        let outcome = self.call::<R>(&key.group_id, vec![(key.topic_id, asked)]).await.pop();
        outcome.unwrap_or(Err(ErrorCode::COORDINATOR_NOT_AVAILABLE))
    }

    /// Sorts some positions among the partitions. One that has no coordinator at present is left out.
    fn by_coordinator<R: Serve>(
        &self,
        group_id: &Str,
        partitions: &[(Uuid, R::Partition)],
        positions: &[usize],
    ) -> BTreeMap<NodeId, Vec<usize>> {
        let (catalog, mut sorted) = (self.admin.replicas.catalog(), BTreeMap::<_, Vec<_>>::new());
        for &position in positions {
            let (topic_id, asked) = &partitions[position];
            let key = SharePartitionKey { group_id: group_id.clone(), topic_id: *topic_id, partition: R::index(asked) };
            if let Some(coordinator) = InternalTopic::ShareState.coordinator_of(&catalog, &key.to_string()) {
                sorted.entry(coordinator).or_default().push(position);
            }
        }
        sorted
    }

    async fn ask<R: Serve>(
        &self,
        coordinator: NodeId,
        request: R,
        positions: Vec<usize>,
    ) -> (Vec<usize>, BTreeMap<(Uuid, i32), R::Result>) {
        let results = if coordinator == self.admin.replicas.settings().node_id {
            self.local.serve(request).await
        } else {
            self.to_coordinators.ask(coordinator, &request, WRITE_TIMEOUT).await.map(R::results).unwrap_or_default()
        };
        (positions, results.into_iter().map(|(topic_id, it)| ((topic_id, R::outcome(&it).0), it)).collect())
    }
}
