use std::borrow::Cow;

use fastrand::Rng;
use kelpie_wire::Uuid;

use super::{Demand, Partition, Partitions, assign};

fn demand(topic: u8, partitions: i32, subscribers: impl IntoIterator<Item = usize>) -> Demand {
    Demand { topic: Uuid([topic; 16]), partitions, subscribers: subscribers.into_iter().collect() }
}

/// Up to four topics, each read by all members or by some.
fn demands(random: &mut Rng, members: usize, by_all: bool) -> Vec<Demand> {
    let topics = (0..4).map(|topic| demand(topic, random.i32(1..9), (0..members).filter(|_| by_all || random.bool())));
    topics.filter(|demand| !demand.subscribers.is_empty()).collect()
}

/// Checks that every partition goes to exactly one of its subscribers.
fn checked(name: &str, demands: &[Demand], previous: &[Partitions]) -> Vec<Partitions> {
    let shares = assign(name, demands, &previous.iter().collect::<Vec<_>>());
    let shares: Vec<_> = shares.into_iter().map(Cow::into_owned).collect();
    for &Demand { topic, partitions, ref subscribers } in demands {
        for index in 0..partitions {
            assert!(subscribers.iter().any(|&member| shares[member].contains(&Partition { topic, index })));
        }
    }
    let total: i32 = demands.iter().map(|demand| demand.partitions).sum();
    assert_eq!(shares.iter().map(Partitions::len).sum::<usize>(), total as usize);
    shares
}

/// The least sum of squared loads, by trying every assignment.
fn best_cost(choices: &[&[usize]], loads: &mut [usize]) -> usize {
    let Some((subscribers, rest)) = choices.split_first() else { return loads.iter().map(|load| load * load).sum() };
    let costs = subscribers.iter().map(|&member| {
        loads[member] += 1;
        let cost = best_cost(rest, loads);
        loads[member] -= 1;
        cost
    });
    costs.min().unwrap()
}

#[test]
fn range_gives_runs_with_the_longer_ones_first() {
    let shares = checked("range", &[demand(1, 5, 0..3), demand(2, 1, 1..3)], &vec![Partitions::new(); 3]);
    let indexes = shares.iter().map(|share| share.iter().map(|partition| partition.index).collect::<Vec<_>>());
    assert_eq!(indexes.collect::<Vec<_>>(), [vec![0, 1], vec![2, 3, 0], vec![4]]);
}

#[test]
fn uniform_spreads_each_topic_when_a_second_member_comes() {
    let alone = checked("uniform", &[demand(1, 4, [0]), demand(2, 4, [0])], &vec![Partitions::new(); 2]);
    let shared = checked("uniform", &[demand(1, 4, 0..2), demand(2, 4, 0..2)], &alone);
    assert_eq!(shared[1].iter().filter(|partition| partition.topic == Uuid([1; 16])).count(), 2);
}

#[test]
fn uniform_is_as_even_as_any_assignment_and_then_moves_nothing() {
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let previous = checked("range", &demands(&mut random, 4, false), &vec![Partitions::new(); 4]);
        let mut demands = demands(&mut random, 4, false);
        demands.iter_mut().for_each(|demand| demand.partitions = demand.partitions % 3 + 1);
        let shares = checked("uniform", &demands, &previous);

        let choices = demands.iter().flat_map(|demand| (0..demand.partitions).map(|_| &*demand.subscribers));
        let cost: usize = shares.iter().map(|share| share.len().pow(2)).sum();
        assert_eq!(cost, best_cost(&choices.collect::<Vec<_>>(), &mut [0; 4]), "seed {seed}");
        assert_eq!(checked("uniform", &demands, &shares), shares, "seed {seed}");
    }
}

#[test]
fn uniform_moves_as_few_partitions_as_evenness_needs() {
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let members = random.usize(1..8);
        let previous = checked("range", &demands(&mut random, members, false), &vec![Partitions::new(); members]);
        let shares = checked("uniform", &demands(&mut random, members, true), &previous);

        let all: Partitions = shares.iter().flatten().copied().collect();
        let mut had: Vec<_> = previous.iter().map(|share| share.intersection(&all).count()).collect();
        had.sort_unstable_by(|a, b| b.cmp(a));
        let quota = |rank| all.len() / members + usize::from(rank < all.len() % members);
        let could_stay: usize = had.iter().enumerate().map(|(rank, &had)| had.min(quota(rank))).sum();
        let stayed: usize = shares.iter().zip(&previous).map(|(now, before)| now.intersection(before).count()).sum();
        assert_eq!(stayed, could_stay, "seed {seed}");
        assert!(shares.iter().all(|share| (quota(members)..=quota(0)).contains(&share.len())), "seed {seed}");
    }
}

#[test]
fn uniform_gives_a_partition_that_two_members_had_to_one() {
    let both: Partitions = Partition::each(Uuid([1; 16]), &[0, 1]).collect();
    checked("uniform", &[demand(1, 2, 0..2)], &[both.clone(), both]);
}

#[test]
fn uniform_touches_only_those_who_give_when_one_joins_a_large_group() {
    let before = checked("uniform", &[demand(1, 300, 0..100), demand(2, 200, 0..100)], &vec![Partitions::new(); 100]);
    let newcomer = Partitions::new();
    let previous = Vec::from_iter(before.iter().chain([&newcomer]));
    let shares = assign("uniform", &[demand(1, 300, 0..101), demand(2, 200, 0..101)], &previous);
    assert_eq!(shares[100].len(), 4);
    assert_eq!(shares.iter().filter(|share| matches!(share, Cow::Owned(_))).count(), 5);
}
