//! Whose transaction holds a partition's last stable offset (KIP-664).

use std::collections::BTreeSet;

use kelpie_client::{ByName, Client, Error, TopicPartition, Transaction};
use kelpie_wire::messages::describe_producers::ProducerState;
use kelpie_wire::{ProducerId, Str};

use crate::survey::Each;

/// Who has a partition's oldest transaction open.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Holder {
    /// A transactional id whose coordinator will end the transaction, at its timeout if not before.
    Running(Str, Transaction),
    /// A producer that no coordinator counts as writing to the partition, so that no timeout will end it.
    Hanging(ProducerId),
    /// A producer whose transactional id could not be looked up, as before Kafka 3.0.
    Unnamed(ProducerId, Error),
    /// The leader would not say.
    Unknown(Error),
}

/// Finds each partition's holder. One whose transaction has just ended is left out.
pub(super) async fn holders(client: &Client, partitions: BTreeSet<TopicPartition>) -> Each<Holder> {
    if partitions.is_empty() {
        return Each::new();
    }
    let producers = client.describe_producers(partitions).await.into_iter();
    let oldest: Each<_> =
        producers.filter_map(|(partition, states)| Some((partition, states.map(oldest_open).transpose()?))).collect();
    let known = transactions_of(client, oldest.values().flatten().copied().collect()).await;
    let holder = |partition: &TopicPartition, producer| match producer {
        Ok(producer) => identify(partition, producer, &known),
        Err(error) => Holder::Unknown(error),
    };
    oldest.into_iter().map(|(partition, producer)| (partition.clone(), holder(&partition, producer))).collect()
}

fn oldest_open(producers: Vec<ProducerState>) -> Option<ProducerId> {
    let open = producers.into_iter().filter_map(|state| Some((state.current_txn_start_offset?, state.producer_id)));
    open.min().map(|(_, producer)| producer)
}

/// What the coordinators know of some producers, and why that may not be all.
struct Known {
    transactions: ByName<Transaction>,
    gap: Option<Error>,
}

async fn transactions_of(client: &Client, producers: Vec<ProducerId>) -> Known {
    let mut listing = match client.list_transactions(&producers).await {
        Ok(listing) => listing,
        Err(error) => return Known { transactions: ByName::new(), gap: Some(error) },
    };
    let transactions = client.describe_transactions(&listing.found.into_keys().collect()).await;
    let gap = listing.failures.pop().or_else(|| transactions.values().find_map(|answer| answer.clone().err()));
    Known { transactions, gap }
}

fn identify(partition: &TopicPartition, producer: ProducerId, known: &Known) -> Holder {
    let mut described = known.transactions.iter().filter_map(|(id, answer)| Some((id, answer.as_ref().ok()?)));
    let running = described.find(|(_, it)| it.producer.id == producer && it.partitions.contains(partition));
    match (running, &known.gap) {
        (Some((id, transaction)), _) => Holder::Running(id.clone(), transaction.clone()),
        (None, Some(error)) => Holder::Unnamed(producer, error.clone()),
        (None, None) => Holder::Hanging(producer),
    }
}
