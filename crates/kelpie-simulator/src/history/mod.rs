//! All that the clients have sent and been told. Each new answer is held against the rest, and a contradiction panics.

mod commits;
mod deliveries;
mod lookups;
mod partition;
mod reads;
mod records;
#[cfg(test)]
mod tests;
mod transaction;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kelpie_client::TopicPartition;
use kelpie_wire::{Str, Uuid};
use parking_lot::{Mutex, MutexGuard};

pub(crate) use self::commits::Commits;
pub(crate) use self::deliveries::Deliveries;
pub(crate) use self::lookups::Query;
pub(crate) use self::partition::{Doubt, PartitionHistory};
pub(crate) use self::reads::Reading;
pub(crate) use self::records::RecordId;
pub(crate) use self::transaction::Transaction;
use crate::scenario::Scenario;

#[derive(Debug)]
pub(crate) struct History {
    partitions: BTreeMap<TopicPartition, Mutex<PartitionHistory>>,
    pub(crate) commits: Mutex<Commits>,
    pub(crate) deliveries: Mutex<Deliveries>,
    /// The topics whose deletion was acknowledged.
    pub(crate) deleted_topics: Mutex<BTreeMap<Uuid, Str>>,
}

impl History {
    pub(crate) fn new(scenario: &Scenario) -> Self {
        let partitions = scenario.partitions().zip(0..).map(|((name, topic), number)| {
            (name.clone(), Mutex::new(PartitionHistory::new(name, number, topic.clone())))
        });
        Self {
            partitions: partitions.collect(),
            commits: Mutex::default(),
            deliveries: Mutex::default(),
            deleted_topics: Mutex::default(),
        }
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = &TopicPartition> {
        self.partitions.keys()
    }

    /// For one of the scenario's partitions.
    pub(crate) fn of(&self, partition: &TopicPartition) -> MutexGuard<'_, PartitionHistory> {
        self.partitions[partition].lock()
    }

    /// Notes that an operator has given up some of a partition's records, and does `forfeit` if it has a history.
    pub(crate) fn forfeit(&self, partition: &TopicPartition, forfeit: impl FnOnce(&mut PartitionHistory)) {
        self.deliveries.lock().forfeit(partition);
        match (&*partition.topic, self.partitions.get(partition)) {
            (_, Some(history)) => forfeit(&mut history.lock()),
            ("__consumer_offsets", _) => self.commits.lock().forfeit(),
            // A coordinator that has forgotten its past may end any later transaction with an old marker.
            ("__transaction_state", _) => {
                self.partitions.values().for_each(|it| it.lock().doubt(Doubt::EitherWay, Duration::MAX));
            }
            _ => {}
        }
    }

    /// Notes that a fault has destroyed one copy of each of these records.
    pub(crate) fn destroy_copies(&self, records: &BTreeSet<RecordId>) {
        self.partitions.values().for_each(|history| history.lock().destroy_copies(records));
    }
}
