//! The state of each part of a cluster: its brokers, their disks and its partitions.

use kelpie_client::{Error, StorageTrouble};
use kelpie_ops::cluster::{BrokerState, Gap, Health, QuorumHealth, Trouble};

use crate::{Tone, count, some_of};

/// A broker's state in a word.
pub fn state_name(state: &BrokerState) -> &'static str {
    match state {
        BrokerState::Live => "live",
        BrokerState::Unreachable(_) => "unreachable",
        BrokerState::Fenced => "fenced",
        BrokerState::Absent => "absent",
    }
}

/// A sentence for each thing that is wrong with a broker's disks or its store.
pub fn storage_troubles(health: &Health) -> impl Iterator<Item = String> {
    let troubles = health.brokers.iter().flat_map(|broker| broker.troubles.iter().map(|trouble| (broker.id, trouble)));
    troubles.map(|(id, trouble)| match trouble {
        StorageTrouble::DirectoryOffline(path) => format!("Broker {id} has an offline directory: {path}."),
        StorageTrouble::DiskFull(path) => format!("Broker {id} has a full disk: {path}."),
        StorageTrouble::StoreFailing(cause) => format!("The object store is failing for broker {id}: {cause}."),
    })
}

/// A sentence for each thing that could not be learnt.
pub fn gaps(health: &Health) -> impl Iterator<Item = String> {
    let sentence = |(gap, error): &(Gap, Error)| match gap {
        Gap::FencedBrokers if error.is_unsupported() => {
            "Kafka before 4.0 lists no fenced brokers, so one is shown, as absent, only if it holds a replica.".into()
        }
        Gap::FencedBrokers => format!("The fenced brokers cannot be listed: {error}."),
        Gap::Moves if matches!(health.quorum, QuorumHealth::Leaderless) => {
            "Only the quorum's leader knows which partitions are moving.".into()
        }
        Gap::Moves => format!("The partitions that are moving cannot be listed: {error}."),
        Gap::Roles(node) => format!("Voter {node} is taken for a controller alone, since it cannot be asked: {error}."),
        Gap::Storage(node) => format!("The disks of broker {node} cannot be examined: {error}."),
        Gap::Topic(name) => format!("The partitions of {name} cannot be listed: {error}."),
        Gap::Minimum(name) => format!("The min.insync.replicas of {name} cannot be read: {error}."),
    };
    health.gaps.iter().map(sentence)
}

/// How many partitions there are, and how many of them are unhealthy.
pub fn verdict(health: &Health) -> String {
    match (health.unhealthy.len(), health.partitions) {
        (_, 0) => "No partitions are listed.".to_owned(),
        (0, all) if matches!(health.quorum, QuorumHealth::Leaderless) => {
            format!("Partitions: {all}, all healthy when the quorum last had a leader.")
        }
        (0, all) => format!("Partitions: {all}, all healthy."),
        (unhealthy, all) => format!("Partitions: {all}, {unhealthy} unhealthy."),
    }
}

/// What is wrong with a partition.
pub fn trouble(trouble: Trouble) -> (Tone, &'static str) {
    match trouble {
        Trouble::NoLeader => (Tone::Failure, "no leader"),
        Trouble::UnderMinInSync => (Tone::Failure, "under min in-sync"),
        Trouble::UnderReplicated => (Tone::Warning, "under-replicated"),
        Trouble::Moving => (Tone::Plain, "moving"),
    }
}

/// The partitions that one lost disk would lose, if there are any.
pub fn single_replica(Health { single_replica: topics, .. }: &Health) -> Option<String> {
    let total: usize = topics.values().map(Vec::len).sum();
    let topics = some_of(topics.iter().map(|(name, partitions)| format!("{name} ({})", partitions.len())));
    (total > 0).then(|| format!("With a single replica: {}, in {topics}.", count(total, "partition")))
}
