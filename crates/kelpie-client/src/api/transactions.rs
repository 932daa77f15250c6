//! Producers and their transactions (KIP-664). Kafka 2.8 describes producers, and 3.0 transactions too.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use futures_util::future::BoxFuture;
use kelpie_wire::messages::describe_producers::{
    DescribeProducersRequest, DescribeProducersResponse, ProducerState, TopicQuery,
};
use kelpie_wire::messages::describe_transactions::{DescribeTransactionsRequest, TransactionState};
use kelpie_wire::messages::list_transactions::{ListTransactionsRequest, ListedTransaction};
use kelpie_wire::{ProducerId, Str, Timestamp};

use super::groups::flatten;
use crate::metadata_cache::CoordinatorType;
use crate::pool::Lease;
use crate::routing::leaders::{Asked, LeaderApi, by_topic};
use crate::{Answers, ByName, Client, Error, Listing, ProducerIdentity, TopicPartition};

/// A transactional id as its coordinator sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transaction {
    /// The producer that holds the id.
    pub producer: ProducerIdentity,
    /// When its current transaction began.
    pub started: Option<Timestamp>,
    /// How long after that the coordinator aborts it.
    pub timeout: Duration,
    /// The partitions in its current transaction.
    pub partitions: BTreeSet<TopicPartition>,
}

impl Client {
    /// Lists the producers that each partition remembers, with the start of any transaction that they have open.
    pub async fn describe_producers(
        &self,
        partitions: impl IntoIterator<Item = TopicPartition>,
    ) -> Answers<Vec<ProducerState>> {
        let questions = partitions.into_iter().map(|partition| (partition, ())).collect();
        self.ask_leaders(&DescribeProducers, questions).await
    }

    /// Lists the transactional ids that these producers hold, or all if none is named.
    pub fn list_transactions<'a>(
        &'a self,
        producers: &'a [ProducerId],
    ) -> BoxFuture<'a, Result<Listing<ListedTransaction>, Error>> {
        Box::pin(async move {
            let request = &ListTransactionsRequest { producer_id_filters: producers.to_vec(), ..Default::default() };
            self.ask_every_broker(|lease| list(lease, request)).await
        })
    }

    /// Describes transactional ids.
    pub fn describe_transactions<'a>(&'a self, ids: &'a BTreeSet<Str>) -> BoxFuture<'a, ByName<Transaction>> {
        Box::pin(async move { self.ask_coordinators(CoordinatorType::Transaction, ids, describe).await })
    }
}

async fn list(mut lease: Lease, request: &ListTransactionsRequest) -> Result<Vec<(Str, ListedTransaction)>, Error> {
    let response = lease.call(request, ..).await?;
    response.error_code.into_result().map_err(Error::Cluster)?;
    Ok(response.transaction_states.into_iter().map(|listed| (listed.transactional_id.clone(), listed)).collect())
}

async fn describe(mut lease: Lease, transactional_ids: Vec<Str>) -> Result<ByName<Transaction>, Error> {
    let states = lease.call(&DescribeTransactionsRequest { transactional_ids }, ..).await?.transaction_states;
    Ok(states.into_iter().map(|state| (state.transactional_id.clone(), transaction(state))).collect())
}

fn transaction(state: TransactionState) -> Result<Transaction, Error> {
    state.error_code.into_result().map_err(|code| Error::transaction(&state.transactional_id, code))?;
    Ok(Transaction {
        producer: ProducerIdentity { id: state.producer_id, epoch: state.producer_epoch },
        started: state.transaction_start_time_ms,
        timeout: Duration::from_millis(state.transaction_timeout_ms.try_into().unwrap_or_default()),
        partitions: flatten(state.topics.into_iter().map(|topic| (topic.topic, topic.partitions))),
    })
}

struct DescribeProducers;

impl LeaderApi for DescribeProducers {
    type Request = DescribeProducersRequest;
    type Question = ();
    type Answer = Vec<ProducerState>;

    fn request(&self, asked: &[Asked<()>]) -> (DescribeProducersRequest, RangeInclusive<i16>) {
        let topics = by_topic(asked).map(|asked| TopicQuery {
            name: asked[0].partition.topic.clone(),
            partition_indexes: asked.iter().map(|asked| asked.partition.partition).collect(),
        });
        (DescribeProducersRequest { topics: topics.collect() }, 0..=i16::MAX)
    }

    fn answers(_: &[Asked<()>], response: DescribeProducersResponse) -> Answers<Vec<ProducerState>> {
        let mut answers = Answers::new();
        for topic in response.topics {
            for answer in topic.partitions {
                let outcome = answer.error_code.into_result().map(|()| answer.active_producers);
                answers
                    .insert(TopicPartition::of(&topic.name, answer.partition_index), outcome.map_err(Error::Partition));
            }
        }
        answers
    }
}
