//! The commands that give records up.

use std::time::Duration;

use kelpie_blackout::Disk;
use kelpie_client::{Metadata, TopicPartition};
use kelpie_controller::Refounding;
use kelpie_log::{PartitionName, Repair, Survey};
use kelpie_ops::recover::PartitionRecovery;
use kelpie_wire::messages::elect_leaders::{ElectLeadersRequest, TopicPartitions};
use kelpie_wire::{ErrorCode, LeaderEpoch, NodeId, Offset};

use super::health;
use crate::connections::BROKER_TIMEOUT_MS;
use crate::copies::{self, Replica, folder_of};
use crate::history::Doubt;
use crate::report::{self, Kind};
use crate::simulation::Simulation;

/// Longer than any message takes, so that none from an old leader arrives after one of these commands.
pub(crate) const QUIET: Duration = Duration::from_secs(1);
const UNCLEAN: i8 = 1;

/// `kelpie recover TOPIC:P --execute`. Says whether it was run.
pub(crate) fn recover(
    simulation: &mut Simulation,
    partition: &TopicPartition,
    case: &PartitionRecovery,
    allow_unavailable: bool,
) -> bool {
    let is_doubtful = case.unavailable().next().is_some() || case.better_set_aside().is_some();
    let Some(recovery) = case.recovery.filter(|_| allow_unavailable || !is_doubtful) else { return false };
    let option = if is_doubtful { " --allow-unavailable" } else { "" };
    report::tell(format_args!(
        "kelpie recover {partition} --execute{option}, which makes {} the leader",
        recovery.leader
    ));
    report::count(Kind::Remedies, "kelpie recover", 1);
    let kept = Replica::read(simulation.world.host(recovery.leader), partition);
    let (losses, majority) = (simulation.damage.losses, case.replicas.len().div_ceil(2));
    let may_be_behind =
        kept.end() < furthest_end(simulation, partition) || has_missed_leader(&kept, recovery.leader_epoch);
    assert!(
        is_doubtful || losses >= majority.min(2) || losses > 0 && may_be_behind,
        "{partition} waits for an operator after {losses} losses: {case:?}"
    );
    simulation.history.forfeit(partition, |history| {
        // The transactions that are open at the log's end are aborted. One whose marker was in a gap counts as committed.
        let may_have_gap = kept.has_gap() || history.topic.is_tiered;
        let doubt = if may_have_gap { Doubt::EitherWay } else { Doubt::MayAbort };
        history.give_up_all_but(&kept.batches, recovery.next_offset, doubt);
    });
    note_rearrangement(simulation, partition);
    let client = health::client(simulation);
    // A log that is also damaged does not go on until it has been repaired.
    let execution = async { tokio::time::timeout(3 * QUIET, case.execute(&client, partition)).await };
    if let Ok(Err(error)) = simulation.world.complete(execution) {
        report::tell(format_args!("that fails: {error}"));
    }
    true
}

/// Whether a leaderless partition has had a leader since the one that wrote the log's last record. The log may have caught
/// up with that leader's, and crashed before the controller heard of it.
fn has_missed_leader(kept: &Replica, leaderless_epoch: LeaderEpoch) -> bool {
    // The loss of each leader begins an epoch, and so does the election between them.
    kept.batches.last().is_some_and(|last| leaderless_epoch.0 - last.header.leader_epoch.0 >= 3)
}

/// How far any of a partition's logs has reached. After a crash, nothing shows that a shorter one has all that was committed.
fn furthest_end(simulation: &Simulation, partition: &TopicPartition) -> Offset {
    let present = simulation.world.hosts.iter().map(|host| Replica::read(host, partition).end());
    present.chain(simulation.damage.furthest_ends.get(&folder_of(partition)).copied()).max().unwrap_or_default()
}

