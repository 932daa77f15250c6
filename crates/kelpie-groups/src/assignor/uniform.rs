//! `uniform`: loads as even as the subscriptions allow, with partitions staying where they are if they can.
//!
//! Members keep what they had, and the rest goes to whoever has least. Then partitions pass from the busiest member to
//! one with at least two fewer. Where subscriptions differ, that may take a chain, in which each member hands a
//! partition to the next. When no such chain is left, no assignment is more even.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use kelpie_host::threads::give_way;
use kelpie_wire::Uuid;

use super::{Demand, Partition, Partitions};

pub(super) fn assign<'a>(demands: &[Demand], previous: &[&'a Partitions]) -> Vec<Cow<'a, Partitions>> {
    let positions = demands.iter().enumerate().map(|(position, demand)| (key(demand.topic), position)).collect();
    let mut board = Board { demands, positions, previous, loads: Vec::new(), hands: vec![None; previous.len()] };
    let mut free: Vec<_> = board.keep().into_iter().enumerate().filter(|(_, free)| !free.is_empty()).collect();
    // The topics with the least choice go first, which leaves less to put right.
    free.sort_by_key(|&(topic, _)| demands[topic].subscribers.len());
    for (topic, indexes) in free {
        board.deal(topic, indexes);
    }
    board.balance();
    let share = |(hand, &previous): (Option<Hand>, _)| {
        hand.map_or(Cow::Borrowed(previous), |hand| Cow::Owned(hand.partitions(demands)))
    };
    board.hands.into_iter().zip(previous).map(share).collect()
}

/// A number compares faster than bytes do.
fn key(topic: Uuid) -> u128 {
    u128::from_be_bytes(topic.0)
}

/// One member's partitions. A topic is known by its position among the demands.
#[derive(Debug, Clone, Default)]
struct Hand {
    /// No list is empty. What came last leaves first, since it costs nothing to move.
    topics: BTreeMap<usize, Vec<i32>>,
}

impl Hand {
    fn push(&mut self, topic: usize, index: i32) {
        self.topics.entry(topic).or_default().push(index);
        give_way();
    }

    fn pop(&mut self, topic: usize) -> i32 {
        let indexes = self.topics.get_mut(&topic).expect("a chain passes only through topics that are held");
        let index = indexes.pop().expect("no list is empty");
        if indexes.is_empty() {
            self.topics.remove(&topic);
        }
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
    /// Each topic's among the demands, by its [`key`].
    positions: BTreeMap<u128, usize>,
    previous: &'a [&'a Partitions],
    loads: Vec<usize>,
    /// `None` for a member that has just what it had. When one joins or leaves a large group, that is nearly all of them.
    hands: Vec<Option<Hand>>,
}

/// Who could hand a member a partition, and of which topic.
#[derive(Debug, Clone, Copy)]
struct Link {
    giver: usize,
    topic: usize,
}

impl Board<'_> {
    /// Leaves the members what they had of the topics that they still subscribe to. Gives each topic's other partitions.
    fn keep(&mut self) -> Vec<Vec<i32>> {
        let mut is_free: Vec<_> = self.demands.iter().map(|demand| vec![true; demand.partitions as usize]).collect();
        let mut kept = Vec::new();
        for (member, &partitions) in self.previous.iter().enumerate() {
            kept.clear();
            give_way();
            for &Partition { topic, index } in partitions {
                // If a crash cut the log between two members' targets, both may have it.
                if let Some(&topic) = self.positions.get(&key(topic))
                    && self.subscribes(member, topic)
                    && is_free[topic].get_mut(index as usize).is_some_and(std::mem::take)
                {
                    kept.push((topic, index));
                }
            }
            self.loads.push(kept.len());
            if kept.len() < partitions.len() {
                let hand = self.hands[member].insert(Hand::default());
                kept.iter().for_each(|&(topic, index)| hand.push(topic, index));
            }
        }
        let indexes = |is_free: Vec<bool>| (0..).zip(is_free).filter_map(|(index, is_free)| is_free.then_some(index));
        is_free.into_iter().map(|is_free| indexes(is_free).collect()).collect()
    }

    fn subscribes(&self, member: usize, topic: usize) -> bool {
        let subscribers = &self.demands[topic].subscribers;
        subscribers.len() == self.previous.len() || subscribers.binary_search(&member).is_ok()
    }

    fn hand(&mut self, member: usize) -> &mut Hand {
        self.hands[member].get_or_insert_with(|| {
            let mut hand = Hand::default();
            self.previous[member].iter().for_each(|it| hand.push(self.positions[&key(it.topic)], it.index));
            hand
        })
    }

    fn give(&mut self, member: usize, topic: usize, index: i32) {
        self.hand(member).push(topic, index);
        self.loads[member] += 1;
    }

    fn deal(&mut self, topic: usize, indexes: Vec<i32>) {
        let subscribers = self.demands[topic].subscribers.iter();
        let mut idlest: BinaryHeap<_> = subscribers.map(|&member| Reverse((self.loads[member], member))).collect();
        for index in indexes {
            let Reverse((load, member)) = &mut *idlest.peek_mut().expect("a demand has subscribers");
            self.give(*member, topic, index);
            *load += 1;
        }
    }

    fn balance(&mut self) {
        let mut unsettled: Vec<usize> = (0..self.hands.len()).collect();
        loop {
            let load = |member: &usize| self.loads[*member];
            let Some(busiest) = unsettled.iter().copied().max_by_key(load) else { return };
            let floor = unsettled.iter().map(load).min().unwrap_or(0);
            if load(&busiest) < floor + 2 {
                return;
            }
            let (links, mut taker) = self.search(busiest, floor);
            if self.loads[busiest] < self.loads[taker] + 2 {
                // All whom it reaches are nearly as busy and reach only each other, so they neither give nor take.
                unsettled.retain(|&member| member != busiest && links[member].is_none());
                continue;
            }
            while let Some(Link { giver, topic }) = links[taker] {
                let index = self.hand(giver).pop(topic);
                self.loads[giver] -= 1;
                self.give(taker, topic, index);
                taker = giver;
            }
        }
    }

    /// Finds the shortest chains from `start`, and the idlest member that they reach. It stops at a load of `floor`.
    fn search(&mut self, start: usize, floor: usize) -> (Vec<Option<Link>>, usize) {
        let (mut links, mut idlest) = (vec![None; self.hands.len()], start);
        let (mut is_new, mut queue) = (vec![true; self.demands.len()], VecDeque::from([start]));
        while let Some(giver) = queue.pop_front() {
            let topics = self.hand(giver).topics_to_give().filter(|&topic| std::mem::take(&mut is_new[topic]));
            for topic in Vec::from_iter(topics) {
                for &member in &self.demands[topic].subscribers {
                    if member == start || links[member].is_some() {
                        continue;
                    }
                    links[member] = Some(Link { giver, topic });
                    queue.push_back(member);
                    if self.loads[member] < self.loads[idlest] {
                        idlest = member;
                    }
                    if self.loads[idlest] <= floor {
                        return (links, idlest);
                    }
                }
            }
        }
        (links, idlest)
    }
}
