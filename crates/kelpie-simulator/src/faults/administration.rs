//! The operator's commands, at awkward moments.

use kelpie_client::{Partition, TopicPartition};
use kelpie_wire::NodeId;
use kelpie_wire::messages::Request;
use kelpie_wire::messages::alter_partition_reassignments::{self as reassignments, AlterPartitionReassignmentsRequest};
use kelpie_wire::messages::elect_leaders::ElectLeadersRequest;
use kelpie_wire::messages::incremental_alter_configs::{Alteration, IncrementalAlterConfigsRequest, Resource, SET};
use kelpie_wire::messages::unregister_broker::UnregisterBrokerRequest;

use crate::connections::BROKER_TIMEOUT_MS;
use crate::entropy::{any, duration, number, one_in, sample};
use crate::operator::{health, last_resorts};
use crate::report::tell;
use crate::scenario::list;
use crate::simulation::Simulation;

/// The type of resource that a broker's settings belong to.
const BROKER_RESOURCE: i8 = 4;

/// Gives `None` if nobody answers, though the request may take effect all the same.
fn request<R: Request>(simulation: &mut Simulation, request: &R, version: i16) -> Option<R::Response> {
    let serving = simulation.scenario.brokers.iter().copied().filter(|&it| simulation.world.host(it).is_serving());
    let broker = any(serving)?;
    simulation.world.complete(simulation.connections().call(broker, request, version)).ok()
}

fn partitions(simulation: &mut Simulation) -> Option<Vec<(TopicPartition, Partition)>> {
    Some(health::metadata(simulation).ok()?.partitions().map(|(name, state)| (name, state.clone())).collect())
}

/// Moves a few partitions, and sometimes thinks better of it.
pub(super) fn reassign(simulation: &mut Simulation) -> Option<()> {
    for (partition, _) in sample(partitions(simulation)?, 3) {
        let topic = simulation.scenario.topics.iter().find(|topic| partition.topic == topic.name);
        let count = topic.map_or(3, |topic| topic.replicas);
        let replicas = sample(simulation.scenario.brokers.clone(), count);
        tell(format_args!("{partition} is reassigned to {}", list(&replicas)));
        simulation.damage.rearranged.insert(partition.clone());
        alter_reassignment(simulation, &partition, Some(replicas))?;
        if one_in(4) {
            simulation.world.run_for(duration(0..200));
            let replicas = sample(simulation.scenario.brokers.clone(), count);
            tell(format_args!("that is redirected to {}", list(&replicas)));
            alter_reassignment(simulation, &partition, Some(replicas))?;
        }
        if one_in(4) {
            simulation.world.run_for(duration(0..200));
            tell("that is cancelled");
            alter_reassignment(simulation, &partition, None)?;
        }
    }
    Some(())
}

fn alter_reassignment(
    simulation: &mut Simulation,
    partition: &TopicPartition,
    replicas: Option<Vec<NodeId>>,
) -> Option<()> {
    let partitions = vec![reassignments::Partition { partition_index: partition.partition, replicas }];
    let topics = vec![reassignments::Topic { name: partition.topic.clone(), partitions }];
    let alteration = AlterPartitionReassignmentsRequest { timeout_ms: BROKER_TIMEOUT_MS, topics, ..Default::default() };
    request(simulation, &alteration, 1)?.error_code.into_result().ok()
}

/// Gives every broker other numbers of threads, while they are at work.
pub(super) fn resize(simulation: &mut Simulation) -> Option<()> {
    let set = |name: &str| {
        let count = number(1..4);
        tell(format_args!("{name} is set to {count}"));
        Alteration { name: name.into(), config_operation: SET, value: Some(count.to_string().into()) }
    };
    let configs =
        ["num.replica.fetchers", "log.cleaner.threads", "num.network.threads", "num.io.threads"].map(set).into();
    let resources = vec![Resource { resource_type: BROKER_RESOURCE, resource_name: "".into(), configs }];
    let response = request(simulation, &IncrementalAlterConfigsRequest { resources, validate_only: false }, 1)?;
    response.responses.first()?.error_code.into_result().ok()
}

pub(super) fn elect_preferred(simulation: &mut Simulation) -> Option<()> {
    tell("a preferred election for all partitions");
    let election = ElectLeadersRequest { topic_partitions: None, timeout_ms: BROKER_TIMEOUT_MS, ..Default::default() };
    request(simulation, &election, 2)?.error_code.into_result().ok()
}

/// One replica falls behind, the others go down, and the operator does not wait for them.
pub(super) fn elect_uncleanly(simulation: &mut Simulation) -> Option<()> {
    let (_, state) = any(partitions(simulation)?.into_iter().filter(|(_, state)| state.replicas.len() > 1))?;
    let mut others = sample(state.replicas, usize::MAX);
    let behind = others.pop()?;
    let controllers = &simulation.scenario.controllers;
    (2 * others.iter().filter(|node| controllers.contains(node)).count() < controllers.len()).then_some(())?;
    tell(format_args!("kill -9 of {behind}, and a second later of {}, which stay down", list(&others)));
    simulation.world.host_mut(behind).kill();
    simulation.world.host_mut(behind).keep_down_for(duration(1000..1200));
    simulation.world.run_for(duration(900..1000));
    for &node in &others {
        simulation.world.host_mut(node).kill();
        simulation.world.host_mut(node).keep_down();
    }
    simulation.world.run_for(duration(1500..2500));
    let elected = elect_where_leaderless(simulation);
    others.into_iter().for_each(|node| simulation.world.host_mut(node).keep_down_for(duration(0..3000)));
    elected
}

fn elect_where_leaderless(simulation: &mut Simulation) -> Option<()> {
    await_quiet(simulation)?;
    let client = health::client(simulation);
    simulation.world.complete(client.quorum()).ok()?;
    let metadata = health::metadata(simulation).ok()?;
    let leaderless =
        metadata.partitions().filter(|(name, state)| state.leader.is_none() && !name.topic.starts_with("__"));
    leaderless.map(|(partition, _)| last_resorts::elect_uncleanly(simulation, &partition, &metadata)).last()
}

/// Gives `None` if a node that has been deposed might still answer clients.
fn await_quiet(simulation: &mut Simulation) -> Option<()> {
    simulation.world.is_connected().then_some(())?;
    simulation.world.run_for(last_resorts::QUIET);
    Some(())
}

/// A broker that was given up for dead comes back after all, with its disks.
pub(super) fn unregister(simulation: &mut Simulation) -> Option<()> {
    let broker_id = any(simulation.scenario.brokers.clone())?;
    tell(format_args!("broker {broker_id} is killed and unregistered"));
    simulation.damage.losses += 1;
    simulation.world.host_mut(broker_id).kill();
    simulation.world.host_mut(broker_id).keep_down_for(duration(1000..4000));
    simulation.world.run_for(duration(0..900));
    request(simulation, &UnregisterBrokerRequest { broker_id }, 0)?.error_code.into_result().ok()
}

/// `kelpie recover --all --execute`, by an operator who may not wait for the brokers that are down.
pub(super) fn recover(simulation: &mut Simulation) -> Option<()> {
    let earlier = health::recovery_plan(simulation).ok().filter(|plan| !plan.is_empty())?;
    await_quiet(simulation)?;
    let (plan, allow_unavailable) = (health::recovery_plan(simulation).ok()?, one_in(2));
    for (partition, case) in plan.iter().filter(|(partition, _)| earlier.contains_key(partition)) {
        last_resorts::recover(simulation, partition, case, allow_unavailable);
    }
    Some(())
}
