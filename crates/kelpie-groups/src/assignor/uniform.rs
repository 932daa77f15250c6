//! `uniform`: loads as even as the subscriptions allow, with partitions staying where they are if they can.
//!
//! Members keep what they had, and the rest goes to whoever has least. Then partitions pass from the busiest member to
//! one with at least two fewer. Where subscriptions differ, that may take a chain, in which each member hands a
//! partition to the next. When no such chain is left, no assignment is more even.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use super::{Demand, Partition, Partitions};

pub(super) fn assign(demands: &[Demand], previous: &[&Partitions]) -> Vec<Partitions> {
    let mut board = Board { demands, hands: vec![Hand::default(); previous.len()] };
    let mut free: Vec<_> = (0..demands.len()).map(|topic| (topic, board.keep(topic, previous))).collect();
    // The topics with the least choice go first, which leaves less to put right.
    free.sort_by_key(|&(topic, _)| demands[topic].subscribers.len());
    for (topic, indexes) in free {
        board.deal(topic, indexes);
    }
    board.balance();
    board.hands.iter().map(|hand| hand.partitions(demands)).collect()
}

/// One member's partitions. A topic is known by its position among the demands.
#[derive(Debug, Clone, Default)]
struct Hand {
    /// No list is empty. What came last leaves first, since it costs nothing to move.
    topics: BTreeMap<usize, Vec<i32>>,
    load: usize,
}

impl Hand {
    fn push(&mut self, topic: usize, index: i32) {
        self.topics.entry(topic).or_default().push(index);
        self.load += 1;
    }

    fn pop(&mut self, topic: usize) -> i32 {
        let indexes = self.topics.get_mut(&topic).expect("a chain passes only through topics that are held");
        let index = indexes.pop().expect("no list is empty");
        if indexes.is_empty() {
            self.topics.remove(&topic);
        }
        self.load -= 1;
        index
    }

    /// Its topics, starting with the one that it has most of, so that a busy topic is spread too.
    fn topics_to_give(&self) -> impl Iterator<Item = usize> {
        let largest = self.topics.iter().max_by_key(|(_, indexes)| indexes.len());
        largest.into_iter().chain(&self.topics).map(|(&topic, _)| topic)
    }

    fn partitions(&self, demands: &[Demand]) -> Partitions {
        self.topics.iter().flat_map(|(&topic, indexes)| Partition::each(demands[topic].topic, indexes)).collect()
    }
}

struct Board<'a> {
    demands: &'a [Demand],
    hands: Vec<Hand>,
}

/// Who could hand a member a partition, and of which topic.
#[derive(Debug, Clone, Copy)]
struct Link {
    giver: usize,
    topic: usize,
}

impl Board<'_> {
    /// Leaves the subscribers what they had of a topic, and gives its other partitions.
    fn keep(&mut self, topic: usize, previous: &[&Partitions]) -> Vec<i32> {
        let demand = &self.demands[topic];
        let at = |index| Partition { topic: demand.topic, index };
        let mut is_free = vec![true; demand.partitions as usize];
        for &member in &demand.subscribers {
            for &Partition { index, .. } in previous[member].range(at(0)..at(demand.partitions)) {
                // If a crash cut the log between two members' targets, both may have it.
                if std::mem::take(&mut is_free[index as usize]) {
                    self.hands[member].push(topic, index);
                }
            }
        }
        (0..demand.partitions).filter(|&index| is_free[index as usize]).collect()
    }

    fn deal(&mut self, topic: usize, indexes: Vec<i32>) {
        let subscribers = self.demands[topic].subscribers.iter();
        let mut idlest: BinaryHeap<_> = subscribers.map(|&member| Reverse((self.hands[member].load, member))).collect();
        for index in indexes {
            let Reverse((load, member)) = &mut *idlest.peek_mut().expect("a demand has subscribers");
            self.hands[*member].push(topic, index);
            *load += 1;
        }
    }

    fn balance(&mut self) {
        let mut unsettled: Vec<usize> = (0..self.hands.len()).collect();
        loop {
            let load = |member: &usize| self.hands[*member].load;
            let Some(busiest) = unsettled.iter().copied().max_by_key(load) else { return };
            let floor = unsettled.iter().map(load).min().unwrap_or(0);
            if load(&busiest) < floor + 2 {
                return;
            }
            let (links, mut taker) = self.search(busiest, floor);
            if load(&busiest) < load(&taker) + 2 {
                // All whom it reaches are nearly as busy and reach only each other, so they neither give nor take.
                unsettled.retain(|&member| member != busiest && links[member].is_none());
                continue;
            }
            while let Some(Link { giver, topic }) = links[taker] {
                let index = self.hands[giver].pop(topic);
                self.hands[taker].push(topic, index);
                taker = giver;
            }
        }
    }

    /// Finds the shortest chains from `start`, and the idlest member that they reach. It stops at a load of `floor`.
    fn search(&self, start: usize, floor: usize) -> (Vec<Option<Link>>, usize) {
        let (mut links, mut idlest) = (vec![None; self.hands.len()], start);
        let (mut is_new, mut queue) = (vec![true; self.demands.len()], VecDeque::from([start]));
        while let Some(giver) = queue.pop_front() {
            for topic in self.hands[giver].topics_to_give().filter(|&topic| std::mem::take(&mut is_new[topic])) {
                for &member in &self.demands[topic].subscribers {
                    if member == start || links[member].is_some() {
                        continue;
                    }
                    links[member] = Some(Link { giver, topic });
                    queue.push_back(member);
                    if self.hands[member].load < self.hands[idlest].load {
                        idlest = member;
                    }
                    if self.hands[idlest].load <= floor {
                        return (links, idlest);
                    }
                }
            }
        }
        (links, idlest)
    }
}
