//! How a cluster is doing: its brokers, its quorum, and the partitions that need attention.

mod brokers;
mod partitions;

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::{join, join4};
use kelpie_client::{Client, Error, Quorum};
use kelpie_wire::{ErrorCode, Str};
use tokio::time::timeout;

pub use self::brokers::{BrokerHealth, BrokerState};
pub use self::partitions::{Trouble, Unhealthy};

/// Kafka's brokers hold a question for the controller for a minute if there is none. An election takes less than this.
const CONTROLLER_PATIENCE: Duration = Duration::from_secs(4);

/// One look at a cluster.
#[derive(Debug)]
pub struct Health {
    /// The cluster's id.
    pub id: Option<Str>,
    /// Every broker that is registered or holds a replica, by rising id.
    pub brokers: Vec<BrokerHealth>,
    /// Without a leader, the rest is what one broker last heard from it.
    pub quorum: QuorumHealth,
    /// How many partitions this user may see.
    pub partitions: usize,
    /// Those that need attention, the worst first.
    pub unhealthy: Vec<Unhealthy>,
    /// Those that have one replica, by topic.
    pub single_replica: BTreeMap<Str, Vec<i32>>,
    /// What could not be learnt, and why.
    pub gaps: Vec<(Gap, Error)>,
}

/// What became of the question about the quorum.
#[derive(Debug)]
pub enum QuorumHealth {
    /// Its leader answered.
    Led(Quorum),
    /// No leader did in time.
    Leaderless,
    /// The cluster uses ZooKeeper, or is too old to say.
    Unsupported,
    /// The question was refused, or did not arrive.
    Unknown(Error),
}

/// Something that a [`Health`] leaves out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Gap {
    /// Which partitions are moving. They count as under-replicated instead.
    Moves,
    /// Which brokers are fenced. Those that hold replicas count as absent instead.
    FencedBrokers,
    /// All of a topic's partitions.
    Topic(Str),
    /// A topic's `min.insync.replicas`. Its partitions count as under-replicated at worst.
    Minimum(Str),
}

/// Looks at the cluster. It fails only if no broker answers.
pub async fn examine(client: &Client) -> Result<Health, Error> {
    let metadata = client.all_metadata().await?;
    let from_controller = join(quorum(client), timeout(CONTROLLER_PATIENCE, client.reassignments()));
    let ((quorum, moves), fenced, reached, minimums) = join4(
        from_controller,
        client.fenced_brokers(),
        brokers::reach(client, &metadata),
        partitions::minimums(client, &metadata),
    )
    .await;

    let mut gaps = Vec::new();
    let moves = moves.unwrap_or(Err(Error::Cluster(ErrorCode::REQUEST_TIMED_OUT)));
    let moves = moves.map_err(|error| gaps.push((Gap::Moves, error))).unwrap_or_default();
    let fenced = fenced.map_err(|error| gaps.push((Gap::FencedBrokers, error))).unwrap_or_default();
    gaps.extend(metadata.topics.iter().filter_map(|(name, it)| Some((Gap::Topic(name.clone()), it.clone().err()?))));
    gaps.extend(minimums.iter().filter_map(|(name, it)| Some((Gap::Minimum(name.clone()), it.clone().err()?))));
    Ok(Health {
        brokers: brokers::tally(&metadata, reached, fenced),
        quorum,
        partitions: metadata.partitions().count(),
        unhealthy: partitions::unhealthy(&metadata, &minimums, moves),
        single_replica: partitions::single_replica(&metadata),
        gaps,
        id: metadata.cluster_id,
    })
}

async fn quorum(client: &Client) -> QuorumHealth {
    const NO_LEADER: [ErrorCode; 3] =
        [ErrorCode::NOT_LEADER_OR_FOLLOWER, ErrorCode::NOT_CONTROLLER, ErrorCode::REQUEST_TIMED_OUT];
    match timeout(CONTROLLER_PATIENCE, client.quorum()).await {
        Ok(Ok(quorum)) => QuorumHealth::Led(quorum),
        Ok(Err(error)) if error.is_unsupported() => QuorumHealth::Unsupported,
        Ok(Err(error)) if error.code().is_none_or(|code| !NO_LEADER.contains(&code)) => QuorumHealth::Unknown(error),
        _ => QuorumHealth::Leaderless,
    }
}
