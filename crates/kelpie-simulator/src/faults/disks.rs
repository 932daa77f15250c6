//! Disks that are full or return errors, for a while.

use std::time::Duration;

use kelpie_blackout::Failures;
use kelpie_client::Metadata;

use crate::entropy::{any, duration, number, one_in, pick};
use crate::operator::health;
use crate::report::tell;
use crate::simulation::Simulation;

const AMPLE_BYTES: u64 = 1 << 40;

pub(super) fn fill(simulation: &mut Simulation) -> Option<()> {
    let (node, time) = (any(simulation.scenario.nodes())?, duration(500..6000));
    let (index, disk) = any(simulation.world.host(node).disks.iter().enumerate())?;
    tell(format_args!("{:?} is all but full for {time:?}", disk.path()));
    disk.set_capacity(disk.used_bytes() + number(0..pick([1, 5000])));
    simulation.world.mend_after(time, move |world| world.host(node).disks[index].set_capacity(AMPLE_BYTES));
    Some(())
}

/// In a healthy cluster, a leader whose disks are full must hand over.
pub(super) fn fill_leader(simulation: &mut Simulation) -> Option<()> {
    const TIMEOUT: Duration = Duration::from_secs(15);
    // A cluster that has lost files may not be as healthy as it looks.
    (simulation.world.is_calm() && simulation.damage.losses == 0).then_some(())?;
    let partition = simulation.history.partitions().find(|partition| partition.topic == "plain")?.clone();
    let leader_in = |metadata: Metadata| metadata.partitions().find(|(name, _)| *name == partition)?.1.leader;
    let node = leader_in(health::check(simulation).ok()?)?;
    tell(format_args!("the disks of node {node}, which leads {partition}, are full"));
    simulation.world.host(node).disks.iter().for_each(|disk| disk.set_capacity(disk.used_bytes()));
    let handed_over = health::persist(simulation, TIMEOUT, |simulation| {
        // Each deletion would make room.
        simulation.world.host(node).disks.iter().for_each(|disk| disk.set_capacity(disk.used_bytes()));
        let leader = leader_in(health::metadata(simulation)?);
        leader.filter(|&leader| leader != node).ok_or_else(|| format!("its leader is {leader:?}"))
    });
    handed_over.unwrap_or_else(|problem| panic!("{partition} stays on a full disk: {problem}"));
    simulation.world.host(node).disks.iter().for_each(|disk| disk.set_capacity(AMPLE_BYTES));
    Some(())
}

pub(super) fn fail(simulation: &mut Simulation) -> Option<()> {
    let (node, time) = (any(simulation.scenario.nodes())?, duration(10..pick([100, 3000])));
    let (reads, writes, syncs) =
        pick([(true, false, false), (false, true, false), (false, false, true), (true, true, true)]);
    let failures = Failures { reads, writes, syncs };
    let host = simulation.world.host_mut(node);
    let (index, disk) = any(host.disks.iter().enumerate())?;
    tell(format_args!("{:?} gives EIO for {time:?}: {failures:?}", disk.path()));
    disk.set_failures(failures);
    host.has_met_io_errors = true;
    // A replica that cannot be read gives up its place, and is copied again.
    simulation.damage.losses += 1;
    simulation.world.mend_after(time, move |world| {
        let host = world.host_mut(node);
        host.disks[index].set_failures(Failures::default());
        if one_in(2) {
            tell(format_args!("SIGTERM to {node}"));
            host.terminate();
        }
    });
    Some(())
}
