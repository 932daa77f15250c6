//! Bringing the cluster back to health once the faults have stopped. The mildest remedies come first.

use std::time::Duration;

use kelpie_client::TopicPartition;
use kelpie_host::fs;
use kelpie_ops::recover::Plan;
use kelpie_wire::NodeId;

use super::{health, last_resorts};
use crate::copies::Replica;
use crate::report::{self, Kind};
use crate::simulation::Simulation;

/// How long the cluster is left to itself before each round of remedies.
const PATIENCE: Duration = Duration::from_secs(2);
/// By this round a scrub has found all damage, and whatever can heal has healed.
const LATE_ROUND: usize = 5;
const ROUNDS: usize = 30;

pub(crate) fn follow_runbook(simulation: &mut Simulation) {
    restart_after_io_errors(simulation);
    put_topic_ids_back(simulation);
    let mut last_plan = Plan::new();
    for round in 1.. {
        let Err(problem) = health::wait(simulation, PATIENCE) else { break };
        assert!(round < ROUNDS, "the cluster does not recover: {problem}");
        replace_unusable_disks(simulation);
        let plan = health::recovery_plan(simulation).unwrap_or_default();
        // A partition that is about to have an election shows in a plan too, but not twice.
        for (partition, case) in plan.iter().filter(|(partition, _)| last_plan.contains_key(partition)) {
            last_resorts::recover(simulation, partition, case, round > 2 * LATE_ROUND);
        }
        last_plan = plan;
        if round % LATE_ROUND == 0 {
            repair_damage(simulation);
        }
    }
    report::tell("the cluster is healthy");
}

/// "Check the disk, then restart."
fn restart_after_io_errors(simulation: &mut Simulation) {
    for host in simulation.world.hosts.iter_mut().filter(|host| host.has_met_io_errors) {
        report::tell(format_args!("node {} is restarted, now that its disk works", host.node));
        report::count(Kind::Remedies, "restarts after errors of a disk", 1);
        host.terminate();
    }
    simulation.world.run_for(crate::clock::TICK);
}

/// "Put that id in the file."
fn put_topic_ids_back(simulation: &mut Simulation) {
    for ((node, path), contents) in std::mem::take(&mut simulation.damage.topic_id_files) {
        let is_wrong = || path.parent().is_some_and(fs::is_dir) && fs::read(&path).ok().as_ref() != Some(&contents);
        simulation.stop(&[node]);
        let host = simulation.world.host_mut(node);
        if host.locally(is_wrong) {
            report::tell(format_args!("the topic's id is put back in {path:?}"));
            report::count(Kind::Remedies, "topic ids put back", 1);
            host.locally(|| fs::write(&path, &contents)).expect("the disk works");
        }
        host.release();
    }
}

/// "Replacing a dead node", for one that refuses to start on a disk that a fault has damaged.
fn replace_unusable_disks(simulation: &mut Simulation) {
    for node in simulation.damage.corrupted.clone() {
        let host = simulation.world.host_mut(node);
        let [.., earlier, last] = &host.errors[..] else { continue };
        let is_named = |disk: &kelpie_blackout::Disk| earlier == last && last.contains(&*disk.path().to_string_lossy());
        let Some(number) = host.disks.iter().position(is_named).filter(|_| !host.is_serving()) else { continue };
        report::tell(format_args!("{:?} is replaced with an empty disk", host.disks[number].path()));
        report::count(Kind::Remedies, "disks replaced", 1);
        host.kill();
        host.errors.clear();
        simulation.destroy(node, |disks| disks[number].wipe());
    }
}

/// Repairs the damaged replica that a partition waits for: its leader's, or failing that the longest.
fn repair_damage(simulation: &mut Simulation) {
    let Ok(metadata) = health::metadata(simulation) else { return };
    for (partition, state) in metadata.partitions() {
        let suspects = state.leader.map_or_else(|| state.replicas.clone(), |leader| vec![leader]);
        if let Some(node) = longest_damaged(simulation, &partition, suspects) {
            last_resorts::repair(simulation, node, &partition);
        }
    }
}

fn longest_damaged(simulation: &Simulation, partition: &TopicPartition, nodes: Vec<NodeId>) -> Option<NodeId> {
    let corrupted = nodes.into_iter().filter(|node| simulation.damage.corrupted.contains(node));
    let replicas = corrupted.map(|node| (node, Replica::read(simulation.world.host(node), partition)));
    let damaged = replicas.filter(|(_, replica)| replica.is_damaged);
    damaged
        .max_by_key(|(_, replica)| replica.batches.last().map(|batch| batch.header.next_offset()))
        .map(|(node, _)| node)
}
