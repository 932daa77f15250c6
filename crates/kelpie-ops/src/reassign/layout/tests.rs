//! What holds of every plan, on random clusters.

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 1500;

#[derive(Debug, Clone)]
struct Cluster {
    seed: u64,
    brokers: BTreeSet<NodeId>,
    racks: BTreeMap<NodeId, Str>,
    partitions: Vec<Placement>,
}

impl Cluster {
    /// Racks are uneven, some brokers have none, and the last brokers may be new.
    fn random(seed: u64, most_racks: u32) -> Self {
        let mut random = Rng::with_seed(seed);
        let brokers = Vec::from_iter((1..=random.i32(1..=8)).map(NodeId));
        let rack_count = random.u32(0..=most_racks);
        let rack =
            |&broker| Some(random.u32(0..=rack_count)).filter(|&it| it > 0).map(|it| (broker, it.to_string().into()));
        let racks = brokers.iter().filter_map(rack).collect();
        let mut old = brokers[..random.usize(1..=brokers.len())].to_vec();
        let mut partitions = Vec::new();
        for topic in 0..random.usize(0..5) {
            let replication_factor = random.usize(1..=old.len().min(4));
            for _ in 0..random.usize(1..10) {
                random.shuffle(&mut old);
                let replicas = old[..replication_factor].to_vec();
                partitions.push(Placement { topic, replicas, bytes: random.i64(0..1000), is_moving: false });
            }
        }
        Self { seed, brokers: brokers.into_iter().collect(), racks, partitions }
    }

    fn after(&self, change: impl FnOnce(&mut Layout) -> Result<(), TooFewBrokers>) -> Option<Self> {
        let mut layout = Layout::new(&self.brokers, self.racks.clone(), self.partitions.clone());
        change(&mut layout).ok()?;
        let after = Self { partitions: layout.partitions, ..self.clone() };
        for (old, new) in self.partitions.iter().zip(&after.partitions) {
            assert!(BTreeSet::from_iter(&new.replicas).len() == new.replicas.len(), "a broker twice: {}", self.seed);
            assert!(new.replicas.len() >= old.replicas.len(), "fewer replicas: {}", self.seed);
            assert!(new.replicas.iter().all(|it| old.replicas.contains(it) || self.brokers.contains(it)));
        }
        Some(after)
    }

    fn balanced(&self) -> Self {
        let balance = |layout: &mut Layout| {
            layout.balance();
            Ok(())
        };
        self.after(balance).unwrap()
    }

    fn racks_of<'a>(&self, brokers: impl IntoIterator<Item = &'a NodeId>) -> usize {
        BTreeSet::from_iter(brokers.into_iter().map(|it| self.racks.get(it))).len()
    }

    fn holds(&self, broker: NodeId) -> usize {
        self.partitions.iter().filter(|it| it.replicas.contains(&broker)).count()
    }

    fn leads(&self, broker: NodeId) -> usize {
        self.partitions.iter().filter(|it| it.replicas[0] == broker).count()
    }

    fn copies_to(&self, after: &Self) -> usize {
        let pairs = self.partitions.iter().zip(&after.partitions);
        pairs.map(|(old, new)| new.replicas.iter().filter(|it| !old.replicas.contains(it)).count()).sum()
    }
}

#[test]
fn a_drain_moves_only_what_it_must_and_uses_every_rack_that_it_can() {
    for seed in 0..SEEDS {
        let mut before = Cluster::random(seed, 4);
        let mut random = Rng::with_seed(!seed);
        let leaving: BTreeSet<_> = before.brokers.iter().copied().filter(|_| random.u8(..4) == 0).collect();
        before.brokers.retain(|it| !leaving.contains(it));
        let is_possible = before.partitions.iter().all(|it| it.replicas.len() <= before.brokers.len());
        let after = before.after(|layout| layout.drain(&leaving));
        assert_eq!(after.is_some(), is_possible, "{seed}");
        for (old, new) in before.partitions.iter().zip(after.iter().flat_map(|it| &it.partitions)) {
            assert_eq!(old.replicas.len(), new.replicas.len(), "{seed}");
            for (old, new) in old.replicas.iter().zip(&new.replicas) {
                assert!(!leaving.contains(new) && (old == new || leaving.contains(old)), "{seed}");
            }
            let staying = Vec::from_iter(old.replicas.iter().copied().filter(|it| !leaving.contains(it)));
            let most = before.racks_of(&staying) + old.replicas.len() - staying.len();
            assert_eq!(before.racks_of(&new.replicas), most.min(before.racks_of(&before.brokers)), "{seed}");
        }
    }
}

#[test]
fn a_balance_uses_every_rack_evens_out_each_and_leaves_nothing_for_a_second() {
    for seed in 0..SEEDS {
        let before = Cluster::random(seed, 4);
        let after = before.balanced();
        for (old, new) in before.partitions.iter().zip(&after.partitions) {
            assert_eq!(old.replicas.len(), new.replicas.len(), "{seed}");
            assert_eq!(after.racks_of(&new.replicas), new.replicas.len().min(after.racks_of(&after.brokers)), "{seed}");
            assert!(new.replicas.iter().all(|&it| after.leads(new.replicas[0]) <= after.leads(it) + 1), "{seed}");
        }
        for &one in &after.brokers {
            let mut same_rack = after.brokers.iter().filter(|it| after.racks.get(it) == after.racks.get(&one));
            assert!(same_rack.all(|&other| after.holds(one) <= after.holds(other) + 1), "{seed}");
        }
        assert_eq!(after.balanced().partitions, after.partitions, "{seed}");
    }
}

#[test]
fn without_racks_no_even_layout_takes_fewer_copies() {
    for seed in 0..SEEDS {
        let before = Cluster::random(seed, 0);
        let mut loads = Vec::from_iter(before.brokers.iter().map(|&it| before.holds(it)));
        loads.sort_by_key(|&it| Reverse(it));
        let total: usize = loads.iter().sum();
        let share = |rank| total / loads.len() + usize::from(rank < total % loads.len());
        let fewest: usize = loads.iter().enumerate().map(|(rank, load)| load.saturating_sub(share(rank))).sum();
        assert_eq!(before.copies_to(&before.balanced()), fewest, "{seed}");
    }
}

#[test]
fn a_balance_leaves_excluded_brokers_and_moving_partitions_alone() {
    for seed in 0..SEEDS {
        let mut before = Cluster::random(seed, 4);
        let excluded = before.brokers.pop_first().unwrap();
        before.partitions.iter_mut().step_by(3).for_each(|it| it.is_moving = true);
        let after = before.balanced();
        assert_eq!(after.leads(excluded), before.leads(excluded), "{seed}");
        for (old, new) in before.partitions.iter().zip(&after.partitions) {
            assert_eq!(old.replicas.contains(&excluded), new.replicas.contains(&excluded), "{seed}");
            assert!(before.racks_of(&new.replicas) >= before.racks_of(&old.replicas), "{seed}");
            assert!(!old.is_moving || old == new, "{seed}");
        }
    }
}

#[test]
fn growing_only_adds_replicas() {
    for seed in 0..SEEDS {
        let before = Cluster::random(seed, 4);
        let after = before.after(|layout| layout.grow(3));
        assert_eq!(after.is_some(), before.brokers.len() >= 3 || before.partitions.is_empty(), "{seed}");
        for (old, new) in before.partitions.iter().zip(after.iter().flat_map(|it| &it.partitions)) {
            assert!(
                new.replicas.starts_with(&old.replicas) && new.replicas.len() == old.replicas.len().max(3),
                "{seed}"
            );
        }
    }
}
