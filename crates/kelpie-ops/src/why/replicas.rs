//! Which replicas a high watermark is waiting for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_client::{Broker, Client, Partition, TopicPartition};
use kelpie_wire::{NodeId, Offset};

use super::sample::Layout;
use crate::survey::Each;

/// The broker in question may well be frozen, and its silence is evidence too.
const TIMEOUT: Duration = Duration::from_secs(1);

/// How far a partition's replicas have got.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Replication {
    /// Where the leader's log ends, if it said.
    pub log_end: Option<Offset>,
    /// The followers that have less, or did not say.
    pub laggards: Vec<Laggard>,
}

/// A follower that is behind its leader.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Laggard {
    /// Its broker.
    pub node: NodeId,
    /// Where its log ends, if it said.
    pub log_end: Option<Offset>,
    /// One that is in sync holds the watermark itself. The others do by leaving fewer than `min.insync.replicas`.
    pub is_in_sync: bool,
}

pub(super) async fn examine(
    client: &Client,
    layout: &Layout,
    partitions: BTreeSet<TopicPartition>,
) -> Each<Replication> {
    let placements = || layout.partitions.iter().filter(|(partition, _)| partitions.contains(partition));
    let ask = async |broker: &Broker| {
        let held = placements().filter(|(_, placement)| placement.replicas.contains(&broker.id));
        let held: Vec<_> = held.map(|(partition, _)| partition.clone()).collect();
        if held.is_empty() {
            return None;
        }
        Some((broker.id, client.within(TIMEOUT, client.replica_ends(broker, held)).await?.ok()?))
    };
    let ends: BTreeMap<_, _> = join_all(layout.brokers.iter().map(ask)).await.into_iter().flatten().collect();
    let examined = placements().map(|(partition, placement)| {
        (partition.clone(), Replication::of(placement, |node| ends.get(&node)?.get(partition).copied()))
    });
    examined.collect()
}

impl Replication {
    fn of(placement: &Partition, end_on: impl Fn(NodeId) -> Option<Offset>) -> Self {
        let log_end = placement.leader.and_then(&end_on);
        let followers = placement.replicas.iter().filter(|&&node| Some(node) != placement.leader);
        let followers =
            followers.map(|&node| Laggard { node, log_end: end_on(node), is_in_sync: placement.isr.contains(&node) });
        let is_behind = |follower: &Laggard| follower.log_end.is_none() || follower.log_end < log_end;
        Self { log_end, laggards: followers.filter(is_behind).collect() }
    }
}
