//! Making a plan from what the cluster has now.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::BoxFuture;
use kelpie_client::{Client, Partition, Reassignment, TopicPartition};
use kelpie_wire::{NodeId, Str, Uuid};

use super::layout::{Layout, Placement, TooFewBrokers};
use super::{Error, Throttles};
use crate::inventory::Inventory;

/// What the moves are for.
#[derive(Debug, Clone)]
pub enum Goal {
    /// These brokers hold nothing.
    Drain(BTreeSet<NodeId>),
    /// The brokers hold and lead as many partitions as each other, as far as racks allow.
    Balance {
        /// Only these are counted and moved. To name none is to choose all.
        topics: BTreeSet<Str>,
        /// A partition with fewer replicas gets more.
        replication_factor: usize,
    },
}

/// What to plan.
#[derive(Debug, Clone)]
pub struct Request {
    /// What the moves are for.
    pub goal: Goal,
    /// Brokers that neither gain nor lose a replica.
    pub excluded: BTreeSet<NodeId>,
    /// Bytes a second, into and out of each broker.
    pub throttle: Option<u64>,
}

/// One partition's change of replicas.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    /// Its replicas, before any move that is under way.
    pub from: Vec<NodeId>,
    /// Its replicas afterwards, the preferred leader first.
    pub to: Vec<NodeId>,
    /// The size of one replica, if a broker that is up has one.
    pub bytes: Option<i64>,
    /// Where it is moving already.
    pub under_way: Option<Vec<NodeId>>,
    /// Whether it ends in fewer racks than it began in.
    pub loses_a_rack: bool,
    /// The brokers that are to copy it and are down. It cannot end until they are back.
    pub stalled_by: Vec<NodeId>,
    has_leader: bool,
    pub(super) topic_id: Uuid,
}

/// How a plan changes one broker, in the topics that it covers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct BrokerChange {
    /// Its `broker.rack`.
    pub rack: Option<Str>,
    /// How many replicas it has before and after.
    pub holds: [usize; 2],
    /// How many partitions it is the preferred leader of before and after.
    pub prefers: [usize; 2],
}

/// The moves that reach a goal.
#[derive(Debug)]
pub struct Plan {
    /// What was asked for.
    pub request: Request,
    /// They include every move that is under way in the cluster, since all share the brokers' throttle.
    pub moves: BTreeMap<TopicPartition, Move>,
    /// Every broker that is up or holds a replica.
    pub brokers: BTreeMap<NodeId, BrokerChange>,
    /// The throttles that topics have now.
    pub throttles: Throttles,
}

impl Move {
    /// The brokers that copy the partition.
    pub fn adding(&self) -> impl Iterator<Item = NodeId> {
        self.to.iter().copied().filter(|it| !self.from.contains(it))
    }

    /// Why it would never end.
    pub fn obstacle(&self) -> Option<Error> {
        (!self.has_leader && self.adding().next().is_some()).then_some(Error::NoLeader)
    }

    /// Whether the controller has this very move already.
    pub fn has_begun(&self) -> bool {
        self.under_way.as_ref() == Some(&self.to)
    }
}

