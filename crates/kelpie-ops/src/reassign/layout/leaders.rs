//! Evening out the preferred leaders, by reordering replicas. That copies nothing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use kelpie_wire::NodeId;

use super::Placement;

/// The partitions that each broker is first for.
type Leads = BTreeMap<NodeId, BTreeSet<usize>>;

/// Only the brokers in `held` gain or lose a partition.
pub(super) fn even_out(partitions: &mut [Placement], held: &BTreeMap<NodeId, BTreeSet<usize>>) {
    let led = |broker, all: &BTreeSet<usize>| {
        all.iter().copied().filter(|&it| partitions[it].replicas[0] == broker).collect()
    };
    let mut leads: Leads = held.iter().map(|(&broker, all)| (broker, led(broker, all))).collect();
    loop {
        let mut busiest = Vec::from_iter(leads.keys().copied());
        busiest.sort_by_key(|broker| Reverse(leads[broker].len()));
        let Some(chain) = busiest.into_iter().find_map(|broker| relief(partitions, &leads, broker)) else { return };
        for (index, to) in chain {
            let replicas = &mut partitions[index].replicas;
            leads.entry(replicas[0]).or_default().remove(&index);
            leads.entry(to).or_default().insert(index);
            replicas.sort_by_key(|&it| it != to);
        }
    }
}

/// The shortest chain of handovers from a broker to one that leads at least two fewer. Those between keep their count.
fn relief(partitions: &[Placement], leads: &Leads, start: NodeId) -> Option<Vec<(usize, NodeId)>> {
    let is_idle = |broker: NodeId| leads[&broker].len() + 1 < leads[&start].len();
    let idlest = leads.values().map(BTreeSet::len).min().filter(|idlest| idlest + 1 < leads[&start].len())?;
    let mut chains = BTreeMap::from([(start, Vec::new())]);
    let mut queue = VecDeque::from([start]);
    while let Some(from) = queue.pop_front() {
        for &index in leads[&from].iter().filter(|&&index| !partitions[index].is_moving) {
            for &to in &partitions[index].replicas {
                if leads.contains_key(&to) && !chains.contains_key(&to) {
                    let chain = [&chains[&from][..], &[(index, to)]].concat();
                    if leads[&to].len() == idlest {
                        return Some(chain);
                    }
                    chains.insert(to, chain);
                    queue.push_back(to);
                }
            }
        }
        if let Some(end) = queue.iter().copied().filter(|&it| is_idle(it)).min_by_key(|it| leads[it].len()) {
            return chains.remove(&end);
        }
    }
    None
}
