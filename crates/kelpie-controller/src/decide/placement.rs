//! Which brokers hold a new partition.

use kelpie_metadata::{Broker, Image, Partition};
use kelpie_wire::{ErrorCode, LeaderEpoch, NodeId};

use super::{Context, Refusal};

/// Checked before anything is allocated: a request of thirty bytes can ask for two billion partitions.
pub(super) const MAX_NEW_PARTITIONS: i64 = 10_000;

/// Deals `count` partitions out in turn, from a random broker on, so that small topics do not pile up on one.
/// A fenced broker gets a replica only where there are too few others.
pub(super) fn spread(context: &mut Context<'_>, count: usize, factor: usize) -> Result<Vec<Partition>, Refusal> {
    let ids = |fenced| context.image.brokers().filter(move |broker| broker.fenced == fenced).map(|broker| broker.id);
    let (mut active, fenced): (Vec<_>, Vec<_>) = (ids(false).collect(), ids(true).collect());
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

    let first = context.random.usize(..active.len());
    active.rotate_left(first);
    let next = |_| {
        let replicas = active.iter().chain(&fenced).take(factor).copied().collect();
        active.rotate_left(1);
        new_partition(context.image, replicas)
    };
    Ok((0..count).map(next).collect())
}

/// Partition `index` on the brokers that a client chose, of which there must be `factor`.
pub(super) fn assign(image: &Image, index: i32, replicas: &[NodeId], factor: usize) -> Result<Partition, Refusal> {
    let includes = |what: &str| Err(bad_assignment(format!("The manual partition assignment includes {what}.")));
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
    let is_active = |id: &NodeId| matches!(image.broker(*id), Some(Broker { fenced: false, .. }));
    let isr: Vec<_> = replicas.iter().copied().filter(is_active).collect();
    Partition {
        directories: vec![Partition::UNASSIGNED_DIRECTORY; replicas.len()],
        replicas,
        leader: isr.first().copied(),
        isr,
        leader_epoch: LeaderEpoch(0),
        partition_epoch: 0,
    }
}
