//! Whole disks that are wiped, unmounted, restored or copied.

use std::net::Ipv4Addr;
use std::ops::Range;
use std::time::Duration;

use kelpie_blackout::Disk;
use kelpie_wire::NodeId;

use super::quorum;
use crate::entropy::{any, duration, number, one_in};
use crate::report::tell;
use crate::scenario::Risk;
use crate::simulation::{MetadataDamage, Simulation};
use crate::world::Host;

/// One of a node's disks or all of them, if the quorum can bear it.
fn choose_disks(
    simulation: &mut Simulation,
    node: NodeId,
    damage: fn(NodeId) -> MetadataDamage,
) -> Option<Range<usize>> {
    let count = simulation.world.host(node).disks.len();
    let one = number(0..count as u64) as usize;
    let mut disks = if one_in(2) { one..one + 1 } else { 0..count };
    if disks.start == 0 && quorum::claim(simulation, node, damage).is_none() {
        disks.start = 1;
    }
    Some(disks).filter(|disks| !disks.is_empty())
}

fn names(simulation: &Simulation, node: NodeId, disks: Range<usize>) -> String {
    format!("{:?}", Vec::from_iter(simulation.world.host(node).disks[disks].iter().map(Disk::path)))
}

/// Ends the node, one way or the other, before something is done to its disks.
pub(super) fn take_down(simulation: &mut Simulation, node: NodeId) {
    if one_in(3) {
        simulation.stop(&[node]);
    } else {
        simulation.world.host_mut(node).kill();
    }
    simulation.world.host_mut(node).keep_down_for(duration(0..2000));
}

pub(super) fn wipe(simulation: &mut Simulation) -> Option<()> {
    let node = any(simulation.scenario.nodes())?;
    let chosen = choose_disks(simulation, node, MetadataDamage::Passing)?;
    take_down(simulation, node);
    tell(format_args!("node {node} is stopped, and {} wiped", names(simulation, node, chosen.clone())));
    simulation.destroy(node, |disks| disks[chosen].iter().for_each(Disk::wipe));
    Some(())
}

/// Now and then copies a node's files while it runs, for a later [`restore`].
pub(super) fn back_up(simulation: &mut Simulation) {
    for host in &simulation.world.hosts {
        let is_due = !simulation.backups.contains_key(&host.node) || one_in(8);
        if is_due && simulation.scenario.risk == Risk::StoredData {
            simulation.backups.insert(host.node, host.locally(|| host.disks.iter().map(Disk::backup).collect()));
        }
    }
}

pub(super) fn restore(simulation: &mut Simulation) -> Option<()> {
    let (node, backups) = any(simulation.backups.clone())?;
    let chosen = choose_disks(simulation, node, MetadataDamage::Passing)?;
    take_down(simulation, node);
    tell(format_args!(
        "node {node} is stopped, and {} restored from a backup",
        names(simulation, node, chosen.clone())
    ));
    simulation.destroy(node, |disks| chosen.for_each(|index| disks[index].restore(&backups[index])));
    Some(())
}

/// The node runs on empty mount points for a while, and then gets its volumes back.
pub(super) fn unmount(simulation: &mut Simulation) -> Option<()> {
    let node = any(simulation.scenario.nodes())?;
    let chosen = choose_disks(simulation, node, MetadataDamage::Lasting)?;
    take_down(simulation, node);
    tell(format_args!("node {node} is stopped, and {} unmounted", names(simulation, node, chosen.clone())));
    simulation.destroy(node, |disks| disks[chosen.clone()].iter().for_each(Disk::unmount));
    simulation.world.run_for(duration(1000..5000));
    take_down(simulation, node);
    tell(format_args!("node {node} is stopped, and gets its volumes back"));
    simulation.destroy(node, |disks| disks[chosen].iter().for_each(Disk::remount));
    Some(())
}

/// A copy of a broker's disks is started on another machine, and must refuse to run.
pub(super) fn start_copy(simulation: &mut Simulation) -> Option<()> {
    const TIMEOUT: Duration = Duration::from_secs(5);
    let node = any(simulation.scenario.brokers.clone())?;
    let world = &mut simulation.world;
    (world.host(node).is_serving() && world.is_calm()).then_some(())?;
    tell(format_args!("a copy of node {node}'s disks is started elsewhere"));
    let copy = Host::new(&simulation.scenario, node, Ipv4Addr::new(10, 0, 2, 1).into(), &world.network, &world.store);
    let original = world.host(node);
    original.locally(|| copy.disks.iter().zip(&original.disks).for_each(|(own, other)| own.restore(&other.backup())));
    let earlier_errors = original.errors.len();
    world.hosts.push(copy);
    world.run_until(TIMEOUT, |world| world.hosts.last().is_some_and(|copy| !copy.errors.is_empty()));
    let mut copy = world.hosts.pop()?;
    copy.kill();
    assert!(world.host(node).errors.len() <= earlier_errors, "a copy of node {node} has put it out of service");
    assert!(!copy.errors.is_empty() || !world.host(node).is_serving(), "a copy of node {node} runs beside it");
    Some(())
}
