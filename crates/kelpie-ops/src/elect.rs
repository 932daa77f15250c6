//! Planning and holding leader elections.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::BoxFuture;
use kelpie_client::{Answers, Client, ElectionType, Metadata, Partition, TopicPartition};
use kelpie_wire::NodeId;

use crate::target::{is_chosen, resolve};
use crate::{Error, Target, spreading};

/// Kafka's controller refuses an operation that writes over 10,000 records.
const PER_REQUEST: usize = 1000;

/// One partition that needs an election.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Election {
    /// Its leader now.
    pub leader: Option<NodeId>,
    /// The replicas that the controller will choose among, or why there is none.
    pub candidates: Result<Vec<NodeId>, Obstacle>,
}

/// Why a partition cannot have its election.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    /// The preferred replica does not serve.
    #[error("its preferred leader, broker {0}, is down")]
    Down(NodeId),
    /// The preferred replica is behind.
    #[error("its preferred leader, broker {0}, is not in the ISR")]
    OutOfSync(NodeId),
    /// No replica serves.
    #[error("all of its replicas are down")]
    AllDown,
}

/// The partitions that need an election.
pub type Plan = BTreeMap<TopicPartition, Election>;

/// Finds the elections that the targets need, or without targets all partitions.
pub fn plan<'a>(client: &'a Client, kind: ElectionType, targets: &'a [Target]) -> BoxFuture<'a, Result<Plan, Error>> {
    Box::pin(async move {
        resolve(client, targets).await?;
        let metadata = client.all_metadata().await?;
        if let Some(error) = metadata.topics.values().find_map(|it| it.as_ref().err()).filter(|_| targets.is_empty()) {
            return Err(error.clone().into());
        }
        let chosen = metadata.partitions().filter(|(name, _)| is_chosen(targets, name));
        Ok(chosen.filter_map(|(name, partition)| Some((name, needed(kind, partition, &metadata)?))).collect())
    })
}

fn needed(kind: ElectionType, partition: &Partition, metadata: &Metadata) -> Option<Election> {
    let is_up = |broker: &NodeId| metadata.brokers.contains_key(broker);
    let candidates = match (kind, *partition.replicas.first()?) {
        (ElectionType::Preferred, first) if partition.leader == Some(first) => return None,
        (ElectionType::Preferred, first) if !is_up(&first) => Err(Obstacle::Down(first)),
        (ElectionType::Preferred, first) if !partition.isr.contains(&first) => Err(Obstacle::OutOfSync(first)),
        (ElectionType::Preferred, first) => Ok(vec![first]),
        (ElectionType::Unclean, _) if partition.leader.is_some() => return None,
        (ElectionType::Unclean, _) if !partition.replicas.iter().any(is_up) => Err(Obstacle::AllDown),
        (ElectionType::Unclean, _) => Ok(partition.replicas.iter().copied().filter(is_up).collect()),
    };
    Some(Election { leader: partition.leader, candidates })
}

/// Holds the elections that nothing stands in the way of, and gives the brokers a moment to hear of them.
pub fn execute<'a>(client: &'a Client, kind: ElectionType, plan: &'a Plan) -> BoxFuture<'a, Answers<()>> {
    Box::pin(async move {
        let possible = Vec::from_iter(plan.iter().filter(|it| it.1.candidates.is_ok()).map(|it| it.0.clone()));
        let mut outcomes = Answers::new();
        for some in possible.chunks(PER_REQUEST) {
            outcomes.extend(client.elect_leaders(kind, some.iter().cloned().collect()).await);
        }
        let elected: &BTreeSet<_> = &outcomes.iter().filter(|it| it.1.is_ok()).map(|it| it.0.clone()).collect();
        let topics = &elected.iter().map(|it| it.topic.clone()).collect();
        let shows_it = |broker| async move {
            let now = client.metadata_at(&broker, topics).await?;
            Ok(now.partitions().all(|(name, it)| !elected.contains(&name) || needed(kind, it, &now).is_none()))
        };
        spreading::everywhere(client, shows_it).await;
        outcomes
    })
}
