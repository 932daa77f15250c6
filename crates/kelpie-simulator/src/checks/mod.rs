//! The last checks, once the cluster is healthy and the workloads have stopped.

mod disks;
mod service;

use crate::simulation::Simulation;

pub(crate) fn conclude(simulation: &mut Simulation) {
    service::check(simulation);
    disks::check(simulation);
}
