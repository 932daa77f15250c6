//! Random steps from a seed, beside a model of which replicas have every acknowledged record.

use std::collections::BTreeSet;

use fastrand::Rng;
use kelpie_metadata::Partition;
use kelpie_wire::{ErrorCode, NodeId};

use super::script::{BROKERS, Step, node};
use crate::decide::fixture::Cluster;
use crate::decide::upkeep;

const SEEDS: u64 = 300;
const STEPS: usize = 60;

struct Model {
    cluster: Cluster,
    min_in_sync: usize,
    allows_unclean: bool,
    /// The brokers that have every acknowledged record.
    complete: BTreeSet<NodeId>,
}

#[test]
fn no_step_breaks_a_rule_or_elects_a_replica_that_lacks_records() {
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let (replicas, min_in_sync) = (&[1, 2, 3][..random.usize(1..=3)], random.usize(1..=3));
        let cluster = Cluster::with_partition(replicas, min_in_sync);
        let complete = cluster.partition().isr.iter().copied().collect();
        let mut model = Model { cluster, min_in_sync, allows_unclean: false, complete };
        let mut story = format!("seed {seed}, minimum {min_in_sync}: {}", model.cluster.state());
        for _ in 0..STEPS {
            let mut ids = Vec::new();
            let (step, before) = (model.choose(random, &mut ids), model.cluster.partition().clone());
            let code = model.cluster.take(step);
            story += &format!("\n{step:?} {code}: {}", model.cluster.state());
            let is_unclean = model.note(step, code);
            for (rule, holds) in model.rules(&before).into_iter().chain(model.safety(&before, is_unclean)) {
                assert!(holds, "broken: {rule}\n{story}");
            }
            model.acknowledge();
        }
    }
}

impl Model {
    fn choose<'a>(&self, random: &mut Rng, ids: &'a mut Vec<u8>) -> Step<'a> {
        let (id, partition) = (random.u8(1..=BROKERS), self.cluster.partition());
        match (random.u8(..100), partition.leader) {
            (..30, Some(leader)) => {
                let is_live = |id: NodeId| self.cluster.image.live_broker(id).is_some();
                let chosen = partition.replicas.iter().filter(|&&id| id == leader || is_live(id) && random.u8(..3) > 0);
                ids.extend(chosen.map(|id| id.0 as u8));
                Step::InSync(ids)
            }
            _ if self.cluster.image.broker(node(id)).is_none() => Step::NewDisks(id),
            (..42, _) => Step::Unfence(id),
            (..58, _) => Step::Fence(id),
            (..64, _) => Step::Restart(id),
            (..72, _) => Step::Crash(id),
            (..74, _) => Step::NewDisks(id),
            (..75, _) => Step::Unregister(id),
            (..80, _) => Step::MinInSync(random.usize(1..=3)),
            (..82, _) => Step::ElectPreferred,
            (..84, _) => Step::ElectUnclean,
            (..86, _) => Step::Balance,
            (..87, _) if random.bool() => Step::AllowUnclean,
            (..95, _) => {
                ids.extend(1..=BROKERS);
                random.shuffle(ids);
                Step::Move(&ids[..random.usize(1..=3)])
            }
            _ => Step::Cancel,
        }
    }

    /// Takes in what a step did to the replicas. Says whether it gave leave to lose records.
    fn note(&mut self, step: Step<'_>, code: ErrorCode) -> bool {
        match step {
            Step::Crash(id) | Step::NewDisks(id) | Step::Unregister(id) => drop(self.complete.remove(&node(id))),
            // A leader proposes only followers that have caught up.
            Step::InSync(ids) if code == ErrorCode::NONE => self.complete.extend(ids.iter().copied().map(node)),
            Step::MinInSync(count) => self.min_in_sync = count,
            Step::AllowUnclean => self.allows_unclean = true,
            _ => {}
        }
        self.allows_unclean || matches!(step, Step::ElectUnclean)
    }

    /// What holds of any state, and of any change.
    fn rules(&self, before: &Partition) -> Vec<(&'static str, bool)> {
        let now = self.cluster.partition();
        let is_live = |id: &NodeId| self.cluster.image.live_broker(*id).is_some();
        let are_replicas = |ids: &[NodeId]| now.replicas.iter().filter(|id| ids.contains(id)).count() == ids.len();
        let is_new_term = now.leader != before.leader || before.replicas.iter().any(|id| !now.replicas.contains(id));
        let original =
            |it: &Partition| BTreeSet::from_iter(it.replicas.iter().copied().filter(|id| !it.adding.contains(id)));
        let mut settled = self.cluster.clone();
        settled.carry_out(upkeep::obey_settings);
        vec![
            ("each replica has a directory", !now.replicas.is_empty() && now.directories.len() == now.replicas.len()),
            ("none is both in sync and eligible", are_replicas(&[&now.isr[..], &now.elr].concat())),
            ("those added or removed are replicas", are_replicas(&now.adding) && are_replicas(&now.removing)),
            ("a move remembers the replicas that it began with", !now.is_moving() || original(now) == original(before)),
            ("those in sync are live", now.isr.iter().all(is_live)),
            ("the leader is in sync", now.leader.map_or(now.isr.is_empty(), |leader| now.isr.contains(&leader))),
            (
                "none is eligible beside enough in sync",
                now.elr.is_empty() || now.isr.len() < now.min_isr(self.min_in_sync),
            ),
            ("a live eligible replica is not left waiting", now.leader.is_some() || !now.elr.iter().any(is_live)),
            ("none that is in sync counts as last known", !now.last_known_elr.iter().any(|id| now.isr.contains(id))),
            ("a new leader or a lost replica starts an epoch", !is_new_term || now.leader_epoch > before.leader_epoch),
            ("any change raises the partition epoch", now == before || now.partition_epoch > before.partition_epoch),
            ("nothing is left to do", settled.partition() == now),
        ]
    }

    /// A leader that lacks records makes its own log the truth, which is allowed only for the reasons here.
    fn safety(&mut self, before: &Partition, is_unclean: bool) -> [(&'static str, bool); 2] {
        let now = self.cluster.partition();
        let lacking = now.leader.filter(|leader| !self.complete.contains(leader));
        let has_other_claim =
            |leader| before.isr.iter().chain(&before.elr).any(|id| *id != leader && self.complete.contains(id));
        let end_of = |id: &NodeId| self.cluster.log_report(id.0 as u8).partitions[0].end_offset;
        let live = || now.replicas.iter().filter(|&&id| self.cluster.image.live_broker(id).is_some());
        let is_last_resort = |leader| !has_other_claim(leader) && live().all(|id| end_of(id) <= end_of(&leader));
        let is_allowed = is_unclean || lacking.is_none_or(is_last_resort);
        if let Some(leader) = lacking {
            self.complete = [leader].into();
        }
        [
            ("a leader lacks records only by leave, or as the last resort", is_allowed),
            (
                "those in sync or eligible have every record",
                now.isr.iter().chain(&now.elr).all(|id| self.complete.contains(id)),
            ),
        ]
    }

    /// The leader acknowledges a write if it may, and then only those in sync have everything.
    fn acknowledge(&mut self) {
        let now = self.cluster.partition();
        if now.isr.len() >= now.min_isr(self.min_in_sync) {
            self.complete = now.isr.iter().copied().collect();
        }
    }
}
