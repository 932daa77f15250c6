//! How a cluster is doing: its brokers, its quorum, and the partitions that need attention.

mod brokers;
mod partitions;
mod quorum;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::{BoxFuture, join, join3};
use kelpie_client::{Client, Error};
use kelpie_wire::{ErrorCode, NodeId, Str};

pub use self::brokers::{BrokerHealth, BrokerState};
pub use self::partitions::{Trouble, Unhealthy};
use self::quorum::Registered;
pub use self::quorum::{QuorumHealth, is_in_touch};

/// Kafka's brokers hold a question for the controller for a minute if there is none. An election takes less than this.
const CONTROLLER_TIMEOUT: Duration = Duration::from_secs(4);

/// One look at a cluster.
#[derive(Debug)]
pub struct Health {
    /// The cluster's id.
    pub id: Option<Str>,
    /// Every broker that is registered or holds a replica, by rising id.
    pub brokers: Vec<BrokerHealth>,
    /// Without a leader, the rest is what one broker last heard from it.
    pub quorum: QuorumHealth,
    /// The nodes that the quorum knows of, and that should be brokers or voters and are not.
    pub not_serving: BTreeSet<NodeId>,
    /// How many partitions this user may see.
    pub partitions: usize,
    /// Those that need attention, the worst first.
    pub unhealthy: Vec<Unhealthy>,
    /// Those that have one replica, by topic.
    pub single_replica: BTreeMap<Str, Vec<i32>>,
    /// What could not be learnt, and why.
    pub gaps: Vec<(Gap, Error)>,
}

/// Something that a [`Health`] leaves out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Gap {
    /// Which partitions are moving. They count as under-replicated instead.
    Moves,
    /// Which brokers are fenced. Those that hold replicas count as absent instead.
    FencedBrokers,
    /// Whether a voter that is no broker is meant to be one. It counts as a controller alone instead.
    Roles(NodeId),
    /// Whether a broker's disks and its store are well.
    Storage(NodeId),
    /// All of a topic's partitions.
    Topic(Str),
    /// A topic's `min.insync.replicas`. Its partitions count as under-replicated at worst.
    Minimum(Str),
}

/// Looks at the cluster. It fails only if no broker answers.
pub fn examine(client: &Client) -> BoxFuture<'_, Result<Health, Error>> {
    Box::pin(async move {
        client.metadata(&BTreeSet::new()).await?;
        let (quorum, moves) =
            join(quorum::ask(client), client.within(CONTROLLER_TIMEOUT, client.reassignments())).await;
        // In this order, a broker that starts meanwhile is in one list or both.
        let fenced = client.fenced_brokers().await;
        let mut metadata = client.all_metadata().await?;
        let registered = Registered {
            ids: metadata.brokers.keys().copied().chain(fenced.iter().flatten().map(|(broker, _)| broker.id)).collect(),
            is_complete: fenced.is_ok(),
        };
        let (reached, minimums, (not_serving, unknown_roles)) = join3(
            brokers::reach(client, &metadata),
            partitions::minimums(client, &metadata),
            quorum::not_serving(client, &quorum, &registered),
        )
        .await;
        let live = reached.iter().filter(|(_, state)| matches!(state, BrokerState::Live)).map(|(broker, _)| broker);
        let live: Vec<_> = live.collect();
        let (storage, ()) = join(
            brokers::storage_troubles(client, &live),
            partitions::discount_offline_leaders(client, live.clone(), &mut metadata),
        )
        .await;

        let mut gaps = Vec::new();
        let moves = moves.unwrap_or(Err(Error::Cluster(ErrorCode::REQUEST_TIMED_OUT)));
        let moves = moves.map_err(|error| gaps.push((Gap::Moves, error))).unwrap_or_default();
        let fenced = fenced.map_err(|error| gaps.push((Gap::FencedBrokers, error))).unwrap_or_default();
        gaps.extend(
            metadata.topics.iter().filter_map(|(name, it)| Some((Gap::Topic(name.clone()), it.clone().err()?))),
        );
        gaps.extend(minimums.iter().filter_map(|(name, it)| Some((Gap::Minimum(name.clone()), it.clone().err()?))));
        gaps.extend(unknown_roles.into_iter().map(|(node, error)| (Gap::Roles(node), error)));
        let mut brokers = brokers::tally(&metadata, reached, fenced);
        for broker in &mut brokers {
            match storage.get(&broker.id).cloned() {
                Some(Ok(troubles)) => broker.troubles = troubles,
                Some(Err(error)) => gaps.push((Gap::Storage(broker.id), error)),
                None => {}
            }
        }
        Ok(Health {
            brokers,
            quorum,
            not_serving,
            partitions: metadata.partitions().count(),
            unhealthy: partitions::unhealthy(&metadata, &minimums, moves),
            single_replica: partitions::single_replica(&metadata),
            gaps,
            id: metadata.cluster_id,
        })
    })
}
