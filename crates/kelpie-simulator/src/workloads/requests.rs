//! The requests that several workloads make, each of which goes into the history with its answer.

use std::sync::Arc;

use kelpie_client::TopicPartition;
use kelpie_wire::batch::{Attributes, BatchBuilder, Codec, Producer, ProducerStamp, Record};
use kelpie_wire::messages::fetch::{FetchPartition, FetchRequest, FetchTopic};
use kelpie_wire::messages::init_producer_id::InitProducerIdRequest;
use kelpie_wire::messages::list_offsets::{self, ListOffsetsRequest, PartitionQuery, TopicQuery};
use kelpie_wire::messages::offset_commit::{self, OffsetCommitRequest};
use kelpie_wire::messages::produce::{self, ProduceRequest, TopicData};
use kelpie_wire::{Bytes, ErrorCode, IsolationLevel, NodeId, Offset, Records, Str, Timestamp};

use crate::clock;
use crate::connections::{BROKER_TIMEOUT_MS, Connections, KeyType, UNANSWERED};
use crate::entropy::{any, number, one_in, pick};
use crate::history::{History, Query, Reading, Transaction};
use crate::simulation::Simulation;

pub(crate) const ACKS_ALL: i16 = -1;
/// From this version of Produce on, a write adds its partition to the transaction (KIP-890).
pub(crate) const PRODUCE_VERSION: i16 = 12;
const TRANSACTION_TIMEOUT_MS: i32 = 3000;
const RETRIES: usize = 4;

/// One client.
#[derive(Debug)]
pub(crate) struct Client {
    pub(crate) connections: Connections,
    pub(crate) history: Arc<History>,
}

/// A batch, and the request that writes it.
#[derive(Debug)]
pub(crate) struct Write {
    partition: TopicPartition,
    pub(crate) records: Vec<Record>,
    pub(crate) request: ProduceRequest,
}

/// A member of a group, as its commits name it.
#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) group: Str,
    pub(crate) coordinator: NodeId,
    pub(crate) id: Str,
    /// Or its generation.
    pub(crate) epoch: i32,
}

impl Write {
    pub(crate) fn new(
        partition: &TopicPartition,
        records: Vec<Record>,
        attributes: Attributes,
        stamp: ProducerStamp,
    ) -> Self {
        let mut batch = BatchBuilder::new(attributes, stamp);
        records.iter().for_each(|record| assert!(batch.push_within(record, usize::MAX)));
        let batch = batch.finish_compressed(if one_in(8) { Codec::Snappy } else { Codec::None }.into());
        let data =
            produce::PartitionData { index: partition.partition, records: Some(Records::Bytes(batch.to_vec().into())) };
        let topic_data =
            vec![TopicData { name: partition.topic.clone(), partition_data: vec![data], ..Default::default() }];
        let request =
            ProduceRequest { transactional_id: None, acks: ACKS_ALL, timeout_ms: BROKER_TIMEOUT_MS, topic_data };
        Self { partition: partition.clone(), records, request }
    }
}

impl Client {
    pub(crate) fn new(simulation: &Simulation) -> Self {
        Self { connections: simulation.connections(), history: Arc::clone(&simulation.history) }
    }

    pub(crate) fn any_partition(&self) -> TopicPartition {
        any(self.history.partitions()).expect("there are partitions").clone()
    }

    /// A few records, whose timestamps are out of order. Some keys are seldom written, so their deletions last.
    pub(crate) fn make_records(&self, partition: &TopicPartition, transaction: Option<&Transaction>) -> Vec<Record> {
        let mut history = self.history.of(partition);
        let make = |_| {
            let timestamp = Timestamp(clock::timestamp().0 - 500 + number(0..700) as i64);
            let key = format!("key-{}", number(0..pick([4, 40])));
            let length = if one_in(400) { 40_000 } else { number(1..150) as usize };
            let value = (!one_in(4)).then(|| Bytes::from(vec![b'a' + number(0..26) as u8; length]));
            history.send(timestamp, key.into(), value, transaction)
        };
        (0..number(1..4)).map(make).collect()
    }

    /// One attempt. Gives the first record's offset.
    pub(crate) async fn produce(&mut self, write: &Write, version: i16) -> Result<Offset, ErrorCode> {
        let offset = self.produce_unrecorded(write, version).await?;
        if write.request.acks == ACKS_ALL {
            self.history.of(&write.partition).acknowledge(&write.records, offset);
        }
        Ok(offset)
    }

    pub(crate) async fn produce_unrecorded(&mut self, write: &Write, version: i16) -> Result<Offset, ErrorCode> {
        let (leader, _) = self.connections.leader(&write.partition)?;
        let response = self.connections.call(leader, &write.request, version).await?;
        let answer = &response.responses[0].partition_responses[0];
        answer.error_code.into_result().map(|()| answer.base_offset.expect("a write that succeeds has an offset"))
    }

