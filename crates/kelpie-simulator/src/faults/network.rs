//! Links that are cut, slow or reset.

use std::net::IpAddr;

use crate::entropy::{any, duration, number, one_in, sample};
use crate::report::tell;
use crate::scenario::{address_of, list};
use crate::simulation::Simulation;
use crate::world::CLIENTS;

pub(super) fn partition(simulation: &mut Simulation) -> Option<()> {
    cut(simulation, "between", "and", |one, other| vec![(one, other), (other, one)])
}

pub(super) fn partition_one_way(simulation: &mut Simulation) -> Option<()> {
    match one_in(2) {
        true => cut(simulation, "from", "to", |one, other| vec![(one, other)]),
        false => cut(simulation, "to", "from", |one, other| vec![(other, one)]),
    }
}

/// Cuts one or two nodes off from some or all of the others. Clients mostly still reach both sides.
fn cut(
    simulation: &mut Simulation,
    first_word: &str,
    second_word: &str,
    directions: fn(IpAddr, IpAddr) -> Vec<(IpAddr, IpAddr)>,
) -> Option<()> {
    let mut few = sample(simulation.scenario.nodes(), usize::MAX);
    let mut rest = few.split_off(number(1..3) as usize);
    if one_in(3) {
        rest.truncate(1);
    }
    let (with_clients, time) = (one_in(5), duration(300..6000));
    let others = format!("{}{}", list(&rest), if with_clients { " and the clients" } else { "" });
    tell(format_args!("nothing passes {first_word} {} {second_word} {others} for {time:?}", list(&few)));
    let others = Vec::from_iter(rest.into_iter().map(address_of).chain(with_clients.then_some(CLIENTS)));
    let pairs = few.into_iter().flat_map(|one| others.iter().map(move |&other| (address_of(one), other)));
    let cuts = Vec::from_iter(pairs.flat_map(|(one, other)| directions(one, other)));
    simulation.world.network.cut(&cuts);
    simulation.world.mend_after(time, move |world| world.network.join(&cuts));
    Some(())
}

pub(super) fn congest(simulation: &mut Simulation) -> Option<()> {
    let time = duration(300..3000);
    tell(format_args!("the network is congested for {time:?}"));
    simulation.world.network.set_congested(true);
    simulation.world.mend_after(time, |world| world.network.set_congested(false));
    Some(())
}

pub(super) fn reset(simulation: &mut Simulation) -> Option<()> {
    let node = any(simulation.scenario.nodes())?;
    tell(format_args!("half of node {node}'s connections are reset"));
    simulation.world.network.reset_some(address_of(node));
    Some(())
}
