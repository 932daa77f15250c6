//! What `kelpie cluster` would say.

use std::time::Duration;

use kelpie_client::{Address, Client, Metadata, QuorumMember, Timeouts};
use kelpie_ops::recover::{self, Plan};
use kelpie_wire::{NodeId, Offset};

use crate::clock::millis;
use crate::copies::Replica;
use crate::scenario::{broker_address, list};
use crate::simulation::Simulation;

/// For one command.
pub(crate) fn client(simulation: &Simulation) -> Client {
    let address = |&broker| Address::new(&broker_address(broker).ip().to_string(), broker_address(broker).port());
    let timeouts = Timeouts { connect: millis(500), request: millis(1500), retry: millis(300) };
    Client::new(simulation.scenario.brokers.iter().map(address).collect(), timeouts.into())
}

pub(crate) fn metadata(simulation: &mut Simulation) -> Result<Metadata, String> {
    let client = client(simulation);
    simulation.world.complete(client.all_metadata()).map_err(|error| format!("there is no metadata: {error}"))
}

/// What `kelpie recover --all` would do.
pub(crate) fn recovery_plan(simulation: &mut Simulation) -> Result<Plan, String> {
    let client = client(simulation);
    simulation.world.complete(recover::plan(&client, &[], Offset(0))).map_err(|error| error.to_string())
}

/// Whether every controller is a voter with the disk that it has now, and has caught up.
pub(crate) fn check_quorum(simulation: &mut Simulation) -> Result<(), String> {
    let client = client(simulation);
    let quorum = simulation.world.complete(client.quorum()).map_err(|error| format!("there is no quorum: {error}"))?;
    let is_well = |voter: &QuorumMember| {
        let host = simulation.world.host(voter.id);
        let identity = String::from_utf8_lossy(&host.disks[0].read("meta.properties").unwrap_or_default()).into_owned();
        let has_its_disk = voter.directory.is_some_and(|id| identity.contains(&id.to_string()));
        // The leader's word must be of this run of the node.
        let is_heard = voter.silence.is_some_and(|silence| silence < millis(500)) && host.uptime() > millis(1000);
        has_its_disk && is_heard && voter.lag == Some(0)
    };
    let well = Vec::from_iter(quorum.voters.iter().filter(|voter| is_well(voter)).map(|voter| voter.id));
    if well == simulation.scenario.controllers && well.len() == quorum.voters.len() {
        Ok(())
    } else {
        Err(format!("the quorum is not whole: {:?}", quorum.voters))
    }
}

/// Says what is wrong, unless every node serves, and every partition has a leader and all its replicas in sync.
pub(crate) fn check(simulation: &mut Simulation) -> Result<Metadata, String> {
    if let Some(host) = simulation.world.hosts.iter().find(|host| !host.is_serving()) {
        return Err(format!("node {} does not serve", host.node));
    }
    let metadata = metadata(simulation)?;
    if let Some(broker) = simulation.scenario.brokers.iter().find(|broker| !metadata.brokers.contains_key(broker)) {
        return Err(format!("broker {broker} is fenced"));
    }
    for (partition, state) in metadata.partitions() {
        if state.leader.is_none() || state.isr.len() < state.replicas.len() {
            let (leader, replicas, isr) = (list(state.leader.as_slice()), list(&state.replicas), list(&state.isr));
            return Err(format!("{partition} has leader [{leader}], replicas [{replicas}] and ISR [{isr}]"));
        }
        let is_damaged = |node: &&NodeId| {
            simulation.damage.corrupted.contains(node)
                && Replica::read(simulation.world.host(**node), &partition).is_damaged
        };
        if let Some(node) = state.replicas.iter().find(is_damaged) {
            return Err(format!("{partition} is damaged on broker {node}"));
        }
    }
    if let Some(partition) = recovery_plan(simulation)?.keys().next() {
        return Err(format!("{partition} needs to be recovered"));
    }
    check_quorum(simulation).map(|()| metadata)
}

/// Gives what was wrong last, if the cluster is not healthy in time.
pub(crate) fn wait(simulation: &mut Simulation, timeout: Duration) -> Result<Metadata, String> {
    persist(simulation, timeout, check)
}

/// Repeats a check until it passes, or the time is up.
pub(crate) fn persist<T>(
    simulation: &mut Simulation,
    timeout: Duration,
    check: impl Fn(&mut Simulation) -> Result<T, String>,
) -> Result<T, String> {
    let deadline = crate::clock::now() + timeout;
    loop {
        match check(simulation) {
            Err(_) if crate::clock::now() < deadline => simulation.world.run_for(millis(300)),
            outcome => return outcome,
        }
    }
}