    /// For a batch with a sequence number, which must be stored only once.
    pub(crate) async fn produce_with_retries(&mut self, write: &Write, version: i16) -> Result<(), ErrorCode> {
        let mut outcome = Err(UNANSWERED);
        for _ in 0..RETRIES {
            outcome = self.produce(write, version).await.map(drop);
            if outcome.is_ok() {
                break;
            }
            self.connections.back_off().await;
        }
        outcome
    }

    /// Gives a new producer, and the broker that granted it. With a transactional id, this fences the last one.
    pub(crate) async fn init_producer(
        &mut self,
        transactional_id: Option<&Str>,
    ) -> Result<(Producer, NodeId), ErrorCode> {
        let broker = match transactional_id {
            Some(id) => self.connections.find_coordinator(KeyType::Transaction, id).await?,
            None => self.connections.leader(&self.any_partition())?.0,
        };
        let request = InitProducerIdRequest {
            transactional_id: transactional_id.cloned(),
            transaction_timeout_ms: TRANSACTION_TIMEOUT_MS,
            ..Default::default()
        };
        let response = self.connections.call(broker, &request, 4).await?;
        response.error_code.into_result()?;
        Ok((Producer { id: response.producer_id.expect("it was granted"), epoch: response.producer_epoch }, broker))
    }

    pub(crate) async fn fetch(
        &mut self,
        partition: &TopicPartition,
        reading: &mut Reading,
        isolation: IsolationLevel,
        max_bytes: i32,
    ) -> Result<(), ErrorCode> {
        let (leader, epoch) = self.connections.leader(partition)?;
        let fetch = self.history.of(partition).begin_fetch(reading, isolation);
        let wanted = FetchPartition {
            partition: partition.partition,
            current_leader_epoch: Some(epoch),
            fetch_offset: reading.position,
            partition_max_bytes: max_bytes,
            ..Default::default()
        };
        let request = FetchRequest {
            max_wait_ms: pick([0, 100, 300]),
            min_bytes: 1,
            isolation_level: isolation,
            topics: vec![FetchTopic { topic: partition.topic.clone(), partitions: vec![wanted], ..Default::default() }],
            ..Default::default()
        };
        let mut response = self.connections.call(leader, &request, 12).await?;
        response.error_code.into_result()?;
        self.history.of(partition).end_fetch(&fetch, response.responses.remove(0).partitions.remove(0), reading)
    }

    pub(crate) async fn list_offset(
        &mut self,
        partition: &TopicPartition,
        query: Query,
        isolation: IsolationLevel,
    ) -> Result<Option<Offset>, ErrorCode> {
        let (leader, epoch) = self.connections.leader(partition)?;
        let lookup = self.history.of(partition).begin_lookup(query, isolation);
        let asked = PartitionQuery {
            partition_index: partition.partition,
            current_leader_epoch: Some(epoch),
            timestamp: query.to_wire(),
        };
        let request = ListOffsetsRequest {
            replica_id: list_offsets::CONSUMER,
            isolation_level: isolation,
            topics: vec![TopicQuery { name: partition.topic.clone(), partitions: vec![asked] }],
            timeout_ms: BROKER_TIMEOUT_MS,
        };
        let response = self.connections.call(leader, &request, 10).await?;
        let answer = &response.topics[0].partitions[0];
        answer.error_code.into_result()?;
        self.history.of(partition).end_lookup(&lookup, answer);
        Ok(answer.offset)
    }

    pub(crate) async fn earliest_offset(&mut self, partition: &TopicPartition) -> Result<Offset, ErrorCode> {
        let earliest = self.list_offset(partition, Query::Earliest, IsolationLevel::ReadUncommitted).await?;
        Ok(earliest.expect("the history has checked that there is one"))
    }

    pub(crate) async fn commit(&mut self, member: &Member, partition: &TopicPartition) -> Result<(), ErrorCode> {
        let offset = self.history.commits.lock().send(&member.group, partition);
        let commit = offset_commit::Partition {
            partition_index: partition.partition,
            committed_offset: offset,
            ..Default::default()
        };
        let request = OffsetCommitRequest {
            group_id: member.group.clone(),
            generation_id_or_member_epoch: member.epoch,
            member_id: member.id.clone(),
            topics: vec![offset_commit::Topic {
                name: partition.topic.clone(),
                partitions: vec![commit],
                ..Default::default()
            }],
            ..Default::default()
        };
        let response = self.connections.call(member.coordinator, &request, 9).await?;
        response.topics[0].partitions[0].error_code.into_result()?;
        self.history.commits.lock().acknowledge(offset);
        Ok(())
    }
}

impl Member {
    /// One that has yet to join.
    pub(crate) async fn find(client: &mut Client, protocol: &str) -> Result<Self, ErrorCode> {
        let group = current_group(protocol);
        let coordinator = client.connections.find_coordinator(KeyType::Group, &group).await?;
        Ok(Self { group, coordinator, id: Str::new(), epoch: 0 })
    }
}

/// Members move on to a new group every few seconds, so that no later commit hides the loss of the old group's last.
pub(crate) fn current_group(protocol: &str) -> Str {
    format!("{protocol}-{}", clock::now().as_secs() / 3).into()
}
