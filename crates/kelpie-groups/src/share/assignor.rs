//! `simple`, the assignor of share groups.
//!
//! Every subscriber of a topic reads some of it, and every partition is read. Whichever of the two are more are spread
//! evenly over the others, and stay where they were if they can.

use std::cmp::Reverse;

use kelpie_wire::Uuid;

use crate::assignor::{Partition, Partitions};

pub(super) const NAME: &str = "simple";

/// Pairs a topic's subscribers, by their positions in `previous`, with its partitions. `indexes` are in order.
///
/// What is left over goes to different members in each `turn`, so that it evens out over several topics.
pub(super) fn assign(topic: Uuid, indexes: &[i32], previous: &[&Partitions], turn: usize) -> Vec<(usize, Partition)> {
    if previous.is_empty() || indexes.is_empty() {
        return Vec::new();
    }
    let whole_topic = Partition { topic, index: 0 }..=Partition { topic, index: i32::MAX };
    let pairs = previous.iter().enumerate().flat_map(|(member, had)| {
        had.range(whole_topic.clone()).filter_map(move |it| Some((member, indexes.binary_search(&it.index).ok()?)))
    });
    let named = |(member, position): (usize, usize)| (member, Partition { topic, index: indexes[position] });
    if previous.len() >= indexes.len() {
        spread(previous.len(), indexes.len(), pairs, turn).into_iter().enumerate().map(named).collect()
    } else {
        let members = spread(indexes.len(), previous.len(), pairs.map(|(member, position)| (position, member)), turn);
        members.into_iter().zip(0..).map(named).collect()
    }
}

/// Gives each item's bin. No bin has two more than another. `previous` are the bins that items would like to keep.
fn spread(items: usize, bins: usize, previous: impl Iterator<Item = (usize, usize)>, turn: usize) -> Vec<usize> {
    let previous = Vec::from_iter(previous);
    let mut had = vec![0; bins];
    previous.iter().for_each(|&(_, bin)| had[bin] += 1);
    let (least, extra) = (items / bins, items % bins);
    let mut order = Vec::from_iter((0..bins).map(|bin| (bin + turn * extra) % bins));
    order.sort_by_key(|&bin| Reverse(had[bin] > least));
    let mut room = vec![least; bins];
    order[..extra].iter().for_each(|&bin| room[bin] += 1);

    let mut kept = vec![None; items];
    for (item, bin) in previous {
        if kept[item].is_none() && room[bin] > 0 {
            kept[item] = Some(bin);
            room[bin] -= 1;
        }
    }
    let mut free = room.into_iter().enumerate().flat_map(|(bin, room)| std::iter::repeat_n(bin, room));
    kept.into_iter().filter_map(|bin| bin.or_else(|| free.next())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(indexes: &[i32], previous: &[Partitions]) -> Vec<Partitions> {
        let mut shares = vec![Partitions::new(); previous.len()];
        for (member, partition) in assign(Uuid([1; 16]), indexes, &Vec::from_iter(previous), 3) {
            assert!(shares[member].insert(partition));
        }
        shares
    }

    #[test]
    fn members_and_partitions_are_spread_evenly_and_stay_where_they_are() {
        let is_even = |counts: Vec<usize>| {
            let least = counts.iter().copied().min().unwrap();
            least > 0 && counts.iter().all(|&count| count <= least + 1)
        };
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut indexes, mut members) = (Vec::from_iter(0..random.i32(1..12)), vec![Partitions::new()]);
            for _ in 0..30 {
                match random.u8(0..6) {
                    0 => indexes.push(indexes[indexes.len() - 1] + random.i32(1..3)),
                    1 | 2 if members.len() > 1 => drop(members.remove(random.usize(..members.len()))),
                    _ => members.insert(random.usize(..=members.len()), Partitions::new()),
                }
                members = shares(&indexes, &members);
                let readers = |&index: &i32| members.iter().flatten().filter(|it| it.index == index).count();
                assert!(is_even(indexes.iter().map(readers).collect()), "seed {seed}: {members:?}");
                assert!(is_even(members.iter().map(Partitions::len).collect()), "seed {seed}: {members:?}");
                assert_eq!(shares(&indexes, &members), members, "seed {seed}");
            }
        }
    }
}