/// `kafka-leader-election.sh --election-type unclean`, for a partition whose old leaders have been down for a while.
pub(crate) fn elect_uncleanly(simulation: &mut Simulation, partition: &TopicPartition, metadata: &Metadata) {
    report::tell(format_args!("an unclean election for {partition}"));
    report::count(Kind::Remedies, "unclean elections", 1);
    simulation.world.hosts.iter().flat_map(|host| &host.disks).for_each(Disk::disarm);
    // Whoever is elected must have all that the best of those who can answer has.
    let client = health::client(simulation);
    let mut candidates = Vec::new();
    for broker in metadata.brokers.values() {
        let replicas = simulation.world.complete(client.replicas(broker, [partition.clone()]));
        let is_whole =
            replicas.into_iter().flatten().flatten().any(|it| it.error_code == ErrorCode::NONE && it.missing.is_none());
        candidates.extend((is_whole && !simulation.world.host(broker.id).has_met_io_errors).then_some(broker.id));
    }
    truncate_to_best_of(simulation, partition, &candidates);
    note_rearrangement(simulation, partition);
    let request = ElectLeadersRequest {
        election_type: UNCLEAN,
        topic_partitions: Some(vec![TopicPartitions {
            topic: partition.topic.clone(),
            partitions: vec![partition.partition],
        }]),
        timeout_ms: BROKER_TIMEOUT_MS,
        ..Default::default()
    };
    if let Some(&broker) = metadata.brokers.keys().next() {
        // The history allows for either outcome.
        let _ = simulation.world.complete(simulation.connections().call(broker, &request, 2));
    }
}

/// Stops the node, and runs `kelpie repair DIR TOPIC-P --execute`.
pub(crate) fn repair(simulation: &mut Simulation, node: NodeId, partition: &TopicPartition) {
    report::tell(format_args!("kelpie repair for {partition}, on node {node}"));
    report::count(Kind::Remedies, "kelpie repair", 1);
    simulation.stop(&[node]);
    let host = simulation.world.host(node);
    let directory = Replica::read(host, partition).directory;
    let name = PartitionName { topic: (*partition.topic).into(), index: partition.partition };
    let (mut lost, readable) = (Vec::new(), copies::on_host(host));
    let repaired = host.locally(|| {
        let repair = Repair::plan(&directory, &name)?;
        lost.extend(repair.losses.iter().map(|loss| loss.offsets.clone()));
        Ok::<_, Box<dyn std::error::Error>>(repair.execute()?)
    });
    if let Err(error) = repaired {
        report::tell(format_args!("that fails: {error}"));
    }
    let kept = Replica::read(host, partition);
    simulation.history.forfeit(partition, |history| {
        let end = history.offsets().next_back().map_or(Offset(0), |last| last + 1);
        lost.into_iter().for_each(|offsets| history.note_unreadable(offsets, &readable));
        history.give_up_all_but(&kept.batches, end, Doubt::EitherWay);
    });
    simulation.world.host_mut(node).release();
}

/// `kelpie refound DIR --execute`, while every node is stopped.
pub(crate) fn refound(simulation: &mut Simulation, survivor: NodeId, partitions: &[TopicPartition]) {
    report::tell(format_args!("kelpie refound --execute, on node {survivor}"));
    report::count(Kind::Remedies, "kelpie refound", 1);
    let host = simulation.world.host(survivor);
    let refounded = host.locally(|| {
        let survey = Survey::of(host.disks[0].path())?;
        Ok::<_, Box<dyn std::error::Error>>(Refounding::plan(survey.lock()?, survey.node)?.execute()?)
    });
    refounded.unwrap_or_else(|error| panic!("kelpie refound fails: {error}"));
    // The copy may not know that the best log that is left had fallen behind, or that the partition has moved.
    for partition in partitions {
        let is_in_place = !simulation.damage.rearranged.contains(partition);
        let brokers = Vec::from_iter(simulation.scenario.brokers.iter().copied().filter(|_| is_in_place));
        truncate_to_best_of(simulation, partition, &brokers);
    }
    simulation.history.deleted_topics.lock().clear();
}

fn truncate_to_best_of(simulation: &Simulation, partition: &TopicPartition, brokers: &[NodeId]) {
    simulation.history.forfeit(partition, |history| {
        let replicas = brokers.iter().map(|&broker| Replica::read(simulation.world.host(broker), partition));
        let ends =
            replicas.filter(|replica| !replica.is_damaged).map(|replica| history.end_of_agreement(&replica.batches));
        history.truncate(ends.max().unwrap_or_default());
    });
}

/// After such an election, one replica is all that the partition has.
fn note_rearrangement(simulation: &mut Simulation, partition: &TopicPartition) {
    simulation.damage.losses += 1;
    simulation.damage.rearranged.insert(partition.clone());
}
