//! Choosing where replicas go. It does no IO, and the same cluster always gives the same answer.
//!
//! Brokers without a rack count as one rack. No replica is ever taken away without another being put in its place.

mod leaders;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use kelpie_wire::{NodeId, Str};

/// One partition, as the planner sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Placement {
    /// The same number for the partitions of one topic.
    pub(super) topic: usize,
    /// The preferred leader is first.
    pub(super) replicas: Vec<NodeId>,
    pub(super) bytes: i64,
    /// It is being copied already, which a balance does not disturb.
    pub(super) is_moving: bool,
}

/// The partition with this index needs more brokers than there are.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct TooFewBrokers(pub(super) usize);

#[derive(Debug)]
pub(super) struct Layout {
    racks: BTreeMap<NodeId, Str>,
    /// The brokers that may gain replicas, each with the partitions that it holds.
    held: BTreeMap<NodeId, BTreeSet<usize>>,
    /// How many replicas of each topic they hold.
    of_topic: BTreeMap<(NodeId, usize), i64>,
    original: Vec<Vec<NodeId>>,
    partitions: Vec<Placement>,
}

impl Layout {
    pub(super) fn new(eligible: &BTreeSet<NodeId>, racks: BTreeMap<NodeId, Str>, partitions: Vec<Placement>) -> Self {
        let held = eligible.iter().map(|&broker| (broker, BTreeSet::new())).collect();
        let original: Vec<_> = partitions.iter().map(|it| it.replicas.clone()).collect();
        let mut layout = Self { racks, held, of_topic: BTreeMap::new(), original: original.clone(), partitions };
        for (index, replicas) in original.into_iter().enumerate() {
            replicas.into_iter().for_each(|broker| layout.count(index, broker, 1));
        }
        layout
    }

    /// Each partition's replicas, in the order that they were given.
    pub(super) fn into_replicas(self) -> Vec<Vec<NodeId>> {
        self.partitions.into_iter().map(|it| it.replicas).collect()
    }

    /// Replaces the replicas on these brokers, and no others.
    pub(super) fn drain(&mut self, leaving: &BTreeSet<NodeId>) -> Result<(), TooFewBrokers> {
        for index in 0..self.partitions.len() {
            for from in self.original[index].clone().into_iter().filter(|it| leaving.contains(it)) {
                let to = self.best_home(index, |it| leaving.contains(&it)).ok_or(TooFewBrokers(index))?;
                self.replace(index, from, to);
            }
        }
        Ok(())
    }

    /// Adds replicas to the partitions that have fewer than this.
    pub(super) fn grow(&mut self, replication_factor: usize) -> Result<(), TooFewBrokers> {
        for index in 0..self.partitions.len() {
            while self.partitions[index].replicas.len() < replication_factor && !self.partitions[index].is_moving {
                let to = self.best_home(index, |_| false).ok_or(TooFewBrokers(index))?;
                self.partitions[index].replicas.push(to);
                self.count(index, to, 1);
            }
        }
        Ok(())
    }

    /// Spreads each partition over the racks, and then evens out the brokers' replicas and preferred leaders.
    pub(super) fn balance(&mut self) {
        for index in 0..self.partitions.len() {
            while let Some((from, to)) = self.better_rack(index) {
                self.replace(index, from, to);
            }
        }
        while self.even_out() {}
        leaders::even_out(&mut self.partitions, &self.held);
    }

    /// The broker for one more replica: in the rack that has fewest of the partition, the one that holds least.
    fn best_home(&self, index: usize, is_leaving: impl Fn(NodeId) -> bool) -> Option<NodeId> {
        let Placement { topic, replicas, .. } = &self.partitions[index];
        let free = self.held.keys().copied().filter(|it| !replicas.contains(it));
        free.min_by_key(|&it| (self.neighbours(index, it, &is_leaving), self.load(it), self.topic_load(it, *topic)))
    }

