//! Keeping damage to the metadata within what the docs allow, and the loss of most controllers' disks.

use kelpie_blackout::Disk;
use kelpie_wire::NodeId;

use crate::entropy::{any, duration, one_in};
use crate::operator::{health, last_resorts};
use crate::report::tell;
use crate::scenario::list;
use crate::simulation::{MetadataDamage, Simulation};

/// "Replace one node at a time." Gives `None` unless the node's first disk may be harmed, and otherwise notes that it is.
pub(super) fn claim(simulation: &mut Simulation, node: NodeId, damage: fn(NodeId) -> MetadataDamage) -> Option<()> {
    if !simulation.scenario.controllers.contains(&node) {
        return Some(());
    }
    match simulation.damage.metadata {
        _ if simulation.scenario.controllers.len() == 1 => return None,
        MetadataDamage::Lasting(harmed) => return (harmed == node).then_some(()),
        MetadataDamage::None => {}
        MetadataDamage::Passing(harmed) if harmed == node => {}
        MetadataDamage::Passing(_) | MetadataDamage::Widespread => health::check_quorum(simulation).ok()?,
    }
    simulation.damage.metadata = damage(node);
    Some(())
}

/// "When most controllers have lost their disks".
pub(super) fn lose(simulation: &mut Simulation) -> Option<()> {
    let mut lost = simulation.scenario.controllers.clone();
    (lost.len() > 1 && simulation.damage.metadata == MetadataDamage::None && one_in(2)).then_some(())?;
    let survivor = any(lost.clone())?;
    lost.retain(|&node| node != survivor);
    let partitions = Vec::from_iter(health::metadata(simulation).ok()?.partitions().map(|(partition, _)| partition));
    tell(format_args!("controllers {} lose the disks with their metadata", list(&lost)));
    let nodes = simulation.scenario.nodes();
    for &node in &nodes {
        simulation.world.host_mut(node).kill();
        simulation.world.host_mut(node).keep_down();
    }
    lost.into_iter().for_each(|node| simulation.destroy(node, |disks: &[Disk]| disks[0].wipe()));
    // An operator would also see to the other faults first.
    simulation.world.mend_now();
    nodes.iter().for_each(|&node| simulation.world.host_mut(node).keep_down());
    simulation.world.run_for(last_resorts::QUIET);
    last_resorts::refound(simulation, survivor, &partitions);
    simulation.damage.metadata = MetadataDamage::Widespread;
    simulation.backups.clear();
    nodes.iter().for_each(|&node| simulation.world.host_mut(node).keep_down_for(duration(300..1500)));
    simulation.world.host_mut(survivor).release();
    Some(())
}
