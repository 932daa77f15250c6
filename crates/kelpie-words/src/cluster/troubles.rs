//! Everything that keeps a cluster from being called healthy.

use kelpie_ops::cluster::{BrokerState, Gap, Health, QuorumHealth, is_in_touch};

use super::parts::{state_name, storage_troubles};
use crate::{Tone, count};

/// All that is wrong, worst first. What is known to be wrong is a [`Tone::Failure`], and a whole sentence. What could not
/// be learnt is a [`Tone::Warning`], and is worded as an error is, with no capital or full stop.
pub fn troubles(health: &Health) -> Vec<(Tone, String)> {
    let faults = faults(health).into_iter().map(|sentence| (Tone::Failure, sentence));
    faults.chain(doubts(health).into_iter().map(|sentence| (Tone::Warning, sentence))).collect()
}

fn faults(health: &Health) -> Vec<String> {
    let mut faults = Vec::new();
    if matches!(health.quorum, QuorumHealth::Leaderless) {
        faults.push("The quorum has no leader.".to_owned());
    }
    if !health.unhealthy.is_empty() {
        let verb = if health.unhealthy.len() == 1 { "is" } else { "are" };
        faults.push(format!("{} {verb} unhealthy.", count(health.unhealthy.len(), "partition")));
    }
    let out = health.brokers.iter().filter(|it| matches!(it.state, BrokerState::Fenced | BrokerState::Absent));
    faults.extend(out.map(|broker| format!("Broker {} is {}.", broker.id, state_name(&broker.state))));
    faults.extend(
        health.not_serving.iter().map(|node| format!("Node {node} is known to the quorum, and does not serve.")),
    );
    if health.brokers.is_empty() {
        faults.push("No broker serves.".to_owned());
    }
    if let QuorumHealth::Led(quorum) = &health.quorum {
        let silent = quorum.voters.iter().filter(|voter| !is_in_touch(voter));
        faults.extend(silent.map(|voter| format!("Voter {} is out of touch.", voter.id)));
    }
    faults.extend(storage_troubles(health));
    faults
}

fn doubts(health: &Health) -> Vec<String> {
    let mut doubts = Vec::new();
    for broker in &health.brokers {
        if let BrokerState::Unreachable(error) = &broker.state {
            doubts.push(error.to_string());
        }
    }
    if let QuorumHealth::Unknown(error) = &health.quorum {
        doubts.push(format!("the quorum cannot be described: {error}"));
    }
    // A controller's port is often closed to clients, and that is no fault.
    let gaps = health.gaps.iter().filter(|(gap, error)| !error.is_unsupported() && !matches!(gap, Gap::Roles(_)));
    doubts.extend(gaps.map(|(_, error)| format!("a part of the cluster cannot be examined: {error}")));
    // One cause, such as a missing right, often leaves a gap for each topic.
    doubts.dedup();
    doubts
}
