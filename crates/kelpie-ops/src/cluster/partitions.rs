//! Which partitions need attention.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use kelpie_client::{Broker, ByName, Client, Config, Error, Metadata, Partition, Reassignment, TopicPartition};
use kelpie_wire::{ErrorCode, NodeId, Str};

use super::brokers::STORAGE_TIMEOUT;

/// What is wrong with a partition, the worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    /// It can be neither read nor written.
    NoLeader,
    /// It refuses writes with `acks=all`.
    UnderMinInSync,
    /// A replica is out of sync, other than one that a move is adding.
    UnderReplicated,
    /// It is being reassigned.
    Moving,
}

/// A partition that needs attention.
#[derive(Debug)]
pub struct Unhealthy {
    /// Which one.
    pub partition: TopicPartition,
    /// The worst that is wrong with it.
    pub trouble: Trouble,
    /// Its leader and replicas.
    pub placement: Partition,
    /// Empty unless it is moving.
    pub reassignment: Reassignment,
}

impl Unhealthy {
    /// The replicas that are out of sync.
    pub fn behind(&self) -> impl Iterator<Item = NodeId> {
        behind(&self.placement)
    }
}

fn behind(placement: &Partition) -> impl Iterator<Item = NodeId> {
    placement.replicas.iter().copied().filter(|replica| !placement.isr.contains(replica))
}

/// Takes away the leaders that cannot use their logs. One that has nobody to hand over to stays leader in the metadata.
///
/// Only Kelpie says so, and only to a user who may describe the cluster.
pub(super) async fn discount_offline_leaders(client: &Client, brokers: Vec<&Broker>, metadata: &mut Metadata) {
    let ask = async |broker: &Broker| {
        let led = metadata.partitions().filter(|(_, it)| it.leader == Some(broker.id) && it.isr.len() == 1);
        let led: Vec<_> = led.map(|(partition, _)| partition).collect();
        if led.is_empty() { None } else { client.within(STORAGE_TIMEOUT, client.replicas(broker, led)).await?.ok()? }
    };
    let replicas = join_all(brokers.into_iter().map(ask)).await.into_iter().flatten().flatten();
    let offline = replicas.filter(|replica| replica.missing.is_some() || replica.error_code != ErrorCode::NONE);
    let offline: BTreeSet<_> = offline.map(|replica| (replica.topic_id, replica.partition_index)).collect();
    for topic in metadata.topics.values_mut().flatten() {
        for (&index, placement) in &mut topic.partitions {
            placement.leader.take_if(|_| offline.contains(&(topic.id, index)));
        }
    }
}

/// Gives `min.insync.replicas` for the topics in which it may matter.
pub(super) async fn minimums(client: &Client, metadata: &Metadata) -> ByName<usize> {
    let short = metadata.partitions().filter(|(_, placement)| behind(placement).next().is_some());
    let configs = client.topic_configs(&short.map(|(partition, _)| partition.topic).collect()).await;
    let minimum = |configs: BTreeMap<Str, Config>| configs.get("min.insync.replicas")?.value.as_ref()?.parse().ok();
    configs.into_iter().map(|(name, it)| (name, it.and_then(|it| minimum(it).ok_or(Error::Unanswered)))).collect()
}

pub(super) fn unhealthy(
    metadata: &Metadata,
    minimums: &ByName<usize>,
    mut moves: BTreeMap<TopicPartition, Reassignment>,
) -> Vec<Unhealthy> {
    let judge = |(partition, placement): (TopicPartition, &Partition)| {
        let minimum = minimums.get(&partition.topic).and_then(|minimum| minimum.clone().ok()).unwrap_or(1);
        let reassignment = moves.remove(&partition);
        let trouble = trouble(placement, minimum, reassignment.as_ref())?;
        let reassignment = reassignment.unwrap_or_default();
        Some(Unhealthy { partition, trouble, placement: placement.clone(), reassignment })
    };
    let mut unhealthy: Vec<_> = metadata.partitions().filter_map(judge).collect();
    unhealthy.sort_by_key(|partition| partition.trouble);
    unhealthy
}

fn trouble(placement: &Partition, minimum: usize, reassignment: Option<&Reassignment>) -> Option<Trouble> {
    let is_new = |replica| reassignment.is_some_and(|moving| moving.adding.contains(&replica));
    if placement.leader.is_none() {
        Some(Trouble::NoLeader)
    } else if placement.isr.len() < minimum.min(placement.replicas.len()) {
        Some(Trouble::UnderMinInSync)
    } else if !behind(placement).all(is_new) {
        Some(Trouble::UnderReplicated)
    } else {
        reassignment.map(|_| Trouble::Moving)
    }
}

pub(super) fn single_replica(metadata: &Metadata) -> BTreeMap<Str, Vec<i32>> {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    for (TopicPartition { topic, partition }, _) in metadata.partitions().filter(|(_, it)| it.replicas.len() == 1) {
        topics.entry(topic).or_default().push(partition);
    }
    topics
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_is_known_by_its_worst_trouble() {
        let nodes = |ids: &[i32]| ids.iter().copied().map(NodeId).collect::<Vec<_>>();
        for (replicas, isr, adding, expected) in [
            (&[1, 2, 3][..], &[1, 2, 3][..], None, None),
            (&[1], &[1], None, None),
            (&[1, 2, 3], &[], None, Some(Trouble::NoLeader)),
            (&[1, 2, 3], &[1], Some(3), Some(Trouble::UnderMinInSync)),
            (&[1, 2, 3], &[1, 2], None, Some(Trouble::UnderReplicated)),
            (&[1, 2, 3, 4], &[1, 2], Some(4), Some(Trouble::UnderReplicated)),
            (&[1, 2, 3], &[1, 2], Some(3), Some(Trouble::Moving)),
        ] {
            let (replicas, isr) = (nodes(replicas), nodes(isr));
            let leader = isr.first().copied();
            let placement = Partition { leader, leader_epoch: None, replicas, isr };
            let reassignment = adding.map(|node| Reassignment { adding: nodes(&[node]), ..Reassignment::default() });
            assert_eq!(trouble(&placement, 2, reassignment.as_ref()), expected, "{placement:?}");
        }
    }
}
