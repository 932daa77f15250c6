//! Wall clocks that are wrong for a while.

use crate::entropy::{any, duration, pick};
use crate::report::tell;
use crate::simulation::Simulation;
use crate::world::Host;

const DAY_MS: i64 = 24 * 60 * 60 * 1000;

/// One at a time, since a time that most brokers agree on is believed.
pub(super) fn jump(simulation: &mut Simulation) -> Option<()> {
    simulation.world.hosts.iter().all(Host::has_right_time).then_some(())?;
    let (node, time) = (any(simulation.scenario.nodes())?, duration(500..8000));
    let millis = pick([30 * DAY_MS, 30 * DAY_MS, -30 * DAY_MS, 60_000, -60_000]);
    tell(format_args!("node {node}'s clock is {} s ahead for {time:?}", millis / 1000));
    simulation.damage.slow_clocks.extend((millis < -DAY_MS).then_some(node));
    simulation.world.host(node).set_clock_ahead(millis);
    simulation.world.mend_after(time, move |world| world.host(node).set_clock_ahead(0));
    Some(())
}
