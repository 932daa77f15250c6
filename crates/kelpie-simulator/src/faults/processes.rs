//! Nodes that end, freeze or lose their power.

use kelpie_blackout::Disk;
use kelpie_wire::NodeId;

use crate::entropy::{any, duration, number, one_in, sample, some};
use crate::report::tell;
use crate::scenario::{Risk, list};
use crate::simulation::Simulation;
use crate::world::Host;

/// Mostly one node, and otherwise any set of them.
fn victims(nodes: Vec<NodeId>) -> Vec<NodeId> {
    if one_in(2) { sample(nodes, 1) } else { some(nodes) }
}

fn may_lose_power(simulation: &Simulation) -> Vec<NodeId> {
    match simulation.scenario.risk {
        Risk::PageCacheOf(node) => vec![node],
        Risk::StoredData | Risk::UnsyncedData => simulation.scenario.nodes(),
    }
}

pub(super) fn kill(simulation: &mut Simulation) -> Option<()> {
    let nodes = victims(simulation.scenario.nodes());
    tell(format_args!("kill -9 of {}", list(&nodes)));
    for node in nodes {
        simulation.world.host_mut(node).kill();
        simulation.world.host_mut(node).keep_down_for(duration(0..3000));
    }
    Some(())
}

/// Long enough for the others to compact tombstones and markers away, if they would.
pub(super) fn keep_away(simulation: &mut Simulation) -> Option<()> {
    simulation.world.hosts.iter().all(Host::is_running).then_some(())?;
    let (node, time) = (any(simulation.scenario.brokers.clone())?, duration(7000..14_000));
    tell(format_args!("kill -9 of {node}, which stays down for {time:?}"));
    simulation.world.host_mut(node).kill();
    simulation.world.host_mut(node).keep_down_for(time);
    Some(())
}

pub(super) fn restart(simulation: &mut Simulation) -> Option<()> {
    let nodes = victims(simulation.scenario.nodes());
    tell(format_args!("SIGTERM to {}", list(&nodes)));
    for node in nodes {
        simulation.world.host_mut(node).terminate();
        simulation.world.host_mut(node).keep_down_for(duration(0..3000));
    }
    Some(())
}

pub(super) fn pause(simulation: &mut Simulation) -> Option<()> {
    let (node, time) = (any(simulation.scenario.nodes())?, duration(100..5000));
    tell(format_args!("node {node} is paused for {time:?}"));
    simulation.world.host_mut(node).pause_for(time);
    Some(())
}

pub(super) fn cut_power(simulation: &mut Simulation) -> Option<()> {
    let nodes = victims(may_lose_power(simulation));
    // Those that keep their page cache may crash with it, so that no replica is known to be whole.
    let crashed = Vec::from_iter(simulation.scenario.nodes().into_iter().filter(|node| !nodes.contains(node)));
    let crashed = if one_in(3) { crashed } else { Vec::new() };
    tell(format_args!("a power cut of {}, and kill -9 of [{}]", list(&nodes), list(&crashed)));
    for &node in nodes.iter().chain(&crashed) {
        let host = simulation.world.host_mut(node);
        if nodes.contains(&node) {
            host.cut_power();
        } else {
            host.kill();
        }
        host.keep_down_for(duration(100..3000));
    }
    Some(())
}

/// Unlike [`cut_power`], this can strike in the middle of a job, such as between a rename and its sync.
pub(super) fn cut_power_between_writes(simulation: &mut Simulation) -> Option<()> {
    let node = any(may_lose_power(simulation))?;
    any(&simulation.world.host(node).disks)?.cut_power_before(number(1..150));
    simulation
        .world
        .mend_after(duration(3000..5000), move |world| world.host(node).disks.iter().for_each(Disk::disarm));
    Some(())
}
