//! Producers that write to several partitions in each transaction, and commit it, abort it or walk away from it.

use std::collections::BTreeMap;

use kelpie_client::TopicPartition;
use kelpie_wire::batch::{Attributes, Producer, ProducerStamp, TxnResult};
use kelpie_wire::messages::add_partitions_to_txn::{self, AddPartitionsToTxnRequest};
use kelpie_wire::messages::end_txn::EndTxnRequest;
use kelpie_wire::{ErrorCode, NodeId, Str};
use tokio::task::AbortHandle;
use tokio::time::sleep;

use super::requests::{Client, PRODUCE_VERSION, Write};
use crate::entropy::{duration, number, one_in};
use crate::history::Transaction;
use crate::report::{self, Kind};
use crate::simulation::Simulation;

/// One producer speaks each protocol.
pub(crate) const TRANSACTIONAL_IDS: [&str; 2] = [CLASSIC, "kip-890"];
const CLASSIC: &str = "classic";

/// A producer from its InitProducerId to its first failure, after which its epoch must change.
struct Session<'a> {
    client: &'a mut Client,
    id: Str,
    coordinator: NodeId,
    producer: Producer,
    sequences: BTreeMap<TopicPartition, i32>,
}

pub(super) fn start(simulation: &Simulation) -> Vec<AbortHandle> {
    TRANSACTIONAL_IDS.map(|id| simulation.world.spawn(produce(Client::new(simulation), id.into()))).into()
}

async fn produce(mut client: Client, id: Str) {
    loop {
        if let Ok((producer, coordinator)) = client.init_producer(Some(&id)).await {
            let mut session =
                Session { client: &mut client, id: id.clone(), coordinator, producer, sequences: BTreeMap::new() };
            while session.transact().await.is_ok() {
                sleep(duration(0..200)).await;
            }
        }
        client.connections.back_off().await;
    }
}

impl Session<'_> {
    fn is_classic(&self) -> bool {
        self.id == CLASSIC
    }

    async fn transact(&mut self) -> Result<(), ErrorCode> {
        let transaction = Transaction::begin();
        for _ in 0..number(1..4) {
            self.write(&self.client.any_partition(), &transaction).await?;
        }
        // The longer wait may outlast the transaction's timeout.
        sleep(duration(if one_in(15) { 0..4000 } else { 0..100 })).await;
        self.end(&transaction, if one_in(3) { TxnResult::Abort } else { TxnResult::Commit }).await
    }

    async fn write(&mut self, partition: &TopicPartition, transaction: &Transaction) -> Result<(), ErrorCode> {
        if self.is_classic() {
            self.add(partition).await?;
        }
        let records = self.client.make_records(partition, Some(transaction));
        let sequence = self.sequences.entry(partition.clone()).or_default();
        let stamp = ProducerStamp { id: self.producer.id, epoch: self.producer.epoch, base_sequence: *sequence };
        *sequence += records.len() as i32;
        let mut write = Write::new(partition, records, Attributes::TRANSACTIONAL, stamp);
        write.request.transactional_id = Some(self.id.clone());
        let version = if self.is_classic() { PRODUCE_VERSION - 1 } else { PRODUCE_VERSION };
        self.client.produce_with_retries(&write, version).await
    }

    async fn add(&mut self, partition: &TopicPartition) -> Result<(), ErrorCode> {
        let topic =
            add_partitions_to_txn::Topic { name: partition.topic.clone(), partitions: vec![partition.partition] };
        let request = AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: self.id.clone(),
            v3_and_below_producer_id: self.producer.id,
            v3_and_below_producer_epoch: self.producer.epoch,
            v3_and_below_topics: vec![topic],
            ..Default::default()
        };
        loop {
            let response = self.client.connections.call(self.coordinator, &request, 3).await?;
            match response.results_by_topic_v3_and_below[0].results_by_partition[0].partition_error_code {
                ErrorCode::CONCURRENT_TRANSACTIONS => sleep(duration(50..200)).await,
                code => return code.into_result(),
            }
        }
    }

    /// Asks only once. In the classic protocol, a first request that came late would end the next transaction.
    async fn end(&mut self, transaction: &Transaction, result: TxnResult) -> Result<(), ErrorCode> {
        let committed = result == TxnResult::Commit;
        if committed {
            transaction.request_commit();
        }
        let Producer { id: producer_id, epoch: producer_epoch } = self.producer;
        let request = EndTxnRequest { transactional_id: self.id.clone(), producer_id, producer_epoch, committed };
        let version = if self.is_classic() { 4 } else { 5 };
        let response = self.client.connections.call(self.coordinator, &request, version).await?;
        response.error_code.into_result()?;
        transaction.ended(result, format_args!("producer {producer_id} was told of its {result:?}"));
        report::count(Kind::Work, if committed { "transactions committed" } else { "transactions aborted" }, 1);
        if let Some(id) = response.producer_id {
            self.producer = Producer { id, epoch: response.producer_epoch };
            self.sequences.clear();
        }
        Ok(())
    }
}
