//! Which brokers hold a new partition.

use kelpie_metadata::{Broker, Image, Partition};
use kelpie_wire::{ErrorCode, NodeId};

use super::{Context, Refusal};

/// Checked before anything is allocated: a request of thirty bytes can ask for two billion partitions.
pub(super) const MAX_NEW_PARTITIONS: i64 = 10_000;

/// Deals `count` partitions out in turn, from a random broker on, so that small topics do not pile up on one. A
/// partition's replicas are in as many racks as they can be. A fenced broker gets one only where there are too few others.
pub(super) fn spread(context: &mut Context<'_>, count: usize, factor: usize) -> Result<Vec<Partition>, Refusal> {
    let (fenced, active): (Vec<_>, Vec<_>) = context.image.brokers().partition(|broker| broker.fenced);
    let refuse = |reason: &str| {
        let message = format!("Unable to replicate the partition {factor} time(s): {reason}");
        Err(Refusal::new(ErrorCode::INVALID_REPLICATION_FACTOR, message))
    };
    let registered = active.len() + fenced.len();
    if active.is_empty() {
        return refuse("All brokers are currently fenced, or have all their log directories cordoned.");
    }
    if factor > registered {
        return refuse(&format!(
            "The target replication factor of {factor} cannot be reached because only {registered} broker(s) are \
             registered or some brokers have all their log directories cordoned."
        ));
    }

    let ring = alternating_racks(active);
    let first = context.random.usize(..ring.len());
    let assign = |number: usize| {
        let leader = (first + number) % ring.len();
        let mut others: Vec<_> = ring[leader + 1..].iter().chain(&ring[..leader]).copied().collect();
        // Each round starts elsewhere, so that a failed broker's partitions do not all go to its neighbour.
        let shift = (number / ring.len()).checked_rem(others.len()).unwrap_or(0);
        others.rotate_left(shift);
        others.extend(&fenced);
        let mut chosen = vec![ring[leader]];
        while chosen.len() < factor {
            let neighbours = |broker: &Broker| chosen.iter().filter(|other| other.rack == broker.rack).count();
            let best = (0..others.len()).min_by_key(|&at| (others[at].fenced, neighbours(others[at])));
            chosen.push(others.remove(best.expect("there are enough brokers")));
        }
        new_partition(context.image, chosen.iter().map(|broker| broker.id).collect())
    };
    Ok((0..count).map(assign).collect())
}

/// The first broker of each rack, then the second of each, and so on.
fn alternating_racks(brokers: Vec<&Broker>) -> Vec<&Broker> {
    let rank =
        |broker: &Broker| brokers.iter().filter(|other| other.rack == broker.rack && other.id < broker.id).count();
    let mut ring = brokers.clone();
    ring.sort_by_cached_key(|&broker| (rank(broker), &broker.rack));
    ring
}

/// Checks a list of replicas that a client chose.
pub(super) fn check_brokers(image: &Image, replicas: &[NodeId]) -> Result<(), Refusal> {
    if replicas.is_empty() {
        return includes("an empty replica list");
    }
    for (position, &id) in replicas.iter().enumerate() {
        if image.broker(id).is_none() {
            return includes(&format!("broker {id}, but no such broker is registered"));
        }
        if replicas[..position].contains(&id) {
            return includes(&format!("the broker {id} more than once"));
        }
    }
    Ok(())
}

fn includes<T>(what: &str) -> Result<T, Refusal> {
    Err(bad_assignment(format!("The manual partition assignment includes {what}.")))
}

/// Partition `index` on the brokers that a client chose, of which there must be `factor`.
pub(super) fn assign(image: &Image, index: i32, replicas: &[NodeId], factor: usize) -> Result<Partition, Refusal> {
    check_brokers(image, replicas)?;
    if replicas.len() != factor {
        return includes(&format!(
            "a partition with {} replica(s), but this is not consistent with previous partitions, which have \
             {factor} replica(s)",
            replicas.len()
        ));
    }
    let partition = new_partition(image, replicas.to_vec());
    if partition.leader.is_none() {
        return Err(bad_assignment(format!(
            "All brokers specified in the manual partition assignment for partition {index} are fenced or in \
             controlled shutdown."
        )));
    }
    Ok(partition)
}

pub(super) fn bad_assignment(message: impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message)
}

fn new_partition(image: &Image, replicas: Vec<NodeId>) -> Partition {
    let isr: Vec<_> = replicas.iter().copied().filter(|&id| image.live_broker(id).is_some()).collect();
    Partition {
        directories: vec![Partition::UNASSIGNED_DIRECTORY; replicas.len()],
        replicas,
        leader: isr.first().copied(),
        isr,
        ..Partition::default()
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::messages::broker_registration::BrokerRegistrationRequest;

    use super::super::fixture::{Cluster, registration};
    use super::super::tally;
    use super::*;

    /// A broker for each letter, which names its rack. One whose letter is a capital is fenced.
    fn in_racks(racks: &str) -> Cluster {
        let mut cluster = Cluster::of(0);
        for (rack, id) in racks.chars().zip(1..) {
            let name = Some(rack.to_ascii_lowercase().to_string().into());
            cluster.run(BrokerRegistrationRequest { rack: name, ..registration(id, 0) });
            if rack.is_lowercase() {
                cluster.run(cluster.heartbeat(id));
            }
        }
        cluster
    }

    #[test]
    fn replicas_are_in_as_many_racks_as_can_be_and_leaders_are_even() {
        for (racks, factor, expected_racks) in
            [("aabbcc", 3, 3), ("aaabbc", 3, 3), ("aaaab", 2, 2), ("aabb", 3, 2), ("aaa", 3, 1), ("aabbC", 3, 2)]
        {
            let cluster = in_racks(racks);
            let partitions = spread(&mut cluster.context(), 60, factor).unwrap();
            for Partition { replicas, isr, .. } in &partitions {
                let used = tally(replicas.iter().map(|&id| &cluster.image.broker(id).unwrap().rack));
                assert_eq!((tally(isr).len(), used.len()), (factor, expected_racks), "{racks}: {replicas:?}");
            }
            let led = tally(partitions.iter().map(|partition| partition.leader));
            let live = racks.chars().filter(char::is_ascii_lowercase).count();
            assert!(led.values().all(|&count| count == 60 / live), "{racks}: {led:?}");
        }
    }

    #[test]
    fn equal_racks_hold_equal_shares() {
        for (racks, factor) in [("aaaa", 2), ("aaaaa", 3), ("aabbcc", 3), ("aabbcc", 2), ("aaabbb", 2), ("aabb", 3)] {
            let partitions = spread(&mut in_racks(racks).context(), 120, factor).unwrap();
            let held = tally(partitions.iter().flat_map(|partition| &partition.replicas));
            assert!(held.values().all(|&count| count == 120 * factor / racks.len()), "{racks}: {held:?}");
        }
    }

    #[test]
    fn a_failed_leaders_partitions_go_to_all_the_others() {
        let partitions = spread(&mut in_racks("aaaa").context(), 12, 2).unwrap();
        assert_eq!(tally(partitions.iter().map(|partition| &partition.replicas)).len(), 12);
    }

    #[test]
    fn a_fenced_broker_makes_up_the_number_and_starts_out_of_sync() {
        for Partition { replicas, isr, .. } in spread(&mut in_racks("Abb").context(), 4, 3).unwrap() {
            assert_eq!((&replicas[..2], replicas[2]), (&isr[..], NodeId(1)));
        }
    }
}
