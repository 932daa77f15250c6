//! What clients do. A workload is a file with a `start`, which spawns its tasks, and a row in [`start`].

mod churn;
mod classic_group;
mod consumer;
mod consumer_group;
mod deletions;
mod lookups;
mod producer;
pub(crate) mod requests;
pub(crate) mod share_group;
pub(crate) mod transactions;

use tokio::task::AbortHandle;

use crate::simulation::Simulation;

/// The tasks run until they are aborted.
pub(crate) fn start(simulation: &mut Simulation) -> Vec<AbortHandle> {
    let workloads: [fn(&Simulation) -> Vec<AbortHandle>; 9] = [
        producer::start,
        transactions::start,
        consumer::start,
        lookups::start,
        classic_group::start,
        consumer_group::start,
        share_group::start,
        deletions::start,
        churn::start,
    ];
    workloads.iter().flat_map(|start| start(simulation)).collect()
}