impl Plan {
    /// Looks at the cluster, and changes nothing.
    pub fn make(client: &Client, request: Request) -> BoxFuture<'_, Result<Self, Error>> {
        Box::pin(async move {
            if let Goal::Balance { topics, .. } = &request.goal {
                client.partitions(topics).await?;
            }
            let inventory = Inventory::take(client).await?;
            let throttles = Throttles::find(client, inventory.metadata.topics.keys().cloned().collect()).await?;
            if let Some(topic) = throttles.standing.first().filter(|_| request.throttle.is_some()) {
                return Err(Error::StandingThrottle(topic.clone()));
            }
            let targets = request.place(&inventory)?;
            let mut plan = Self { request, moves: BTreeMap::new(), brokers: BTreeMap::new(), throttles };
            plan.fill(&inventory, targets);
            Ok(plan)
        })
    }

    /// How many replicas are copied, and how many bytes of them are known.
    pub fn copies(&self) -> (usize, u64) {
        let possible = self.moves.values().filter(|it| it.obstacle().is_none());
        let sizes = possible.flat_map(|it| it.adding().map(|_| it.bytes.unwrap_or(0) as u64));
        sizes.fold((0, 0), |(count, total), bytes| (count + 1, total.saturating_add(bytes)))
    }

    fn fill(&mut self, inventory: &Inventory, mut targets: BTreeMap<TopicPartition, Vec<NodeId>>) {
        self.brokers.extend(inventory.metadata.brokers.keys().map(|&broker| (broker, BrokerChange::default())));
        let racks = |brokers: &[NodeId]| BTreeSet::from_iter(brokers.iter().filter_map(|&it| inventory.rack(it))).len();
        for (name, partition) in inventory.metadata.partitions() {
            let moving = inventory.under_way.get(&name);
            let from = moving.map_or_else(|| partition.replicas.clone(), Reassignment::original);
            let planned = targets.remove(&name);
            planned.iter().for_each(|to| self.tally([&from, to]));
            let to = planned.unwrap_or_else(|| destination(partition, moving));
            if to != from || moving.is_some() {
                let is_stalling = |it: &NodeId| !from.contains(it) && !inventory.metadata.brokers.contains_key(it);
                let planned = Move {
                    stalled_by: to.iter().copied().filter(is_stalling).collect(),
                    bytes: inventory.bytes.get(&name).copied(),
                    under_way: moving.map(Reassignment::target),
                    loses_a_rack: racks(&to) < racks(&from),
                    has_leader: partition.leader.is_some(),
                    topic_id: inventory.metadata.topics[&name.topic].as_ref().map(|it| it.id).unwrap_or_default(),
                    from,
                    to,
                };
                self.moves.insert(name, planned);
            }
        }
        self.brokers.iter_mut().for_each(|(&broker, change)| change.rack = inventory.rack(broker));
    }

    fn tally(&mut self, before_and_after: [&[NodeId]; 2]) {
        for (when, replicas) in before_and_after.into_iter().enumerate() {
            for (place, &broker) in replicas.iter().enumerate() {
                let change = self.brokers.entry(broker).or_default();
                change.holds[when] += 1;
                change.prefers[when] += usize::from(place == 0);
            }
        }
    }
}

impl Request {
    fn covers(&self, topic: &Str) -> bool {
        !matches!(&self.goal, Goal::Balance { topics, .. } if !topics.is_empty() && !topics.contains(topic))
    }

    /// The new replicas of each partition that it covers.
    fn place(&self, inventory: &Inventory) -> Result<BTreeMap<TopicPartition, Vec<NodeId>>, Error> {
        let eligible = self.eligible(inventory)?;
        let (mut names, mut placements) = (Vec::<TopicPartition>::new(), Vec::new());
        let mut topic = 0;
        for (name, partition) in inventory.metadata.partitions().filter(|(name, _)| self.covers(&name.topic)) {
            topic += usize::from(names.last().is_some_and(|last| last.topic != name.topic));
            let (moving, bytes) = (inventory.under_way.get(&name), inventory.bytes.get(&name).copied().unwrap_or(0));
            let replicas = destination(partition, moving);
            placements.push(Placement { topic, replicas, bytes, is_moving: moving.is_some() });
            names.push(name);
        }
        let holders: BTreeSet<_> = placements.iter().flat_map(|it| &it.replicas).copied().collect();
        let racks = holders.union(&eligible).filter_map(|&it| Some((it, inventory.rack(it)?))).collect();
        let too_few = |TooFewBrokers(index), least: usize| Error::TooFewBrokers {
            partition: names[index].clone(),
            needed: placements[index].replicas.len().max(least),
        };
        let mut layout = Layout::new(&eligible, racks, placements.clone());
        match self.goal {
            Goal::Drain(ref leaving) => layout.drain(leaving).map_err(|it| too_few(it, 0))?,
            Goal::Balance { replication_factor, .. } => {
                if let Some(&down) = holders.difference(&eligible).find(|it| !self.excluded.contains(it)) {
                    return Err(Error::Down(down));
                }
                layout.grow(replication_factor).map_err(|it| too_few(it, replication_factor))?;
                layout.balance();
            }
        }
        Ok(names.into_iter().zip(layout.into_replicas()).collect())
    }

    /// The brokers that may gain replicas.
    fn eligible(&self, inventory: &Inventory) -> Result<BTreeSet<NodeId>, Error> {
        let named = match &self.goal {
            Goal::Drain(leaving) => leaving | &self.excluded,
            Goal::Balance { .. } => self.excluded.clone(),
        };
        if let Some(&unknown) = named.iter().find(|&&it| inventory.knows(it) == Some(false)) {
            return Err(Error::NoSuchBroker(unknown));
        } else if let Some((&broker, error)) = inventory.silent.iter().find(|it| !self.excluded.contains(it.0)) {
            return Err(Error::Silent(broker, error.clone()));
        }
        Ok(inventory.metadata.brokers.keys().copied().filter(|it| !named.contains(it)).collect())
    }
}

/// Where a partition's replicas will be if nothing more is asked.
pub(super) fn destination(partition: &Partition, moving: Option<&Reassignment>) -> Vec<NodeId> {
    moving.map_or_else(|| partition.replicas.clone(), Reassignment::target)
}