    /// A replica that shares its rack with more of the others than it has to, and its new broker.
    fn better_rack(&self, index: usize) -> Option<(NodeId, NodeId)> {
        let Placement { replicas, is_moving, .. } = &self.partitions[index];
        let movable = replicas.iter().copied().filter(|it| !is_moving && self.held.contains_key(it));
        let from = movable.max_by_key(|&from| (self.neighbours(index, from, |it| it == from), self.load(from)))?;
        let to = self.best_home(index, |it| it == from)?;
        (self.added_crowding(index, from, to) < 0).then_some((from, to))
    }

    /// Moves replicas from the fullest brokers to the emptiest, and says whether it moved any.
    fn even_out(&mut self) -> bool {
        // Racks may leave a pair with nothing to trade. It is not searched again until the next round.
        let mut barren = BTreeSet::new();
        let mut has_moved = false;
        while let Some((from, to)) = self.most_uneven(&barren) {
            match self.cheapest(from, to) {
                Some(index) => {
                    self.replace(index, from, to);
                    has_moved = true;
                }
                None => _ = barren.insert((from, to)),
            }
        }
        has_moved
    }

    fn most_uneven(&self, barren: &BTreeSet<(NodeId, NodeId)>) -> Option<(NodeId, NodeId)> {
        let pairs = self.held.iter().flat_map(|from| self.held.iter().map(move |to| (from, to)));
        let gaps = pairs.map(|(from, to)| (from.1.len().saturating_sub(to.1.len()), (*from.0, *to.0)));
        gaps.filter(|(gap, pair)| *gap > 1 && !barren.contains(pair)).min_by_key(|it| Reverse(it.0)).map(|it| it.1)
    }

    /// The partition to move between two brokers: one that adds no copy, or else the smallest of the most uneven topic.
    fn cheapest(&self, from: NodeId, to: NodeId) -> Option<usize> {
        let movable = self.held[&from].iter().copied().filter(|&index| {
            let Placement { replicas, is_moving, .. } = &self.partitions[index];
            !is_moving && !replicas.contains(&to) && self.added_crowding(index, from, to) <= 0
        });
        movable.min_by_key(|&index| {
            let Placement { topic, bytes, replicas, .. } = &self.partitions[index];
            let is_new = |broker| i8::from(!self.original[index].contains(&broker));
            let unevenness = self.topic_load(from, *topic) - self.topic_load(to, *topic);
            (is_new(to) - is_new(from), Reverse(unevenness), *bytes, replicas[0] != from)
        })
    }

    /// How many more of its partition's replicas a replica would share a rack with.
    fn added_crowding(&self, index: usize, from: NodeId, to: NodeId) -> i64 {
        self.neighbours(index, to, |it| it == from) - self.neighbours(index, from, |it| it == from)
    }

    /// How many of a partition's replicas stay in a broker's rack.
    fn neighbours(&self, index: usize, broker: NodeId, is_leaving: impl Fn(NodeId) -> bool) -> i64 {
        let (rack, replicas) = (self.racks.get(&broker), self.partitions[index].replicas.iter());
        replicas.filter(|&&it| !is_leaving(it) && self.racks.get(&it) == rack).count() as i64
    }

    fn load(&self, broker: NodeId) -> usize {
        self.held.get(&broker).map_or(0, BTreeSet::len)
    }

    fn topic_load(&self, broker: NodeId, topic: usize) -> i64 {
        self.of_topic.get(&(broker, topic)).copied().unwrap_or(0)
    }

    /// The new replica takes the old one's place in the order.
    fn replace(&mut self, index: usize, from: NodeId, to: NodeId) {
        self.partitions[index].replicas.iter_mut().filter(|it| **it == from).for_each(|it| *it = to);
        self.count(index, from, -1);
        self.count(index, to, 1);
    }

    fn count(&mut self, index: usize, broker: NodeId, change: i64) {
        let Some(held) = self.held.get_mut(&broker) else { return };
        _ = if change > 0 { held.insert(index) } else { held.remove(&index) };
        *self.of_topic.entry((broker, self.partitions[index].topic)).or_default() += change;
    }
}
