//! An object store that fails, or is not the cluster's.

use crate::entropy::{any, duration, pick};
use crate::report::tell;
use crate::simulation::Simulation;
use crate::world::{Store, Weather};

pub(super) fn fail(simulation: &mut Simulation) -> Option<()> {
    let (weather, time) = (pick([Weather::Slow, Weather::Flaky, Weather::Down, Weather::Hung]), duration(500..12_000));
    tell(format_args!("the store is {weather:?} for {time:?}"));
    simulation.world.store.set_weather(weather);
    simulation.world.mend_after(time, |world| world.store.set_weather(Weather::Fair));
    Some(())
}

/// A broker is restarted with the URL of an empty store, and later with the right one.
pub(super) fn mistake(simulation: &mut Simulation) -> Option<()> {
    let (node, time) = (any(simulation.scenario.brokers.clone())?, duration(2000..7000));
    tell(format_args!("node {node} is restarted with an empty store, for {time:?}"));
    let (host, wrong) = (simulation.world.host_mut(node), Store::default());
    host.store = wrong.clone();
    host.terminate();
    simulation.world.mend_after(time, move |world| {
        assert!(wrong.contents().is_empty(), "node {node} has written to a store that is not the cluster's");
        let right = world.store.clone();
        world.host_mut(node).store = right;
        world.host_mut(node).kill();
    });
    Some(())
}
