//! What goes wrong. A fault is a function and a row in [`FAULTS`].
//!
//! Each seed draws a few kinds, and strikes with those alone, so that rare pairs of them meet often.

mod administration;
mod clocks;
mod disks;
mod files;
mod network;
mod processes;
mod quorum;
mod store;
mod volumes;

use crate::clock;
use crate::entropy::{any, duration, number, one_in, sample};
use crate::report::{self, Kind};
use crate::scenario::Risk;
use crate::simulation::Simulation;

struct Fault {
    name: &'static str,
    /// Tells the story and does the harm. Gives `None` if now is no time for it.
    strike: fn(&mut Simulation) -> Option<()>,
    /// Whether it may destroy what was synced.
    is_destructive: bool,
}

const FAULTS: [Fault; 30] = [
    passing("kills", processes::kill),
    passing("long absences", processes::keep_away),
    passing("restarts", processes::restart),
    passing("pauses", processes::pause),
    passing("power cuts", processes::cut_power),
    passing("power cuts set to come between two writes", processes::cut_power_between_writes),
    passing("partitions", network::partition),
    passing("one-way partitions", network::partition_one_way),
    passing("congestion", network::congest),
    passing("reset connections", network::reset),
    passing("full disks", disks::fill),
    passing("full leaders", disks::fill_leader),
    passing("failing disks", disks::fail),
    passing("clock jumps", clocks::jump),
    passing("outages of the store", store::fail),
    passing("wrong stores", store::mistake),
    passing("reassignments", administration::reassign),
    passing("new numbers of threads", administration::resize),
    passing("preferred elections", administration::elect_preferred),
    passing("unclean elections", administration::elect_uncleanly),
    passing("copies of a running node", volumes::start_copy),
    destructive("unregistered brokers", administration::unregister),
    destructive("wiped disks", volumes::wipe),
    destructive("restored backups", volumes::restore),
    destructive("unmounted volumes", volumes::unmount),
    destructive("lost files", files::lose),
    destructive("files lost everywhere", files::lose_everywhere),
    destructive("flipped bits", files::flip_bit),
    destructive("flipped bits in a last segment", files::flip_bit_in_last_segment),
    destructive("lost quorums", quorum::lose),
];

const fn passing(name: &'static str, strike: fn(&mut Simulation) -> Option<()>) -> Fault {
    Fault { name, strike, is_destructive: false }
}

const fn destructive(name: &'static str, strike: fn(&mut Simulation) -> Option<()>) -> Fault {
    Fault { name, strike, is_destructive: true }
}

/// Strikes for a while, and then ends every fault that needs no operator.
pub(crate) fn strike(simulation: &mut Simulation) {
    let mut kinds = sample(FAULTS.iter().filter(|fault| !fault.is_destructive), number(2..6) as usize);
    if simulation.scenario.risk == Risk::StoredData {
        kinds.extend(sample(FAULTS.iter().filter(|fault| fault.is_destructive), number(1..4) as usize));
    }
    simulation.damage.has_power_cuts = kinds.iter().any(|fault| fault.name.starts_with("power cuts"));
    simulation.world.run_for(duration(500..2500));
    let (end, longest_rest) = (clock::now() + duration(8000..16000), number(500..3000));
    while clock::now() < end {
        volumes::back_up(simulation);
        simulation.world.run_for(duration(0..if one_in(4) { 50 } else { longest_rest }));
        let fault = any(&kinds).expect("there are kinds");
        if (fault.strike)(simulation).is_some() {
            report::count(Kind::Faults, fault.name, 1);
        }
        if simulation.damage.losses > 0 && one_in(8) {
            administration::recover(simulation);
        }
    }
    simulation.world.run_for(duration(0..1000));
    report::tell("the faults stop");
    simulation.world.mend_now();
    // A node with a new disk remembers no time. With one other broker up, nothing shows whose clock is wrong.
    if !simulation.damage.slow_clocks.is_disjoint(&simulation.damage.struck) {
        simulation.history.commits.lock().forfeit();
    }
}
